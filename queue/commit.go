package queue

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/queue/stream"
)

// Receipt says when a batch is safe: once the journal has these entries synced.
type Receipt struct {
	Published journal.Index // covers the messages, and the definitions that routed them
	All       journal.Index // covers the settles too
	Refused   bool          // some message was; see [Batch.Refused]
}

// Commit carries out the batch. It waits only if the disk is far behind, or for
// a moment if consumers are just behind.
func (b *Batch) Commit() Receipt {
	var c commit
	if b.joint || b.Origin != nil {
		return c.run(b, len(b.parts))
	}
	return c.run(b, 1)
}

// CommitAtomically is [Batch.Commit], such that a crash keeps all of it or none.
func (b *Batch) CommitAtomically() Receipt {
	var c commit
	return c.run(b, len(b.parts))
}

// commitMoves is [Batch.CommitAtomically] for messages that stay where they are
// if they are refused. It carries out those that precede the first such, and
// returns their number and the queue that is full, if any.
// With sparing, a queue that would drop its head counts as full too.
func (b *Batch) commitMoves(sparing bool) (Receipt, int, *Queue) {
	c := commit{moving: true, sparing: sparing}
	receipt := c.run(b, len(b.parts))
	return receipt, c.limit, c.full
}

// commit is the state of one commit.
type commit struct {
	*Batch
	Receipt
	now      int64
	moving   bool
	gated    bool // its messages are delivered only once they are durable
	sparing  bool // a move does not push another message out either
	limit    int  // steps that follow more items than this are left out
	full     *Queue
	press    bool   // some queue is far past its share of memory
	paced    *Queue // whose consumers the publisher has to wait for
	caughtUp <-chan struct{}
	encoder  *stream.Encoder // of the stream whose steps are being applied
}

// run commits the parts in groups, of which each becomes one journal entry.
func (c *commit) run(b *Batch, groupSize int) Receipt {
	c.Batch, c.limit = b, len(b.items)
	if b.Empty() {
		return c.Receipt
	}
	defer dieOnPanic()
	store := b.parts[0].q.store
	c.gated = c.moving || store.Replicated()
	for group := range slices.Chunk(b.parts, groupSize) {
		c.commitGroup(store, group)
	}
	if len(b.items) > 0 {
		// A message may have missed a queue by a deletion that is not yet synced. A
		// move cannot: it stops there.
		if !c.moving && c.Published <= store.Defined() {
			c.Published = store.Fence()
		}
		if w := b.Woken; w != nil && *w != nil && (store.keeperBehind(c.press, c.All != 0) || c.All != 0 && store.journal.Behind()) {
			(*w).Wake() // the consumer is not to wait with the publisher
			*w = nil
		}
		store.throttle(c.press, c.All != 0)
		if c.paced != nil {
			store.journal.Notify(c.Published, nil)
			c.paced.awaitConsumers(c.caughtUp, c.size)
		}
	}
	c.All = max(c.All, c.Published)
	return c.Receipt
}

// dieOnPanic keeps a caller from recovering from a bug in a commit, which leaves
// queues locked and half changed. Only recovery from the journal mends that.
func dieOnPanic() {
	if cause := recover(); cause != nil {
		stack := debug.Stack()
		go func() { panic(fmt.Sprintf("%v\n%s", cause, stack)) }()
		select {}
	}
}

func (c *commit) commitGroup(store *Store, group []*part) {
	slices.SortFunc(group, func(a, b *part) int { return cmp.Compare(a.q.id, b.q.id) })
	for _, p := range group {
		p.q.mu.Lock()
	}
	if c.moving {
		c.vetMoves(group)
	}
	c.pieces = append(c.pieces, c.header[:])
	size := 0
	for _, p := range group {
		p.q.woken = c.Woken
		c.applySteps(p)
		p.q.woken = nil
		if p.logging = !p.q.log.empty(); p.logging {
			c.pieces = append(c.pieces, p.q.log.bytes())
			size += len(p.q.log.bytes())
		} else {
			p.q.unlock()
		}
	}
	if size > 0 || c.Origin != nil {
		c.appendEntry(store, size)
	}
	for _, p := range group {
		if p.logging {
			if p.q.stream != nil {
				p.q.stream.log.Logged(c.All)
			} else if c.gated {
				p.q.loggedMoves(c.All)
			}
			p.q.log.reset()
			p.q.unlock()
		}
	}
	clear(c.pieces)
	clear(c.messages)
	c.pieces, c.messages, c.blobSize = c.pieces[:0], c.messages[:0], 0
}

// appendEntry logs the pieces, which hold size bytes of records, and the messages.
func (c *commit) appendEntry(store *Store, size int) {
	if o := c.Origin; o != nil {
		if c.Receipt.Refused {
			o.Doubt = max(o.Doubt, o.Position)
		}
		store.origins.mu.Lock()
		defer store.origins.mu.Unlock()
		store.origins.put(*o)
		noted := o.record().appendTo(nil)
		c.pieces, size = append(c.pieces, noted), size+len(noted)
	}
	le.PutUint32(c.header[:], uint32(size))
	c.pieces = append(c.pieces, c.messages...)
	if c.All = store.journal.Append(c.pieces...); len(c.messages) > 0 || c.Origin != nil {
		c.Published = c.All
	}
}

