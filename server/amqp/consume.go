package amqp

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

// maxConsumers is how many consumers one connection may have.
const maxConsumers = 50_000

// contentHeaderRoom is what a content header's frame takes besides the properties.
const contentHeaderRoom = wire.FrameOverhead + 12

type consumerKey struct {
	ch  *channel
	tag string
}

type consumer struct {
	ch  *channel
	tag []byte

	// conn.mu guards these.
	*vhost.Consumer // nil until consume-ok is on its way
	stopped         bool

	listed bool // in signals.ready, under its lock
}

// Wake is part of [journal.Waiter].
func (c *consumer) Wake() { c.ch.conn.wakeFor(c) }

func (c *consumer) ackTimeout() time.Duration { return c.ch.conn.ackTimeout(c.From, c.Arguments) }

func (c *conn) ackTimeout(q *vhost.Queue, consumerArguments field.Table) time.Duration {
	if timeout, ok := q.AckTimeout(consumerArguments); ok {
		return timeout
	}
	return c.server.config.ConsumerTimeout
}

func (ch *channel) qos(m *wire.BasicQos) error {
	if m.PrefetchSize != 0 {
		return faultf(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	ch.conn.mu.Lock()
	if !m.Global {
		ch.prefetch = int(m.PrefetchCount)
	}
	ch.conn.put(ch.number, &wire.BasicQosOk{})
	ch.conn.mu.Unlock()
	if m.Global {
		ch.window.SetLimit(int(m.PrefetchCount))
		ch.resumeConsumers()
	}
	return nil
}

func (ch *channel) admitConsumer(tag, queueName string) error {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	switch {
	case ch.conn.consumers[consumerKey{ch, tag}] != nil:
		return faultf(wire.NotAllowed, "attempt to reuse consumer tag '%s'", tag)
	case len(ch.conn.consumers) >= maxConsumers:
		return faultf(wire.NotAllowed, "a connection can have at most %d consumers", maxConsumers)
	case queueName == vhost.ReplyTo && ch.publisher.Reply != nil:
		return faultf(wire.PreconditionFailed, "reply consumer already set")
	}
	return nil
}

func (ch *channel) consume(m *wire.BasicConsume) error {
	if m.Tag == "" {
		m.Tag = "amq.ctag-" + rand.Text()
	}
	name, err := ch.queueName(m.Queue)
	if err = cmp.Or(err, ch.admitConsumer(m.Tag, name)); err != nil {
		return err
	}
	state := consumerState{Prefetch: ch.prefetch, NoAck: m.NoAck, Exclusive: m.Exclusive, Arguments: m.Arguments}
	return ch.subscribe(m.Tag, state, m.NoWait, func(sub queue.Subscription) (*vhost.Consumer, error) {
		return ch.conn.session.Consume(name, sub, m.Arguments)
	})
}

func (ch *channel) subscribe(tag string, state consumerState, noWait bool, start func(queue.Subscription) (*vhost.Consumer, error)) error {
	c := &consumer{ch: ch, tag: []byte(tag)}
	sub := queue.Subscription{Prefetch: state.Prefetch, Window: &ch.window, NoAck: state.NoAck, Exclusive: state.Exclusive, Since: state.Since, Waiter: c}
	sub.Reading.MaxProperties = ch.conn.about.FrameMax - contentHeaderRoom
	subscribed, err := start(sub)
	if err != nil {
		return err
	}
	if ch.conn.relay != nil && subscribed.From.Def().Type == vhost.Stream {
		_ = ch.conn.vouch() // for the offset that it starts at; if that fails, the client hears nothing
	}
	if subscribed.From.IsReply() {
		ch.publisher.Reply = subscribed
	}
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	if ch.conn.consumers == nil {
		ch.conn.consumers = map[consumerKey]*consumer{}
	}
	ch.conn.consumers[consumerKey{ch, tag}] = c
	if c.Consumer, ch.consumers = subscribed, append(ch.consumers, c); !noWait {
		ch.conn.put(ch.number, &wire.BasicConsumeOk{Tag: tag})
	}
	c.noteStart(state)
	c.Wake()
	return nil
}

func (ch *channel) cancel(m *wire.BasicCancel) {
	if c := ch.stopConsumer(m.Tag); c != nil {
		if c.Cancel(); c.Consumer == ch.publisher.Reply {
			ch.publisher.Reply = nil
		}
		ch.reopenWindow()
	}
	_ = ch.reply(nil, m.NoWait, &wire.BasicCancelOk{Tag: m.Tag})
}

// stopConsumer returns nil if there is none with that tag.
func (ch *channel) stopConsumer(tag string) *consumer {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	c := ch.conn.consumers[consumerKey{ch, tag}]
	if c != nil {
		c.Pause()
		c.pull(writeSize, time.Now().UnixMilli()) // what it has been assigned precedes the cancel
		c.stop()
		ch.sweepConsumers()
		ch.conn.Wake()
	}
	return c
}

// stop is called with conn.mu held, and followed by sweepConsumers.
func (c *consumer) stop() {
	c.stopped = true
	delete(c.ch.conn.consumers, consumerKey{c.ch, string(c.tag)})
	c.ch.conn.relay.note(event{Channel: c.ch.number, Tag: string(c.tag)})
}

func (ch *channel) sweepConsumers() {
	ch.consumers = slices.DeleteFunc(ch.consumers, func(c *consumer) bool { return c.stopped })
	ch.conn.signals.unlist()
}

// pull adds about budget bytes of deliveries to the output. The caller holds conn.mu.
func (c *consumer) pull(budget int, now int64) {
	if c.Consumer == nil || c.stopped {
		return
	}
	ch, conn := c.ch, c.ch.conn
	from, before := source{c.From, c.Consumer.Consumer}, ch.lastTag
	var (
		due, deadline int64
		last          queue.Seq
	)
	if !c.NoAck {
		due, deadline = conn.ackDeadlines(c.ackTimeout(), now)
	}
	method := wire.BasicDeliver{ConsumerTag: c.tag}
	alive := c.Pull(budget, func(d *queue.Delivery) (size int) {
		ch.lastTag++
		start, m := len(conn.out), d.Message
		method.Tag, method.Redelivered, method.Exchange, method.Key = ch.lastTag, d.Redelivered, m.Exchange(), m.Key()
		ch.putContent(method.Append(roomFor(conn.out, m), ch.number), d)
		if !c.NoAck {
			ch.unacked.add(from, ch.lastTag, d.Seq, due, deadline)
			last = d.Seq
		}
		return len(conn.out) - start
	})
	if c.NoAck {
		ch.traffic.DeliveredNoAck += ch.lastTag - before
	} else if ch.lastTag > before {
		ch.traffic.Delivered += ch.lastTag - before
		c.noteDelivered(last)
	}
	if alive {
		return
	}
	c.stop()
	if ch.sweepConsumers(); conn.cancelNotify {
		conn.put(ch.number, &wire.BasicCancel{Tag: string(c.tag), NoWait: true})
	}
	for i := 0; ch.window.Limit() > 0 && i < len(ch.consumers); i++ { // it may have had all of the window
		ch.consumers[i].Wake()
	}
}

// putContent makes out, which ends in a delivery's method, the output with its
// content. The caller holds conn.mu.
func (ch *channel) putContent(out []byte, d *queue.Delivery) {
	if d.Redelivered {
		ch.traffic.Redelivered++
	}
	ch.conn.out = wire.AppendContent(out, ch.number, vhost.Properties(*d), d.Message.Body(), ch.conn.about.FrameMax)
}

func (ch *channel) get(m *wire.BasicGet) error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	c := ch.conn
	q, d, left, err := c.session.Get(name, m.NoAck)
	if err != nil {
		return err
	}
	defer c.answered()
	c.mu.Lock()
	defer c.mu.Unlock()
	if d.Message == nil {
		ch.traffic.GotEmpty++
		c.appendMethod(ch.number, &wire.BasicGetEmpty{})
		return nil
	}
	if ch.lastTag++; m.NoAck {
		ch.traffic.GotNoAck++
	} else {
		ch.traffic.Got++
		due, deadline := c.ackDeadlines(c.ackTimeout(q, nil), time.Now().UnixMilli())
		ch.unacked.add(source{queue: q}, ch.lastTag, d.Seq, due, deadline)
	}
	ok := &wire.BasicGetOk{Tag: ch.lastTag, Redelivered: d.Redelivered, Exchange: d.Message.Exchange(), Key: d.Message.Key(), Messages: saturate(left)}
	ch.putContent(wire.AppendMethod(roomFor(c.out, d.Message), ch.number, ok), &d)
	return nil
}
