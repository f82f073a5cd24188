package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/wait"
)

const (
	consumerTag = "warren-mover"
	// tick is how long one wait for a message lasts.
	tick = 100 * time.Millisecond
	// quiet is the silence after which a broker is taken to have no more on the way.
	quiet = 250 * time.Millisecond
	// linger is how long a batch waits for its next message, which amqp091-go hands over one at a time.
	linger = time.Millisecond
)

// SourceError is a failure at the source, as opposed to the sink.
type SourceError struct{ Err error }

func (e *SourceError) Error() string { return "at the source: " + e.Err.Error() }
func (e *SourceError) Unwrap() error { return e.Err }

// source is a channel that takes messages from one queue.
type source struct {
	ch         *amqp.Channel
	closed     chan *amqp.Error
	unmoved    *allowance
	queue      string
	arguments  amqp.Table
	prefetch   int
	deliveries <-chan amqp.Delivery // nil unless it is subscribed
	held       []*Message           // all that has been taken and not acknowledged, in order
	// While it is stopping, an acknowledgement would bring another message, so their tags are owed.
	stopping bool
	owed     []uint64
	// skipped is set once a message could not be read, which an acknowledgement of many would then cover.
	skipped bool
}

func openSource(m *Mover) (*source, error) {
	ch, err := m.From.Channel()
	if err != nil {
		return nil, &SourceError{err}
	}
	return &source{
		ch: ch, closed: ch.NotifyClose(make(chan *amqp.Error, 1)), unmoved: m.From.unmoved, queue: m.Queue, arguments: m.Arguments, prefetch: m.Prefetch,
	}, nil
}

// explain prefers the broker's reason for closing the channel to err.
func (s *source) explain(err error) error {
	if err == nil {
		return nil
	}
	return &SourceError{reasonOr(s.closed, err)}
}

func reasonOr(closed <-chan *amqp.Error, err error) error {
	select {
	case reason := <-closed:
		if reason != nil {
			return reason
		}
	default:
	}
	return err
}

func (s *source) subscribed() bool { return s.deliveries != nil }

func (s *source) subscribe() (err error) {
	if err = s.ch.Qos(s.prefetch, 0, false); err == nil {
		s.deliveries, err = s.ch.Consume(s.queue, consumerTag, false, false, false, false, s.arguments)
	}
	return s.explain(err)
}

// catchUp waits for all that is on its way, as far as the allowance goes.
func (s *source) catchUp() error {
	return s.receive(context.Background(), s.prefetch-len(s.owed), quiet, quiet)
}

// cancel ends the subscription. What crosses it is given back, so catchUp comes first.
func (s *source) cancel() error {
	if err := s.ch.Cancel(consumerTag, false); err != nil {
		return s.explain(err)
	}
	deliveries := s.deliveries
	s.deliveries = nil
	for d := range deliveries {
		if err := s.hold(&d); err != nil {
			return err
		}
	}
	return nil
}

// take adds to what is held until that is count, or no more comes at once.
func (s *source) take(ctx context.Context, count int) error {
	if s.subscribed() {
		return s.receive(ctx, count, tick, linger)
	}
	for len(s.held) < count && ctx.Err() == nil && !s.unmoved.spent() {
		d, found, err := s.ch.Get(s.queue, false)
		if err != nil {
			return s.explain(err)
		} else if !found {
			break
		}
		if err := s.hold(&d); err != nil {
			return err
		}
	}
	if len(s.held) == 0 {
		wait.Sleep(ctx, tick)
	}
	return nil
}

// receive waits so long for the first message, and so long for each of the
// others. A trickle keeps it for ten such waits at most.
func (s *source) receive(ctx context.Context, count int, first, others time.Duration) error {
	timer := time.NewTimer(first)
	defer timer.Stop()
	for giveUp := time.Now().Add(first + 10*others); len(s.held) < count && time.Now().Before(giveUp); timer.Reset(others) {
		select {
		case d, open := <-s.deliveries:
			if !open {
				return s.explain(fmt.Errorf("the subscription to '%s' has ended: the queue is deleted or unavailable", s.queue))
			}
			if err := s.hold(&d); err != nil {
				return err
			}
		case <-timer.C:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (s *source) hold(d *amqp.Delivery) error {
	m, err := unwrap(d)
	if err != nil {
		s.skipped = true
		return &SourceError{err}
	}
	s.held = append(s.held, m)
	return nil
}

// acknowledge lets go of the messages that are safe.
func (s *source) acknowledge() (err error) {
	for _, m := range s.held {
		if m.Safe {
			s.unmoved.refund(m.size)
			if s.stopping {
				s.owed = append(s.owed, m.tag)
			}
		}
	}
	if s.stopping {
		s.held = slices.DeleteFunc(s.held, func(m *Message) bool { return m.Safe })
		return nil
	}
	leading := slices.IndexFunc(s.held, func(m *Message) bool { return !m.Safe })
	if leading < 0 {
		leading = len(s.held)
	}
	if leading > 0 && !s.skipped {
		err = s.ch.Ack(s.held[leading-1].tag, true)
		s.held = slices.Delete(s.held, 0, leading)
	}
	s.held = slices.DeleteFunc(s.held, func(m *Message) bool {
		if m.Safe && err == nil {
			err = s.ch.Ack(m.tag, false)
		}
		return m.Safe
	})
	return s.explain(err)
}

// payOwed sends the acknowledgements that have been put off.
func (s *source) payOwed() (err error) {
	for _, tag := range s.owed {
		err = cmp.Or(err, s.ch.Ack(tag, false))
	}
	s.stopping, s.owed = false, nil
	return s.explain(err)
}

// close returns once the broker has seen every acknowledgement.
func (s *source) close() error {
	if s.ch.IsClosed() {
		return s.explain(errors.New("the channel has closed"))
	}
	return s.explain(s.ch.Close())
}
