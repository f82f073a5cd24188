package vhost

import (
	"crypto/rand"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue"
)

// ReplyTo is the pseudo-queue of direct reply-to.
const ReplyTo = "amq.rabbitmq.reply-to"

var consumerOptions = []option{consumerPriority, consumerTimeout}

var consumerPriority = number("x-priority", "", math.MinInt32, math.MaxInt32)

// Consumer is a subscription to a queue of a vhost.
type Consumer struct {
	*queue.Consumer
	From      *Queue
	Arguments field.Table
	session   *Session
}

// Consume subscribes to a queue. For [ReplyTo] it makes one, which only the
// default exchange can reach and which goes with the consumer.
func (s *Session) Consume(name string, sub queue.Subscription, arguments field.Table) (*Consumer, error) {
	if err := checkArguments(consumerOptions, arguments, queueResource(s.vhost.name, name)); err != nil {
		return nil, err
	}
	sub.Priority, _ = arguments.Get(consumerPriority.argument).Int()
	var (
		q   *Queue
		err error
	)
	switch {
	case name != ReplyTo:
		q, err = s.readable(name)
	case !sub.NoAck:
		err = refuse(ErrInvalid, "reply consumer cannot acknowledge")
	default:
		q = s.vhost.newReplyQueue(ReplyTo + "." + rand.Text())
	}
	if err == nil && q.def.Type == Stream {
		err = q.planReading(&sub, arguments)
	} else if err == nil && arguments.Get(streamOffset.argument) != nil {
		err = refuse(ErrInvalid, "invalid arg '%s' for %v, which is not a stream", streamOffset.argument, q.def.resource())
	}
	if err != nil {
		return nil, err
	}
	if sub.Exclusive && q.SingleActive() {
		return nil, refuse(ErrForbidden, "%v has a single active consumer, and cannot be in exclusive use", q.def.resource())
	}
	if (sub.Exclusive || q.lastUse().Exclusive) && sub.Since == 0 && !q.consumersKnown() {
		return nil, refuse(ErrForbidden, "%v may be in exclusive use: %s", q.def.resource(), stillResuming)
	}
	c, err := q.Subscribe(sub)
	if err != nil {
		return nil, q.explain(err)
	}
	q.noteConsumer(sub.Exclusive)
	return &Consumer{c, q, arguments, s}, nil
}

func (q *Queue) explain(err error) error {
	switch {
	case errors.Is(err, queue.ErrDeleted):
		return q.def.resource().notFound()
	case errors.Is(err, queue.ErrExclusive):
		return refuse(ErrForbidden, "%v %v", q.def.resource(), err)
	}
	return err
}

// Cancel ends the subscription, and with the last one an auto-delete queue.
func (c *Consumer) Cancel() {
	q := c.From
	q.touch()
	last := c.Consumer.Cancel()
	switch {
	case q.IsReply():
		q.vhost.dropReplyQueue(q)
	case last && q.def.AutoDelete:
		q.onceConsumersAreKnown(func() { q.deleteIfUnused(func() bool { return !q.vhost.broker.stopping.Load() }) })
	}
}

// Check returns an error if the user has lost the right to consume.
func (c *Consumer) Check() error {
	if c.From.IsReply() {
		return nil
	}
	return c.session.need(auth.Read, c.From.def.resource())
}

// AckTimeout returns how long a delivery may stay unacknowledged, if an argument
// of the consumer or the queue's options say. For no limit it is 0.
func (q *Queue) AckTimeout(consumerArguments field.Table) (time.Duration, bool) {
	limit := optionValues{arguments: consumerArguments}.limit(consumerTimeout)
	if !limit.Set {
		limit = q.effective.Load().consumerTimeout
	}
	return time.Duration(min(limit.Value, math.MaxInt64/int64(2*time.Millisecond))) * time.Millisecond, limit.Set
}

// Get takes one message from a queue, as [queue.Queue.Get] does.
func (s *Session) Get(name string, noAck bool) (q *Queue, d queue.Delivery, left int64, err error) {
	if q, err = s.takeable(name, "basic.get"); err != nil {
		return nil, d, 0, err
	}
	d, left, err = q.Get(noAck)
	return q, d, left, q.explain(err)
}

// Properties returns the properties to deliver: those that were published, with
// x-delivery-count if the message has been returned and its queue counts that.
func Properties(d queue.Delivery) message.Properties {
	if d.Returns == 0 {
		return d.Message.Properties()
	}
	return withDeliveryCount(d.Message.Properties(), d.Returns)
}

func withDeliveryCount(properties message.Properties, returns uint32) message.Properties {
	return properties.With(message.Headers, properties.Headers().With("x-delivery-count", field.Int(int64(returns))))
}

// IsReply reports whether q is the queue behind a consumer of [ReplyTo].
func (q *Queue) IsReply() bool { return q.def.Type == "" }

func (v *VHost) newReplyQueue(name string) *Queue {
	store := v.broker.store
	q := &Queue{Queue: store.Queue(store.NewID(), false), vhost: v, def: QueueDef{VHost: v.name, Name: name}}
	q.effective.Store(new(effectiveQueue))
	q.Configure(queue.Settings{})
	v.mu.Lock()
	defer v.mu.Unlock()
	v.replies[q.def.Name] = q
	return q
}

func (v *VHost) dropReplyQueue(q *Queue) {
	v.mu.Lock()
	delete(v.replies, q.def.Name)
	v.version.Add(1)
	v.mu.Unlock()
	_, _ = v.broker.store.Define(nil, []*queue.Queue{q.Queue}, queue.Guard{}) // only a guard can fail it
}

// DeclareReply stands in for declaring a queue whose name is [ReplyTo] or was
// made from it, which is how clients ask whether the caller is still there.
func (s *Session) DeclareReply(name string) (isReply bool, err error) {
	if !strings.HasPrefix(name, ReplyTo+".") {
		return name == ReplyTo, nil
	}
	s.vhost.mu.RLock()
	defer s.vhost.mu.RUnlock()
	if s.vhost.replies[name] == nil {
		return true, queueResource(s.vhost.name, name).notFound()
	}
	return true, nil
}
