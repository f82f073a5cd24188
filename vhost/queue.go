package vhost

import (
	"cmp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/queue/stream"
)

const (
	maxName        = 255
	reservedPrefix = "amq."

	// defaultDeliveryLimit applies to a quorum queue that has somewhere to send
	// what exceeds it. No default discards a message.
	defaultDeliveryLimit = 20
	// defaultRetryMin is the first wait, in milliseconds, if retries are turned on without one.
	defaultRetryMin = 1000
)

// Queue is a queue of a vhost.
type Queue struct {
	*queue.Queue
	vhost *VHost
	def   QueueDef
	owner atomic.Pointer[Session] // if it is exclusive
	// inherited is set if it comes from the log, and not from a client of this process.
	inherited bool
	use       atomic.Pointer[use]

	incoming  bindingSet // guarded by VHost.mu
	effective atomic.Pointer[effectiveQueue]

	usedAt atomic.Int64 // Unix milliseconds
	expiry *time.Timer  // guarded by Broker.changing
}

type effectiveQueue struct {
	Applied
	deadLetter      *DeadLetter
	expires         queue.Limit
	consumerTimeout queue.Limit
	singleActive    bool
	stream          *stream.Settings
}

// DeadLetter is where a queue's dead messages go.
type DeadLetter struct {
	Exchange string
	Key      string
	HasKey   bool
}

// Def returns the queue's definition.
func (q *Queue) Def() QueueDef { return q.def }

// Owner returns the session that an exclusive queue belongs to, or nil.
func (q *Queue) Owner() *Session { return q.owner.Load() }

// Applied returns the policies in effect.
func (q *Queue) Applied() Applied { return q.effective.Load().Applied }

// DeadLetter returns the dead-letter route in effect, or nil.
func (q *Queue) DeadLetter() *DeadLetter { return q.effective.Load().deadLetter }

// SingleActive reports whether only one consumer is served at a time.
func (q *Queue) SingleActive() bool { return q.effective.Load().singleActive }

func (d *QueueDef) resource() resource { return queueResource(d.VHost, d.Name) }

func checkName(r resource) error {
	if r.name == "" || len(r.name) > maxName {
		return refuse(ErrInvalid, "the name of a %s has to be 1 to %d bytes long", r.kind, maxName)
	}
	return nil
}

func checkNotReserved(r resource) error {
	if strings.HasPrefix(r.name, reservedPrefix) {
		return refuse(ErrForbidden, "%s name '%s' contains reserved prefix 'amq.*'", r.kind, r.name)
	}
	return nil
}

// Check returns why no broker would take the queue, or nil.
func (d QueueDef) Check() error { return d.check("") }

// check validates a definition and fills in its type.
func (d *QueueDef) check(vhostDefault QueueType) error {
	if err := cmp.Or(checkName(d.resource()), checkArguments(queueOptions, d.Arguments, d.resource())); err != nil {
		return err
	}
	options := optionValues{arguments: d.Arguments}
	if options.get(deadLetterKey) != nil && options.get(deadLetterExchange) == nil {
		return refuse(ErrInvalid, "invalid arg '%s' for %v: it needs %s", deadLetterKey.argument, d.resource(), deadLetterExchange.argument)
	}
	if low, high := options.limit(retryMin), options.limit(retryMax); high.Set && high.Value < low.Value {
		return refuse(ErrInvalid, "invalid arg '%s' for %v: %d is less than %s", retryMax.argument, d.resource(), high.Value, retryMin.argument)
	}
	unfit := d.onlyClassic()
	if d.Type = QueueType(options.text(queueType)); d.Type == "" && unfit == "" {
		d.Type = vhostDefault
	}
	if d.Type = cmp.Or(d.Type, Classic); d.Type != Classic && unfit != "" {
		return refuse(ErrInvalid, "invalid property '%s' for %v: a %s queue is durable, not exclusive and not auto-delete", unfit, d.resource(), d.Type)
	}
	return d.checkFit()
}

// onlyClassic names a flag that no other type of queue can have, or returns "".
func (d *QueueDef) onlyClassic() string {
	switch {
	case d.Exclusive:
		return "exclusive-owner"
	case d.AutoDelete:
		return "auto-delete"
	case !d.Durable:
		return "non-durable"
	}
	return ""
}

func (q *Queue) checkEquivalent(d *QueueDef) error {
	own := &q.def
	return firstDifference(own.resource(), queueOptions, d.Arguments, own.Arguments,
		difference{"durable", field.Bool(d.stored()), field.Bool(own.stored())},
		difference{"auto_delete", field.Bool(d.AutoDelete), field.Bool(own.AutoDelete)},
		difference{queueType.argument, field.String(d.Type), field.String(own.Type)})
}

// planQueue adds a new queue, which has passed its check, to c. The vhost has
// count queues without it.
func (b *Broker) planQueue(c *change, def QueueDef, count int) error {
	if limit, reached := b.reached(limitKey{vhost: def.VHost, name: MaxQueues}, count); reached {
		return refuse(ErrInvalid, "cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", def.Name, def.VHost, limit)
	}
	def.ID = b.store.NewID()
	c.Put.Queues = append(c.Put.Queues, def)
	return nil
}

