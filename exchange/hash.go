package exchange

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
)

// hash is weighted rendezvous hashing: each destination draws a number from its
// name and the key, and the best draw wins. So the order of binding does not
// matter, and no key ever moves between destinations that stay.
type hash[B comparable] struct {
	header     string
	property   message.Property
	byProperty bool
	entrants   set[entrant[B]]
}

type entrant[B comparable] struct {
	id     B
	seed   uint64
	weight float64
}

var hashableProperties = map[string]message.Property{
	"message_id": message.MessageID, "correlation_id": message.CorrelationID, "timestamp": message.Timestamp,
}

func newHash[B comparable](arguments field.Table) (*hash[B], error) {
	h := new(hash[B])
	header, property := arguments.Get("hash-header"), arguments.Get("hash-property")
	switch {
	case header != nil && property != nil:
		return nil, errors.New("hash-header and hash-property exclude each other")
	case header != nil:
		if h.header, _ = header.Text(); h.header == "" {
			return nil, fmt.Errorf("invalid hash-header %v; expected the name of a header", header)
		}
	case property != nil:
		name, _ := property.Text()
		if h.property, h.byProperty = hashableProperties[name]; !h.byProperty {
			return nil, fmt.Errorf("invalid hash-property %v; expected message_id, correlation_id or timestamp", property)
		}
	}
	return h, nil
}

func parseWeight(key string) (float64, error) {
	weight, err := strconv.ParseUint(strings.TrimSpace(key), 10, 32)
	if err != nil || weight == 0 {
		return 0, fmt.Errorf("the binding key must be a weight, a whole number above 0, not '%s'", key)
	}
	return float64(weight), nil
}

func newEntrant[B comparable](b B, r Rule) entrant[B] {
	weight, _ := parseWeight(r.Key) // it has been checked
	return entrant[B]{b, xxhash.Sum64String(r.Destination), weight}
}

func (h *hash[B]) Bind(b B, r Rule)   { h.entrants.add(newEntrant(b, r)) }
func (h *hash[B]) Unbind(b B, r Rule) { h.entrants.remove(newEntrant(b, r)) }

func (h *hash[B]) Match(out []B, key []byte, properties message.Properties) []B {
	if len(h.entrants.members) == 0 {
		return out
	}
	var scratch [64]byte
	if h.byProperty {
		key = properties.Get(h.property)
	} else if h.header != "" {
		key = properties.Headers().Get(h.header).AppendCanonical(scratch[:0])
	}
	var (
		draw   rand.PCG
		sum    = xxhash.Sum64(key)
		winner B
		best   = math.Inf(-1)
	)
	for _, e := range h.entrants.members {
		draw.Seed(sum, e.seed)
		if score := math.Log(float64(draw.Uint64()>>11+1)/(1<<53)) / e.weight; score > best {
			winner, best = e.id, score
		}
	}
	return append(out, winner)
}