// vetMoves skips the messages that have left their source meanwhile, and stops
// at the first whose target has no room or has just been deleted.
func (c *commit) vetMoves(group []*part) {
	for _, p := range group {
		for _, s := range p.steps {
			if s.kind == taken && !p.q.takeable(s.run.First) || s.kind == buried && p.q.deleted {
				c.items[s.items-1].skipped = true
			}
		}
	}
	for _, p := range group {
		q := p.q
		if q.stream != nil {
			c.vetAppends(p)
		}
		var count, bytes int64
		for _, s := range p.steps {
			if q.settings.Overflow == DropHead && !c.sparing && !q.deleted || int(s.items) > c.limit {
				break
			}
			if it := &c.items[s.items-1]; s.kind == published && !it.skipped {
				count, bytes = count+1, bytes+int64(it.Message.BodySize())
				// A body that is too large by itself would otherwise wait for ever.
				alone := !c.sparing && q.ready+count == 1 && (!q.settings.MaxLength.exceededBy(1) || q.nextConsumer() != nil)
				if q.deleted || q.over(count, bytes) && !alone {
					c.limit, c.full = int(s.items)-1, q
				}
			}
		}
	}
}

func (c *commit) clock() int64 {
	if c.now == 0 {
		c.now = time.Now().UnixMilli()
	}
	return c.now
}

func (c *commit) applySteps(p *part) {
	q, arrived := p.q, false
	for i := range p.steps {
		s := &p.steps[i]
		if c.moving && (int(s.items) > c.limit || c.items[s.items-1].skipped) {
			continue
		}
		switch {
		case s.kind != published:
			c.settle(q, s)
		case q.deleted:
		case q.stream != nil:
			c.appendMessage(p, &c.items[s.items-1])
			arrived = true
		default:
			c.publish(q, &c.items[s.items-1])
			arrived = true
		}
	}
	if c.encoder != nil {
		c.finishBatch(q)
		c.encoder.Release()
		c.encoder = nil
	}
	if arrived && len(q.timers) > 0 {
		q.dispatch(c.clock() - 1) // so that a TTL of 0 lets them through to a waiting consumer
	}
	q.advance()
	if arrived && c.paced == nil && c.size >= paceBatch {
		if c.caughtUp = q.outrun(len(p.steps), c.clock()); c.caughtUp != nil {
			c.paced = q
		}
	}
	c.press = c.press || arrived && q.resident > 2*q.share()
}

func (c *commit) publish(q *Queue, it *item) {
	refused := q.settings.Overflow != DropHead && !c.moving && !c.admit(q, it)
	if refused {
		it.refused, c.Receipt.Refused = true, true
		q.count().Refused++
		if q.settings.Overflow == RejectPublish || q.settings.Forwarder == nil {
			return
		}
	}
	var expires int64
	if q.settings.Delays {
		expires = deadline(c.clock(), it.Delay)
	} else if ttl := it.TTL.Min(q.settings.TTL); ttl.Set {
		expires = deadline(c.clock(), ttl.Value)
	}
	seq := q.lane(q.settings.laneFor(it.Priority)).next
	durable := q.durable && (it.Persistent || q.settings.Quorum || q.settings.Delays || q.store.Replicated())
	b, i := q.enqueue(seq, it.Message, it.shared, durable, expires)
	if durable {
		if it.offset == 0 {
			it.offset = c.blobSize + 1
			c.messages, c.blobSize = append(c.messages, it.Message), c.blobSize+len(it.Message)
		}
		if c.gated {
			b.lane.noteMove(seq, q.store.journal)
		}
		q.log.add(q.id, record{opEnqueue, seq, uint64(it.offset - 1), expires})
	}
	if refused {
		q.doom(b, i, MaxLength)
	} else {
		q.count().Published++
	}
}

// admit reports whether a queue that refuses when it is full takes the message.
func (c *commit) admit(q *Queue, it *item) bool {
	size := int64(it.Message.BodySize())
	if !q.over(1, size) {
		return true
	}
	q.dispatch(c.clock() - 1)
	return !q.over(1, size) || q.ready == 0 && q.nextConsumer() != nil
}

func (c *commit) settle(q *Queue, s *step) {
	if s.consumer != nil {
		if s.consumer.credit(s.run.Count); s.consumer.Window.Limit() == 0 {
			q.offer(s.consumer)
		}
	}
	switch s.kind {
	case Acked:
		q.count().Acked += uint64(s.run.Count)
		q.each(s.run, q.remove)
	case Refused:
		q.each(s.run, func(b *block, i int) { q.kill(b, i, Rejected) })
	case Failed, Returned:
		q.each(s.run, func(b *block, i int) { c.giveBack(q, b, i, s.kind) })
	case buried:
		q.each(s.run, func(b *block, i int) { q.bury(b, i, s) })
	case taken:
		q.each(s.run, func(b *block, i int) { q.take(b, i, int64(s.size)) })
	}
}

func (c *commit) giveBack(q *Queue, b *block, i int, outcome Outcome) {
	if expires := q.expiry(b, i); expires != 0 && expires <= c.clock() {
		q.kill(b, i, Expired)
		return
	}
	if !q.settings.countsReturns() {
		b.redelivered.set(i)
		q.makeReady(b, i)
		return
	}
	count := max(b.returnCount(i)+1, b.returnCount(i)) // it stops at the top
	if q.settings.DeliveryLimit.exceededBy(int64(count)) {
		q.kill(b, i, DeliveryLimit)
		return
	}
	var retryAt int64
	if wait := q.settings.Retry.wait(outcome, count); wait > 0 {
		retryAt = deadline(c.clock(), wait)
	}
	q.requeue(b, i, count, retryAt)
}
