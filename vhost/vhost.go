package vhost

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/exchange"
)

// VHost is a namespace of exchanges, queues and policies.
type VHost struct {
	broker *Broker
	name   string
	// version changes with anything that a route depends on.
	version atomic.Uint64

	// mu guards the fields below, and the bindings of the exchanges and queues.
	// Writing them takes Broker.changing as well, but for replies.
	mu        sync.RWMutex
	def       VHostDef
	exchanges map[string]*Exchange
	queues    map[string]*Queue
	replies   map[string]*Queue // of direct reply-to
	policies  []policy          // by falling priority
	deleted   bool

	topics topicState
}

var builtInExchanges = map[string]string{
	"":            exchange.Direct,
	"amq.direct":  exchange.Direct,
	"amq.fanout":  exchange.Fanout,
	"amq.topic":   exchange.Topic,
	"amq.headers": exchange.Headers,
	"amq.match":   exchange.Headers,
}

func newVHost(b *Broker, name string) *VHost {
	v := &VHost{broker: b, name: name, exchanges: map[string]*Exchange{}, queues: map[string]*Queue{}, replies: map[string]*Queue{}}
	v.topics.init()
	for exchangeName, kind := range builtInExchanges {
		v.putExchange(ExchangeDef{VHost: name, Name: exchangeName, Type: kind, Durable: true})
		v.exchanges[exchangeName].builtIn = true
	}
	return v
}

// Name returns the vhost's name.
func (v *VHost) Name() string { return v.name }

// Def returns the vhost's definition.
func (v *VHost) Def() VHostDef {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.def
}

// Queue returns the queue of that name, or nil.
func (v *VHost) Queue(name string) *Queue {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.queues[name]
}

// Exchange returns the exchange of that name, or nil.
func (v *VHost) Exchange(name string) *Exchange {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.exchanges[name]
}

// Queues returns all queues, by name.
func (v *VHost) Queues() []*Queue {
	return sortedValues(v, &v.queues, func(q *Queue) string { return q.def.Name })
}

// Exchanges returns all exchanges, by name.
func (v *VHost) Exchanges() []*Exchange {
	return sortedValues(v, &v.exchanges, func(x *Exchange) string { return x.def.Name })
}

// Contents returns all queues and exchanges in no order, which is quicker.
func (v *VHost) Contents() ([]*Queue, []*Exchange) {
	return values(v, &v.queues), values(v, &v.exchanges)
}

func values[T any](v *VHost, byName *map[string]T) []T {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.AppendSeq(make([]T, 0, len(*byName)), maps.Values(*byName))
}

func sortedValues[T any](v *VHost, byName *map[string]T, name func(T) string) []T {
	all := values(v, byName)
	slices.SortFunc(all, func(a, b T) int { return strings.Compare(name(a), name(b)) })
	return all
}

func (v *VHost) empty() {
	for _, q := range v.queues {
		q.stopExpiry()
	}
	clear(v.queues)
	clear(v.exchanges)
	v.deleted = true
}

// reconfigure applies the policies anew to all that a changed one selects.
// Routing goes on meanwhile.
func (v *VHost) reconfigure(changed []policy) {
	affects := func(name string, kind QueueType) bool {
		return slices.ContainsFunc(changed, func(p policy) bool { return p.selects != nil && p.selects(name, kind) })
	}
	for name, q := range v.queues {
		if affects(name, q.def.Type) {
			q.configure()
		}
	}
	for name, x := range v.exchanges {
		if affects(name, "") {
			x.configure()
		}
	}
	v.version.Add(1)
}
