package test

import (
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
)

func TestDeliveriesKeepTheirOrder(t *testing.T) {
	eachQueueType(t, func(_ *testing.T, c *client) {
		queue, bodies := c.queue(), numbers(2000)
		c.put(queue, bodies[:1000]...)
		consumer := c.connect().consume(queue, noAck, nil)
		c.put(queue, bodies[1000:]...)
		consumer.want(bodies...)
	})
}

func TestConsumeOkPrecedesTheFirstDelivery(t *testing.T) {
	c := setup(t)
	queue, r := c.queue(), c.raw()
	c.put(queue, "m")
	r.write(consumeFrame(1, queue, "", 0))
	tag := r.expect(1, basicConsumeOk).shortString()
	equal(t, "the generated tag "+tag+" starts with amq.ctag-", strings.HasPrefix(tag, "amq.ctag-"), true)
	equal(t, "consumer tag", r.expect(1, basicDeliver).shortString(), tag)
}

func TestConsumerTagIsUniqueOnItsChannel(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.channel().do(subscribe(queue, "mine", 0, nil))
	c.do(subscribe(queue, "mine", 0, nil), cancel("mine"), subscribe(queue, "mine", 0, nil))
	c.refuses(amqp.NotAllowed, subscribe(queue, "mine", 0, nil), "mine")
}

func TestGetCountsWhatIsLeft(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.put(queue, "a", "b")
	equal(t, "left after a", c.get(queue, "a").MessageCount, 1)
	equal(t, "left after b", c.get(queue, "b").MessageCount, 0)
	c.wantQueue(queue)
}

func TestConsumersTakeTurns(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	consumers := []*consumer{c.consume(queue, 0, nil), c.channel().consume(queue, 0, nil), c.connect().consume(queue, 0, nil)}
	for _, body := range numbers(9) {
		c.put(queue, body)
		c.wantReady(queue, 0)
	}
	for _, consumer := range consumers {
		for range 3 {
			consumer.next()
		}
	}
}

func TestLowerPriorityConsumerGetsOnlyTheOverflow(t *testing.T) {
	eachQueueType(t, func(_ *testing.T, c *client) {
		queue, other := c.queue(), c.connect()
		low := other.consume(queue, 0, amqp.Table{"x-priority": -1})
		c.do(prefetch(2, 0))
		high := c.consume(queue, 0, amqp.Table{"x-priority": int8(5)})
		c.put(queue, "a", "b", "c")
		high.want("a", "b")
		low.want("c")
	})
}

func TestConsumerPriorityMustBeAnInteger(t *testing.T) {
	c := setup(t)
	c.refuses(amqp.PreconditionFailed, subscribe(c.queue(), "", 0, amqp.Table{"x-priority": "high"}), "x-priority")
}

func TestExclusiveConsumerIsAlone(t *testing.T) {
	c := setup(t)
	queue, other := c.queue(), c.channel()
	c.do(subscribe(queue, "shared", 0, nil))
	other.refuses(amqp.AccessRefused, subscribe(queue, "", exclusive, nil), "exclusive")
	c.do(cancel("shared"), subscribe(queue, "alone", exclusive, nil))
	other.refuses(amqp.AccessRefused, subscribe(queue, "", 0, nil), "exclusive")
	c.do(cancel("alone"))
	other.do(subscribe(queue, "", 0, nil))
}

var singleActive = amqp.Table{"x-single-active-consumer": true}

func TestSingleActiveConsumerIsTheOldest(t *testing.T) {
	eachQueueType(t, func(_ *testing.T, c *client) {
		queue, a, b := c.queue(singleActive), c.channel(), c.channel()
		first, second, third := a.consume(queue, 0, nil), b.consume(queue, noAck, nil), c.consume(queue, noAck, nil)
		if c.queueType == classic { // RabbitMQ counts only the active consumer of a quorum queue.
			c.wantConsumers(queue, 3)
		}
		c.put(queue, "a", "b")
		first.want("a", "b")
		a.do(ack(1, 0))
		a.reopen()
		second.want("b")
		b.do(cancel(second.tag))
		c.put(queue, "c")
		third.want("c")
	})
}

func TestDeletingAQueueCancelsItsConsumers(t *testing.T) {
	eachQueueType(t, func(t *testing.T, c *client) {
		queue := c.queue()
		cancelled := c.ch.NotifyCancel(make(chan string, 1))
		c.put(queue, "acked", "requeued")
		consumer := c.consume(queue, 0, nil)
		consumer.want("acked", "requeued")
		other := c.connect()
		other.do(deleteQueue(queue, 0))
		equal(t, "cancelled tag", receive(t, "basic.cancel", cancelled), consumer.tag)

		// The old deliveries can be settled, and that does nothing to a new queue of the same name.
		other.do(declareQueue(queue, durable, nil))
		other.put(queue, "new", "newer")
		other.get(queue, "new")
		c.do(ack(1, 0), nack(2, requeue))
		c.roundTrip()
		other.reopen()
		other.wantQueue(queue, "new", "newer")
	})
}

func TestNoCancelNoticeWithoutTheCapability(t *testing.T) {
	c := setup(t)
	queue, r := c.queue(), c.raw()
	r.write(consumeFrame(1, queue, "old", 0))
	r.expect(1, basicConsumeOk)
	c.do(deleteQueue(queue, 0))
	c.wantGone(findQueue(queue))
	r.roundTrip(1)
}

func TestStalledConsumerStallsOnlyItself(t *testing.T) {
	c := setup(t)
	exchange := c.exchange("fanout", nil)
	stalled, live, r := c.boundQueue(exchange, ""), c.boundQueue(exchange, ""), c.raw()
	r.write(consumeFrame(1, stalled, "never reads", noAckBit))
	r.expect(1, basicConsumeOk)
	consumer := c.consume(live, noAck, nil)
	msg := amqp.Publishing{Body: pattern(256 << 10)}
	for range 64 {
		c.publish(exchange, "", msg)
		consumer.next()
	}
}

func TestAcknowledgementTimeout(t *testing.T) {
	warrenOnly(t, "RabbitMQ checks only once a minute")
	t.Parallel()
	short := amqp.Table{"x-consumer-timeout": soon.Milliseconds()}
	for name, tc := range map[string]struct {
		broker          time.Duration
		queue, consumer amqp.Table
	}{
		"of the broker":   {broker: soon},
		"of the queue":    {broker: never, queue: short},
		"of the consumer": {broker: never, consumer: short},
	} {
		t.Run(name, func(t *testing.T) {
			c := setup(t, func(config *server.Config) { config.ConsumerTimeout = tc.broker })
			queue, unaffected, other := c.queue(tc.queue), c.queue(tc.queue), c.channel()
			c.put(unaffected, "m")
			other.consume(unaffected, noAck, tc.consumer).want("m")
			c.put(queue, "m")
			start := time.Now()
			c.consume(queue, 0, tc.consumer)
			c.wantClose(amqp.PreconditionFailed, "timed out")
			notBefore(t, "closed", start, soon)
			equal(t, "redelivered", c.wantQueue(queue, "m")[0].Redelivered, true)
			other.roundTrip()
		})
	}
}
