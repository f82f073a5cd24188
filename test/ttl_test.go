package test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func messageTTL(ttl time.Duration) amqp.Table { return amqp.Table{"x-message-ttl": ttl.Milliseconds()} }

func TestShorterTTLWinsWithNoConsumer(t *testing.T) {
	type ttls struct {
		queue amqp.Table
		msg   amqp.Publishing
	}
	each(t, map[string]ttls{
		"queue only":      {messageTTL(soon), text("m")},
		"message only":    {nil, expiring("m", soon)},
		"queue shorter":   {messageTTL(soon), expiring("m", never)},
		"message shorter": {messageTTL(never), expiring("m", soon)},
		"quorum":          {amqp.Table{"x-queue-type": quorum}, expiring("m", soon)},
	}, func(t *testing.T, c *client, tc ttls) {
		queue, dead := c.deadLettering(tc.queue)
		start := time.Now()
		c.publish("", queue, tc.msg)
		equal(t, "reason", c.get(dead, "m").Headers["x-first-death-reason"], "expired")
		notBefore(t, "expired", start, soon)
		c.wantQueue(queue)
	})
}

func TestExpirationSyntax(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	for _, bad := range []string{"soon", "-1", "1.5", "10s"} {
		c.refuses(amqp.PreconditionFailed, send("", queue, 0, amqp.Publishing{Expiration: bad}), "expiration")
	}
	// Cut to 32 bits, this would be 0.
	c.publish("", queue, expiring("long", time.Millisecond<<32), expiring("short", 0))
	c.get(queue, "long")
	c.wantQueue(queue)
}

func TestExpiredMessageIsNeverDelivered(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.publish("", queue, text("first"), expiring("late", soon), text("last"))
	c.waitOut(soon)
	c.consume(queue, noAck, nil).want("first", "last")
}

// waitOut returns once the broker's own clock has passed the duration.
func (c *client) waitOut(d time.Duration) {
	c.t.Helper()
	clock, dead := c.deadLettering(messageTTL(d))
	c.put(clock, "tick")
	c.wantReady(dead, 1)
}

func TestUnacknowledgedMessageKeepsItsDeadline(t *testing.T) {
	c := setup(t)
	queue, dead := c.deadLettering(messageTTL(5 * soon))
	consumer := c.consume(queue, 0, nil)
	c.put(queue, "acked", "requeued")
	consumer.want("acked", "requeued")
	c.waitOut(5 * soon)
	c.wantQueue(dead)
	// With a new deadline, the consumer would get the message again.
	c.do(ack(1, 0), nack(2, requeue))
	c.wantQueue(dead, "requeued")
}

func TestZeroLimitServesOnlyAWaitingConsumer(t *testing.T) {
	each(t, map[string]amqp.Table{"TTL": messageTTL(0), "length": {"x-max-length": 0}}, func(_ *testing.T, c *client, args amqp.Table) {
		queue, dead := c.deadLettering(args)
		c.put(queue, "no consumer")
		c.wantQueue(dead, "no consumer")
		c.do(prefetch(1, 0))
		consumer := c.consume(queue, 0, nil)
		c.put(queue, "delivered", "no credit")
		consumer.want("delivered")
		c.wantQueue(dead, "no credit")
	})
}

func TestMessageExpiresWhereverItStands(t *testing.T) {
	warrenOnly(t, "RabbitMQ expires only the head")
	eachQueueType(t, func(_ *testing.T, c *client) {
		queue, dead := c.deadLettering(nil)
		c.publish("", queue, expiring("head", never), expiring("middle", soon), text("tail"))
		c.wantQueue(dead, "middle")
		c.wantQueue(queue, "head", "tail")
	})
}
