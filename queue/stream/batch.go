package stream

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/warren/warren/internal/buffer"
)

// Batch is a Kafka record batch of version 2: a header, then the records, which
// may be compressed.
type Batch []byte

// Where the fields of the header start. Integers are big-endian.
const (
	atBase       = 0
	atLength     = 8  // of all that follows it
	atSeal       = 12 // Kafka's leader epoch; see [Batch.seal]
	atMagic      = 16
	atCRC        = 17 // of all that follows it
	atAttributes = 21
	atLastDelta  = 23
	atFirstTime  = 27
	atMaxTime    = 35
	atProducer   = 43
	atEpoch      = 51
	atSequence   = 53
	atCount      = 57
	headerSize   = 61

	lengthEnd = atSeal
	magic     = 2
	noTime    = -1
)

// The attributes.
const (
	codecMask      = 7
	appendTimeFlag = 8
)

var (
	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func (b Batch) int32(at int) int32       { return int32(be.Uint32(b[at:])) }
func (b Batch) int64(at int) int64       { return int64(be.Uint64(b[at:])) }
func (b Batch) setInt32(at int, n int32) { be.PutUint32(b[at:], uint32(n)) }
func (b Batch) setInt64(at int, n int64) { be.PutUint64(b[at:], uint64(n)) }

// Base returns the first offset of the batch.
func (b Batch) Base() int64 { return b.int64(atBase) }

// End returns the offset after the batch. Compaction changes neither.
func (b Batch) End() int64 { return b.Base() + int64(b.int32(atLastDelta)) + 1 }

func (b Batch) size() int          { return lengthEnd + int(be.Uint32(b[atLength:])) }
func (b Batch) count() int64       { return int64(b.int32(atCount)) }
func (b Batch) maxTime() int64     { return b.int64(atMaxTime) }
func (b Batch) attributes() uint16 { return be.Uint16(b[atAttributes:]) }
func (b Batch) codec() codec       { return codec(b.attributes() & codecMask) }
func (b Batch) checksum() uint32   { return crc32.Checksum(b[atAttributes:], castagnoli) }
func (b Batch) intact() bool       { return be.Uint32(b[atCRC:]) == b.checksum() }

// finish fills in the length and the checksum.
func (b Batch) finish() Batch {
	b.setInt32(atLength, int32(len(b)-lengthEnd))
	be.PutUint32(b[atCRC:], b.checksum())
	return b
}

// Kafka's checksum leaves out the offset and the length. So a stored batch has
// one of its header in place of the leader epoch, which readers get as 0.
func (b Batch) headerChecksum() uint32 {
	return crc32.Update(crc32.Checksum(b[:atSeal], castagnoli), castagnoli, b[atMagic:atFirstTime])
}

func (b Batch) seal()   { be.PutUint32(b[atSeal:], b.headerChecksum()) }
func (b Batch) unseal() { b.setInt32(atSeal, 0) }
func (b Batch) sealed() bool {
	return b[atMagic] == magic && be.Uint32(b[atSeal:]) == b.headerChecksum()
}

func (b Batch) setAppendTime(now int64) {
	be.PutUint16(b[atAttributes:], b.attributes()|appendTimeFlag)
	b.setInt64(atMaxTime, now)
}

// First returns the batch that data starts with, if it holds a whole one.
func First(data []byte) (Batch, bool) {
	if b := Batch(data); len(b) >= headerSize && headerSize <= b.size() && b.size() <= len(b) {
		return b[:b.size():b.size()], true
	}
	return nil, false
}

// Count counts the records of whole batches that have been checked, and returns
// the offset after them.
func Count(batches []byte) (records uint64, end int64) {
	for b, ok := First(batches); ok; b, ok = First(batches) {
		records, end, batches = records+uint64(b.count()), b.End(), batches[len(b):]
	}
	return records, end
}

// Clone returns a copy in pooled memory.
func (b Batch) Clone() Batch { return append(buffer.Bytes.Get(len(b)), b...) }

// appendHeader starts a batch that has no producer and no records.
func appendHeader(dst []byte, time int64) []byte {
	dst = append(dst, make([]byte, headerSize)...)
	b := Batch(dst[len(dst)-headerSize:])
	b[atMagic] = magic
	b.setInt64(atFirstTime, time)
	b.setInt64(atMaxTime, time)
	for i := atProducer; i < atCount; i++ {
		b[i] = 0xff
	}
	return dst
}

// appendGap appends a batch without records, which moves a reader past offsets
// that have none.
func appendGap(dst []byte, from, to int64) []byte {
	dst = appendHeader(dst, noTime)
	b := Batch(dst[len(dst)-headerSize:])
	b.setInt64(atBase, from)
	b.setInt32(atLastDelta, int32(min(to-from-1, math.MaxInt32-1)))
	b.finish()
	return dst
}

// Builder makes an uncompressed batch in pooled memory. The zero Builder is empty.
type Builder struct {
	batch Batch
	count int64
	// expected is about how many more records will come, for which it makes room at once.
	expected int
}

// Size returns the length of the batch so far.
func (w *Builder) Size() int { return len(w.batch) }

// Add adds a record, whatever its offset says.
func (w *Builder) Add(r *Record) {
	if w.batch == nil {
		w.batch = appendHeader(buffer.Bytes.Get(headerSize+max(min(w.expected*r.maxSize(), fullBatch), r.maxSize())), r.Time)
	} else if r.Time > w.batch.maxTime() {
		w.batch.setInt64(atMaxTime, r.Time)
	}
	w.batch = r.appendTo(w.batch, w.count, r.Time-w.batch.int64(atFirstTime))
	w.count++
}

// Finish returns the batch, which has at least one record, and starts another.
func (w *Builder) Finish() Batch {
	b := w.batch
	b.setInt32(atLastDelta, int32(w.count-1))
	b.setInt32(atCount, int32(w.count))
	*w = Builder{expected: w.expected - int(w.count)}
	return b.finish()
}

// rewrite returns, in pooled memory, a batch of the records that keep accepts and
// may have changed. It has the offsets, the producer and the compression of b.
func (b Batch) rewrite(keep func(*Record) bool) (Batch, error) {
	records, err := b.Records()
	if err != nil {
		return nil, err
	}
	defer records.Close()
	plain := Batch(append(buffer.Bytes.Get(headerSize+len(records.rest)), b[:headerSize]...))
	if b.attributes()&appendTimeFlag != 0 { // so that no delta grows, and the batch past MaxInflated
		plain.setInt64(atFirstTime, b.maxTime())
	}
	count, maxTime := int32(0), int64(noTime)
	for r := new(Record); records.Next(r); {
		if keep(r) {
			plain = r.appendTo(plain, r.Offset-b.Base(), r.Time-plain.int64(atFirstTime))
			count, maxTime = count+1, max(maxTime, r.Time)
		}
	}
	plain.setInt32(atCount, count)
	plain.setInt64(atMaxTime, maxTime)
	if b.codec() == uncompressed {
		return plain.finish(), nil
	}
	defer buffer.Bytes.Put(plain)
	packed, err := b.codec().compress(append(buffer.Bytes.Get(len(b)), plain[:headerSize]...), plain[headerSize:])
	return Batch(packed).finish(), err
}
