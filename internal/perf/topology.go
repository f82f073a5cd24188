package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

var errUnsupported = errors.New("unsupported")

// Every name starts with the trial's own random prefix.
func (t *trial) queueName(q int) string { return t.prefix + "-" + strconv.Itoa(q) }
func (t *trial) deadName(q int) string  { return t.queueName(q) + "-dead" }
func (t *trial) exchangeName() string   { return t.prefix + "-x" }

// do calls methods one by one. An interrupt takes effect only between them, so
// that no declaration can reach the broker after the clean-up.
func (t *trial) do(methods ...wire.Method) error {
	for _, m := range methods {
		if err := context.Cause(t.ctx); err != nil {
			return err
		}
		_, err := t.admin.call(1, m)
		r, refused := errors.AsType[*refusal](err)
		if !refused {
			t.remember(m)
		} else if r.Code == wire.PreconditionFailed || r.Code == wire.CommandInvalid || r.Code == wire.NotImplemented {
			return fmt.Errorf("%w: %w", errUnsupported, err)
		}
		if err != nil {
			return fmt.Errorf("%v: %w", m.ID(), err)
		}
	}
	return nil
}

// remember notes how to delete what m declares, unless the broker will.
func (t *trial) remember(m wire.Method) {
	switch m := m.(type) {
	case *wire.QueueDeclare:
		if !m.Exclusive {
			t.undo = append(t.undo, &wire.QueueDelete{Queue: m.Queue})
		}
	case *wire.ExchangeDeclare:
		t.undo = append(t.undo, &wire.ExchangeDelete{Exchange: m.Exchange})
	}
}

// cleanUp deletes what was declared. It takes a new connection, since a refusal
// may have closed the old one.
func (t *trial) cleanUp() error {
	if len(t.undo) == 0 {
		return nil
	}
	c, err := dial(context.WithoutCancel(t.ctx), t.target, 1)
	if err == nil {
		defer c.hangUp()
	}
	for i := len(t.undo) - 1; i >= 0 && err == nil; i-- {
		_, err = c.call(1, t.undo[i])
	}
	if err != nil {
		return fmt.Errorf("queues or exchanges named %s-* are left on the broker: %w", t.prefix, err)
	}
	return nil
}

func (t *trial) durableQueue(name string, args field.Table) *wire.QueueDeclare {
	if t.QueueType != "" {
		args = args.With("x-queue-type", field.String(t.QueueType))
	}
	return &wire.QueueDeclare{Queue: name, Durable: true, Arguments: args}
}

func (t *trial) durableExchange(kind string) *wire.ExchangeDeclare {
	m := &wire.ExchangeDeclare{Exchange: t.exchangeName(), Type: kind, Durable: true}
	if kind == delayed {
		m.Arguments = m.Arguments.Append("x-delayed-type", field.String("direct"))
	}
	return m
}

// declare creates the exchanges, queues and bindings that messages pass.
func (t *trial) declare() error {
	var methods []wire.Method
	args, deadExchange := t.QueueArgs, t.prefix+"-dead"
	if t.Detour == Retry {
		if err := t.probeRetry(); err != nil {
			return err
		}
		args = withRetry(args, shortDelay)
	}
	if t.DeadLetter {
		methods = append(methods, &wire.ExchangeDeclare{Exchange: deadExchange, Type: "direct", Durable: true})
	}
	for q := range t.Queues {
		if dead := t.deadName(q); t.DeadLetter {
			args = args.With("x-dead-letter-exchange", field.String(deadExchange)).With("x-dead-letter-routing-key", field.String(dead))
			methods = append(methods, t.durableQueue(dead, nil), &wire.QueueBind{Queue: dead, Exchange: deadExchange, Key: dead})
		}
		methods = append(methods, t.durableQueue(t.queueName(q), args))
	}
	if t.Exchange != "" {
		methods = append(methods, t.durableExchange(t.Exchange))
		for b := range t.Bindings {
			methods = append(methods, t.binding(b))
		}
	}
	return t.do(methods...)
}

// binding returns binding b, which alone matches the routes b modulo Bindings.
func (t *trial) binding(b int) *wire.QueueBind {
	m := &wire.QueueBind{Queue: t.queueName(b % t.Queues), Exchange: t.exchangeName(), Key: strconv.Itoa(b)}
	switch t.Exchange {
	case topic:
		m.Key = fmt.Sprintf([]string{"orders.%d.*", "*.%d.#"}[b%2], b)
	case headers:
		m.Arguments = matchHeaders(b).Append("x-match", field.String("all"))
	case hashed:
		m.Key = "1" // a weight
	}
	return m
}

func matchHeaders(b int) field.Table {
	return field.Table{}.Append("kind", field.String("order")).Append("shop", field.Int(int64(b)))
}

// route returns the r-th way to address a message, and the headers it takes.
func (t *trial) route(r int) (*wire.BasicPublish, field.Table) {
	b := r % t.Bindings
	exchange, key, table := t.exchangeName(), strconv.Itoa(b), field.Table(nil)
	switch t.Exchange {
	case "":
		exchange, key = "", t.queueName(r%t.Queues)
	case topic:
		key = fmt.Sprintf("orders.%d.%d", b, r/t.Bindings)
	case headers:
		table = matchHeaders(b)
	case hashed:
		key = strconv.Itoa(r)
	case delayed:
		table = table.Append("x-delay", field.Int(shortDelay.Milliseconds()))
	}
	return &wire.BasicPublish{Exchange: []byte(exchange), Key: []byte(key)}, table
}

func withRetry(args field.Table, wait time.Duration) field.Table {
	ms := field.Int(wait.Milliseconds())
	return args.With("x-delayed-retry-type", field.String("all")).With("x-delayed-retry-min", ms).With("x-delayed-retry-max", ms)
}

// probeRetry tries delayed retry on one message, because a broker without it
// accepts the arguments and ignores them.
func (t *trial) probeRetry() error {
	queue := t.prefix + "-probe"
	if err := t.do(t.durableQueue(queue, withRetry(nil, time.Hour))); err != nil {
		return err
	}
	publish := (&wire.BasicPublish{Key: []byte(queue)}).Append(nil, 1)
	got, err := t.poll(wire.AppendContent(publish, 1, message.NoProperties(), nil, maxFrame), queue, t.patience)
	if got == nil {
		return cmp.Or(err, errors.New("lost: the message that tries out delayed retry never arrived"))
	}
	got, err = t.poll(wire.AppendMethod(nil, 1, &wire.BasicNack{Tag: got.Tag, Requeue: true}), queue, 100*time.Millisecond)
	if got != nil {
		return fmt.Errorf("%w: the broker ignores x-delayed-retry-type", errUnsupported)
	}
	return err
}

// poll writes frames, and then returns the message that queue has in time, if any.
func (t *trial) poll(frames []byte, queue string, limit time.Duration) (*wire.BasicGetOk, error) {
	for end := time.Now().Add(limit); time.Now().Before(end); frames = nil {
		reply, err := t.admin.exchange(wire.AppendMethod(frames, 1, &wire.BasicGet{Queue: queue}))
		if got, ok := reply.(*wire.BasicGetOk); ok || err != nil {
			return got, err
		}
		if err := t.sleep(pollInterval); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
