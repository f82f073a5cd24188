package test

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	classic = "classic"
	quorum  = "quorum"
)

// client is one channel of amqp091-go. Its methods fail the test on any error that they were not told to expect.
type client struct {
	*broker
	queueType string // the x-queue-type that queue sends, if any

	conn       *amqp.Connection
	ch         *amqp.Channel
	confirming bool
	closed     chan *amqp.Error
	returns    chan amqp.Return
}

// connect opens a new connection.
func (b *broker) connect() *client {
	b.t.Helper()
	conn, err := amqp.Dial(b.nextURL())
	must(b.t, err)
	// Many tests end their connection themselves.
	b.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(patience)) })
	c := &client{broker: b, conn: conn}
	c.open()
	return c
}

// channel opens another channel on the same connection.
func (c *client) channel() *client {
	c.t.Helper()
	other := &client{broker: c.broker, conn: c.conn, queueType: c.queueType}
	other.open()
	return other
}

func (c *client) open() {
	c.t.Helper()
	ch, err := c.conn.Channel()
	must(c.t, err)
	c.ch, c.confirming = ch, false
	c.closed = ch.NotifyClose(make(chan *amqp.Error, 1))
	c.returns = ch.NotifyReturn(make(chan amqp.Return, 16))
}

// reopen closes the channel and carries on with a new one.
func (c *client) reopen() {
	c.t.Helper()
	must(c.t, c.ch.Close())
	c.open()
}

func (c *client) do(ops ...op) {
	c.t.Helper()
	for i, op := range ops {
		if err := op(c.ch); err != nil {
			c.t.Fatalf("method %d of %d: %v", i+1, len(ops), err)
		}
	}
}

// roundTrip shows that the broker has read all earlier methods and left the channel open.
func (c *client) roundTrip() {
	c.t.Helper()
	c.do(findExchange("amq.direct"))
}

// try runs a synchronous method, and replaces the channel if the broker refuses it.
func (c *client) try(op op) *amqp.Error {
	c.t.Helper()
	err := op(c.ch)
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Server {
		c.open()
		return refusal
	}
	must(c.t, err)
	return nil
}

// refuses expects the broker to answer the method with a close, as wantClose describes.
func (c *client) refuses(code int, op op, words ...string) {
	c.t.Helper()
	_ = op(c.ch) // The close tells more, and an asynchronous method returns no error.
	c.wantClose(code, words...)
}

// wantClose expects a close whose text has the words. A code below 500 has to spare the connection, and the client
// carries on with a new channel. Any other has to end it.
func (c *client) wantClose(code int, words ...string) {
	c.t.Helper()
	got := receive(c.t, "a close", c.closed)
	if got.Code != code || !got.Server {
		c.t.Fatalf("closed with %v, want %d from the broker", got, code)
	}
	for _, word := range words {
		if !strings.Contains(got.Reason, word) {
			c.t.Fatalf("the text %q does not mention %q", got.Reason, word)
		}
	}
	if code < 500 && code != amqp.ConnectionForced {
		c.open()
		return
	}
	eventually(c.t, "the end of the connection", c.conn.IsClosed)
}

// wantGone waits until a passive declare is 404.
func (c *client) wantGone(find op) {
	c.t.Helper()
	eventually(c.t, "404", func() bool {
		refusal := c.try(find)
		return refusal != nil && refusal.Code == amqp.NotFound
	})
}

// queue declares a durable queue with the arguments of all the tables.
func (c *client) queue(tables ...amqp.Table) string {
	c.t.Helper()
	args := amqp.Table{}
	if c.queueType != "" {
		args["x-queue-type"] = c.queueType
	}
	for _, table := range tables {
		maps.Copy(args, table)
	}
	name := c.name()
	c.do(declareQueue(name, durable, args))
	return name
}

// boundQueue declares a durable queue and binds it with each key.
func (c *client) boundQueue(exchange string, keys ...string) string {
	c.t.Helper()
	queue := c.queue()
	for _, key := range keys {
		c.do(bind(exchange, key, queue, nil))
	}
	return queue
}

// deadLettering declares a queue with the arguments, and another that receives its dead letters.
func (c *client) deadLettering(args amqp.Table) (queue, dead string) {
	c.t.Helper()
	dead = c.queue()
	return c.queue(deadLetterTo(dead), args), dead
}

