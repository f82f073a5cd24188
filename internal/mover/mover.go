// Package mover takes messages from a queue of any AMQP 0-9-1 broker to a sink,
// in order and with their properties as they are. Shovels and migrations use it.
//
// A message is acknowledged only once the sink has called it safe. A message
// that goes back to a quorum queue comes nearer to its delivery limit, so the
// mover takes none before the sink is ready, holds what it has while the sink
// fails, and delivers all that it has been sent before it stops.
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

// Grace is how long a mover that is told to stop goes on with what it holds.
const Grace = 10 * time.Second

// Sink is where messages go.
type Sink interface {
	// Ready returns an error if the sink is known to take nothing now.
	Ready(context.Context) error
	// Put sets Safe on the messages that it has delivered, even if it then
	// fails. Unless it fails, that is the first at least.
	Put(context.Context, []*Message) error
}

// Mover moves the messages of one queue.
type Mover struct {
	From      *Conn
	Queue     string
	Arguments amqp.Table // of the consumer
	Prefetch  int
	// MaxBytes is how much it holds, and one message more, before it stops reading From; 0 for any amount.
	MaxBytes int64
	// Stream says that the source keeps its messages, so taking too many is harmless.
	Stream bool
	// Fetch takes messages one by one. Unlike a consumer, that leaves an auto-delete queue standing.
	Fetch bool
	// DeliveryLimit is the queue's, if it is known to have one. A message at the
	// limit that has to go back is put at the end of the queue, where it is not dropped.
	DeliveryLimit *int64
	To            Sink

	// Limit is how many messages to move, or 0 for any number.
	Limit int64
	// Enough is asked whether to stop after each batch, and often while none comes.
	Enough func(idle time.Duration) bool
	// Hurry, if set, cuts [Grace] short when it ends.
	Hurry context.Context
	// Moved is told of the messages that have become safe.
	Moved func([]*Message)
	// Retry is told of a failure of the sink, and says whether to try again, and when.
	Retry func(err error) (pause time.Duration, again bool)
}

// run is the state of one [Mover.Run].
type run struct {
	*Mover
	stop  context.Context // ends when the mover is told to stop
	work  context.Context // ends a little later
	moved int64
	*source
}

// Run moves messages until it has enough, fails, or ctx ends, which is no error
// if all that was taken has been delivered. After an error the connection may be closed.
func (m *Mover) Run(ctx context.Context) error {
	work, cancel := Outlasting(ctx, Grace)
	defer cancel()
	if m.Hurry != nil {
		defer context.AfterFunc(m.Hurry, cancel)()
	}
	hangUp, cancelHangUp := Outlasting(work, closeTimeout)
	defer cancelHangUp()
	defer m.From.AbortOn(hangUp)()

	r := &run{Mover: m, stop: ctx, work: work}
	err := r.persist(func() error { return m.To.Ready(ctx) })
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if r.source, err = openSource(m); err != nil {
		return err
	}
	if err = r.move(); err != nil && !m.Stream {
		err = errors.Join(err, r.rescue(hangUp))
	}
	return cmp.Or(err, r.close())
}

// Outlasting returns a context that ends some time after ctx.
func Outlasting(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return later, func() {
		forget()
		cancel()
	}
}

func (r *run) move() error {
	r.unmoved.reset(r.MaxBytes)
	defer r.unmoved.setLimit(0)
	if !r.Fetch && !r.nearLimit(0) {
		if err := r.subscribe(); err != nil {
			return err
		}
	}
	for lastMoved := time.Now(); ; {
		var err error
		enough := r.stop.Err() != nil || r.Limit > 0 && r.moved >= r.Limit || r.Enough(time.Since(lastMoved))
		if !enough {
			err = r.take(r.stop, r.room())
		}
		if err == nil && r.subscribed() && !r.Stream && (enough || r.nearLimit(len(r.held))) {
			err = r.unsubscribe()
		}
		if err != nil {
			return err
		}
		if len(r.held) > 0 {
			err = r.deliver()
			lastMoved = time.Now()
		}
		if err != nil || enough {
			return err
		}
	}
}

// unsubscribe takes all that is on its way. If that is more than it may hold, it delivers meanwhile.
func (r *run) unsubscribe() (err error) {
	r.stopping = true
	defer func() { err = cmp.Or(err, r.payOwed()) }()
	for err = r.catchUp(); err == nil && r.unmoved.spent(); {
		if err = r.deliver(); err == nil {
			err = r.catchUp()
		}
	}
	if err != nil {
		return err
	}
	r.unmoved.setLimit(0) // the answer may be behind a message
	defer r.unmoved.setLimit(r.MaxBytes)
	return r.cancel()
}

// room returns the size of the next batch. At half the prefetch, the next one
// arrives while this one is delivered.
func (r *run) room() int {
	room := int64(max(1, r.Prefetch/2))
	if r.Limit > 0 {
		room = min(room, r.Limit-r.moved)
	}
	return int(room)
}

// nearLimit reports whether, with so many more acknowledged, a consumer could be sent too many.
func (r *run) nearLimit(more int) bool {
	return r.Limit > 0 && !r.Stream && r.moved+int64(more+r.Prefetch) > r.Limit
}

// deliver passes on all that is held. If the source goes meanwhile, it keeps
// trying until the sink takes something: a new subscription before that would
// only be given back again.
func (r *run) deliver() error {
	for len(r.held) > 0 {
		var lost error
		err := r.persist(func() error {
			err := r.To.Put(r.work, r.held)
			for i := 1; r.Stream && i < len(r.held); i++ { // one offset has to say how far it has come
				r.held[i].Safe = r.held[i].Safe && r.held[i-1].Safe
			}
			safe := slices.DeleteFunc(slices.Clone(r.held), func(m *Message) bool { return !m.Safe })
			if len(safe) == 0 {
				return err
			}
			r.moved += int64(len(safe))
			r.Moved(safe)
			lost = r.acknowledge()
			return nil // what has failed behind these will fail again
		})
		if err = cmp.Or(err, lost); err != nil {
			return err
		}
	}
	return nil
}

// persist calls try until it succeeds, or there is no more reason to wait.
func (r *run) persist(try func() error) error {
	for {
		err := try()
		if err == nil || r.stop.Err() != nil {
			return err
		}
		pause, again := r.Retry(err)
		if !again {
			return err
		}
		wait.Sleep(r.stop, pause)
	}
}

// rescue saves the messages that going back would take past the delivery limit.
func (r *run) rescue(ctx context.Context) error {
	if r.DeliveryLimit == nil || r.subscribed() && (r.catchUp() != nil || r.cancel() != nil) {
		return nil
	}
	doomed := slices.DeleteFunc(slices.Clone(r.held), func(m *Message) bool { return m.returns() < *r.DeliveryLimit })
	if len(doomed) == 0 || r.ch.IsClosed() {
		return nil
	}
	back := &Publisher{
		Dial:    func(context.Context) (*Conn, error) { return r.From, nil },
		Address: func(m *Message) Address { return ToQueue(r.Queue, WithoutHeader(m.Properties, DeliveryCount)) },
	}
	var err error
	for rest := doomed; len(rest) > 0 && err == nil; {
		err = back.Put(ctx, rest)
		rest = slices.DeleteFunc(slices.Clone(rest), func(m *Message) bool { return m.Safe })
	}
	if err = cmp.Or(r.acknowledge(), err); err != nil {
		return fmt.Errorf("up to %d messages were at the source's delivery limit, and could not be put back: %w", len(doomed), err)
	}
	return fmt.Errorf("%d messages were at the source's delivery limit, and were put at the end of their queue", len(doomed))
}
