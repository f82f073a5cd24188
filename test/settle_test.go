package test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestTagsCountPerChannel(t *testing.T) {
	c := setup(t)
	first, second, third := c.queue(), c.queue(), c.queue()
	c.put(first, "a")
	c.put(second, "b", "elsewhere")
	c.put(third, "c")
	tags := []uint64{
		c.consume(first, noAck, nil).want("a").DeliveryTag,
		c.get(second, "b").DeliveryTag,
		c.consume(third, 0, nil).want("c").DeliveryTag,
		c.channel().get(second, "elsewhere").DeliveryTag,
	}
	equal(t, "tags", tags, []uint64{1, 2, 3, 1})
}

func TestSettling(t *testing.T) {
	type settling struct {
		ops         []op
		ready, left []string // after the ops, and after the channel has closed too
	}
	each(t, map[string]settling{
		"nothing":          {nil, nil, []string{"1", "2", "3"}},
		"ack":              {[]op{ack(2, 0)}, nil, []string{"1", "3"}},
		"ack multiple":     {[]op{ack(2, multiple)}, nil, []string{"3"}},
		"over a gap":       {[]op{ack(2, 0), ack(3, multiple)}, nil, nil},
		"ack all":          {[]op{ack(0, multiple), ack(0, multiple)}, nil, nil},
		"reject":           {[]op{reject(1, 0)}, nil, []string{"2", "3"}},
		"nack multiple":    {[]op{nack(2, multiple)}, nil, []string{"3"}},
		"reject, requeue":  {[]op{reject(2, requeue)}, []string{"2"}, []string{"1", "3"}},
		"requeue multiple": {[]op{nack(2, multiple|requeue)}, []string{"1", "2"}, []string{"3"}},
		"requeue all":      {[]op{ack(2, 0), nack(0, multiple|requeue)}, []string{"1", "3"}, nil},
		"recover":          {[]op{recoverAll(requeue)}, []string{"1", "2", "3"}, nil},
	}, func(t *testing.T, c *client, tc settling) {
		queue := c.queue()
		c.put(queue, "1", "2", "3")
		consumer := c.consume(queue, 0, nil)
		equal(t, "redelivered at first", consumer.want("1", "2", "3").Redelivered, false)
		c.do(cancel(consumer.tag))
		c.do(tc.ops...)
		again := c.wantQueue(queue, tc.ready...)
		c.reopen()
		for _, d := range append(again, c.wantQueue(queue, tc.left...)...) {
			equal(t, "redelivered", d.Redelivered, true)
		}
	})
}

func TestSettlingABadTag(t *testing.T) {
	// Tag 1 is settled, 2 needed no ack, and 3 is outstanding.
	each(t, map[string]op{
		"unknown": ack(9, 0), "unknown, multiple": ack(9, multiple), "zero": ack(0, 0),
		"settled": ack(1, 0), "settled, multiple": ack(1, multiple),
		"no-ack": ack(2, 0), "nack": nack(9, requeue), "reject": reject(1, requeue),
	}, func(_ *testing.T, c *client, settle op) {
		queue := c.queue()
		c.put(queue, "1", "2", "3")
		c.do(ack(c.get(queue, "1").DeliveryTag, 0), fetch(queue))
		c.get(queue, "3")
		c.refuses(amqp.PreconditionFailed, settle, "unknown delivery tag")
		c.wantQueue(queue, "3")
	})
}

func TestRequeuedMessageKeepsItsPlace(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.put(queue, "a", "b", "c", "fresh")
	for _, body := range []string{"a", "b", "c"} {
		c.get(queue, body)
	}
	c.do(reject(2, requeue), reject(1, requeue), reject(3, requeue))
	equal(t, "the fresh one is redelivered", c.wantQueue(queue, "a", "b", "c", "fresh")[3].Redelivered, false)
}

func TestLostConnectionRequeuesInOrder(t *testing.T) {
	eachQueueType(t, func(t *testing.T, c *client) {
		queue, bodies, r := c.queue(), numbers(20), c.raw()
		c.put(queue, bodies...)
		r.write(consumeFrame(1, queue, "lost", 0))
		c.wantReady(queue, 0)
		must(t, r.socket.Close())
		c.wantQueue(queue, bodies...)
	})
}

func TestRecoverRedeliversUnderNewTags(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.put(queue, "a", "b")
	consumer := c.consume(queue, 0, nil)
	consumer.want("a", "b")
	c.do(recoverAll(requeue))
	d := consumer.want("a", "b")
	equal(t, "tag", d.DeliveryTag, 4)
	equal(t, "redelivered", d.Redelivered, true)
	c.refuses(amqp.PreconditionFailed, ack(1, 0))
	c.refuses(amqp.NotImplemented, recoverAll(0))
}
