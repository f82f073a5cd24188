package vhost

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/exchange"
	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/queue"
)

// DelayedType is the type of exchange that holds each message for as long as
// its x-delay header says, then routes it as its x-delayed-type does.
const DelayedType = "x-delayed-message"

// Exchange is an exchange of a vhost.
type Exchange struct {
	vhost   *VHost
	def     ExchangeDef
	builtIn bool
	delays  *queue.Queue // of DelayedType

	// VHost.mu guards these.
	matcher  exchange.Matcher[*binding]
	outgoing map[bindingKey]*binding
	incoming bindingSet

	effective atomic.Pointer[effectiveExchange]

	in, unroutable atomic.Uint64
	missesMu       sync.Mutex
	misses         []Miss // oldest first
}

type effectiveExchange struct {
	Applied
	alternate    string
	hasAlternate bool
}

// Miss is a routing key that led to no queue.
type Miss struct {
	Key string
	At  time.Time
}

// ExchangeStats describe what has been published to an exchange since the start.
type ExchangeStats struct {
	In         uint64
	Unroutable uint64
	Delayed    int64  // messages that are waiting now
	Misses     []Miss // the last few distinct keys, newest first
}

// Def returns the exchange's definition.
func (x *Exchange) Def() ExchangeDef { return x.def }

// Applied returns the policy in effect.
func (x *Exchange) Applied() Applied { return x.effective.Load().Applied }

// Alternate returns the alternate exchange in effect, if there is one.
func (x *Exchange) Alternate() (string, bool) {
	e := x.effective.Load()
	return e.alternate, e.hasAlternate
}

// Stats returns the exchange's counts.
func (x *Exchange) Stats() ExchangeStats {
	s := ExchangeStats{In: x.in.Load(), Unroutable: x.unroutable.Load()}
	if x.delays != nil {
		waiting := x.delays.Stats()
		s.Delayed = waiting.Ready + waiting.Dying
	}
	x.missesMu.Lock()
	defer x.missesMu.Unlock()
	s.Misses = slices.Clone(x.misses)
	slices.Reverse(s.Misses)
	return s
}

func (x *Exchange) noteMiss(key []byte, at int64) {
	const remembered = 10
	x.unroutable.Add(1)
	if !x.missesMu.TryLock() { // a sample will do
		return
	}
	defer x.missesMu.Unlock()
	if last := len(x.misses) - 1; last >= 0 && x.misses[last].Key == string(key) {
		x.misses[last].At = time.UnixMilli(at)
		return
	}
	x.misses = slices.DeleteFunc(x.misses, func(m Miss) bool { return m.Key == string(key) })
	if len(x.misses) == remembered {
		x.misses = slices.Delete(x.misses, 0, 1)
	}
	x.misses = append(x.misses, Miss{string(key), time.UnixMilli(at)})
}

func (d *ExchangeDef) resource() resource { return exchangeResource(d.VHost, d.Name) }

// matcherType returns the type that decides where a message goes.
func (d *ExchangeDef) matcherType() string {
	if d.Type != DelayedType {
		return d.Type
	}
	kind, _ := d.Arguments.Get("x-delayed-type").Text()
	return kind
}

// Check returns why no broker would take the exchange, or nil.
func (d ExchangeDef) Check() error {
	if err := checkName(d.resource()); err != nil {
		return err
	}
	if _, err := exchange.New[*binding](d.matcherType(), d.Arguments); err != nil && d.Type == DelayedType {
		return refuse(ErrInvalid, "invalid arg 'x-delayed-type' for %v: %v", d.resource(), err)
	} else if err != nil {
		return refuse(ErrInvalid, "%v", err)
	}
	return checkArguments(exchangeOptions, d.Arguments, d.resource())
}

func (x *Exchange) checkEquivalent(d *ExchangeDef) error {
	own := &x.def
	return firstDifference(own.resource(), exchangeOptions, d.Arguments, own.Arguments,
		difference{"type", field.String(d.Type), field.String(own.Type)},
		difference{"durable", field.Bool(d.Durable), field.Bool(own.Durable)},
		difference{"auto_delete", field.Bool(d.AutoDelete), field.Bool(own.AutoDelete)},
		difference{"internal", field.Bool(d.Internal), field.Bool(own.Internal)})
}

// planExchange adds a new exchange, which has passed its check, to c.
func (b *Broker) planExchange(c *change, def ExchangeDef) {
	if def.Delays = 0; def.Type == DelayedType {
		def.Delays = b.store.NewID()
	}
	c.Put.Exchanges = append(c.Put.Exchanges, def)
}

func (v *VHost) putExchange(def ExchangeDef) {
	matcher, err := exchange.New[*binding](def.matcherType(), def.Arguments)
	if err != nil {
		return
	}
	v.deleteExchange(v.exchanges[def.Name])
	x := &Exchange{vhost: v, def: def, matcher: matcher, outgoing: map[bindingKey]*binding{}}
	x.configure()
	if def.Delays != 0 {
		x.delays = v.broker.store.Queue(def.Delays, def.Durable || v.broker.store.Replicated())
		x.delays.Configure(queue.Settings{Delays: true, Forwarder: &releaser{x: x}})
	}
	v.exchanges[def.Name] = x
}

func (x *Exchange) configure() {
	e := &effectiveExchange{Applied: x.vhost.applied(x.def.Name, "")}
	options := optionValues{x.def.Arguments, e.Definition}
	e.alternate, e.hasAlternate = options.get(alternateExchange).Text()
	x.effective.Store(e)
}

func (v *VHost) deleteExchange(x *Exchange) {
	if x == nil {
		return
	}
	// Routing waits meanwhile, so the matcher is replaced and not emptied binding by binding.
	for _, b := range x.outgoing {
		delete(*b.incoming(), b)
	}
	clear(x.outgoing)
	x.matcher, _ = exchange.New[*binding](x.def.matcherType(), x.def.Arguments) // as when it was put
	for b := range x.incoming {
		v.deleteBinding(b)
	}
	delete(v.exchanges, x.def.Name)
}
