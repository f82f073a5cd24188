package stream

import (
	"errors"
	"slices"
	"sort"
)

// State is a log as a checkpoint holds it.
type State struct {
	_                      struct{} `cbor:",toarray"`
	Start, Next, LastBatch int64
	OpenedAt, Cleaned      int64
	Producers              []producer
	Segments               []segment
}

// Capture starts a checkpoint of the log, at an instant when the journal has all
// that was added. It lets go of what lies below the start.
func (l *Log) Capture(now int64) *State {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settle()
	l.segments = slices.DeleteFunc(l.segments, func(s segment) bool { return s.End <= l.start })
	l.dropTail(sort.Search(l.durable, func(i int) bool { return l.tail[i].End() > l.start }))
	l.forgetProducers(now, producerAge)
	return &State{Start: l.start, Next: l.next, LastBatch: l.lastBatch, Cleaned: l.cleaning.upTo, Producers: l.producers.clone()}
}

// Complete writes what was captured, which has to be durable by now, and lists
// the files. They still need [Dir.Sync].
func (l *Log) Complete(s *State, listed Listing, now int64) error {
	if err := l.flush(s.Next, now, false); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.tail) > 0 && l.tail[0].Base() < s.Next {
		return errNotDurable
	}
	s.Segments, s.OpenedAt = slices.Clone(l.segments), l.openedAt
	s.List(listed)
	return nil
}

var errNotDurable = errors.New("a stream has batches that the journal has not made durable")

// List adds the files of the state to a listing.
func (s *State) List(listed Listing) {
	for i := range s.Segments {
		listed[s.Segments[i].File] = s.Segments[i].Size + s.Segments[i].IndexSize
	}
}

// Restore makes an empty log what a checkpoint says. It reads no file.
func (l *Log) Restore(s *State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start, l.end, l.next, l.lastBatch = s.Start, s.Next, s.Next, s.LastBatch
	l.segments, l.openedAt, l.cleaning.upTo = s.Segments, s.OpenedAt, s.Cleaned
	for _, p := range s.Producers {
		l.addProducer(&p)
	}
	l.recount()
}
