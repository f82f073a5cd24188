package vhost

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/exchange"
)

// binding leads from an exchange to a queue or to another exchange.
type binding struct {
	def      BindingDef
	source   *Exchange
	queue    *Queue
	exchange *Exchange
}

// bindingKey tells the bindings of one source apart.
type bindingKey struct {
	destination, key, arguments string
	toExchange                  bool
}

type bindingSet map[*binding]struct{}

func (d *BindingDef) key() bindingKey {
	return bindingKey{d.Destination, d.Key, string(d.Arguments.Canonical()), d.ToExchange}
}

func (d *BindingDef) rule() exchange.Rule {
	return exchange.Rule{Key: d.Key, Arguments: d.Arguments, Destination: d.Destination}
}

func (d *BindingDef) destination() resource {
	if d.ToExchange {
		return exchangeResource(d.VHost, d.Destination)
	}
	return queueResource(d.VHost, d.Destination)
}

// touchesDefault reports whether either end is the default exchange.
func (d *BindingDef) touchesDefault() bool {
	return d.Source == "" || d.ToExchange && d.Destination == ""
}

// catalog finds definitions, or returns nil. Its user holds Broker.changing.
type catalog interface {
	findExchange(vhost, name string) *ExchangeDef
	findQueue(vhost, name string) *QueueDef
}

func (b *Broker) findExchange(vhost, name string) *ExchangeDef {
	if v := b.vhosts[vhost]; v != nil && v.exchanges[name] != nil {
		return &v.exchanges[name].def
	}
	return nil
}

func (b *Broker) findQueue(vhost, name string) *QueueDef {
	if v := b.vhosts[vhost]; v != nil && v.queues[name] != nil {
		return &v.queues[name].def
	}
	return nil
}

// resolve checks a binding against its two ends, and notes if it is transient. If
// an end is missing, it also returns which: "source" or "destination".
func (d *BindingDef) resolve(in catalog) (missing string, err error) {
	source, x, q := in.findExchange(d.VHost, d.Source), in.findExchange(d.VHost, d.Destination), in.findQueue(d.VHost, d.Destination)
	switch {
	case source == nil:
		return "source", exchangeResource(d.VHost, d.Source).notFound()
	case d.ToExchange && x == nil, !d.ToExchange && q == nil:
		return "destination", d.destination().notFound()
	}
	d.transient = !source.Durable || d.ToExchange && !x.Durable || !d.ToExchange && !q.stored()
	return "", d.check(source)
}

func (d *BindingDef) check(source *ExchangeDef) error {
	if d.touchesDefault() {
		return errDefaultExchange
	}
	if len(d.Key) > maxName {
		return refuse(ErrInvalid, "the routing key is longer than %d bytes", maxName)
	}
	if err := exchange.CheckRule(source.matcherType(), d.rule()); err != nil {
		return refuse(ErrInvalid, "invalid binding to %v: %v", source.resource(), err)
	}
	return nil
}

// binding returns nil if there is no such binding.
func (v *VHost) binding(def BindingDef) *binding {
	if source := v.exchanges[def.Source]; source != nil {
		return source.outgoing[def.key()]
	}
	return nil
}

func (b *binding) incoming() *bindingSet {
	if b.queue != nil {
		return &b.queue.incoming
	}
	return &b.exchange.incoming
}

func (v *VHost) putBinding(def BindingDef) {
	b := &binding{def: def, source: v.exchanges[def.Source]}
	if def.ToExchange {
		b.exchange = v.exchanges[def.Destination]
	} else {
		b.queue = v.queues[def.Destination]
	}
	if b.source == nil || b.queue == nil && b.exchange == nil || v.binding(def) != nil {
		return
	}
	b.def.transient = !b.source.def.Durable || b.queue != nil && !b.queue.def.stored() || b.exchange != nil && !b.exchange.def.Durable
	b.source.outgoing[def.key()] = b
	b.source.matcher.Bind(b, def.rule())
	if *b.incoming() == nil {
		*b.incoming() = bindingSet{}
	}
	(*b.incoming())[b] = struct{}{}
}

func (v *VHost) deleteBinding(b *binding) {
	if b != nil {
		delete(b.source.outgoing, b.def.key())
		b.source.matcher.Unbind(b, b.def.rule())
		delete(*b.incoming(), b)
	}
}

// removal plans deletions, with the auto-delete exchanges that they leave
// without a binding.
type removal struct {
	*change
	unbound map[*Exchange]int
	gone    map[*Exchange]bool
}

func newRemoval(c *change) *removal { return &removal{c, map[*Exchange]int{}, map[*Exchange]bool{}} }

func (r *removal) queue(q *Queue) {
	r.Delete.Queues = append(r.Delete.Queues, q.def)
	for b := range q.incoming {
		r.unbind(b)
	}
}

func (r *removal) exchange(x *Exchange) {
	r.gone[x] = true
	r.Delete.Exchanges = append(r.Delete.Exchanges, x.def)
	for b := range x.incoming {
		r.unbind(b)
	}
}

func (r *removal) unbind(b *binding) {
	x := b.source
	if r.unbound[x]++; x.def.AutoDelete && !r.gone[x] && r.unbound[x] == len(x.outgoing) {
		r.exchange(x)
	}
}

// Bindings returns the bindings that lead to the queue, but for the default one.
func (q *Queue) Bindings() []BindingDef { return q.vhost.sortedBindings(q.incoming.all) }

// Outgoing returns the bindings of which the exchange is the source.
func (x *Exchange) Outgoing() []BindingDef { return x.vhost.sortedBindings(maps.Values(x.outgoing)) }

// Incoming returns the bindings of which the exchange is the destination.
func (x *Exchange) Incoming() []BindingDef { return x.vhost.sortedBindings(x.incoming.all) }

// all reads the set only when it is iterated, since the first binding replaces a nil one.
func (s *bindingSet) all(yield func(*binding) bool) { maps.Keys(*s)(yield) }

// sortedBindings iterates all under the vhost's lock.
func (v *VHost) sortedBindings(all iter.Seq[*binding]) []BindingDef {
	v.mu.RLock()
	bindings := slices.Collect(all) // their definitions never change
	v.mu.RUnlock()
	slices.SortFunc(bindings, func(a, b *binding) int {
		if order := cmp.Or(strings.Compare(a.def.Source, b.def.Source), strings.Compare(a.def.Destination, b.def.Destination)); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.def.Key, b.def.Key), slices.Compare(a.def.Arguments, b.def.Arguments))
	})
	defs := make([]BindingDef, len(bindings))
	for i, b := range bindings {
		defs[i] = b.def
	}
	return defs
}
