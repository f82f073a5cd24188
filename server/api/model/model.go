// Package model is the JSON of the management API, for the server and its
// clients. Times are Unix milliseconds. A type that is both sent and received
// ignores, as input, the fields that the path gives or the broker works out.
package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// Error is the body of every reply that is no success, but for health checks.
type Error struct {
	Error  string `json:"error"`
	Reason string `json:"reason"`
}

// Page is what a list becomes when the request has a page number.
type Page[T any] struct {
	Items         []T `json:"items"`
	Page          int `json:"page"`
	PageSize      int `json:"page_size"`
	PageCount     int `json:"page_count"`
	ItemCount     int `json:"item_count"`
	FilteredCount int `json:"filtered_count"`
	TotalCount    int `json:"total_count"`
}

// Bool is a boolean that may be given in quotes.
type Bool bool

// UnmarshalJSON implements [json.Unmarshaler].
func (b *Bool) UnmarshalJSON(data []byte) error {
	switch strings.ToLower(unquoted(data)) {
	case "true":
		*b = true
	case "false", "null":
		*b = false
	default:
		return errors.New("expected true or false")
	}
	return nil
}

// Int is a whole number that may be given in quotes.
type Int int64

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Int) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	parsed, err := strconv.ParseInt(strings.TrimSuffix(unquoted(data), ".0"), 10, 64)
	if err != nil {
		return errors.New("expected a whole number")
	}
	*n = Int(parsed)
	return nil
}

func unquoted(data []byte) string { return string(bytes.Trim(data, `" `)) }

// Tags are always written as a list, and may be given as "a, b". They are nil
// only if they were not given.
type Tags []string

// MarshalJSON implements [json.Marshaler].
func (t Tags) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, t...)) }

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Tags) UnmarshalJSON(data []byte) error {
	var given []string
	if json.Unmarshal(data, &given) != nil {
		var joined string
		if json.Unmarshal(data, &joined) != nil {
			return errors.New("expected a list of strings, or one string with commas")
		}
		given = strings.Split(joined, ",")
	}
	*t = Tags{}
	for _, tag := range given {
		if tag = strings.TrimSpace(tag); tag != "" {
			*t = append(*t, tag)
		}
	}
	return nil
}

// Limits are the limits of a user or a vhost, by name.
type Limits map[string]Int

// UnmarshalJSON implements [json.Unmarshaler].
func (l *Limits) UnmarshalJSON(data []byte) error { return unmarshalObject(data, (*map[string]Int)(l)) }

// unmarshalObject also takes [], which RabbitMQ and PHP write for an empty object.
func unmarshalObject[T any](data []byte, into *T) error {
	if data[0] == '[' && len(bytes.TrimSpace(data[1:])) == 1 {
		return nil
	}
	return json.Unmarshal(data, into)
}
