package queue

import (
	"slices"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/message"
)

// These functions are the only ones that change what a queue holds. Each logs
// what it did to a durable message, and recovery calls it again with that.

// enqueue adds a message, which its caller logs. If shared, it never changes and is not copied.
func (q *Queue) enqueue(seq Seq, m message.Message, shared, durable bool, expires int64) (*block, int) {
	l := q.lane(seq.lane())
	b := l.tailFor(seq, len(m), shared)
	if b.count == 0 {
		b.since = m.Time()
	}
	for b.seq(b.count) < seq { // in place of transient messages, in recovery
		b.push(slot{}, 0)
	}
	i, start := b.count, len(b.data)
	if shared {
		b.data, b.borrowed, b.sealed = m, true, true
	} else {
		b.data = append(buffer.Bytes.Grow(b.data, len(m)), m...)
	}
	b.push(slot{uint32(start), uint32(len(b.data)), expires}, m.BodySize())
	l.next, q.lastSize = seq+1, int32(len(m))

	b.live.set(i)
	b.liveCount++
	q.live++
	q.bytes += int64(m.BodySize())
	if durable {
		b.durable.set(i)
		b.anyDurable = true
	}
	if expires != 0 && (b.earliest == 0 || expires < b.earliest) {
		b.earliest = expires
	}
	q.makeReady(b, i)
	q.account(b)
	return b, i
}

// makeReady puts a live message in line, at the place it first had.
func (q *Queue) makeReady(b *block, i int) {
	if b.ready.has(i) {
		return
	}
	size := b.size(i)
	b.ready.set(i)
	b.readyCount++
	b.readyBytes += size
	b.lane.ready++
	b.lane.cursor = min(b.lane.cursor, b.seq(i))
	q.ready++
	q.readyBytes += size
	if b.earliest == 0 {
		return
	}
	if b.slots == nil {
		b.upcoming = nil
		q.schedule(b, b.earliest)
	} else {
		q.schedule(b, b.slots[i].expires)
	}
}

// withhold takes a live message out of line, or ends its wait for a retry.
func (q *Queue) withhold(b *block, i int) {
	if b.ready.has(i) {
		size := b.size(i)
		b.ready.clear(i)
		b.readyCount--
		b.readyBytes -= size
		b.lane.ready--
		q.ready--
		q.readyBytes -= size
	} else if r := b.history(i); r != nil && r.RetryAt != 0 {
		r.RetryAt = 0
		q.delayed--
	}
}

// remove takes a live message away for good.
func (q *Queue) remove(b *block, i int) {
	if b.durable.has(i) {
		q.log.addRun(q.id, opRemove, b.seq(i), 0)
	}
	q.withhold(b, i)
	b.live.clear(i)
	b.liveCount--
	q.live--
	q.bytes -= b.size(i)
	if b.liveCount == 0 {
		b.lane.seal(b)
		q.release(b)
		b.lane.drop(b)
	}
}

// release gives up what a block with no live message still holds.
func (q *Queue) release(b *block) {
	if b.extent.Count > 0 {
		q.store.noteGarbage(b.extent.size())
	}
	q.unschedule(b)
	b.upcoming = nil
	b.unload()
	q.account(b)
}

// requeue takes back a message that has been returned count times. It is ready
// at once, or from retryAt if that is not 0.
func (q *Queue) requeue(b *block, i int, count uint32, retryAt int64) {
	if b.durable.has(i) {
		q.log.add(q.id, record{op: opRequeue, seq: b.seq(i), n: uint64(count), time: retryAt})
	}
	q.withhold(b, i)
	b.redelivered.set(i)
	at, known := b.searchReturns(i)
	if !known {
		b.returns = slices.Insert(b.returns, at, returned{})
	}
	b.returns[at] = returned{int32(i), count, retryAt}
	if retryAt == 0 {
		q.makeReady(b, i)
		return
	}
	q.delayed++
	b.upcoming = nil
	q.schedule(b, retryAt)
	q.schedule(b, b.earliest)
}

// doom sets a live message on its way to the dead-letter exchange.
func (q *Queue) doom(b *block, i int, why Reason) {
	if b.durable.has(i) {
		q.log.addRun(q.id, opDoom, b.seq(i), int64(why))
	}
	q.withhold(b, i)
	q.dying.add(b.seq(i), why)
	q.dyingCount++
}

// account brings the queue's memory up to date with that of b.
func (q *Queue) account(b *block) {
	const slotSize = 16 + 4
	footprint := int64(cap(b.data) + cap(b.slots)*slotSize)
	q.resident += footprint - b.footprint
	b.footprint = footprint
}
