// Package exchange matches messages to bindings, with one matcher for each type
// of exchange. It does no I/O, takes no locks and knows nothing of queues.
//
// Binding and unbinding cost the same however many bindings there are.
package exchange

import (
	"fmt"
	"slices"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
)

// The types of exchange that have a matcher.
const (
	Direct         = "direct"
	Fanout         = "fanout"
	Topic          = "topic"
	Headers        = "headers"
	ConsistentHash = "x-consistent-hash"
)

// Rule is what a matcher needs to know of a binding.
type Rule struct {
	Key         string
	Arguments   field.Table
	Destination string // its name
}

// Matcher finds the bindings that a message matches. B identifies a binding.
// Match may run concurrently with itself, but not with the other methods.
type Matcher[B comparable] interface {
	// Bind adds a binding that is not there, with a rule that has passed [CheckRule].
	Bind(b B, r Rule)
	// Unbind removes a binding that is there.
	Unbind(b B, r Rule)
	// Match appends the matching bindings to out.
	Match(out []B, key []byte, properties message.Properties) []B
}

// New returns an empty matcher for an exchange of that type and those arguments.
func New[B comparable](kind string, arguments field.Table) (Matcher[B], error) {
	switch kind {
	case Direct:
		return direct[B]{}, nil
	case Fanout:
		return new(fanout[B]), nil
	case Topic:
		return new(topic[B]), nil
	case Headers:
		return newHeaders[B](), nil
	case ConsistentHash:
		return newHash[B](arguments)
	}
	return nil, fmt.Errorf("unknown exchange type '%s'; messages can be routed by %s, %s, %s, %s or %s", kind, Direct, Fanout, Topic, Headers, ConsistentHash)
}

// CheckRule says why an exchange of that type cannot have the binding, if so.
func CheckRule(kind string, r Rule) (err error) {
	switch kind {
	case Headers:
		_, err = parseCondition(r.Arguments)
	case ConsistentHash:
		_, err = parseWeight(r.Key)
	}
	return err
}

// ByKeyAlone reports whether that type ignores a message's properties.
func ByKeyAlone(kind string) bool { return kind == Direct || kind == Fanout || kind == Topic }

// IgnoresKey reports whether that type routes the same by any key.
func IgnoresKey(kind string) bool { return kind == Fanout || kind == Headers }

// set is a slice, quick to copy from, whose members are also quick to remove.
type set[T comparable] struct {
	members []T
	index   map[T]int // once there are too many to search
}

func (s *set[T]) add(member T) {
	const searchable = 16
	s.members = append(s.members, member)
	if s.index != nil {
		s.index[member] = len(s.members) - 1
	} else if len(s.members) > searchable {
		s.index = make(map[T]int)
		for i, m := range s.members {
			s.index[m] = i
		}
	}
}

func (s *set[T]) remove(member T) {
	last := len(s.members) - 1
	at, indexed := s.index[member]
	if indexed {
		s.index[s.members[last]] = at
		delete(s.index, member)
	} else {
		at = slices.Index(s.members, member)
	}
	s.members[at] = s.members[last]
	s.members = slices.Delete(s.members, last, last+1)
}

// sets is a set for each key that has members.
type sets[T comparable] map[string]*set[T]

func (m sets[T]) add(key string, member T) {
	if m[key] == nil {
		m[key] = new(set[T])
	}
	m[key].add(member)
}

func (m sets[T]) remove(key string, member T) {
	if m[key].remove(member); len(m[key].members) == 0 {
		delete(m, key)
	}
}

func (m sets[T]) get(key []byte) []T {
	if s := m[string(key)]; s != nil {
		return s.members
	}
	return nil
}

type direct[B comparable] sets[B]

func (d direct[B]) Bind(b B, r Rule)   { sets[B](d).add(r.Key, b) }
func (d direct[B]) Unbind(b B, r Rule) { sets[B](d).remove(r.Key, b) }

func (d direct[B]) Match(out []B, key []byte, _ message.Properties) []B {
	return append(out, sets[B](d).get(key)...)
}

type fanout[B comparable] struct{ all set[B] }

func (f *fanout[B]) Bind(b B, _ Rule)   { f.all.add(b) }
func (f *fanout[B]) Unbind(b B, _ Rule) { f.all.remove(b) }

func (f *fanout[B]) Match(out []B, _ []byte, _ message.Properties) []B {
	return append(out, f.all.members...)
}
