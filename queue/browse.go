package queue

import "iter"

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
