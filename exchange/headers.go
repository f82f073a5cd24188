package exchange

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
)

// headers files each binding under the values that a message must have one of
// to match it. Only the bindings that name no value are tried on every message.
type headers[B comparable] struct {
	byValue sets[*headerBinding[B]]
	others  set[*headerBinding[B]]
	all     map[B]*headerBinding[B]
}

type headerBinding[B comparable] struct {
	id B
	condition
	keys []string // in byValue
}

type condition struct {
	anyOf bool
	tests []headerTest
}

type headerTest struct {
	name  string
	value field.Value // void asks only that the header exists
}

func newHeaders[B comparable]() *headers[B] {
	return &headers[B]{byValue: sets[*headerBinding[B]]{}, all: map[B]*headerBinding[B]{}}
}

func parseCondition(arguments field.Table) (c condition, err error) {
	mode := "all"
	if v := arguments.Get("x-match"); v != nil {
		if mode, _ = v.Text(); mode != "all" && mode != "any" && mode != "all-with-x" && mode != "any-with-x" {
			return c, fmt.Errorf("invalid x-match field value %v; expected all, any, all-with-x, or any-with-x", v)
		}
	}
	c.anyOf = mode[:3] == "any"
	for name, value := range arguments.All() {
		if withX := len(mode) > 3; string(name) != "x-match" && (withX || !bytes.HasPrefix(name, []byte("x-"))) {
			c.tests = append(c.tests, headerTest{string(name), value})
		}
	}
	return c, nil
}

func (c *condition) holds(h field.Table) bool {
	for _, test := range c.tests {
		v := h.Get(test.name)
		if passed := v != nil && (test.value.IsVoid() || test.value.Equal(v)); passed == c.anyOf {
			return passed
		}
	}
	return !c.anyOf
}

func appendIndexKey[S ~string | ~[]byte](dst []byte, name S, v field.Value) []byte {
	return v.AppendCanonical(append(append(dst, byte(len(name))), name...))
}

// indexKeys returns where to file a condition, or nothing if it cannot be filed.
func (h *headers[B]) indexKeys(c condition) (keys []string) {
	for _, test := range c.tests {
		if !test.value.IsVoid() {
			keys = append(keys, string(appendIndexKey(nil, test.name, test.value)))
		} else if c.anyOf {
			return nil
		}
	}
	if slices.Sort(keys); c.anyOf || len(keys) == 0 {
		return slices.Compact(keys) // a table may repeat a field
	}
	rarest := keys[0]
	for _, key := range keys {
		if len(h.byValue.get([]byte(key))) < len(h.byValue.get([]byte(rarest))) {
			rarest = key
		}
	}
	return []string{rarest}
}

func (h *headers[B]) Bind(b B, r Rule) {
	c, _ := parseCondition(r.Arguments) // it has been checked
	binding := &headerBinding[B]{b, c, h.indexKeys(c)}
	h.all[b] = binding
	for _, key := range binding.keys {
		h.byValue.add(key, binding)
	}
	if binding.keys == nil {
		h.others.add(binding)
	}
}

func (h *headers[B]) Unbind(b B, _ Rule) {
	binding := h.all[b]
	delete(h.all, b)
	for _, key := range binding.keys {
		h.byValue.remove(key, binding)
	}
	if binding.keys == nil {
		h.others.remove(binding)
	}
}

// Match may name a binding twice, if two of its alternatives hold.
func (h *headers[B]) Match(out []B, _ []byte, properties message.Properties) []B {
	table := properties.Headers()
	try := func(candidates []*headerBinding[B]) {
		for _, b := range candidates {
			if b.holds(table) {
				out = append(out, b.id)
			}
		}
	}
	try(h.others.members)
	var scratch [128]byte
	tried := make([]*set[*headerBinding[B]], 0, 16) // a table may repeat a field
	for name, value := range table.All() {
		if filed := h.byValue[string(appendIndexKey(scratch[:0], name, value))]; filed != nil && !slices.Contains(tried, filed) {
			tried = append(tried, filed)
			try(filed.members)
		}
	}
	return out
}
