package test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func maxLength(n int, overflow string) amqp.Table {
	return amqp.Table{"x-max-length": n, "x-overflow": overflow}
}

func TestOverflow(t *testing.T) {
	type overflow struct {
		args       amqp.Table
		acked      bool
		kept, dead []string
	}
	oldest, newest := []string{"aa", "bb"}, []string{"bb", "cc"}
	each(t, map[string]overflow{
		"default":            {amqp.Table{"x-max-length": 2}, true, newest, []string{"aa"}},
		"drop-head":          {maxLength(2, "drop-head"), true, newest, []string{"aa"}},
		"quorum":             {amqp.Table{"x-queue-type": quorum, "x-max-length": 2}, true, newest, []string{"aa"}},
		"reject-publish":     {maxLength(2, "reject-publish"), false, oldest, nil},
		"reject-publish-dlx": {maxLength(2, "reject-publish-dlx"), false, oldest, []string{"cc"}},
		"bytes":              {amqp.Table{"x-max-length-bytes": 4, "x-max-length": 9}, true, newest, []string{"aa"}},
		"bytes, rejected":    {amqp.Table{"x-max-length-bytes": 5, "x-overflow": "reject-publish"}, false, oldest, nil},
	}, func(t *testing.T, c *client, tc overflow) {
		queue, dead := c.deadLettering(tc.args)
		c.publish("", queue, withHeaders("aa", amqp.Table{"headers": "take no room"}), text("bb"))
		equal(t, "acked", c.offer("", queue, 0, text("cc")), tc.acked)
		for _, d := range c.wantQueue(dead, tc.dead...) {
			equal(t, "reason", d.Headers["x-first-death-reason"], "maxlen")
		}
		c.wantQueue(queue, tc.kept...)
		c.put(queue, "dd")
	})
}

func TestLimitsCountOnlyReadyMessages(t *testing.T) {
	type outcome struct {
		overflow string
		kept     []string
	}
	each(t, map[string]outcome{
		"drop-head drops the requeued": {"drop-head", []string{"ready"}},
		"reject-publish keeps it":      {"reject-publish", []string{"held", "ready"}},
	}, func(_ *testing.T, c *client, tc outcome) {
		queue, dead := c.deadLettering(maxLength(1, tc.overflow))
		c.put(queue, "held")
		c.get(queue, "held")
		c.put(queue, "ready")
		c.do(nack(1, requeue))
		c.wantReady(dead, 2-len(tc.kept))
		c.wantQueue(queue, tc.kept...)
	})
}

func TestOtherQueuesKeepARefusedMessage(t *testing.T) {
	c := setup(t)
	exchange, full := c.exchange("fanout", nil), c.queue(maxLength(1, "reject-publish"))
	other := c.boundQueue(exchange, "")
	c.do(bind(exchange, "", full, nil))
	c.put(full, "first")
	equal(t, "acked", c.offer(exchange, "", 0, text("m")), false)
	c.wantQueue(other, "m")
	c.wantQueue(full, "first")
}

func TestQuorumQueueRejectsAtItsExactLimit(t *testing.T) {
	warrenOnly(t, "RabbitMQ overshoots")
	c := setup(t)
	queue := c.queue(quorumType, maxLength(2, "reject-publish"))
	equal(t, "all acked", c.offer("", queue, 0, text("a"), text("b"), text("c")), false)
	c.wantQueue(queue, "a", "b")
}
