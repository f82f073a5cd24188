// Package field holds AMQP field tables and their values, in wire form.
//
// Bytes from outside pass through [Check] once. After that they are trusted
// and immutable, so reading a table allocates nothing and cannot fail.
package field

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"time"
)

// Value is a type tag followed by its encoding. The nil Value means absent.
type Value []byte

// The type tags that RabbitMQ speaks, which are not quite the specification's.
const (
	tagBool      = 't'
	tagInt8      = 'b'
	tagUint8     = 'B'
	tagInt16     = 's'
	tagUint16    = 'u'
	tagInt32     = 'I'
	tagUint32    = 'i'
	tagInt64     = 'l'
	tagInt64Alt  = 'L' // sent by Python clients; most others cannot read it
	tagFloat32   = 'f'
	tagFloat64   = 'd'
	tagDecimal   = 'D'
	tagString    = 'S'
	tagBytes     = 'x'
	tagArray     = 'A'
	tagTimestamp = 'T'
	tagTable     = 'F'
	tagVoid      = 'V'
)

var be = binary.BigEndian

// Void returns the value that stands for nothing.
func Void() Value { return Value{tagVoid} }

// Bool returns a boolean value.
func Bool(b bool) Value {
	if b {
		return Value{tagBool, 1}
	}
	return Value{tagBool, 0}
}

// Int returns a 64-bit integer value.
func Int(n int64) Value { return word(tagInt64, uint64(n)) }

// Float returns a 64-bit floating-point value.
func Float(f float64) Value { return word(tagFloat64, math.Float64bits(f)) }

// Timestamp returns a timestamp value, in whole seconds.
func Timestamp(t time.Time) Value { return word(tagTimestamp, uint64(t.Unix())) }

// String returns a long-string value.
func String[S ~string | ~[]byte](s S) Value { return sized(tagString, s) }

// Nested returns t as a value.
func Nested(t Table) Value { return sized(tagTable, t) }

// Array returns an array of the given values.
func Array(items ...Value) Value {
	v := Value{tagArray, 0, 0, 0, 0}
	for _, item := range items {
		v = append(v, item...)
	}
	be.PutUint32(v[1:], uint32(len(v)-5))
	return v
}

func word(tag byte, n uint64) Value {
	return be.AppendUint64(append(make(Value, 0, 9), tag), n)
}

func sized[S ~string | ~[]byte](tag byte, s S) Value {
	return appendSized(make(Value, 0, 5+len(s)), tag, s)
}

func (v Value) tag() byte {
	if len(v) == 0 {
		return 0
	}
	return v[0]
}

// IsVoid reports whether v is present and stands for nothing.
func (v Value) IsVoid() bool { return v.tag() == tagVoid }

// Bool returns the value of a boolean.
func (v Value) Bool() (value, ok bool) {
	ok = v.tag() == tagBool
	return ok && v[1] != 0, ok
}

// Int returns the value of an integer of any width.
func (v Value) Int() (int64, bool) {
	switch v.tag() {
	case tagInt8:
		return int64(int8(v[1])), true
	case tagUint8:
		return int64(v[1]), true
	case tagInt16:
		return int64(int16(be.Uint16(v[1:]))), true
	case tagUint16:
		return int64(be.Uint16(v[1:])), true
	case tagInt32:
		return int64(int32(be.Uint32(v[1:]))), true
	case tagUint32:
		return int64(be.Uint32(v[1:])), true
	case tagInt64, tagInt64Alt:
		return int64(be.Uint64(v[1:])), true
	}
	return 0, false
}

// Float returns the value of a floating-point or decimal number.
func (v Value) Float() (float64, bool) {
	switch v.tag() {
	case tagFloat32:
		return float64(math.Float32frombits(be.Uint32(v[1:]))), true
	case tagFloat64:
		return math.Float64frombits(be.Uint64(v[1:])), true
	case tagDecimal:
		return float64(int32(be.Uint32(v[2:]))) / math.Pow10(int(v[1])), true
	}
	return 0, false
}

// Timestamp returns the seconds of a timestamp.
func (v Value) Timestamp() (uint64, bool) {
	if v.tag() != tagTimestamp {
		return 0, false
	}
	return be.Uint64(v[1:]), true
}

// Bytes returns the content of a string or a byte array.
func (v Value) Bytes() ([]byte, bool) {
	if v.tag() != tagString && v.tag() != tagBytes {
		return nil, false
	}
	return v[5:], true
}

// Text is [Value.Bytes] as a string.
func (v Value) Text() (string, bool) {
	b, ok := v.Bytes()
	return string(b), ok
}

// Table returns the content of a nested table.
func (v Value) Table() (Table, bool) {
	if v.tag() != tagTable {
		return nil, false
	}
	return Table(v[5:]), true
}

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return v.tag() == tagArray }

// Items yields the elements of an array, and nothing for any other value.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsArray() {
			return
		}
		for rest := v[5:]; len(rest) > 0; {
			n := valueSize(rest)
			if !yield(rest[:n:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// Equal compares by meaning: clients choose integer widths and the order of a
// table's fields as they like.
func (v Value) Equal(w Value) bool {
	if bytes.Equal(v, w) {
		return true
	}
	var a, b [64]byte
	return bytes.Equal(v.AppendCanonical(a[:0]), w.AppendCanonical(b[:0]))
}

// AppendCanonical appends an encoding of v that all equal values share.
func (v Value) AppendCanonical(dst []byte) []byte {
	if n, ok := v.Int(); ok {
		return be.AppendUint64(append(dst, tagInt64), uint64(n))
	}
	if f, ok := v.Float(); ok {
		return be.AppendUint64(append(dst, tagFloat64), math.Float64bits(f))
	}
	if _, ok := v.Bytes(); ok {
		return append(append(dst, tagString), v[1:]...)
	}
	return append(dst, v.canonicalContainer()...)
}

func (v Value) canonicalContainer() Value {
	if t, ok := v.Table(); ok {
		return Nested(t.Canonical())
	}
	if !v.IsArray() {
		return v
	}
	var items []Value
	for item := range v.Items() {
		items = append(items, item.AppendCanonical(nil))
	}
	return Array(items...)
}

// valueSize returns the length of the value at the start of b, which may
// exceed len(b), or 0 for an unknown tag.
func valueSize(b []byte) int {
	switch b[0] {
	case tagVoid:
		return 1
	case tagBool, tagInt8, tagUint8:
		return 2
	case tagInt16, tagUint16:
		return 3
	case tagInt32, tagUint32, tagFloat32:
		return 5
	case tagDecimal:
		return 6
	case tagInt64, tagInt64Alt, tagFloat64, tagTimestamp:
		return 9
	case tagString, tagBytes, tagArray, tagTable:
		if len(b) < 5 {
			return 5
		}
		return 5 + int(min(uint64(be.Uint32(b[1:])), uint64(len(b))))
	}
	return 0
}
