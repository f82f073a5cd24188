package queue

import (
	"cmp"
	"slices"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue/stream"
)

// A consumer's Since is a place in the log, which rises from one leader to the next as
// clocks need not, with this many bits for those that subscribe at the same place.
const sinceShift = 16

// Subscription is what a consumer asks for.
type Subscription struct {
	Prefetch  int     // 0 for no limit
	Window    *Window // a limit shared with other consumers, or nil
	NoAck     bool
	Exclusive bool
	Priority  int64
	// Since orders a queue's consumers by age. [Queue.Subscribe] sets it, unless
	// the consumer resumes with what an earlier leader set.
	Since int64
	// Reading is for a stream, whose consumers each get every message, and have to
	// acknowledge. Any outcome only gives credit.
	Reading stream.Reading
	// Waiter is woken, under the queue's lock, when it is worth calling
	// [Consumer.Pull].
	Waiter journal.Waiter
}

// Consumer is a subscriber. The queue assigns it messages in its turn, and it
// pulls them when it has somewhere to put them.
type Consumer struct {
	q *Queue
	Subscription

	// The queue's lock guards the fields below.
	assigned       []assignment // from assigned[pulled] on
	pulled         int
	assignedCount  int
	assignedBytes  int64
	unacked        int      // assigned ones too
	delivery       Delivery // the one being pulled
	feed           *feed    // on a stream, in place of assignments
	tier           *tier
	previous, next *Consumer // in the line of its tier
	inLine         bool
	woken          bool
	paused         bool
	ended          bool
}

type assignment struct {
	b        *block
	from, to int
}

// Delivery is a message on its way to a consumer.
type Delivery struct {
	Message     message.Message
	Seq         Seq
	Redelivered bool
	Returns     uint32 // counted only where a setting needs it
}

// Subscribe adds a consumer.
func (q *Queue) Subscribe(s Subscription) (*Consumer, error) {
	q.mu.Lock()
	defer q.unlock()
	switch {
	case q.deleted:
		return nil, ErrDeleted
	case len(q.consumers) > 0 && (s.Exclusive || q.consumers[0].Exclusive):
		return nil, ErrExclusive
	}
	if s.NoAck {
		s.Prefetch, s.Window = 0, nil
	}
	at := len(q.consumers)
	if s.Since != 0 {
		at, _ = slices.BinarySearchFunc(q.consumers, s.Since, func(c *Consumer, since int64) int { return cmp.Compare(c.Since, since) })
	} else if s.Since = int64(q.store.journal.Next()) << sinceShift; at > 0 {
		s.Since = max(s.Since, q.consumers[at-1].Since+1)
	}
	c := &Consumer{q: q, Subscription: s, tier: q.tier(s.Priority)}
	if q.consumers = slices.Insert(q.consumers, at, c); q.stream != nil {
		c.feed = newFeed(c)
	}
	q.offer(c)
	q.advance()
	return c, nil
}

// PostponeElection has no single active consumer chosen while it is on, since an
// older one than those present may yet resume.
func (q *Queue) PostponeElection(on bool) {
	q.mu.Lock()
	defer q.unlock()
	q.postponed = on
	q.advance()
}

// Active reports whether c is served, which a standby of a single active
// consumer is not.
func (c *Consumer) Active() bool {
	c.q.mu.Lock()
	defer c.q.unlock()
	return !c.q.settings.SingleActive || c.q.elect() == c || c.q.active == c
}

// Pause has nothing more assigned to the consumer, though it keeps its place. So
// what it gives back before [Consumer.Cancel] reaches the others in order.
func (c *Consumer) Pause() {
	c.q.mu.Lock()
	defer c.q.unlock()
	c.paused = true
}

// Cancel removes the consumer, and reports whether it was the last. What it has
// pulled stays with it until that is settled.
func (c *Consumer) Cancel() (last bool) {
	q := c.q
	q.mu.Lock()
	defer q.unlock()
	if c.ended {
		return false
	}
	for _, a := range c.assigned[c.pulled:] {
		a.b.unsent -= a.to - a.from
		for i := a.from; i < a.to; i++ {
			q.makeReady(a.b, i)
		}
	}
	c.end()
	at := slices.Index(q.consumers, c)
	q.consumers = slices.Delete(q.consumers, at, at+1)
	q.leaveTier(c)
	if q.active == c {
		q.active = nil
	}
	q.advance()
	return len(q.consumers) == 0
}

func (c *Consumer) end() {
	if c.feed != nil {
		c.feed.stop()
	}
	c.credit(c.assignedCount)
	c.assigned, c.pulled, c.assignedCount, c.assignedBytes, c.ended = nil, 0, 0, 0, true
}

// credit notes that n messages are no longer with the consumer.
func (c *Consumer) credit(n int) {
	if !c.NoAck {
		c.unacked -= n
		c.Window.release(n)
	}
}

func (c *Consumer) wake() {
	if c.woken {
		return
	}
	if c.woken = true; c.q.woken != nil && *c.q.woken == nil {
		*c.q.woken = c.Waiter
	} else {
		c.Waiter.Wake()
	}
}

// Resume has the consumer served again, after its [Window] has opened.
func (c *Consumer) Resume() {
	c.q.mu.Lock()
	defer c.q.unlock()
	c.q.offer(c)
	c.q.advance()
}

// Pull passes assigned messages to deliver, until the sizes that it returns
// come to budget. It does so under the queue's lock, and a message is valid only during
// the call. It reports false once the consumer is cancelled or its queue deleted.
func (c *Consumer) Pull(budget int, deliver func(*Delivery) int) bool {
	q := c.q
	q.mu.Lock()
	defer q.unlock()
	if c.ended {
		return false
	}
	if c.woken = false; c.feed != nil {
		c.feed.pull(budget, deliver)
		return true
	}
	stalled := false
	for budget > 0 && c.pulled < len(c.assigned) {
		a := &c.assigned[c.pulled]
		if stalled = a.b.data == nil; stalled {
			q.want(a.b, indexAndData)
			break
		}
		end, awaited := q.sendable(a.b, a.to)
		if stalled = end <= a.from; stalled {
			q.store.journal.Notify(awaited, c.Waiter)
			break
		}
		if budget = c.send(a, end, budget, deliver); a.from == a.to {
			c.pulled++
		}
	}
	if c.pulled > len(c.assigned)/2 {
		c.assigned, c.pulled = slices.Delete(c.assigned, 0, c.pulled), 0
	}
	q.offer(c)
	q.advance()
	if c.assignedCount > 0 && !stalled {
		c.wake()
	}
	return true
}

func (c *Consumer) send(a *assignment, end, budget int, deliver func(*Delivery) int) int {
	q, b, counters := c.q, a.b, c.q.count()
	for ; a.from < end && budget > 0; a.from++ {
		i := a.from
		b.unsent--
		c.assignedCount--
		c.assignedBytes -= b.size(i)
		m := b.message(i)
		if m == nil {
			c.credit(1)
			q.kill(b, i, Damaged)
			continue
		}
		q.describe(&c.delivery, b, i, m)
		budget -= deliver(&c.delivery)
		if c.NoAck {
			counters.DeliveredNoAck++
			q.remove(b, i)
		} else {
			counters.Delivered++
		}
	}
	c.delivery.Message = nil
	return budget
}

func (q *Queue) describe(d *Delivery, b *block, i int, m message.Message) {
	d.Message, d.Seq, d.Redelivered, d.Returns = m, b.seq(i), b.redelivered.has(i), 0
	if d.Redelivered {
		d.Returns = b.returnCount(i)
		q.count().Redelivered++
	}
}
