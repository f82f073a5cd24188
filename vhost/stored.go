package vhost

import (
	"errors"
	"slices"
	"sync"
)

// stored is the broker as its store sees it.
type stored struct{ *Broker }

// Apply takes changes end to end: one from the journal, or the two of a snapshot.
func (s stored) Apply(data []byte) (err error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	for len(data) > 0 {
		var c change
		if data, err = decoder.UnmarshalFirst(data, &c); err != nil {
			return err
		}
		s.created = true
		s.snapshot.outdate(&c)
		s.apply(&c)
	}
	return nil
}

// snapshot keeps the encoded state from one checkpoint to the next. The progress
// of Kafka clients is apart, since that changes all the time. An outdated part is nil.
type snapshot struct {
	definitions, progress func() ([]byte, error)
}

func (s *snapshot) outdate(c *change) {
	s.progress = nil // offsets also go with their streams
	if !c.Topics.isProgress() {
		s.definitions = nil
	}
}

func (s stored) Snapshot(cut func()) ([]byte, error) {
	encodeOnce := func(c change) func() ([]byte, error) {
		return sync.OnceValues(func() ([]byte, error) { return c.encode(s.store.Replicated()) })
	}
	s.changing.Lock()
	cut()
	if s.snapshot.definitions == nil {
		s.snapshot.definitions = encodeOnce(change{Put: s.export(true), Topics: s.exportTopics(), Uses: s.uses()})
	}
	if s.snapshot.progress == nil {
		s.snapshot.progress = encodeOnce(change{Topics: s.exportProgress()})
	}
	parts := s.snapshot
	s.changing.Unlock()
	definitions, err := parts.definitions()
	progress, progressErr := parts.progress()
	return slices.Concat(definitions, progress), errors.Join(err, progressErr)
}
