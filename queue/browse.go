package queue

import (
	"errors"
	"iter"

	"github.com/warren/warren/internal/message"
)

// Why a move stops.
var (
	ErrFull  = errors.New("the target queue is full")
	ErrNoKey = errors.New("the target stream is compacted and a message has no key")
)

// State is what a message in a queue is waiting for.
type State uint8

// The states.
const (
	Ready   State = iota
	Delayed       // for a retry
	Out           // with a consumer, or on its way to the dead-letter exchange
)

// Entry is a message that is being looked at.
type Entry struct {
	Delivery
	State State
}

// Start is the place before every message, for [Queue.Browse].
const Start = Seq(255) << laneShift

// Browse returns some of the messages from a place on, in order of delivery,
// and the place after them. It changes nothing, and returns none at the end.
// In a stream, places are offsets.
func (q *Queue) Browse(from Seq, limit int) (entries []Entry, next Seq, err error) {
	if q.IsStream() {
		return q.browseStream(from, limit)
	}
	for len(entries) == 0 {
		listed := q.list(from, limit)
		if len(listed) == 0 {
			break
		}
		seqs := make([]Seq, len(listed))
		for i, e := range listed {
			seqs[i] = e.Seq
		}
		messages, err := q.fetch(new(Batch), seqs)
		if err != nil {
			return nil, from, err
		}
		for i, m := range messages {
			if listed[i].Message, from = m.Message, seqs[i]+1; m.Message != nil {
				entries = append(entries, listed[i])
			}
		}
	}
	return entries, from, nil
}

// list returns entries that lack their messages.
func (q *Queue) list(from Seq, limit int) (entries []Entry) {
	q.mu.Lock()
	defer q.unlock()
	for _, l := range q.lanes {
		if l.id > from.lane() {
			continue
		}
		start := Seq(l.id) << laneShift
		if l.id == from.lane() {
			start = from
		}
		for _, b := range l.blocks[l.search(start):] {
			for i := b.live.next(int(max(start, b.first) - b.first)); i < b.count; i = b.live.next(i + 1) {
				d := Delivery{Seq: b.seq(i), Redelivered: b.redelivered.has(i), Returns: b.returnCount(i)}
				if entries = append(entries, Entry{d, b.state(i)}); len(entries) >= min(limit, blockMessages) {
					return entries
				}
			}
		}
	}
	return entries
}

func (b *block) state(i int) State {
	if b.ready.has(i) {
		return Ready
	}
	if r := b.history(i); r != nil && r.RetryAt != 0 {
		return Delayed
	}
	return Out
}

// Present yields, some at a time, the messages that are in the queue now and
// still are when their turn comes.
func (q *Queue) Present() iter.Seq[[]Seq] {
	q.mu.Lock()
	defer q.unlock()
	ends := make([]Seq, len(q.lanes))
	for i, l := range q.lanes {
		ends[i] = l.next
	}
	return func(yield func([]Seq) bool) {
		for _, end := range ends {
			for from := Seq(end.lane()) << laneShift; ; {
				var seqs []Seq
				for _, e := range q.list(from, blockMessages) {
					if from <= e.Seq && e.Seq < end {
						seqs = append(seqs, e.Seq)
					}
				}
				if len(seqs) == 0 {
					break
				}
				if from = seqs[len(seqs)-1] + 1; !yield(seqs) {
					return
				}
			}
		}
	}
}

// Mover says what becomes of a message: it is deleted if it has no targets, and
// stays if move is false.
type Mover func(b *Batch, m message.Message) (p Publish, targets []*Queue, move bool)

// Move moves or deletes the given messages, but none that is with a consumer or
// gone. A crash leaves each in one place. It returns, once that is on disk, how
// many have left, and stops with [ErrFull] at the first that a target has no room for.
func (q *Queue) Move(seqs []Seq, mover Mover) (moved int, err error) {
	var batch Batch
	defer batch.Release()
	for ; len(seqs) > 0; batch.Reset() {
		messages, err := q.fetch(&batch, seqs)
		if err != nil {
			return moved, err
		}
		seen := make(map[Seq]bool, len(messages))
		for i, m := range messages {
			if m.Message == nil || seen[seqs[i]] {
				continue
			}
			seen[seqs[i]] = true
			if p, targets, move := mover(&batch, m.Message); move {
				p.Persistent = p.Persistent || m.durable
				batch.Add(&p, targets)
				s := batch.addStep(q, taken)
				s.run, s.size = Run{seqs[i], 1}, int32(m.BodySize())
			}
		}
		receipt, done, full := batch.commitMoves(true)
		for _, it := range batch.items[:done] {
			if !it.skipped {
				moved++
			}
		}
		if err := q.store.journal.Sync(receipt.All); err != nil {
			return moved, err
		}
		if full != nil && full.IsStream() {
			return moved, ErrNoKey
		} else if full != nil {
			return moved, ErrFull
		}
		seqs = seqs[len(messages):]
	}
	return moved, nil
}

func (q *Queue) takeable(seq Seq) bool {
	b, i := q.find(seq)
	return b != nil && b.state(i) != Out
}

// take removes a message whose size may have been paged out since it was read.
func (q *Queue) take(b *block, i int, size int64) {
	if b.sizes == nil {
		b.readyBytes, q.readyBytes, q.bytes = b.readyBytes-size, q.readyBytes-size, q.bytes-size
	}
	q.remove(b, i)
}
