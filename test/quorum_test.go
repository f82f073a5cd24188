package test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

var quorumType = amqp.Table{"x-queue-type": quorum}

func TestQuorumQueueFlags(t *testing.T) {
	c := setup(t)
	for word, f := range map[string]flags{"durable": 0, "exclusive": durable | exclusive, "auto": durable | autoDelete} {
		c.refuses(amqp.PreconditionFailed, declareQueue(c.name(), f, quorumType), word)
	}
}

func TestDeliveryCount(t *testing.T) {
	c := setup(t)
	queue := c.queue(quorumType)
	c.put(queue, "m", "fresh")
	for i, count := range []any{nil, int64(1), int64(2), int64(3)} {
		c.do(prefetch(1, 0))
		consumer := c.consume(queue, 0, nil)
		d := consumer.want("m")
		equal(t, "x-delivery-count", d.Headers["x-delivery-count"], count)
		equal(t, "redelivered", d.Redelivered, i > 0)
		if i%2 == 0 {
			c.do(cancel(consumer.tag), nack(d.DeliveryTag, requeue))
		} else {
			c.reopen()
		}
		c.wantReady(queue, 2)
	}
}

// bounce takes the only message of a queue and requeues it, so many times.
func (c *client) bounce(queue string, times int) {
	c.t.Helper()
	for range times {
		c.do(nack(c.get(queue, "m").DeliveryTag, requeue))
	}
}

func TestDeliveryLimit(t *testing.T) {
	type limit struct {
		args       amqp.Table
		deliveries int
		warrenOnly string
	}
	each(t, map[string]limit{
		"0":       {amqp.Table{"x-queue-type": quorum, "x-delivery-limit": 0}, 1, ""},
		"2":       {amqp.Table{"x-queue-type": quorum, "x-delivery-limit": 2}, 3, ""},
		"default": {quorumType, 21, ""},
		"classic": {amqp.Table{"x-delivery-limit": 2}, 3, "RabbitMQ refuses a limit on classic queues"},
	}, func(t *testing.T, c *client, tc limit) {
		if tc.warrenOnly != "" {
			warrenOnly(t, tc.warrenOnly)
		}
		queue, dead := c.deadLettering(tc.args)
		c.put(queue, "m")
		c.bounce(queue, tc.deliveries)
		equal(t, "deaths", deaths(c.get(dead, "m")), []death{{queue, "delivery_limit", 1}})
		c.wantQueue(queue)
	})
}

func TestNoDeliveryLimit(t *testing.T) {
	each(t, map[string]amqp.Table{
		"lifted":  {"x-queue-type": quorum, "x-delivery-limit": -1},
		"classic": nil,
	}, func(_ *testing.T, c *client, args amqp.Table) {
		queue, _ := c.deadLettering(args)
		c.put(queue, "m")
		c.bounce(queue, 25)
		c.wantQueue(queue, "m")
	})
}

func TestUnlimitedMessageStaysAtTheHead(t *testing.T) {
	warrenOnly(t, "RabbitMQ drops it after 20 deliveries, or with the limit lifted requeues it at the back")
	each(t, map[string]amqp.Table{
		"no dead-letter exchange": nil,
		"lifted":                  {"x-delivery-limit": -1},
	}, func(_ *testing.T, c *client, args amqp.Table) {
		queue := c.queue(quorumType, args)
		c.put(queue, "m", "fresh")
		c.bounce(queue, 25)
		c.wantQueue(queue, "m", "fresh")
	})
}

func TestQuorumPrioritiesAreServedTwoToOne(t *testing.T) {
	c := setup(t)
	queue := c.queue(quorumType)
	low, high := withPriority("low", 4), withPriority("high", 5)
	c.publish("", queue, low, low, low, high, high, high, high)
	c.wantQueue(queue, "high", "high", "low", "high", "high", "low", "low")
}

func TestSingleActiveConsumerYieldsOnceSettled(t *testing.T) {
	c := setup(t)
	queue := c.queue(quorumType, singleActive)
	c.do(prefetch(1, 0))
	low := c.consume(queue, 0, nil)
	c.put(queue, "a")
	low.want("a")
	high := c.channel().consume(queue, 0, amqp.Table{"x-priority": 1})
	c.put(queue, "b")
	c.wantReady(queue, 1)
	c.do(ack(1, 0))
	high.want("b")
}