func (v *VHost) putQueue(def QueueDef, owner *Session) {
	if old := v.queues[def.Name]; old != nil { // its deletion was lost to damage
		v.deleteQueue(old)
	}
	q := &Queue{Queue: v.broker.store.Queue(def.ID, def.stored() || v.broker.store.Replicated()), vhost: v, def: def, inherited: !v.broker.serving}
	if def.Exclusive {
		if owner == nil {
			owner = v.broker.absent.standIn(def.Owner)
		}
		owner.own(q)
	}
	q.touch()
	q.configure()
	v.queues[def.Name] = q
}

func (v *VHost) deleteQueue(q *Queue) {
	if q == nil {
		return
	}
	for b := range q.incoming {
		v.deleteBinding(b)
	}
	if owner := q.Owner(); owner != nil {
		delete(owner.owned, q)
		v.broker.absent.tidy(owner)
	}
	q.stopExpiry()
	delete(v.queues, q.def.Name)
}

// configure works out what the arguments and the policies come to.
func (q *Queue) configure() {
	e := &effectiveQueue{Applied: q.vhost.applied(q.def.Name, q.def.Type)}
	o := optionValues{q.def.Arguments, e.Definition}
	e.expires, e.consumerTimeout = o.limit(expires), o.limit(consumerTimeout)
	e.singleActive, _ = o.get(singleActive).Bool()
	s := queue.Settings{
		Quorum: q.def.Type == Quorum, MaxPriority: uint8(o.limit(maxPriority).Value), SingleActive: e.singleActive,
		TTL: o.limit(messageTTL), MaxLength: o.limit(maxLength), MaxBytes: o.limit(maxBytes), DeliveryLimit: o.limit(deliveryLimit),
		Salvage: q.vhost.name == lostAndFound,
	}
	if q.def.Type == Stream {
		e.stream = q.streamSettings(e.Definition)
		s = queue.Settings{Stream: e.stream}
	}
	switch o.text(overflow) {
	case "reject-publish":
		s.Overflow = queue.RejectPublish
	case "reject-publish-dlx":
		s.Overflow = queue.RejectPublishDLX
	}
	if kind := o.text(retryType); kind != "" {
		s.Retry = queue.Retry{
			Failed: kind == "all" || kind == "failed", Returned: kind == "all" || kind == "returned",
			Min: cmp.Or(o.limit(retryMin).Value, defaultRetryMin), Max: o.limit(retryMax).Value,
		}
	}
	if name, ok := o.get(deadLetterExchange).Text(); ok {
		e.deadLetter = &DeadLetter{Exchange: name}
		e.deadLetter.Key, e.deadLetter.HasKey = o.get(deadLetterKey).Text()
		s.Forwarder = &undertaker{from: q, to: e.deadLetter, insist: o.text(deadLetterStrategy) == "at-least-once"}
		if s.Quorum && o.get(deliveryLimit) == nil {
			s.DeliveryLimit = queue.LimitOf(defaultDeliveryLimit)
		}
	}
	if before := q.effective.Swap(e); before != nil && !before.expires.Set {
		q.touch() // it has not been told to keep itself in use until now
	}
	q.Configure(s)
	q.watchExpiry()
}

func (q *Queue) touch() { q.usedAt.Store(time.Now().UnixMilli()) }

// unusedLeft returns how long the queue may yet go unused, a day at most.
func (q *Queue) unusedLeft() time.Duration {
	const day = 24 * time.Hour
	unused := max(0, time.Now().UnixMilli()-q.usedAt.Load()-1)
	return time.Duration(min(max(0, q.effective.Load().expires.Value-unused), day.Milliseconds())) * time.Millisecond
}

func (q *Queue) watchExpiry() {
	if q.stopExpiry(); q.vhost.broker.serving && q.effective.Load().expires.Set {
		q.expiry = time.AfterFunc(q.unusedLeft(), q.expire)
	}
}

func (q *Queue) stopExpiry() {
	if q.expiry != nil {
		q.expiry.Stop()
		q.expiry = nil
	}
}

func (q *Queue) expire() {
	q.deleteIfUnused(func() bool {
		if q.Stats().Consumers > 0 || q.inherited && q.vhost.broker.absent.missing > 0 {
			q.touch()
		}
		due := q.effective.Load().expires.Set && q.unusedLeft() == 0
		q.watchExpiry() // in case that it stays
		return due
	})
}

// deleteIfUnused deletes the queue if it is still there, has no consumer, and due says so.
func (q *Queue) deleteIfUnused(due func() bool) {
	// It fails only if the queue is in use again, or the broker is stopping.
	_ = q.vhost.broker.updateNoWait(func(c *change) error {
		if q.vhost.queues[q.def.Name] == q && due() {
			c.guard.IfUnused = true
			newRemoval(c).queue(q)
		}
		return nil
	})
}
