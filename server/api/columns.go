package api

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/warren/warren/internal/field"
)

// columns is a tree of the JSON names that a client wants. A nil branch is wanted whole.
type columns map[string]columns

const maxColumns, maxColumnDepth = 200, 8

// columns returns nil if everything is wanted.
func (c *call) columns() columns {
	list := c.query.Get("columns")
	if list == "" {
		return nil
	}
	tree := columns{}
	for path := range strings.SplitSeq(list, ",") {
		tree.add(strings.SplitN(strings.TrimSpace(path), ".", maxColumnDepth))
	}
	return tree
}

func (tree columns) add(path []string) {
	branch, known := tree[path[0]]
	switch {
	case len(path) == 1:
		tree[path[0]] = nil
	case !known:
		tree[path[0]] = columns{}
		tree[path[0]].add(path[1:])
	case branch != nil:
		branch.add(path[1:])
	}
}

// of encodes only the wanted parts of an object of package model.
func (tree columns) of(object any) json.RawMessage { return tree.append(nil, reflect.ValueOf(object)) }

func (tree columns) append(dst []byte, v reflect.Value) []byte {
	if tree == nil {
		whole, _ := json.Marshal(v.Interface()) // the types of package model always encode
		return append(dst, whole...)
	}
	if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct {
		dst = append(dst, '[')
		for i := range v.Len() {
			dst = append(tree.append(dst, v.Index(i)), ',')
		}
		return closeJSON(dst, ']')
	}
	dst = append(dst, '{')
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		if part := child(v, name); part.IsValid() {
			quoted, _ := json.Marshal(name)
			dst = append(tree[name].append(append(append(dst, quoted...), ':'), part), ',')
		}
	}
	return closeJSON(dst, '}')
}

func closeJSON(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}

// child returns what v has under a JSON name, or the zero Value.
func child(v reflect.Value, name string) reflect.Value {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		if f, ok := jsonFields(v.Type())[name]; ok {
			if part := v.FieldByIndex(f.index); !f.optional || !part.IsZero() {
				return part
			}
		}
	case reflect.Map:
		return v.MapIndex(reflect.ValueOf(name))
	case reflect.Slice:
		table, _ := reflect.TypeAssert[field.Table](v)
		if value, ok := reflect.TypeAssert[field.Value](v); ok {
			table, _ = value.Table()
		}
		if value := table.Get(name); value != nil {
			return reflect.ValueOf(value)
		}
	}
	return reflect.Value{}
}

type jsonField struct {
	index    []int
	optional bool // it is left out when it is zero
}

var jsonFieldsByType sync.Map

func jsonFields(t reflect.Type) map[string]jsonField {
	if known, ok := jsonFieldsByType.Load(t); ok {
		return known.(map[string]jsonField)
	}
	fields := map[string]jsonField{}
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields[name] = jsonField{f.Index, options != ""}
		}
	}
	jsonFieldsByType.Store(t, fields)
	return fields
}
