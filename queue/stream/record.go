package stream

import (
	"encoding/binary"
	"math/bits"

	"github.com/warren/warren/internal/buffer"
)

// Record is one record of a batch. A nil key or value is null.
type Record struct {
	Offset, Time int64
	Key, Value   []byte
	Headers      Headers
}

// Headers are those of a record, in wire form.
type Headers struct {
	count int64
	data  []byte
}

// Add appends a header. A nil value is null.
func (h *Headers) Add(name, value []byte) {
	h.count, h.data = h.count+1, appendBytes(appendName(h.data, name), value)
}

func (h *Headers) reset() { h.count, h.data = 0, h.data[:0] }

// All yields the names and values in their order.
func (h Headers) All(yield func(name, value []byte) bool) {
	for p := (parser{rest: h.data}); len(p.rest) > 0; {
		if name, value := p.bytes(), p.bytes(); p.bad || !yield(name, value) {
			return
		}
	}
}

// last returns the value of the last header of that name, or nil.
func (h Headers) last(name string) (found []byte) {
	for n, value := range h.All {
		if string(n) == name {
			found = value
		}
	}
	return found
}

func varintSize(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }

func bytesSize(b []byte) int { return varintSize(int64(len(b))) + len(b) } // -1 is as short as 0

func appendName[S string | []byte](dst []byte, name S) []byte {
	return append(binary.AppendVarint(dst, int64(len(name))), name...)
}

func appendBytes(dst, b []byte) []byte {
	if b == nil {
		return binary.AppendVarint(dst, -1)
	}
	return appendName(dst, b)
}

func (r *Record) maxSize() int {
	const framing = 1 + binary.MaxVarintLen64 + 5*binary.MaxVarintLen32
	return framing + len(r.Key) + len(r.Value) + len(r.Headers.data)
}

// appendTo appends the record to pooled memory.
func (r *Record) appendTo(dst []byte, offsetDelta, timeDelta int64) []byte {
	size := 1 + varintSize(timeDelta) + varintSize(offsetDelta) + bytesSize(r.Key) + bytesSize(r.Value) +
		varintSize(r.Headers.count) + len(r.Headers.data)
	dst = append(binary.AppendVarint(buffer.Bytes.Grow(dst, binary.MaxVarintLen32+size), int64(size)), 0)
	dst = binary.AppendVarint(binary.AppendVarint(dst, timeDelta), offsetDelta)
	dst = appendBytes(appendBytes(dst, r.Key), r.Value)
	return append(binary.AppendVarint(dst, r.Headers.count), r.Headers.data...)
}

// parser reads the fields of records. Its first fault sticks.
type parser struct {
	rest []byte
	bad  bool
}

func (p *parser) fail() { p.rest, p.bad = nil, true }

// varint reads a number of at most maxSize bytes.
func (p *parser) varint(maxSize int) int64 {
	var n uint64
	for i, b := range p.rest {
		if n |= uint64(b&0x7f) << (7 * uint(i) & 63); b < 0x80 {
			p.rest = p.rest[i+1:]
			return int64(n>>1) ^ -int64(n&1)
		} else if i+1 == maxSize {
			break
		}
	}
	p.fail()
	return 0
}

func (p *parser) bytes() []byte {
	n := p.varint(binary.MaxVarintLen32)
	if n < 0 || n > int64(len(p.rest)) {
		if n != -1 {
			p.fail()
		}
		return nil
	}
	b := p.rest[:n:n]
	p.rest = p.rest[n:]
	return b
}

// Records walks the records of a batch. The zero value has none.
type Records struct {
	parser
	batch    Batch
	inflated []byte // pooled
}

// Records decompresses the batch if need be. Close the result after use.
func (b Batch) Records() (Records, error) {
	if b.codec() == uncompressed || b.count() == 0 {
		return Records{parser: parser{rest: b[headerSize:]}, batch: b}, nil
	}
	inflated, err := b.codec().inflate(b[headerSize:])
	return Records{parser{rest: inflated}, b, inflated}, err
}

// Close ends the life of the records that have been read.
func (rs *Records) Close() {
	buffer.Bytes.Put(rs.inflated)
	*rs = Records{}
}

// Next reads a record into r, and reports whether there was one.
func (rs *Records) Next(r *Record) bool {
	if len(rs.rest) == 0 {
		return false
	}
	p := parser{rest: rs.bytes()}
	if len(p.rest) == 0 {
		rs.fail()
		return false
	}
	p.rest = p.rest[1:] // attributes, of which there are none
	r.Time = rs.batch.int64(atFirstTime) + p.varint(binary.MaxVarintLen64)
	r.Offset = rs.batch.Base() + p.varint(binary.MaxVarintLen32)
	r.Key = p.bytes()
	r.Value = p.bytes()
	r.Headers.count = p.varint(binary.MaxVarintLen32)
	r.Headers.data = p.rest
	if rs.batch.attributes()&appendTimeFlag != 0 {
		r.Time = rs.batch.maxTime()
	}
	if p.bad {
		rs.fail()
	}
	return !p.bad
}
