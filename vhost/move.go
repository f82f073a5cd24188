package vhost

import (
	"cmp"
	"errors"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue"
)

// Peek returns a queue whose messages the user may read, to browse it. Unlike
// consuming, that is open on another connection's exclusive queue, and does not
// count as use.
func (s *Session) Peek(name string) (*Queue, error) {
	r := queueResource(s.vhost.name, name)
	if err := s.need(auth.Read, r); err != nil {
		return nil, err
	}
	if q := s.vhost.Queue(name); q != nil {
		return q, nil
	}
	return nil, r.notFound()
}

// Destination says what becomes of moved messages. With neither field set, they
// are deleted.
type Destination struct {
	Queue string
	// Origin sends each to the queue that it was last dead-lettered from, with the
	// exchange and routing key that it had there.
	Origin bool
}

// Moved counts what a move did. Messages that are with a consumer are in neither count.
type Moved struct {
	Moved    int
	NoOrigin int // left in place, since they have no origin that still exists and would keep them
}

// Move takes the chosen messages out of a queue that [Session.Peek] gave, or all
// that it has now if chosen is nil. It needs the rights to read that queue, and to
// publish to the default exchange, which reaches any other. A crash leaves each
// message in one place. After an error, the counts say how far it came.
func (s *Session) Move(q *Queue, chosen []queue.Seq, to Destination) (result Moved, err error) {
	if err := cmp.Or(s.need(auth.Read, q.def.resource()), s.needOwnership(q), q.needTakeable("moving or deleting messages")); err != nil {
		return result, err
	}
	mover, err := s.mover(q, to, &result)
	if err != nil {
		return result, err
	}
	move := func(seqs []queue.Seq) error {
		n, err := q.Move(seqs, mover)
		if result.Moved += n; errors.Is(err, queue.ErrFull) || errors.Is(err, queue.ErrNoKey) {
			return refuse(ErrInvalid, "%v after %d messages; the rest stay in %v", err, result.Moved, q.def.resource())
		}
		return err
	}
	if chosen != nil {
		err = move(chosen)
		return result, err
	}
	for seqs := range q.Present() {
		if err = move(seqs); err != nil {
			break
		}
	}
	return result, err
}

// whyUnsafeFor says why q would keep messages less well than from does, or "".
func (q *Queue) whyUnsafeFor(from *Queue) string {
	ttl := optionValues{q.def.Arguments, q.Applied().Definition}.limit(messageTTL)
	switch {
	case q == from:
	case q.def.Exclusive:
		return "goes with its connection"
	case from.def.stored() && !q.def.stored():
		return "is not durable"
	case ttl.Set && ttl.Value == 0:
		return "has a message TTL of 0"
	}
	return ""
}

func (s *Session) mover(from *Queue, to Destination, result *Moved) (queue.Mover, error) {
	if to == (Destination{}) {
		return func(*queue.Batch, message.Message) (queue.Publish, []*queue.Queue, bool) {
			return queue.Publish{}, nil, true
		}, nil
	}
	if err := s.need(auth.Write, exchangeResource(s.vhost.name, "")); err != nil {
		return nil, err
	}
	if target := s.vhost.Queue(to.Queue); !to.Origin && target == nil {
		return nil, queueResource(s.vhost.name, to.Queue).notFound()
	} else if !to.Origin && target.whyUnsafeFor(from) != "" {
		return nil, refuse(ErrInvalid, "%v %s, so messages that are moved there could be lost", target.def.resource(), target.whyUnsafeFor(from))
	}
	return func(b *queue.Batch, m message.Message) (queue.Publish, []*queue.Queue, bool) {
		e, name, known := m.Envelope(), to.Queue, true
		if to.Origin {
			name, e.Exchange, e.Key, known = origin(m)
		}
		target := s.vhost.Queue(name)
		if !known || target == nil || target.whyUnsafeFor(from) != "" {
			result.NoOrigin++
			return queue.Publish{}, nil, false
		}
		e.Time, e.Notes = time.Now().UnixMilli(), e.Notes.Without(noteDied)
		p := queue.Publish{Message: b.NewMessage(&e, m.Body())}
		_ = describe(&p, e.Properties, nil) // it passed when it was published
		return p, []*queue.Queue{target.Queue}, true
	}, nil
}
