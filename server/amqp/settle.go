package amqp

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
)

// ackRun is single acks of consecutive tags, which are looked up together.
type ackRun struct {
	ch          *channel // nil if there are none
	first, last uint64
}

func (ch *channel) onAck(payload []byte) error {
	var m wire.BasicAck
	if err := m.Parse(payload); err != nil {
		return malformed(err)
	}
	c := ch.conn
	if c.acks.ch == ch && m.Tag > c.acks.last && m.Tag == c.acks.last+1 && !m.Multiple {
		c.acks.last++
		return nil
	}
	if err := c.resolveAcks(); err != nil || ch.closing {
		return err
	}
	if m.Multiple {
		return ch.settle(m.Tag, m.Tag, true, queue.Acked)
	}
	c.acks = ackRun{ch, m.Tag, m.Tag}
	return nil
}

// resolveAcks adds the run of acks to the batch. It returns only errors that end
// the connection.
func (c *conn) resolveAcks() error {
	if c.acks.ch == nil {
		return nil
	}
	run := c.acks
	c.acks.ch = nil
	if err := run.ch.settle(run.first, run.last, false, queue.Acked); err != nil {
		return run.ch.fail(faultFor(err, wire.IDBasicAck))
	}
	return nil
}

// settle gives an outcome to the deliveries from first to last, up to the first
// that is not open. With multiple they are one tag, and all before it go too.
func (ch *channel) settle(first, last uint64, multiple bool, outcome queue.Outcome) (err error) {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	if ch.tx != nil && (first > 0 && first <= ch.voidTags || multiple && ch.voidOpen) {
		ch.tx.stale = true
	}
	if first > 0 && first <= ch.voidTags { // they have been requeued
		if first = ch.voidTags + 1; last < first {
			return nil
		}
	}
	if multiple && last == 0 {
		last = math.MaxUint64
	} else if tag, missing := ch.unacked.firstMissing(first, last); missing {
		err = faultf(wire.PreconditionFailed, "unknown delivery tag %d", tag)
		if last = tag - 1; tag == first {
			return err
		}
	}
	if multiple {
		first = 0
	}
	if ch.tx == nil {
		ch.gather(&ch.conn.batch, first, last, outcome)
		return err
	}
	ch.gather(&ch.tx.batch, first, last, outcome)
	return cmp.Or(err, ch.holdTx())
}

// gather moves deliveries from unacked to a batch. The caller holds conn.mu.
func (ch *channel) gather(batch *queue.Batch, first, last uint64, outcome queue.Outcome) {
	ch.touch()
	ch.settled = true
	ch.unacked.take(first, last, func(s span) {
		if batch != &ch.conn.batch {
			ch.tx.settled = append(ch.tx.settled, s)
		}
		if outcome == queue.Acked {
			ch.gathered.Acked += uint64(bits.OnesCount64(s.open))
		}
		for run := range s.runs {
			batch.Settle(s.queue.Queue, s.consumer, run, outcome)
		}
	})
}

func (ch *channel) requeueAll(outcome queue.Outcome) {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	ch.gather(&ch.conn.batch, 0, math.MaxUint64, outcome)
}

func (ch *channel) recover(requeue bool) error {
	if !requeue {
		return faultf(wire.NotImplemented, "requeue=false")
	}
	ch.requeueAll(queue.Returned)
	ch.conn.commit()
	return nil
}

// reopenWindow offers the room under a channel-wide prefetch to its consumers,
// starting with another each time.
func (ch *channel) reopenWindow() {
	if ch.window.Limit() > 0 {
		ch.resumeConsumers()
	}
}

func (ch *channel) resumeConsumers() {
	consumers := ch.copyConsumers()
	ch.rotation++
	for i := range consumers {
		consumers[(i+ch.rotation)%len(consumers)].Resume()
	}
}

func (ch *channel) copyConsumers() []*consumer {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	return slices.Clone(ch.consumers)
}

// ackDeadlines returns when a delivery is overdue, and a little later than that
// when it is treated so, which lets deliveries share a span. Both are 0 with no
// timeout. The caller holds mu.
func (c *conn) ackDeadlines(timeout time.Duration, now int64) (due, deadline int64) {
	if timeout == 0 {
		return 0, 0
	}
	due = now + timeout.Milliseconds() + 1
	deadline = due + min(timeout/16, time.Minute).Milliseconds()
	c.recheckAt(deadline, now)
	return due, deadline
}

// recheckAt has the reader poked by then. The caller holds mu.
func (c *conn) recheckAt(at, now int64) {
	if c.ackTimerAt > now && c.ackTimerAt <= at {
		return
	}
	c.ackTimerAt = at
	if wait := time.Duration(at-now) * time.Millisecond; c.ackTimer == nil {
		c.ackTimer = time.AfterFunc(wait, c.Recheck)
	} else {
		c.ackTimer.Reset(wait)
	}
}

// recheck returns an error if a consumer has lost its right, or a delivery has
// not been settled in time.
func (ch *channel) recheck() error {
	for _, consumer := range ch.copyConsumers() {
		if err := consumer.Check(); err != nil {
			return err
		}
	}
	c, now := ch.conn, time.Now().UnixMilli()
	c.mu.Lock()
	defer c.mu.Unlock()
	s, ok := ch.unacked.earliest()
	if ok && s.deadline > now {
		c.recheckAt(s.deadline, now)
	} else if ok && c.parked == nil { // else the ack may have been sent, and we have not read it
		return faultf(wire.PreconditionFailed, "delivery acknowledgement on channel %d timed out. Queue: '%s'. "+
			"Settle sooner, or raise x-consumer-timeout or consumer_timeout", ch.number, s.queue.Def().Name)
	}
	return nil
}
