package test

import "testing"

func TestPrefetchIsPerConsumer(t *testing.T) {
	eachQueueType(t, func(_ *testing.T, c *client) {
		queue := c.queue()
		c.put(queue, numbers(10)...)
		c.do(prefetch(2, 0))
		first := c.consume(queue, 0, nil)
		first.want("0", "1")
		second := c.consume(queue, 0, nil)
		second.want("2", "3")
		c.wantReady(queue, 6)

		c.do(ack(1, 0))
		first.want("4")
		c.do(reject(3, 0))
		second.want("5")
		c.wantReady(queue, 4)
	})
}

func TestPrefetchIsFixedAtSubscription(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.put(queue, numbers(10)...)
	c.do(prefetch(1, 0))
	old := c.consume(queue, 0, nil)
	old.want("0")
	c.do(prefetch(3, 0), ack(1, 0))
	old.want("1")
	c.consume(queue, 0, nil).want("2", "3", "4")
	c.wantReady(queue, 5)
}

func TestGlobalPrefetchIsSharedAndChangesAtOnce(t *testing.T) {
	eachQueueType(t, func(t *testing.T, c *client) {
		if c.queueType == quorum {
			warrenOnly(t, "RabbitMQ refuses channel-wide prefetch on quorum queues")
		}
		a, b := c.queue(), c.queue()
		c.put(a, "a")
		c.put(b, numbers(10)...)
		c.do(prefetch(2, global))
		c.consume(a, 0, nil).want("a")
		consumer := c.consume(b, 0, nil)
		consumer.want("0")
		c.wantReady(b, 9)

		c.do(ack(1, 0))
		consumer.want("1")
		c.do(prefetch(3, global))
		consumer.want("2")
		c.wantReady(b, 7)

		c.do(prefetch(1, global), ack(4, multiple))
		consumer.want("3")
		c.wantReady(b, 6)
		c.do(prefetch(0, global))
		consumer.want(numbers(10)[4:]...)
	})
}

func TestPrefetchSparesGetAndNoAck(t *testing.T) {
	each(t, map[string]flags{"per consumer": 0, "global": global}, func(t *testing.T, c *client, f flags) {
		queue := c.queue()
		c.put(queue, numbers(6)...)
		c.do(prefetch(1, f))
		c.consume(queue, 0, nil).want("0")
		c.get(queue, "1")
		c.get(queue, "2")
		if f.has(global) {
			warrenOnly(t, "RabbitMQ holds up a no-ack consumer on a channel that is at its limit")
		}
		c.consume(queue, noAck, nil).want("3", "4", "5")
	})
}

func TestRequeueGivesCreditBack(t *testing.T) {
	each(t, map[string]flags{"per consumer": 0, "global": global}, func(_ *testing.T, c *client, f flags) {
		queue := c.queue()
		c.put(queue, "m")
		c.do(prefetch(1, f))
		consumer := c.consume(queue, 0, nil)
		for _, giveBack := range []op{nack(1, requeue), reject(2, requeue), recoverAll(requeue)} {
			consumer.want("m")
			c.do(giveBack)
		}
		consumer.want("m")
	})
}
