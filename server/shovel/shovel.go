package shovel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/internal/wait"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

const (
	// refusedPause is how long a shovel waits for room in a full destination.
	refusedPause = 250 * time.Millisecond
	// maxHeld keeps a shovel from raising the memory alarm that would stop it from delivering.
	maxHeld = 32 << 20
	// closeGrace is how long shovels may keep a broker from stopping, or a deposed leader from following.
	closeGrace = 2 * time.Second
)

// shovel is one parameter at work. A change to it makes a new shovel, and so does its
// deletion: that one has no value, and only clears up.
type shovel struct {
	runner *Runner
	key
	value json.RawMessage
	def   definition
	stop  context.CancelFunc
	done  chan struct{}

	// Until it is done, its goroutine alone uses these.
	progress
	saved   json.RawMessage // the progress as it is stored
	savedAt time.Time

	mu     sync.Mutex // guards status
	status model.Shovel
}

// define reads the parameter, and reports whether there is anything to run.
func (s *shovel) define() bool {
	if s.value == nil {
		return false
	}
	var given model.ShovelDefinition
	err := json.Unmarshal(s.value, &given)
	if err == nil {
		s.def, err = define(given)
	}
	s.status = model.Shovel{
		Name: s.name, VHost: s.vhost, Type: "dynamic", Owner: given.Owner, SrcProtocol: protocol, DestProtocol: protocol,
		SrcQueue: given.SrcQueue, SrcExchange: given.SrcExchange, SrcExchangeKey: given.SrcExchangeKey,
		DestQueue: given.DestQueue, DestExchange: given.DestExchange, DestExchangeKey: given.DestExchangeKey,
	}
	if err != nil {
		s.enter(model.ShovelTerminated, err)
		return false
	}
	s.status.SrcURI, s.status.DestURI = s.def.from[0].String(), s.def.to[0].String()
	if given.Paused {
		s.enter(model.ShovelPaused, nil)
		return false
	}
	s.enter(model.ShovelStarting, nil)
	return true
}

// takeOver waits for the shovel that this one replaces, if any, and goes on where that has stopped.
func (s *shovel) takeOver(old *shovel) {
	if old == nil {
		s.load()
		return
	}
	<-old.done
	before, now := old.def.ShovelDefinition, s.def.ShovelDefinition
	if before.Paused = now.Paused; reflect.DeepEqual(before, now) {
		s.update(func(status *model.Shovel) {
			status.Forwarded, status.Unroutable = old.status.Forwarded, old.status.Unroutable
		})
	}
	if s.load(); old.Tap != "" && old.Tap != s.Tap {
		old.deleteTap(s.runner.ctx)
	}
}

func (s *shovel) logger() *slog.Logger {
	return s.runner.config.Logger.With("vhost", s.vhost, "name", s.name)
}

func (s *shovel) update(use func(*model.Shovel)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.status)
}

func blockedStatus(blocked bool) string {
	if blocked {
		return "blocked"
	}
	return "running"
}

// enter sets the state, and logs it unless it is the same again.
func (s *shovel) enter(state string, cause error) {
	reason, blocked := "", blockedStatus(errors.Is(cause, mover.ErrRefused))
	if cause != nil {
		reason = explain(cause)
	}
	changed := false
	s.update(func(status *model.Shovel) {
		if changed = status.State != state || status.Reason != reason; changed {
			status.State, status.Reason, status.BlockedStatus, status.Timestamp = state, reason, blocked, time.Now().UTC().Format(time.DateTime)
		}
	})
	if !changed || state == model.ShovelStarting {
		return
	}
	if cause == nil {
		s.logger().Info("shovel " + state)
	} else {
		s.logger().Warn("shovel "+state, "reason", reason)
	}
}

func (s *shovel) run(ctx context.Context) {
	sink := &mover.Publisher{
		Dial: s.dialDestination, Address: s.destination,
		Unroutable: func() { s.update(func(status *model.Shovel) { status.Unroutable++ }) },
	}
	defer sink.Close()
	for ctx.Err() == nil {
		err := s.session(ctx, sink)
		if s.finished() {
			err = s.deleteItself()
		}
		if err == nil {
			return
		} else if ctx.Err() == nil || !errors.Is(err, context.Canceled) {
			s.enter(model.ShovelTerminated, err)
		}
		if s.def.reconnectDelay == 0 {
			return
		}
		wait.Sleep(ctx, s.def.reconnectDelay)
	}
}

