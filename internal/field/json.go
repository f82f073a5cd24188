package field

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// MarshalJSON writes the table as an object, never as null.
func (t Table) MarshalJSON() ([]byte, error) { return t.appendJSON(nil), nil }

// MarshalJSON writes the nearest JSON value.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// String shows the value as JSON, or as "none" if it is absent.
func (v Value) String() string {
	if v == nil {
		return "none"
	}
	return string(v.AppendJSON(nil))
}

func (t Table) appendJSON(dst []byte) []byte {
	dst = append(dst, '{')
	for name, v := range t.All() {
		dst = append(v.AppendJSON(append(appendQuoted(dst, name), ':')), ',')
	}
	return append(bytes.TrimSuffix(dst, []byte{','}), '}')
}

// AppendJSON appends the nearest JSON value.
func (v Value) AppendJSON(dst []byte) []byte {
	if n, ok := v.Int(); ok {
		return strconv.AppendInt(dst, n, 10)
	}
	if f, ok := v.Float(); ok && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return strconv.AppendFloat(dst, f, 'g', -1, 64)
	}
	if seconds, ok := v.Timestamp(); ok {
		return strconv.AppendUint(dst, seconds, 10)
	}
	if b, ok := v.Bool(); ok {
		return strconv.AppendBool(dst, b)
	}
	if b, ok := v.Bytes(); ok {
		return appendQuoted(dst, b)
	}
	if t, ok := v.Table(); ok {
		return t.appendJSON(dst)
	}
	if !v.IsArray() {
		return append(dst, "null"...)
	}
	dst = append(dst, '[')
	for item := range v.Items() {
		dst = append(item.AppendJSON(dst), ',')
	}
	return append(bytes.TrimSuffix(dst, []byte{','}), ']')
}

func needsEscape(c byte) bool { return c < ' ' || c > '~' || strings.IndexByte(`"\<>&`, c) >= 0 }

func appendQuoted(dst, text []byte) []byte {
	if !slices.ContainsFunc(text, needsEscape) { // which spares an allocation
		return append(append(append(dst, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(string(text)) // a string always encodes
	return append(dst, quoted...)
}

// UnmarshalJSON reads an object. Tools also write null and [] for an empty one.
func (t *Table) UnmarshalJSON(data []byte) error {
	var v Value
	if err := v.UnmarshalJSON(data); err != nil {
		return err
	}
	table, ok := v.Table()
	if !ok && !v.IsVoid() && !bytes.Equal(v, Array()) {
		return errors.New("expected a JSON object")
	}
	*t = table
	return nil
}

// UnmarshalJSON reads any JSON value. Whole numbers become integers, so that
// they compare equal to what AMQP clients declare.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v, err = fromJSON(bytes.TrimSpace(data), 1)
	return err
}

func fromJSON(data []byte, depth int) (Value, error) {
	if len(data) == 0 {
		return nil, errors.New("expected a JSON value")
	}
	switch data[0] {
	case '{', '[':
		if depth > MaxDepth {
			return nil, errTooDeep
		}
		if data[0] == '{' {
			return tableFromJSON(data, depth)
		}
		return arrayFromJSON(data, depth)
	case '"':
		var s string
		err := json.Unmarshal(data, &s)
		return String(s), err
	case 't', 'f':
		return Bool(data[0] == 't'), nil
	case 'n':
		return Void(), nil
	}
	if n, err := strconv.ParseInt(string(data), 10, 64); err == nil {
		return Int(n), nil
	}
	f, err := strconv.ParseFloat(string(data), 64)
	if f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return Int(int64(f)), err
	}
	return Float(f), err
}

func tableFromJSON(data []byte, depth int) (Value, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	var t Table
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if len(name) > MaxName {
			return nil, fmt.Errorf("field name %.20q... is longer than %d bytes", name, MaxName)
		}
		v, err := fromJSON(members[name], depth+1)
		if err != nil {
			return nil, err
		}
		t = t.Append(name, v)
	}
	return Nested(t), nil
}

func arrayFromJSON(data []byte, depth int) (Value, error) {
	var members []json.RawMessage
	err := json.Unmarshal(data, &members)
	items := make([]Value, len(members))
	for i := 0; i < len(members) && err == nil; i++ {
		items[i], err = fromJSON(members[i], depth+1)
	}
	return Array(items...), err
}
