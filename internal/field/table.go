package field

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Table is a run of (short-string name, [Value]) pairs, without the length
// that precedes it in a frame. The nil Table is empty.
type Table []byte

const (
	// MaxDepth is how deeply tables and arrays may nest, the outermost included.
	MaxDepth = 32
	// MaxName is the length of the longest field name.
	MaxName = 255
)

var (
	errTruncated = errors.New("field table is cut short")
	errTooDeep   = fmt.Errorf("field table nests deeper than %d levels", MaxDepth)
)

// Check validates b as a table. It rewrites the tag 'L' to 'l' in place, so
// that every client can read what any other sent.
func Check(b []byte) (Table, error) { return b, check(b, true, 1) }

func check(b []byte, named bool, depth int) error {
	if depth > MaxDepth {
		return errTooDeep
	}
	for len(b) > 0 {
		if named {
			if len(b) < 2+int(b[0]) {
				return errTruncated
			}
			b = b[1+int(b[0]):]
		}
		n := valueSize(b)
		switch {
		case n == 0:
			return fmt.Errorf("field table has a value of unknown type %q", b[0])
		case n > len(b):
			return errTruncated
		case b[0] == tagInt64Alt:
			b[0] = tagInt64
		case b[0] == tagTable, b[0] == tagArray:
			if err := check(b[5:n], b[0] == tagTable, depth+1); err != nil {
				return err
			}
		}
		b = b[n:]
	}
	return nil
}

// All yields the names and values in their order.
func (t Table) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for rest := []byte(t); len(rest) > 0; {
			start := 1 + int(rest[0])
			end := start + valueSize(rest[start:])
			if !yield(rest[1:start], rest[start:end:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

// Get returns the first value of that name, or nil.
func (t Table) Get(name string) Value {
	for n, v := range t.All() {
		if string(n) == name {
			return v
		}
	}
	return nil
}

// Append adds a field, as append does: only for a table that is being built.
// The name is at most [MaxName] bytes long.
func (t Table) Append(name string, v Value) Table {
	return append(AppendName(t, name), v...)
}

// Without returns a copy of t that lacks the named fields.
func (t Table) Without(names ...string) Table {
	out := make(Table, 0, len(t))
	for n, v := range t.All() {
		if !slices.Contains(names, string(n)) {
			out = out.Append(string(n), v)
		}
	}
	return out
}

// With returns a copy of t in which name has the value v.
func (t Table) With(name string, v Value) Table { return t.Without(name).Append(name, v) }

// Canonical returns the encoding that all tables of the same meaning share.
func (t Table) Canonical() Table {
	type pair struct {
		name  []byte
		value Value
	}
	var pairs []pair
	for name, value := range t.All() {
		pairs = append(pairs, pair{name, value})
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return bytes.Compare(a.name, b.name) })
	var out Table
	for _, p := range pairs {
		out = p.value.AppendCanonical(out.Append(string(p.name), nil))
	}
	return out
}
