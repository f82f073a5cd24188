package test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func setupRestart(t *testing.T) *client {
	t.Helper()
	warrenOnly(t, "restarts the broker")
	return setup(t)
}

// defineAndDelete makes definitions of every kind, and returns the check that a restarted broker has the right ones.
func defineAndDelete(c *client) (check func(*client)) {
	args := amqp.Table{"x-max-length": 7}
	front, back := c.exchange("topic", nil), c.exchange("headers", nil)
	queue, deletedQueue, deletedExchange := c.queue(args), c.queue(), c.exchange("direct", nil)
	transient, owned, reused := c.name(), c.name(), c.boundQueue(front, "reused")
	c.put(reused, "old")
	c.do(
		bindExchange(front, "a.#", back), bind(back, "", queue, amqp.Table{"n": 1}), bind("amq.direct", "k", queue, nil),
		bind(front, "unbound", queue, nil), unbind(front, "unbound", queue, nil),
		declareQueue(transient, 0, nil), declareExchange(transient, "direct", 0, nil), declareQueue(owned, durable|exclusive, nil),
		deleteQueue(deletedQueue, 0), deleteExchange(deletedExchange, 0), deleteQueue(reused, 0), declareQueue(reused, durable, nil),
	)
	return func(c *client) {
		c.t.Helper()
		gone := []op{findQueue(owned), findQueue(deletedQueue), findExchange(deletedExchange)}
		if clustered { // which replicates what is transient too, and waits a while for the owner of an exclusive queue
			c.do(findQueue(transient), findExchange(transient))
			c.wantGone(findQueue(owned))
		} else {
			gone = append(gone, findQueue(transient), findExchange(transient))
		}
		for _, find := range gone {
			c.refuses(amqp.NotFound, find)
		}
		c.refuses(amqp.PreconditionFailed, declareQueue(queue, durable, nil), "x-max-length")
		c.do(declareQueue(queue, durable, args))
		c.publish(front, "a.b", withHeaders("match", amqp.Table{"n": 1}), withHeaders("miss", amqp.Table{"n": 2}))
		c.publish(front, "unbound", text("unbound"))
		c.publish(front, "reused", text("reused"))
		c.publish("amq.direct", "k", text("direct"))
		c.wantQueue(queue, "match", "direct")
		c.wantQueue(reused)
	}
}

func TestDefinitionsSurviveRestarts(t *testing.T) {
	c := setupRestart(t)
	check := defineAndDelete(c)
	check(c.restart())
	c.wantClose(amqp.ConnectionForced)
	check(c.restart())
}

func TestOnlyPersistentMessagesSurvive(t *testing.T) {
	c := setupRestart(t)
	plain, replicated, msg := c.queue(), c.queue(quorumType), everyProperty(c.uri().Username)
	for _, queue := range []string{plain, replicated} {
		c.publish("", queue, msg, text("transient"))
	}
	c = c.restart()
	survivors := []string{"m"}
	if clustered { // which replicates every message
		survivors = append(survivors, "transient")
	}
	d := c.wantQueue(plain, survivors...)[0]
	equal(t, "message", asPublished(d), msg)
	equal(t, "envelope", envelopeOf(d), envelope{"", plain})
	c.wantQueue(replicated, "m", "transient")
}

func TestSettlesSurviveRestarts(t *testing.T) {
	c := setupRestart(t)
	queue, dead := c.deadLettering(nil)
	purged := c.queue()
	c.put(purged, "m")
	c.put(queue, "held", "acked", "no-ack", "rejected", "ready")
	c.get(queue, "held")
	c.do(ack(c.get(queue, "acked").DeliveryTag, 0), fetch(queue))
	c.kill(queue, "rejected")
	c.do(purge(purged, 0))
	c.restart().put(queue, "later")
	c = c.restart()
	equal(t, "redelivered", c.wantQueue(queue, "held", "ready", "later")[0].Redelivered, true)
	equal(t, "deaths", deaths(c.wantQueue(dead, "rejected")[0]), []death{{queue, "rejected", 1}})
	c.wantQueue(purged)
}

func TestPrioritiesAndCountsSurviveARestart(t *testing.T) {
	c := setupRestart(t)
	urgent := c.queue(fiveLevels)
	c.publish("", urgent, withPriority("low", 1), withPriority("high", 5))
	limited, dead := c.deadLettering(amqp.Table{"x-delivery-limit": 3})
	c.put(limited, "m")
	c.bounce(limited, 2)
	c.roundTrip()
	c = c.restart()
	c.wantQueue(urgent, "high", "low")
	c.bounce(limited, 2)
	c.wantQueue(dead, "m")
}

func TestDeadlinesSurviveARestart(t *testing.T) {
	const wait = time.Second
	c := setupRestart(t)
	exchange := c.delayedExchange("fanout")
	expiry, dead := c.deadLettering(nil)
	delay, retry, parked := c.boundQueue(exchange, ""), c.queue(retrying("all", wait, wait)), c.queue(retrying("all", never, never))
	start := time.Now()
	c.publish("", expiry, expiring("kept", never), expiring("m", wait))
	c.publish(exchange, "", delayed("pending", never), delayed("m", wait))
	for _, queue := range []string{retry, parked} {
		c.put(queue, "m")
		c.bounce(queue, 1)
	}
	c.roundTrip()
	c = c.restart()
	for _, queue := range []string{dead, delay, retry} {
		c.wantQueue(queue, "m")
		notBefore(t, "due", start, wait)
	}
	c.wantQueue(expiry, "kept")
	c.wantQueue(parked)
}

func TestHeldDeadLetterSurvivesARestart(t *testing.T) {
	c := setupRestart(t)
	dead := c.queue(maxLength(1, "reject-publish"))
	queue := c.queue(deadLetterTo(dead))
	c.put(dead, "filler")
	c.put(queue, "m")
	c.kill(queue, "m")
	c.roundTrip()
	c = c.restart()
	c.wantQueue(queue)
	c.consume(dead, noAck, nil).want("filler", "m")
}
