package vhost

import (
	"bytes"
	"slices"

	"github.com/warren/warren/exchange"
	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue"
)

// walker follows bindings to queues. It keeps its memory from one message to
// the next, and one goroutine at a time may use it.
type walker struct {
	targets []*queue.Queue
	// reusable is set if targets follow from the exchange and the key alone.
	reusable bool
	trace    func(Hop) // if it is set, called for each step

	keys          [][]byte
	exchanges     []*Exchange // reached so far
	matches       []*binding
	seenTargets   seen[*queue.Queue]
	seenExchanges seen[*Exchange]
}

// Hop is one step of a route.
type Hop struct {
	From       string // an exchange
	To         string
	ToExchange bool
	Binding    *BindingDef // nil for the default exchange and for an alternate
	Alternate  bool
}

// walk sets targets to the queues that a message reaches from x, each once. It is
// routed by its key and those in CC and BCC. A delay above 0 stops it at a
// delayed exchange. The caller holds VHost.mu.
func (w *walker) walk(x *Exchange, e *message.Envelope, cc field.Value, delay int64) {
	clear(w.seenTargets)
	clear(w.seenExchanges)
	w.targets, w.exchanges = w.targets[:0], append(w.exchanges[:0], x)
	w.keys = appendKeys(appendKeys(append(w.keys[:0], e.Key), cc), e.Notes.Get(noteBCC))
	w.reusable = len(w.keys) == 1
	for visited := 0; visited < len(w.exchanges); { // visiting one may add more
		x := w.exchanges[visited]
		visited++
		w.reusable = w.reusable && exchange.ByKeyAlone(x.def.Type)
		switch {
		case x.def.Name == "":
			w.visitDefault(x.vhost)
		case x.delays != nil && delay > 0:
			w.targets = w.seenTargets.add(w.targets, x.delays)
		default:
			w.visit(x, e.Properties)
		}
	}
	clear(w.keys)
}

func appendKeys(keys [][]byte, array field.Value) [][]byte {
	if array == nil {
		return keys
	}
	for item := range array.Items() {
		if key, ok := item.Bytes(); ok && len(key) <= maxName {
			keys = append(keys, key)
		}
	}
	return keys
}

func (w *walker) visitDefault(v *VHost) {
	for _, key := range w.keys {
		q := v.queues[string(key)]
		if q == nil && bytes.HasPrefix(key, []byte(ReplyTo)) {
			q = v.replies[string(key)]
		}
		if q == nil {
			continue
		}
		if w.targets = w.seenTargets.add(w.targets, q.Queue); w.trace != nil {
			w.trace(Hop{To: q.def.Name})
		}
	}
}

func (w *walker) visit(x *Exchange, properties message.Properties) {
	keys, matched := w.keys, false
	if len(keys) > 1 && exchange.IgnoresKey(x.def.matcherType()) {
		keys = keys[:1]
	}
	for _, key := range keys {
		w.matches = x.matcher.Match(w.matches[:0], key, properties)
		for _, b := range w.matches {
			if matched = true; b.queue != nil {
				w.targets = w.seenTargets.add(w.targets, b.queue.Queue)
			} else {
				w.exchanges = w.seenExchanges.add(w.exchanges, b.exchange)
			}
			if w.trace != nil {
				w.trace(Hop{From: x.def.Name, To: b.def.Destination, ToExchange: b.def.ToExchange, Binding: &b.def})
			}
		}
	}
	if matched {
		return
	}
	if name, ok := x.Alternate(); ok && x.vhost.exchanges[name] != nil {
		if w.exchanges = w.seenExchanges.add(w.exchanges, x.vhost.exchanges[name]); w.trace != nil {
			w.trace(Hop{From: x.def.Name, To: name, ToExchange: true, Alternate: true})
		}
	}
}

// seen is the members of a list beyond those that are quick to search.
type seen[T comparable] map[T]struct{}

// add appends item to its list, unless it is there.
func (s *seen[T]) add(list []T, item T) []T {
	const searchable = 32
	if slices.Contains(list[:min(len(list), searchable)], item) {
		return list
	}
	if len(list) >= searchable {
		if _, found := (*s)[item]; found {
			return list
		}
		if *s == nil {
			*s = seen[T]{}
		}
		(*s)[item] = struct{}{}
	}
	return append(list, item)
}

// Explain returns the steps that a message would take, without publishing it.
// The delay of a delayed exchange is passed over.
func (s *Session) Explain(exchangeName, key string, headers field.Table) ([]Hop, error) {
	x, err := s.Exchange(exchangeName)
	if err != nil {
		return nil, err
	}
	e := message.Envelope{Key: []byte(key), Properties: message.NoProperties().With(message.Headers, headers)}
	var h routingHeaders
	if err := h.read(&e); err != nil {
		return nil, err
	}
	var hops []Hop
	var distinct seen[Hop]
	w := walker{trace: func(hop Hop) { hops = distinct.add(hops, hop) }}
	s.vhost.mu.RLock()
	defer s.vhost.mu.RUnlock()
	w.walk(x, &e, h.cc, 0)
	return hops, nil
}
