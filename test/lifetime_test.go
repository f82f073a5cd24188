package test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestExclusiveQueueIsLockedToOtherConnections(t *testing.T) {
	owner := setup(t)
	queue, exchange, other := owner.name(), owner.exchange("direct", nil), owner.connect()
	owner.do(declareQueue(queue, exclusive, nil), bind(exchange, "k", queue, nil))
	for _, op := range []op{
		declareQueue(queue, exclusive, nil), declareQueue(queue, durable, amqp.Table{"x-max-length": 1}), findQueue(queue),
		subscribe(queue, "", 0, nil), fetch(queue), purge(queue, 0), deleteQueue(queue, 0),
		bind(exchange, "other", queue, nil), unbind(exchange, "k", queue, nil),
	} {
		other.refuses(amqp.ResourceLocked, op, "RESOURCE_LOCKED", queue)
	}
	other.put(queue, "m")
	owner.reopen()
	owner.wantQueue(queue, "m")
}

func TestExclusiveQueueEndsWithItsConnection(t *testing.T) {
	c := setup(t)
	queue, owner := c.name(), c.connect()
	owner.do(declareQueue(queue, exclusive|durable, nil))
	must(t, owner.conn.Close())
	c.wantGone(findQueue(queue))
}

func TestLostSocketFreesAnExclusiveQueue(t *testing.T) {
	c := setup(t)
	queue, r := c.name(), c.raw()
	r.write(declareFrame(1, queue, exclusiveBit))
	r.expect(1, queueDeclareOk)
	c.put(queue, "old")
	must(t, r.socket.Close())
	c.wantGone(findQueue(queue))
	c.do(declareQueue(queue, exclusive, nil))
	c.wantQueue(queue)
}

func TestAutoDeleteQueueGoesWithItsLastConsumer(t *testing.T) {
	each(t, map[string]func(*client, *consumer){
		"cancel":           func(c *client, last *consumer) { c.do(cancel(last.tag)) },
		"channel close":    func(c *client, _ *consumer) { c.reopen() },
		"connection close": func(c *client, _ *consumer) { must(c.t, c.conn.Close()) },
	}, func(_ *testing.T, c *client, leave func(*client, *consumer)) {
		queue := c.name()
		c.do(declareQueue(queue, autoDelete, nil))
		c.put(queue, "m")
		c.wantQueue(queue, "m")
		c.reopen() // Neither a get nor the end of its channel counts.

		other := c.connect()
		first, last := c.consume(queue, 0, nil), other.consume(queue, 0, nil)
		c.do(cancel(first.tag))
		c.wantConsumers(queue, 1)
		leave(other, last)
		c.wantGone(findQueue(queue))
	})
}

func TestAutoDeleteExchangeGoesWithItsLastBinding(t *testing.T) {
	each(t, map[string]func(exchange, queue string) op{
		"unbind":       func(exchange, queue string) op { return unbind(exchange, "last", queue, nil) },
		"queue delete": func(_, queue string) op { return deleteQueue(queue, 0) },
	}, func(_ *testing.T, c *client, remove func(exchange, queue string) op) {
		exchange, queue := c.name(), c.queue()
		c.do(declareExchange(exchange, "direct", autoDelete, nil), unbind(exchange, "never bound", queue, nil))
		c.do(bind(exchange, "first", queue, nil), bind(exchange, "last", queue, nil), unbind(exchange, "first", queue, nil))
		c.do(findExchange(exchange), remove(exchange, queue))
		c.wantGone(findExchange(exchange))
	})
}

func TestAutoDeleteCascades(t *testing.T) {
	c := setup(t)
	outer, inner, queue := c.name(), c.name(), c.name()
	c.do(
		declareExchange(outer, "fanout", autoDelete, nil), declareExchange(inner, "fanout", autoDelete, nil),
		declareQueue(queue, autoDelete, nil), bindExchange(outer, "", inner), bind(inner, "", queue, nil),
		subscribe(queue, "only", 0, nil), cancel("only"),
	)
	c.wantGone(findExchange(outer))
	c.wantGone(findExchange(inner))
}

func TestUnusedQueueExpiresThoughPublishedTo(t *testing.T) {
	eachQueueType(t, func(t *testing.T, c *client) {
		dead := c.queue()
		start := time.Now()
		queue := c.queue(deadLetterTo(dead), amqp.Table{"x-expires": (3 * soon).Milliseconds()})
		// A passive declare would renew the queue. A publish that races with its end may be nacked.
		eventually(t, "the queue to expire", func() bool {
			c.offer("", queue, mandatory, text("m"))
			return len(c.returns) > 0
		})
		notBefore(t, "expired", start, 3*soon)
		c.wantGone(findQueue(queue))
		c.wantQueue(dead)
	})
}

func TestUseHoldsOffQueueExpiry(t *testing.T) {
	const expires = 2 * time.Second
	args := amqp.Table{"x-expires": expires.Milliseconds()}
	c := setup(t)
	consumed, declared, fetched := c.queue(args), c.queue(args), c.queue(args)
	consumer := c.consume(consumed, noAck, nil)
	for _, queue := range []string{declared, fetched} {
		c.put(queue, "kept")
	}
	held := c.get(fetched, "kept")

	// The queue that is left alone is the clock.
	idle := c.queue(args)
	eventually(t, "the idle queue to expire", func() bool {
		c.do(declareQueue(declared, durable, args), fetch(fetched))
		c.offer("", idle, mandatory, text("m"))
		return len(c.returns) > 0
	})
	<-c.returns
	c.wantQueue(declared, "kept")
	c.do(nack(held.DeliveryTag, requeue))
	c.wantQueue(fetched, "kept")
	c.put(consumed, "m")
	consumer.want("m")

	start := time.Now()
	c.do(cancel(consumer.tag))
	eventually(t, "the queue to expire without its consumer", func() bool {
		c.offer("", consumed, mandatory, text("m"))
		return len(c.returns) > 0
	})
	notBefore(t, "expired", start, expires)
}
