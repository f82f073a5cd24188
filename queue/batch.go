package queue

import (
	"bytes"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
)

const (
	// A message of ownSize or more has memory of its own, which all its queues
	// share. So has one of shareSize or more, if copies would fill a block.
	ownSize   = 96 << 10
	shareSize = 4 << 10
	// Streams share nothing, in memory or in the journal. So a batch makes at most
	// this many bytes of copies, for each message's streams but the first.
	maxCopies = 256 << 20

	maxArenaChunk = 256 << 10
)

// Publish is a message with what a queue needs to know of its properties.
type Publish struct {
	// Message comes from [Batch.NewMessage], or is otherwise never changed.
	Message    message.Message
	TTL        Limit // in milliseconds
	Delay      int64 // in milliseconds, for a queue with Settings.Delays
	Priority   uint8
	Persistent bool
}

// Outcome is what a consumer made of a delivery.
type Outcome uint8

// The outcomes.
const (
	Acked    Outcome = iota
	Refused          // rejected for good
	Failed           // to be delivered again, after a reject or a lost channel
	Returned         // to be delivered again, after a nack or a recover

	// The other steps of a batch.
	published
	buried // a dying message has been forwarded or discarded
	taken  // a message that is not with a consumer has been moved or deleted
)

// Batch gathers publishes and settles, to take each queue's lock once for all
// of them. They keep their order for each queue. The zero Batch is empty, and
// one goroutine at a time may use it.
type Batch struct {
	// Origin, if it is set, is recorded with the next commit, which is then atomic.
	Origin *Origin
	// Woken, if it is set, receives the first consumer's waiter that the next commit
	// would wake, and the caller has to.
	Woken *journal.Waiter

	items  []item
	parts  []*part // in use up to len; those beyond are spare
	byID   map[ID]*part
	latest *part
	size   int
	copies int  // bytes, towards maxCopies
	joint  bool // some message has several durable targets

	arena  []byte
	filled [][]byte

	// The entry being built.
	pieces   [][]byte
	messages [][]byte
	blobSize int
	header   [4]byte
}

type item struct {
	Publish
	offset  int // in the entry, from 1; 0 until it is there
	shared  bool
	refused bool
	skipped bool
	excess  bool // it takes the batch past maxCopies
}

// part is the steps of a batch that concern one queue.
type part struct {
	q       *Queue
	steps   []step
	logging bool // during a commit: q stays locked until its records are in the journal
}

type step struct {
	kind     Outcome
	reason   Reason // of buried
	dropped  bool   // buried with no target
	items    int32  // how many the batch had; a publish is the last of them
	size     int32  // of the body, of taken
	run      Run
	consumer *Consumer
}

// Size returns about how much memory the batch holds, and its commit will take.
func (b *Batch) Size() int { return b.size }

// Len returns the number of messages added.
func (b *Batch) Len() int { return len(b.items) }

// Empty reports whether committing would do nothing.
func (b *Batch) Empty() bool { return len(b.parts) == 0 }

// NewMessage returns a message in memory that lasts until [Batch.Reset].
func (b *Batch) NewMessage(e *message.Envelope, body []byte) message.Message {
	size := e.Size() + len(body)
	b.size += size
	if size >= ownSize {
		return message.New(e, body)
	}
	return append(e.Append(b.take(size), len(body)), body...)
}

// take returns an empty slice of the arena with room for size bytes.
func (b *Batch) take(size int) []byte {
	if len(b.arena)+size > cap(b.arena) {
		if b.arena != nil {
			b.filled = append(b.filled, b.arena)
		}
		b.arena = buffer.Bytes.Get(max(size, min(4*cap(b.arena), maxArenaChunk), 16<<10))
	}
	start := len(b.arena)
	b.arena = b.arena[:start+size]
	return b.arena[start : start : start+size]
}

// Add adds a message for the given distinct queues, and returns its position.
func (b *Batch) Add(p *Publish, targets []*Queue) int {
	// Here and in addStep, filling in place spares the processor from copying
	// whole what it has just written in parts, which stalls it.
	b.items = append(b.items, item{})
	it, size := &b.items[len(b.items)-1], len(p.Message)
	it.Message, it.Delay, it.Priority, it.Persistent = p.Message, p.Delay, p.Priority, p.Persistent
	it.TTL.Value, it.TTL.Set = p.TTL.Value, p.TTL.Set
	if it.shared = size >= ownSize; !it.shared && size >= shareSize && size*len(targets) > blockBytes {
		it.Message, it.shared = bytes.Clone(p.Message), true
	}
	if !it.shared && len(targets) > 1 {
		b.size += size * (len(targets) - 1)
	}
	durable, streams := 0, 0
	for _, q := range targets {
		b.addStep(q, published)
		if q.durable {
			durable++
		}
		if q.stream != nil {
			streams++
		}
	}
	if streams > 1 {
		b.addCopies(it, size*(streams-1))
	}
	b.joint = b.joint || durable > 1
	return len(b.items) - 1
}

func (b *Batch) addCopies(it *item, size int) {
	if b.copies += size; it.shared { // or else they have been counted
		b.size += size
	}
	it.excess = b.copies > maxCopies
}

// Settle adds the outcome of messages that c pulled, or that [Queue.Get]
// returned if c is nil.
func (b *Batch) Settle(q *Queue, c *Consumer, run Run, outcome Outcome) {
	if steps := b.part(q).steps; len(steps) > 0 {
		if last := &steps[len(steps)-1]; last.kind == outcome && last.consumer == c && last.run.end() == run.First {
			last.run.Count += run.Count
			return
		}
	}
	s := b.addStep(q, outcome)
	s.run, s.consumer = run, c
}

func (b *Batch) addStep(q *Queue, kind Outcome) *step {
	const stepSize = 40
	p := b.part(q)
	p.steps = append(p.steps, step{})
	s := &p.steps[len(p.steps)-1]
	s.kind, s.items = kind, int32(len(b.items))
	b.size += stepSize
	return s
}

func (b *Batch) part(q *Queue) *part {
	if b.latest != nil && b.latest.q == q {
		return b.latest
	}
	p := b.byID[q.id]
	if p == nil {
		if n := len(b.parts); n < cap(b.parts) && b.parts[:n+1][n] != nil {
			p = b.parts[:n+1][n]
		} else {
			p = new(part)
		}
		if b.byID == nil {
			b.byID = map[ID]*part{}
		}
		p.q, b.byID[q.id], b.parts = q, p, append(b.parts, p)
	}
	b.latest = p
	return p
}

// Refused reports, after a commit, whether a full queue turned a message away.
func (b *Batch) Refused(position int) bool { return b.items[position].refused }

// Reset empties the batch.
func (b *Batch) Reset() {
	for _, p := range b.parts {
		clear(p.steps)
		p.q, p.steps = nil, p.steps[:0]
	}
	for _, chunk := range b.filled {
		buffer.Bytes.Put(chunk)
	}
	clear(b.items)
	clear(b.byID)
	clear(b.filled)
	b.items, b.parts, b.filled, b.arena = b.items[:0], b.parts[:0], b.filled[:0], b.arena[:0]
	b.Origin, b.Woken, b.latest, b.size, b.copies, b.joint = nil, nil, nil, 0, 0, false
}

// Release empties the batch and gives back its memory.
func (b *Batch) Release() {
	b.Reset()
	buffer.Bytes.Put(b.arena)
	*b = Batch{}
}
