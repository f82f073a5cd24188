package shovel

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/mover"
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

// shovel is one parameter at work. A change to it makes a new shovel.
type shovel struct {
	runner *Runner
	key
	value json.RawMessage
	def   definition
	stop  context.CancelFunc
	done  chan struct{}

	progress // its goroutine alone uses this

	mu     sync.Mutex
	status model.Shovel
}

// progress outlasts a connection, a restart and a pause.
type progress struct {
	left       *int64 // messages until it deletes itself, once that is known
	nextOffset *int64 // in a stream
}

// define reads the parameter, and reports whether there is anything to run.
func (s *shovel) define() bool {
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

// inherit takes over from a shovel that has stopped, if nothing but a pause sets them apart.
func (s *shovel) inherit(old *shovel) {
	before, now := old.def.ShovelDefinition, s.def.ShovelDefinition
	if before.Paused = now.Paused; reflect.DeepEqual(before, now) {
		s.progress = old.progress
		s.update(func(status *model.Shovel) {
			status.Forwarded, status.Unroutable = old.status.Forwarded, old.status.Unroutable
		})
	}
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
		reason = cause.Error()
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
	if logger := s.runner.config.Logger.With("vhost", s.vhost, "name", s.name); cause == nil {
		logger.Info("shovel " + state)
	} else {
		logger.Warn("shovel "+state, "reason", reason)
	}
}

func (s *shovel) run(ctx context.Context) {
	sink := &mover.Publisher{
		Dial: s.dialDestination, Address: s.address,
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
		mover.Sleep(ctx, s.def.reconnectDelay)
	}
}

func (s *shovel) finished() bool { return s.left != nil && *s.left <= 0 }

func (s *shovel) deleteItself() error {
	if !bytes.Equal(s.runner.parameters()[s.key], s.value) {
		return nil // it has been replaced
	}
	s.runner.config.Logger.Info("shovel finished", "vhost", s.vhost, "name", s.name)
	err := s.runner.broker.Delete(vhost.Definitions{Parameters: []vhost.Parameter{{Component: model.ShovelComponent, VHost: s.vhost, Name: s.name}}})
	s.runner.follow(nil)
	return err
}

// session moves messages for as long as one connection to the source lasts.
func (s *shovel) session(ctx context.Context, sink *mover.Publisher) error {
	from, err := s.dial(ctx, s.def.from, &s.status.SrcURI)
	if err != nil {
		return &mover.SourceError{Err: err}
	}
	defer from.Close()
	hurry, cancel := mover.Outlasting(s.runner.ctx, closeGrace)
	defer cancel()
	m := &mover.Mover{
		From: from, Arguments: mover.Arguments(s.def.SrcConsumerArgs), Prefetch: int(s.def.SrcPrefetchCount), Stream: s.def.readsStream(),
		MaxBytes: s.def.maxBytes(), To: sink, Hurry: hurry, Moved: s.moved, Retry: s.retry, Enough: func(time.Duration) bool {
			s.enter(model.ShovelRunning, nil)
			return false
		},
	}
	if m.Queue, err = s.prepareSource(ctx, from); err != nil {
		return &mover.SourceError{Err: err}
	} else if s.finished() {
		return nil
	}
	if s.left != nil {
		m.Limit = *s.left
	}
	if s.nextOffset != nil {
		m.Arguments[mover.StreamOffset] = *s.nextOffset
	}
	return m.Run(ctx)
}

// maxBytes is no limit for another broker's exchange: RabbitMQ hangs up on a client that
// has stopped reading, and the shovel's exclusive queue would go with the connection.
func (d *definition) maxBytes() int64 {
	if d.SrcExchange != "" && slices.ContainsFunc(d.from, func(a address) bool { return !a.local() }) {
		return 0
	}
	return maxHeld
}

func (d *definition) readsStream() bool {
	return d.SrcConsumerArgs.Get(mover.StreamOffset) != nil || d.SrcQueueArgs.Get("x-queue-type").Equal(field.String("stream"))
}

func (s *shovel) moved(messages []*mover.Message) {
	count := int64(len(messages))
	if s.left != nil {
		*s.left -= count
	}
	if offset, ok := messages[count-1].Offset(); ok && s.def.readsStream() {
		s.nextOffset = new(offset + 1)
	}
	s.update(func(status *model.Shovel) { status.Forwarded += count })
	s.enter(model.ShovelRunning, nil)
}

func (s *shovel) retry(err error) (pause time.Duration, again bool) {
	if errors.Is(err, mover.ErrRefused) {
		s.enter(model.ShovelRunning, err)
		return refusedPause, true
	}
	s.enter(model.ShovelTerminated, fmt.Errorf("at the destination: %w", err))
	return s.def.reconnectDelay, s.def.reconnectDelay > 0
}

// dial connects to the first address that answers, and names it in a field of the status.
func (s *shovel) dial(ctx context.Context, choices []address, shown *string) (conn *mover.Conn, err error) {
	for _, a := range choices {
		var e mover.Endpoint
		if e, err = s.runner.endpoint(a); err == nil {
			e.Name = "Shovel " + s.name
			conn, err = e.Dial(ctx)
		}
		if err == nil {
			s.update(func(*model.Shovel) { *shown = a.String() })
			return conn, nil
		}
		err = fmt.Errorf("cannot connect to %v: %w", a, err)
	}
	return nil, err
}

func (s *shovel) dialDestination(ctx context.Context) (*mover.Conn, error) {
	conn, err := s.dial(ctx, s.def.to, &s.status.DestURI)
	if err != nil {
		return nil, err
	}
	alarms := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	s.runner.running.Go(func() {
		for alarm := range alarms {
			s.update(func(status *model.Shovel) { status.BlockedStatus = blockedStatus(alarm.Active) })
		}
	})
	if s.def.DestQueue == "" {
		return conn, nil
	}
	if _, err := ensureQueue(ctx, conn, s.def.DestQueue, s.def.DestQueueArgs, s.def.DestPredeclared); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// prepareSource returns the queue to consume.
func (s *shovel) prepareSource(ctx context.Context, conn *mover.Conn) (string, error) {
	d := &s.def
	if count, ok := d.SrcDeleteAfter.Count(); ok && s.left == nil {
		s.left = &count
	}
	if d.SrcExchange == "" {
		depth, err := ensureQueue(ctx, conn, d.SrcQueue, d.SrcQueueArgs, d.SrcPredeclared)
		if err == nil && d.SrcDeleteAfter == model.QueueLength && (s.left == nil || depth < *s.left) {
			s.left = &depth
		}
		return d.SrcQueue, err
	}
	var q amqp.Queue
	err := conn.Do(ctx, func(ch *amqp.Channel) (err error) {
		if q, err = ch.QueueDeclare("", false, false, true, false, nil); err != nil {
			return err
		}
		return ch.QueueBind(q.Name, d.SrcExchangeKey, d.SrcExchange, false, nil)
	})
	return q.Name, err
}

// ensureQueue declares a queue only if it is missing, so that one of any kind will do. It returns its depth.
func ensureQueue(ctx context.Context, conn *mover.Conn, name string, arguments field.Table, predeclared model.Bool) (int64, error) {
	q, err := conn.Inspect(ctx, name)
	if reason, ok := errors.AsType[*amqp.Error](err); !ok || reason.Code != amqp.NotFound || bool(predeclared) {
		return int64(q.Messages), err
	}
	return 0, conn.Do(ctx, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, mover.Arguments(arguments))
		return err
	})
}