func deadLetterTo(queue string) amqp.Table {
	return amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

// exchange declares a durable exchange.
func (c *client) exchange(kind string, args amqp.Table) string {
	c.t.Helper()
	name := c.name()
	c.do(declareExchange(name, kind, durable, args))
	return name
}

// offer publishes in confirm mode and reports whether the broker took every message.
func (c *client) offer(exchange, key string, f flags, msgs ...amqp.Publishing) bool {
	c.t.Helper()
	if !c.confirming {
		c.do(confirmSelect)
		c.confirming = true
	}
	confirms := make([]*amqp.DeferredConfirmation, len(msgs))
	for i, msg := range msgs {
		var err error
		confirms[i], err = c.ch.PublishWithDeferredConfirm(exchange, key, f.has(mandatory), false, msg)
		must(c.t, err)
	}
	ctx, stop := context.WithTimeout(context.Background(), patience)
	defer stop()
	all := true
	for _, confirm := range confirms {
		acked, err := confirm.WaitContext(ctx)
		must(c.t, err)
		all = all && acked
	}
	if c.ch.IsClosed() {
		c.t.Fatalf("closed while publishing: %v", <-c.closed)
	}
	return all
}

// publish returns once the messages are confirmed.
func (c *client) publish(exchange, key string, msgs ...amqp.Publishing) {
	c.t.Helper()
	if !c.offer(exchange, key, 0, msgs...) {
		c.t.Fatal("a publish was nacked")
	}
}

// put publishes persistent messages straight to a queue.
func (c *client) put(queue string, bodies ...string) {
	c.t.Helper()
	msgs := make([]amqp.Publishing, len(bodies))
	for i, body := range bodies {
		msgs[i] = persistent(body)
	}
	c.publish("", queue, msgs...)
}

// routes reports whether a mandatory message reaches a queue. It relies on a return preceding its confirm.
func (c *client) routes(exchange, key string, msg amqp.Publishing) bool {
	c.t.Helper()
	equal(c.t, "confirmed", c.offer(exchange, key, mandatory, msg), true)
	select {
	case returned := <-c.returns:
		equal(c.t, "reply code of the return", returned.ReplyCode, amqp.NoRoute)
		return false
	default:
		return true
	}
}

func (c *client) inspect(queue string) amqp.Queue {
	c.t.Helper()
	state, err := c.ch.QueueDeclarePassive(queue, false, false, false, false, nil)
	must(c.t, err)
	return state
}

// wantReady waits until the queue counts that many ready messages.
func (c *client) wantReady(queue string, want int) {
	c.t.Helper()
	var got int
	if !poll(func() bool { got = c.inspect(queue).Messages; return got == want }) {
		c.t.Fatalf("%d messages are ready, want %d", got, want)
	}
}

func (c *client) wantConsumers(queue string, want int) {
	c.t.Helper()
	var got int
	if !poll(func() bool { got = c.inspect(queue).Consumers; return got == want }) {
		c.t.Fatalf("the queue has %d consumers, want %d", got, want)
	}
}

// get waits for a message with the body at the head of the queue, and leaves it unacknowledged.
func (c *client) get(queue, body string) (d amqp.Delivery) {
	c.t.Helper()
	eventually(c.t, "the message "+body, func() (ok bool) {
		c.t.Helper()
		var err error
		d, ok, err = c.ch.Get(queue, false)
		must(c.t, err)
		return ok
	})
	equal(c.t, "body", string(d.Body), body)
	return d
}

// drain takes all that is ready.
func (c *client) drain(queue string) (got []amqp.Delivery) {
	c.t.Helper()
	for {
		d, ok, err := c.ch.Get(queue, true)
		must(c.t, err)
		if !ok {
			return got
		}
		got = append(got, d)
	}
}

// wantQueue waits until the queue holds exactly these bodies, in order, and takes them.
func (c *client) wantQueue(queue string, bodies ...string) []amqp.Delivery {
	c.t.Helper()
	c.wantReady(queue, len(bodies))
	got := c.drain(queue)
	equal(c.t, "contents of the queue", bodiesOf(got), bodies)
	return got
}

func bodiesOf(deliveries []amqp.Delivery) (bodies []string) {
	for _, d := range deliveries {
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

type consumer struct {
	*broker
	tag        string
	deliveries <-chan amqp.Delivery
}

func (c *client) consume(queue string, f flags, args amqp.Table) *consumer {
	c.t.Helper()
	tag := rand.Text()
	deliveries, err := c.ch.Consume(queue, tag, f.has(noAck), f.has(exclusive), false, f.has(noWait), args)
	must(c.t, err)
	return &consumer{c.broker, tag, deliveries}
}

func (c *consumer) next() amqp.Delivery {
	c.t.Helper()
	return receive(c.t, "a delivery", c.deliveries)
}

// want expects these bodies next, and returns the last of the deliveries.
func (c *consumer) want(bodies ...string) (d amqp.Delivery) {
	c.t.Helper()
	for _, body := range bodies {
		d = c.next()
		equal(c.t, "body of the next delivery", string(d.Body), body)
	}
	return d
}
