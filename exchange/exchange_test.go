package exchange

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
)

func matcher(t testing.TB, kind string) Matcher[int] {
	m, err := New[int](kind, nil)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// topicMatches is the definition, with no thought for speed.
func topicMatches(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return topicMatches(pattern[1:], key) || len(key) > 0 && topicMatches(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && topicMatches(pattern[1:], key[1:])
}

func TestMatchersAgreeWithTheirDefinitions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	key := func() string {
		parts := make([]string, random.IntN(5))
		for i := range parts {
			parts[i] = []string{"a", "b", "", "*", "#"}[random.IntN(5)]
		}
		return strings.Join(parts, ".")
	}
	table := func() (t field.Table) {
		for _, name := range []string{"a", "b", "x-c", "a"} {
			if v := []field.Value{nil, nil, field.Void(), field.Int(1), {'b', 1}, field.String("1")}[random.IntN(6)]; v != nil {
				t = t.Append(name, v)
			}
		}
		return t
	}
	for kind, matches := range map[string]func(r Rule, key string, headers field.Table) bool{
		Direct: func(r Rule, key string, _ field.Table) bool { return r.Key == key },
		Fanout: func(Rule, string, field.Table) bool { return true },
		Topic:  func(r Rule, key string, _ field.Table) bool { return topicMatches(words(r.Key), words(key)) },
		Headers: func(r Rule, _ string, headers field.Table) bool {
			c, _ := parseCondition(r.Arguments)
			return c.holds(headers)
		},
	} {
		m, rules := matcher(t, kind), map[int]Rule{}
		for range 3000 {
			id := random.IntN(150)
			if r, bound := rules[id]; bound {
				m.Unbind(id, r)
				delete(rules, id)
			} else {
				mode := []string{"all", "any", "all-with-x", "any-with-x"}[random.IntN(4)]
				rules[id] = Rule{Key: key(), Arguments: table().Append("x-match", field.String(mode))}
				m.Bind(id, rules[id])
			}
			key, headers := key(), table()
			got := m.Match(nil, []byte(key), message.NoProperties().With(message.Headers, headers))
			slices.Sort(got)
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(rules)), func(id int) bool { return !matches(rules[id], key, headers) })
			if got = slices.Compact(got); !slices.Equal(got, want) {
				t.Fatalf("%s: %q with %v matched %v, want %v of %v", kind, key, field.Nested(headers), got, want, rules)
			}
		}
	}
}

func TestTopicDoesNotBacktrack(t *testing.T) {
	m := matcher(t, Topic)
	m.Bind(1, Rule{Key: strings.Repeat("#.a.", 60) + "b"}) // backtracking would never end
	if got := m.Match(nil, []byte(strings.Repeat("a.", 120)+"c"), nil); len(got) != 0 {
		t.Errorf("matched %v", got)
	}
}

func TestHashFollowsWeightsAndMovesKeysOnlyToANewcomer(t *testing.T) {
	const keys = 20_000
	m := matcher(t, ConsistentHash)
	for id, weight := range []string{"1", "1", "2"} {
		m.Bind(id, Rule{Key: weight, Destination: fmt.Sprint("q", id)})
	}
	before, shares := make([]int, keys), make([]float64, 3)
	for key := range before {
		before[key] = m.Match(nil, []byte(strconv.Itoa(key)), nil)[0]
		shares[before[key]] += 1.0 / keys
	}
	for id, want := range []float64{0.25, 0.25, 0.5} {
		if shares[id] < want-0.02 || shares[id] > want+0.02 {
			t.Errorf("shares are %.3f", shares)
		}
	}
	m.Bind(3, Rule{Key: "1", Destination: "q3"})
	for key, was := range before {
		if now := m.Match(nil, []byte(strconv.Itoa(key)), nil)[0]; now != was && now != 3 {
			t.Fatalf("key %d moved from %d to %d", key, was, now)
		}
	}
}

func BenchmarkBindMatchUnbind(b *testing.B) {
	for _, kind := range []string{Direct, Topic, Headers} {
		for _, bindings := range []int{10, 100_000} {
			b.Run(fmt.Sprint(kind, "/", bindings), func(b *testing.B) {
				m := matcher(b, kind)
				rule := func(id int) Rule {
					return Rule{Key: fmt.Sprint("orders.", id, ".*"), Arguments: field.Table(nil).Append("id", field.Int(int64(id)))}
				}
				for id := range bindings {
					m.Bind(id, rule(id))
				}
				r, out := rule(-1), []int(nil)
				properties := message.NoProperties().With(message.Headers, r.Arguments)
				for b.Loop() {
					m.Bind(-1, r)
					out = m.Match(out[:0], []byte(r.Key), properties)
					m.Unbind(-1, r)
				}
			})
		}
	}
}
