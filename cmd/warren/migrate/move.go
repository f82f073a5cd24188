package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/internal/wait"
)

const (
	retryPause = 500 * time.Millisecond
	roundPause = 500 * time.Millisecond
	// maxRounds ends a migration whose source is still being published to.
	maxRounds = 3
	// lull is the silence after which a queue is counted again.
	lull = 100 * time.Millisecond
)

// Progress returns how many messages have been moved, and how many the plan foresees.
func (m *Migration) Progress() (moved, planned int64) {
	for _, q := range m.Queues {
		if moved += q.moved.Load(); q.Skipped == "" {
			planned += q.Ready
		}
	}
	return moved, planned
}

// MoveMessages goes through the queues, and again for what has arrived meanwhile.
// When it follows, it does so until ctx ends. It fails only if a broker is lost; a
// queue's own failure is in its [Count].
func (m *Migration) MoveMessages(ctx context.Context) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	for round := 1; ctx.Err() == nil && (round <= maxRounds || m.options.Follow); round++ {
		_ = each(m.Queues, func(q *Queue) error {
			if q.Skipped == "" && (m.options.Follow || !q.finished) {
				before := q.moved.Load()
				if err := m.visit(ctx, q); err != nil {
					giveUp(err)
				}
				q.finished = q.failure != nil || q.IsStream() && q.moved.Load() == before
			}
			return ctx.Err()
		})
		if m.options.Follow {
			wait.Sleep(ctx, roundPause)
		}
	}
	if err := context.Cause(ctx); isUnreachable(err) {
		return err
	}
	return nil
}

// visit makes one pass over a queue, in spite of setbacks, and returns an error if a broker is lost.
func (m *Migration) visit(ctx context.Context, q *Queue) error {
	t := &transfer{Migration: m, queue: q}
	for {
		err := t.pass(ctx)
		switch {
		case ctx.Err() != nil && (err == nil || t.holdsNothing):
			return nil
		case ctx.Err() == nil && isUnreachable(err):
			if !t.bear(err) {
				return err
			}
			wait.Sleep(ctx, retryPause)
			continue
		case ctx.Err() == nil && errors.Is(err, errFull) && !m.options.Follow && t.bear(err): // to follow is to come back anyway
			wait.Sleep(ctx, retryPause)
			continue
		case err != nil && m.options.Follow && (q.failure == nil || q.failure.Error() != err.Error()):
			m.options.Notice(fmt.Sprintf("%v: %v", q.place(), err))
		}
		q.failure = err
		return nil
	}
}

// transfer is one visit to a queue.
type transfer struct {
	*Migration
	queue        *Queue
	failingSince time.Time // zero while all is well
	holdsNothing bool      // the latest pass has not come as far as taking messages
}

// bear reports whether to try again after a failure.
func (t *transfer) bear(err error) bool {
	if t.failingSince.IsZero() {
		t.failingSince = time.Now()
		t.options.Notice(fmt.Sprintf("Waiting: %v", err))
	}
	return time.Since(t.failingSince) < t.options.Patience || t.options.Follow && isUnreachable(err)
}

func (t *transfer) retry(err error) (pause time.Duration, again bool) {
	reason, _ := errors.AsType[*amqp.Error](err)
	passing := isUnreachable(err) || errors.Is(err, errFull) || errors.Is(err, mover.ErrRefused) || reason != nil && !reason.Recover
	return retryPause, passing && t.bear(err)
}

func (t *transfer) pass(ctx context.Context) (err error) {
	q := t.queue
	t.holdsNothing = true
	mv := &mover.Mover{
		Queue: q.Name, Prefetch: q.prefetch, Fetch: q.autoDelete, DeliveryLimit: q.deliveryLimit, Stream: q.IsStream(),
		MaxBytes: maxHeld, Retry: t.retry,
		Moved: func(moved []*mover.Message) {
			q.moved.Add(int64(len(moved)))
			t.failingSince = time.Time{}
		},
	}
	found, err := t.from.inspect(ctx, q.VHost, q.Name)
	if isMissing(err) && q.autoDelete {
		return nil // it has gone with its consumers
	}
	if err != nil || found.Messages == 0 && !q.IsStream() {
		return err
	}
	if mv.From, err = t.from.dial(ctx, q.VHost); err != nil {
		return err
	}
	defer mv.From.Close()
	if q.IsStream() {
		err = t.copyStream(ctx, mv)
	} else {
		err = t.drain(ctx, mv, int64(found.Messages))
	}
	if _, atSource := errors.AsType[*mover.SourceError](err); atSource {
		return t.from.blame(mv.From, err)
	}
	return err
}

// drain moves as many messages as the queue had, or as the target has room for.
func (t *transfer) drain(ctx context.Context, mv *mover.Mover, depth int64) error {
	q := t.queue
	var sink boundedSink = &importer{to: t.to, queue: q}
	if !t.to.isWarren() {
		out, err := t.newPublisher(ctx, q)
		if err != nil {
			return err
		}
		defer out.Close()
		sink = out
	}
	if err := sink.Ready(ctx); err != nil {
		return err
	}
	mv.To, mv.Limit = sink, sink.room()
	start, stalled := q.moved.Load(), error(nil)
	goal := start + depth
	mv.Enough = func(idle time.Duration) bool {
		if q.moved.Load() >= goal || idle < lull {
			return q.moved.Load() >= goal
		}
		left, err := t.from.inspect(ctx, q.VHost, q.Name)
		if err == nil && left.Messages > 0 && idle > mover.Stall {
			stalled = mover.ErrWithheld
		}
		return err != nil || left.Messages == 0 || stalled != nil
	}
	t.holdsNothing = false
	err := mv.Run(ctx)
	if moved := q.moved.Load() - start; err == nil && moved == mv.Limit && moved > 0 && moved < depth {
		t.holdsNothing = true
		return errFull
	}
	return cmp.Or(err, stalled)
}

// copyStream copies from the target's bookmark to where the stream ends now.
func (t *transfer) copyStream(ctx context.Context, mv *mover.Mover) error {
	q := t.queue
	end, err := mv.From.End(ctx, q.Name)
	if err != nil || end.Next == 0 || end == q.copied {
		return err
	}
	in := &importer{to: t.to, queue: q, source: t.identity}
	if err := in.Ready(ctx); err != nil {
		return err
	}
	copied := mover.Bookmark{Next: in.latest.NextOffset, Digest: in.latest.Digest}
	if anew, err := mv.From.MadeAnew(ctx, q.Name, copied); err != nil {
		return err
	} else if anew {
		return errors.New("the stream has been deleted and made anew since it was last copied: delete the target's, and run this again")
	} else if end.Next <= copied.Next {
		q.copied = end
		return nil
	}
	stalled := error(nil)
	mv.To, mv.Arguments = in, amqp.Table{mover.StreamOffset: copied.Next}
	mv.Enough = func(idle time.Duration) bool {
		if idle > mover.Stall {
			stalled = mover.ErrWithheld
		}
		return in.latest.NextOffset >= end.Next || stalled != nil
	}
	err = mv.Run(ctx)
	return cmp.Or(err, stalled)
}
