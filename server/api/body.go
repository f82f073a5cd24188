package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warren/warren/vhost"
)

const (
	maxBody        = 1 << 20
	maxDefinitions = 128 << 20
)

// read returns the body, which may be up to limit bytes long.
func (c *call) read(limit int64) ([]byte, error) {
	if c.r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	data, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, limit))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, err
	} else if err != nil {
		return nil, badRequest("cannot read the body: %v", err)
	}
	return data, nil
}

// body reads a JSON object, of any content type, that has the required fields.
func body[T any](c *call, required ...string) (T, error) { return bodyUpTo[T](c, maxBody, required...) }

func bodyUpTo[T any](c *call, limit int64, required ...string) (object T, err error) {
	data, err := c.read(limit)
	if err != nil {
		return object, err
	}
	if text := string(bytes.TrimSpace(data)); text == "" || text == "[]" {
		data = []byte("{}")
	}
	err = decodeText(data, &object, required...)
	return object, err
}

// decodeText is decode for JSON as it was saved, with a byte-order mark or without.
func decodeText[T any](data []byte, into *T, required ...string) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return badRequest("the JSON is not in UTF-8")
	}
	return decode(data, into, required...)
}

// decode reads a JSON object. Its error names the field or the line at fault.
func decode[T any](data []byte, into *T, required ...string) error {
	err := json.Unmarshal(data, into)
	if err == nil && len(required) == 0 {
		return nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return badRequest("not valid JSON: line %d: %v", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil {
		return badRequest("expected a JSON object")
	}
	if err != nil {
		return badRequest("%s", blame[T](fields, err))
	}
	for _, name := range required {
		if value := fields[name]; value == nil || string(value) == "null" {
			return badRequest("%s: it is missing", name)
		}
	}
	return nil
}

// blame finds the field that does not decode by itself, since package json
// does not say where an error of an [json.Unmarshaler] arose.
func blame[T any](fields map[string]json.RawMessage, whole error) string {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		alone, _ := json.Marshal(map[string]json.RawMessage{name: fields[name]}) // it has just been parsed
		err := json.Unmarshal(alone, new(T))
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			if inner := lastName(mismatch.Field); inner != name && inner != "" {
				name += "." + inner
			}
			return fmt.Sprintf("%s: expected %s, got %s", name, jsonKind(mismatch.Type), mismatch.Value)
		} else if err != nil {
			return fmt.Sprintf("%s: %v", name, err)
		}
	}
	return whole.Error()
}

func lastName(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	}
	return "an object"
}

// sessionAndBody begins a change in the vhost of the path.
func sessionAndBody[T any](c *call, required ...string) (s *vhost.Session, object T, err error) {
	if s, err = c.session(); err == nil {
		object, err = body[T](c, required...)
	}
	return s, object, err
}
