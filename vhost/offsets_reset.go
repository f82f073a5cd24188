package vhost

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/warren/warren/auth"
)

// Target finds the offset that a group is reset to.
type Target func(stream *Queue) (offset int64, err error)

// ToOffset is that offset, or the nearest that each stream has.
func ToOffset(offset int64) Target {
	return func(q *Queue) (int64, error) {
		bounds := q.Bounds()
		return min(max(offset, bounds.Start), bounds.End), nil
	}
}

// ToEarliest is the first record that each stream still has.
func ToEarliest() Target { return ToOffset(0) }

// ToLatest is the next record that each stream gets.
func ToLatest() Target { return ToOffset(math.MaxInt64) }

// ToTime is the first record at or after a time, or the next one if there is none.
func ToTime(at time.Time) Target {
	return func(q *Queue) (int64, error) { return q.offsetSince(max(0, at.UnixMilli())) }
}

// Reset moves a group.
type Reset struct {
	// Topic is empty for every stream in which the group has an offset. If it is
	// not, a group that does not exist is made.
	Topic      string
	Partitions []int32 // of Topic; nil for all
	To         Target
}

// ResetGroup moves a group that has no member, in streams that the user may read.
func (s *Session) ResetGroup(name string, reset Reset) error {
	streams, err := s.streamsOf(name, &reset)
	if err != nil {
		return err
	}
	commits := make([]Commit, len(streams))
	for i, q := range streams {
		if err := s.need(auth.Read, q.def.resource()); err != nil {
			return err
		}
		commits[i].Stream = q
		if commits[i].Offset, err = reset.To(q); err != nil {
			return err
		}
	}
	return s.whileIdle(name, func() error {
		if len(commits) == 0 {
			return s.vhost.noGroup(name)
		}
		return s.CommitOffsets(name, commits)
	})
}

func (s *Session) streamsOf(group string, reset *Reset) (streams []*Queue, err error) {
	switch {
	case reset.Topic == "" && len(reset.Partitions) > 0:
		return nil, refuse(ErrInvalid, "partitions need a topic")
	case reset.Topic == "":
		return slices.Collect(maps.Keys(s.vhost.positions(group))), nil
	case len(reset.Partitions) == 0:
		t, err := s.Topic(reset.Topic)
		if err != nil {
			return nil, err
		}
		return slices.Collect(t.streams), nil
	}
	for _, n := range reset.Partitions {
		q, err := s.Partition(reset.Topic, n, auth.Read)
		if err != nil {
			return nil, err
		}
		streams = append(streams, q)
	}
	return streams, nil
}
