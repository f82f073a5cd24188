package queue

import (
	"errors"

	"github.com/warren/warren/internal/message"
)

// Why a move stops.
var (
	ErrFull  = errors.New("the target queue is full")
	ErrNoKey = errors.New("the target stream is compacted and a message has no key")
)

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
