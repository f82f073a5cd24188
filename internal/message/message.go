// Package message defines the one encoding that a message has in memory, in
// the journal and in segments, so that moving it between them is a copy.
//
// Integers are little-endian:
//
//	offset size
//	0      4    body length
//	4      4    properties length
//	8      4    notes length
//	12     6    time of arrival, in Unix milliseconds
//	18     1    exchange length
//	19     1    routing key length
//	20          exchange, routing key, properties, notes, body
package message

import (
	"bytes"
	"encoding/binary"

	"github.com/warren/warren/internal/field"
)

const headerSize = 20

var le = binary.LittleEndian

// Message is an encoded message. It holds no pointers and never changes.
type Message []byte

// Envelope is all of a message but its body.
type Envelope struct {
	Exchange   []byte // at most 255 bytes
	Key        []byte // at most 255 bytes
	Properties Properties
	Notes      field.Table // the broker's own, never delivered
	Time       int64       // of arrival, in Unix milliseconds
}

// Size returns the length of a message with this envelope and an empty body.
func (e *Envelope) Size() int {
	return headerSize + len(e.Exchange) + len(e.Key) + len(e.Properties) + len(e.Notes)
}

// Append appends the start of a message, which bodySize more bytes complete.
func (e *Envelope) Append(dst []byte, bodySize int) []byte {
	dst = le.AppendUint64(dst, uint64(bodySize)|uint64(len(e.Properties))<<32)
	dst = le.AppendUint32(dst, uint32(len(e.Notes)))
	dst = le.AppendUint64(dst, uint64(e.Time)|uint64(len(e.Exchange))<<48|uint64(len(e.Key))<<56)
	dst = append(append(dst, e.Exchange...), e.Key...)
	return append(append(dst, e.Properties...), e.Notes...)
}

// New returns a message in memory of its own.
func New(e *Envelope, body []byte) Message {
	// Join, unlike make, does not first zero the memory that it fills.
	return bytes.Join([][]byte{e.Append(make([]byte, 0, e.Size()), len(body)), body}, nil)
}

// First returns the message that b starts with, if b holds a whole one.
func First(b []byte) (Message, bool) {
	if len(b) < headerSize {
		return nil, false
	}
	size := uint64(Message(b).propertiesStart()) + uint64(le.Uint32(b)) + uint64(le.Uint32(b[4:])) + uint64(le.Uint32(b[8:]))
	if size > uint64(len(b)) {
		return nil, false
	}
	return b[:size:size], true
}

func (m Message) keyStart() int        { return headerSize + int(m[18]) }
func (m Message) propertiesStart() int { return m.keyStart() + int(m[19]) }

// Exchange returns the name of the exchange that m was published to.
func (m Message) Exchange() []byte { return m[headerSize:m.keyStart()] }

// Key returns the routing key.
func (m Message) Key() []byte { return m[m.keyStart():m.propertiesStart()] }

// Properties returns the properties.
func (m Message) Properties() Properties {
	start := m.propertiesStart()
	return Properties(m[start : start+int(le.Uint32(m[4:]))])
}

// Notes returns what the broker has noted about m.
func (m Message) Notes() field.Table {
	size, end := int(le.Uint32(m[8:])), len(m)-m.BodySize()
	return field.Table(m[end-size : end])
}

// Time returns when m arrived, in Unix milliseconds.
func (m Message) Time() int64 { return int64(le.Uint64(m[12:]) & (1<<48 - 1)) }

// BodySize returns the length of the body.
func (m Message) BodySize() int { return int(le.Uint32(m)) }

// Body returns the body.
func (m Message) Body() []byte { return m[len(m)-m.BodySize():] }

// Envelope returns all but the body, sharing the memory of m.
func (m Message) Envelope() Envelope {
	return Envelope{Exchange: m.Exchange(), Key: m.Key(), Properties: m.Properties(), Notes: m.Notes(), Time: m.Time()}
}