func (s *shovel) finished() bool { return s.Left != nil && *s.Left <= 0 }

func (s *shovel) deleteItself() error {
	if !bytes.Equal(s.runner.parameters(model.ShovelComponent)[s.key], s.value) {
		return nil // it has been replaced
	}
	s.logger().Info("shovel finished")
	err := s.runner.broker.Delete(vhost.Definitions{Parameters: []vhost.Parameter{s.parameter(model.ShovelComponent), s.parameter(progressComponent)}})
	if err == nil {
		s.runner.follow(&s.key) // even if it has just been set again, alike
	}
	return err
}

// session moves messages for as long as one connection to the source lasts.
func (s *shovel) session(ctx context.Context, sink *mover.Publisher) error {
	from, at, err := s.dial(ctx, s.def.from)
	if err != nil {
		return &mover.SourceError{Err: err}
	}
	defer from.Close()
	s.update(func(status *model.Shovel) { status.SrcURI = at.String() })
	queue, err := s.prepareSource(ctx, from, at)
	if err != nil && !is[*mover.SourceError](err) {
		err = &mover.SourceError{Err: err}
	}
	if err = cmp.Or(err, s.save()); err != nil || s.finished() {
		return err
	}
	hurry, cancel := mover.Outlasting(s.runner.ctx, closeGrace)
	defer cancel()
	m := &mover.Mover{
		From: from, Queue: queue, Arguments: mover.Arguments(s.def.SrcConsumerArgs), Prefetch: int(s.def.SrcPrefetchCount),
		MaxBytes: maxHeld, To: sink, Hurry: hurry, Moved: s.moved, Retry: s.retry,
		Enough: func(time.Duration) bool {
			s.saveIfDue()
			s.enter(model.ShovelRunning, nil)
			return false
		},
	}
	if s.Left != nil {
		m.Limit = *s.Left
	}
	if s.Bookmark != nil {
		m.Stream, m.Arguments[mover.StreamOffset] = true, s.Bookmark.Next
	}
	if err = m.Run(ctx); err != nil && !is[*mover.SourceError](err) {
		err = atDestination(err)
	}
	return cmp.Or(err, s.save())
}

func atDestination(err error) error { return fmt.Errorf("at the destination: %w", err) }

func (s *shovel) moved(messages []*mover.Message) {
	count := int64(len(messages))
	if s.Left != nil {
		*s.Left -= count
	}
	if s.Bookmark != nil {
		*s.Bookmark = messages[count-1].Bookmark()
	}
	s.saveIfDue()
	s.update(func(status *model.Shovel) { status.Forwarded += count })
	s.enter(model.ShovelRunning, nil)
}

func (s *shovel) retry(err error) (pause time.Duration, again bool) {
	if errors.Is(err, mover.ErrRefused) {
		s.enter(model.ShovelRunning, err)
		return refusedPause, true
	}
	s.enter(model.ShovelTerminated, atDestination(err))
	return s.def.reconnectDelay, s.def.reconnectDelay > 0
}

// dial connects to the first address that answers.
func (s *shovel) dial(ctx context.Context, choices []address) (conn *mover.Conn, at address, err error) {
	for _, at = range choices {
		var e mover.Endpoint
		if e, err = s.runner.endpoint(at); err == nil {
			e.Name = "Shovel " + s.name
			conn, err = e.Dial(ctx)
		}
		if err == nil {
			return conn, at, nil
		}
	}
	return nil, at, fmt.Errorf("cannot connect to %v: %w", at, err)
}

func (s *shovel) dialDestination(ctx context.Context) (*mover.Conn, error) {
	conn, at, err := s.dial(ctx, s.def.to)
	if err != nil {
		return nil, err
	}
	s.update(func(status *model.Shovel) { status.DestURI = at.String() })
	alarms := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	s.runner.running.Go(func() {
		for alarm := range alarms {
			s.update(func(status *model.Shovel) { status.BlockedStatus = blockedStatus(alarm.Active) })
		}
	})
	if s.def.DestQueue == "" {
		return conn, nil
	}
	if _, err = conn.Inspect(ctx, s.def.DestQueue); isNotFound(err) && !bool(s.def.DestPredeclared) {
		err = declare(ctx, conn, s.def.DestQueue, s.def.DestQueueArgs)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
