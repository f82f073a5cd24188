package message

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/warren/warren/internal/field"
)

// Properties are the flags and the property list of an AMQP content header,
// in wire form. Those from outside pass through [CheckProperties] once.
type Properties []byte

// Property names one of the properties, which are in wire order.
type Property uint8

// The properties of class basic.
const (
	ContentType Property = iota
	ContentEncoding
	Headers
	DeliveryMode
	Priority
	CorrelationID
	ReplyTo
	Expiration
	MessageID
	Timestamp
	Type
	UserID
	AppID
	ClusterID
)

// Persistent is the [DeliveryMode] of a message that should survive a restart.
const Persistent = 2

var (
	be               = binary.BigEndian
	errBadProperties = errors.New("message properties do not match their flags")
)

// NoProperties returns an empty list.
func NoProperties() Properties { return Properties{0, 0} }

func (p Property) flag() uint16 { return 1 << (15 - p) }

// span locates the content of p in b, which starts with p. The end may lie
// beyond b.
func (p Property) span(b []byte) (start, end int) {
	switch {
	case p == DeliveryMode || p == Priority || len(b) == 0:
		return 0, 1
	case p == Timestamp:
		return 0, 8
	case p != Headers:
		return 1, 1 + int(b[0])
	case len(b) < 4:
		return 4, 4
	}
	return 4, 4 + int(min(uint64(be.Uint32(b)), uint64(len(b))))
}

// CheckProperties validates b, with [field.Check] for its headers.
func CheckProperties(b []byte) (Properties, error) {
	if len(b) < 2 || b[1]&3 != 0 {
		return nil, errBadProperties
	}
	rest := b[2:]
	for flags := be.Uint16(b); flags != 0; {
		p := firstProperty(flags)
		flags &^= p.flag()
		start, end := p.span(rest)
		if end > len(rest) {
			return nil, errBadProperties
		}
		if p == Headers {
			if _, err := field.Check(rest[start:end]); err != nil {
				return nil, err
			}
		}
		rest = rest[end:]
	}
	if len(rest) != 0 {
		return nil, errBadProperties
	}
	return b, nil
}

func firstProperty(flags uint16) Property { return Property(bits.LeadingZeros16(flags)) }

// offset returns where p starts, or would start if it were set.
func (ps Properties) offset(p Property) int {
	at := 2
	for earlier := be.Uint16(ps) &^ (0xffff >> p); earlier != 0; {
		q := firstProperty(earlier)
		earlier &^= q.flag()
		_, end := q.span(ps[at:])
		at += end
	}
	return at
}

// Has reports whether p is set, even if to nothing.
func (ps Properties) Has(p Property) bool { return be.Uint16(ps)&p.flag() != 0 }

// Get returns the content of p without its length, or nil if it is not set.
func (ps Properties) Get(p Property) []byte {
	if !ps.Has(p) {
		return nil
	}
	rest := ps[ps.offset(p):]
	start, end := p.span(rest)
	return rest[start:end:end]
}

// Octet returns [DeliveryMode] or [Priority], or 0 if it is not set.
func (ps Properties) Octet(p Property) uint8 {
	if !ps.Has(p) {
		return 0
	}
	return ps[ps.offset(p)]
}

// Headers returns the application headers.
func (ps Properties) Headers() field.Table { return ps.Get(Headers) }

// With returns a copy in which p has the given content: one byte for an octet,
// eight for the timestamp, a table for the headers, else up to 255 bytes.
func (ps Properties) With(p Property, content []byte) Properties {
	return ps.WithInto(make(Properties, 0, len(ps)+4+len(content)), p, content)
}

// WithInto is [Properties.With] in the memory of scratch.
func (ps Properties) WithInto(scratch Properties, p Property, content []byte) Properties {
	before, after := ps.around(p)
	return append(append(scratch[:0], before...).Append(p, content), after...)
}

// Append adds a property, as append does: only to a list that is being built,
// in wire order.
func (ps Properties) Append(p Property, content []byte) Properties {
	be.PutUint16(ps, be.Uint16(ps)|p.flag())
	switch p {
	case DeliveryMode, Priority, Timestamp:
	case Headers:
		ps = be.AppendUint32(ps, uint32(len(content)))
	default:
		ps = append(ps, byte(len(content)))
	}
	return append(ps, content...)
}

// All yields the properties that are set, each as [Properties.Get] returns it.
func (ps Properties) All(yield func(Property, []byte) bool) {
	rest := ps[2:]
	for flags := be.Uint16(ps); flags != 0; {
		p := firstProperty(flags)
		flags &^= p.flag()
		start, end := p.span(rest)
		if !yield(p, rest[start:end:end]) {
			return
		}
		rest = rest[end:]
	}
}

// Without returns a copy in which p is not set.
func (ps Properties) Without(p Property) Properties {
	out := Properties(slices.Concat(ps.around(p)))
	be.PutUint16(out, be.Uint16(ps)&^p.flag())
	return out
}

func (ps Properties) around(p Property) (before, after []byte) {
	at, size := ps.offset(p), 0
	if ps.Has(p) {
		_, size = p.span(ps[at:])
	}
	return ps[:at], ps[at+size:]
}
