package stream

import (
	"bytes"
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
)

// decoder turns records into AMQP messages, in memory that it reuses.
type decoder struct {
	name          []byte // of the queue
	maxProperties int

	envelope message.Envelope // whose last header is the offset
	offset   []byte           // its place there
	source   []byte           // the headers of the last record, if it had an envelope

	unpacked, items []byte
	table           field.Table
	headers         []header
	numbers         [10]byte // the delivery mode, the priority and the timestamp
}

type header struct{ name, value []byte }

var trueValue = field.Bool(true)

// appendMessage appends the message for r to pooled memory.
func (d *decoder) appendMessage(dst []byte, r *Record) []byte {
	if len(d.source) == 0 || !bytes.Equal(r.Headers.data, d.source) {
		if d.source = d.source[:0]; d.unwrap(r.Headers.last(envelopeHeader)) {
			d.source = append(d.source, r.Headers.data...)
		} else {
			d.translate(r)
		}
		headers := d.envelope.Properties.Headers()
		d.offset = headers[len(headers)-8:]
	}
	be.PutUint64(d.offset, uint64(r.Offset))
	d.envelope.Time = min(max(r.Time, 0), 1<<48-1)
	dst = buffer.Bytes.Grow(dst, d.envelope.Size()+len(r.Value))
	return append(d.envelope.Append(dst, len(r.Value)), r.Value...)
}

func cutShortString(b []byte) (text, rest []byte) {
	if len(b) == 0 || len(b) <= int(b[0]) {
		return nil, nil
	}
	return b[1 : 1+int(b[0])], b[1+int(b[0]):]
}

// unwrap takes all but the body from an envelope, and reports whether it is one.
func (d *decoder) unwrap(encoded []byte) bool {
	var err error
	d.unpacked, err = base64.StdEncoding.AppendDecode(d.unpacked[:0], encoded)
	if err != nil || len(d.unpacked) == 0 || d.unpacked[0] != envelopeVersion {
		return false
	}
	exchange, rest := cutShortString(d.unpacked[1:])
	key, rest := cutShortString(rest)
	properties, err := message.CheckProperties(rest)
	if err != nil {
		return false
	}
	d.table = d.table[:0]
	for name, value := range properties.Headers().All() {
		if string(name) != offsetHeader {
			d.table = append(field.AppendName(d.table, name), value...)
		}
	}
	d.table = field.AppendInt(field.AppendName(d.table, offsetHeader), 0)
	d.envelope.Exchange, d.envelope.Key = exchange, key
	d.envelope.Properties = properties.WithInto(d.envelope.Properties, message.Headers, d.table)
	return true
}

// contents are the properties that are set, by their number.
type contents [len(propertyHeaders)][]byte

// translate makes all but the body for a record that a Kafka producer wrote.
func (d *decoder) translate(r *Record) {
	d.envelope.Exchange, d.envelope.Key = nil, d.name
	if len(r.Key) > 0 && len(r.Key) <= field.MaxName && utf8.Valid(r.Key) {
		d.envelope.Key = r.Key
	}
	var set contents
	set[message.DeliveryMode] = append(d.numbers[:0], message.Persistent)
	if r.Time >= 0 {
		set[message.Timestamp] = be.AppendUint64(d.numbers[2:2], uint64(r.Time/1000))
	}
	d.headers = d.headers[:0]
	room := d.maxProperties - ownHeadersSize - d.takeProperties(r, &set)
	keep := func(name, value []byte) {
		const framing = 1 + 5 + 5 // of the name, the value and an array
		if size := framing + len(name) + len(value); size <= room && len(name) <= field.MaxName {
			d.headers, room = append(d.headers, header{name, value}), room-size
		}
	}
	if r.Key != nil {
		keep(keyHeaderName, r.Key)
	}
	for name, value := range r.Headers.All {
		if _, isProperty := property(name, value); !isProperty && !isOwnHeader(name) && utf8.Valid(name) {
			keep(name, value)
		}
	}
	set[message.Headers] = d.makeTable(r.Value == nil)
	d.envelope.Properties = append(d.envelope.Properties[:0], 0, 0)
	for p, content := range set {
		if content != nil {
			d.envelope.Properties = d.envelope.Properties.Append(message.Property(p), content)
		}
	}
}

// ownHeadersSize is enough for the flags, the table's length, the offset and the null mark.
const ownHeadersSize = 64

var keyHeaderName = []byte(keyHeader)

func isOwnHeader(name []byte) bool {
	return string(name) == keyHeader || string(name) == nullHeader || string(name) == offsetHeader
}

// takeProperties sets the properties that r has headers for, and returns the size of all.
func (d *decoder) takeProperties(r *Record, set *contents) (size int) {
	for name, value := range r.Headers.All {
		p, isProperty := property(name, value)
		switch {
		case !isProperty:
		case p == message.DeliveryMode:
			set[p] = append(d.numbers[:0], byte(number(value)))
		case p == message.Priority:
			set[p] = append(d.numbers[1:1], byte(number(value)))
		case p == message.Timestamp:
			set[p] = be.AppendUint64(d.numbers[2:2], uint64(number(value)))
		default:
			set[p] = value
		}
	}
	for _, content := range set {
		size += 1 + len(content)
	}
	return size
}

// property returns the property that a header stands for, if its value fits that.
// Nobody has checked a user id, so that stays a header.
func property(name, value []byte) (message.Property, bool) {
	if value == nil || !bytes.HasPrefix(name, []byte(amqpPrefix)) {
		return 0, false
	}
	at := slices.IndexFunc(propertyHeaders[:], func(header string) bool { return header == string(name) })
	switch p := message.Property(at); {
	case at < 0, p == message.UserID, len(value) > math.MaxUint8:
		return 0, false
	case p == message.DeliveryMode, p == message.Priority:
		return p, 0 <= number(value) && number(value) <= math.MaxUint8
	case p == message.Timestamp, p == message.Expiration:
		return p, number(value) >= 0
	default:
		return p, true
	}
}

// number returns -1 for text that is none.
func number(text []byte) int64 {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return -1
	}
	return n
}

// makeTable makes one field of the headers of each name.
func (d *decoder) makeTable(null bool) field.Table {
	slices.SortStableFunc(d.headers, func(a, b header) int { return bytes.Compare(a.name, b.name) })
	d.table = d.table[:0]
	for rest := d.headers; len(rest) > 0; {
		n := 0
		for d.items = d.items[:0]; n < len(rest) && bytes.Equal(rest[n].name, rest[0].name); n++ {
			d.items = field.AppendData(d.items, rest[n].value)
		}
		if d.table = field.AppendName(d.table, rest[0].name); n == 1 {
			d.table = append(d.table, d.items...)
		} else {
			d.table = field.AppendArray(d.table, d.items)
		}
		rest = rest[n:]
	}
	if null {
		d.table = d.table.Append(nullHeader, trueValue)
	}
	d.table = field.AppendInt(field.AppendName(d.table, offsetHeader), 0)
	return d.table
}
