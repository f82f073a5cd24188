package test

import (
	"maps"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// death is the gist of an entry of x-death.
type death struct {
	queue, reason any
	count         int64
}

func history(d amqp.Delivery) (entries []amqp.Table) {
	array, _ := d.Headers["x-death"].([]any)
	for _, element := range array {
		entry, _ := element.(amqp.Table)
		entries = append(entries, entry)
	}
	return entries
}

func deaths(d amqp.Delivery) (all []death) {
	for _, entry := range history(d) {
		count, _ := entry["count"].(int64)
		all = append(all, death{entry["queue"], entry["reason"], count})
	}
	return all
}

// kill rejects the message at the head of the queue.
func (c *client) kill(queue, body string) {
	c.t.Helper()
	c.do(reject(c.get(queue, body).DeliveryTag, 0))
}

func TestDeadLetterInFull(t *testing.T) {
	eachQueueType(t, func(t *testing.T, c *client) {
		in, out := c.exchange("direct", nil), c.exchange("direct", nil)
		queue := c.queue(amqp.Table{"x-dead-letter-exchange": out})
		c.do(bind(in, "k", queue, nil))
		c.queueType = classic // RabbitMQ carries the delivery count over from one quorum queue to another.
		targets := []string{c.boundQueue(out, "k"), c.boundQueue(out, "cc"), c.boundQueue(out, "bcc")}
		msg := everyProperty(c.uri().Username)
		msg.Headers = amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}, "mine": true}
		c.publish(in, "k", msg)
		c.kill(queue, "m")

		for _, target := range targets {
			d := c.get(target, "m")
			equal(t, "envelope", envelopeOf(d), envelope{out, "k"})
			equal(t, "redelivered", d.Redelivered, false)
			equal(t, "deaths", deaths(d), []death{{queue, "rejected", 1}})
			died, _ := history(d)[0]["time"].(time.Time)
			equal(t, "the time is about now", time.Since(died).Abs() < time.Hour, true)
			want := msg
			want.Expiration = ""
			want.Headers = amqp.Table{
				"CC": []any{"cc"}, "mine": true,
				"x-death": []any{amqp.Table{
					"queue": queue, "reason": "rejected", "count": int64(1), "time": died, "exchange": in,
					"routing-keys": []any{"k", "cc"}, "original-expiration": msg.Expiration,
				}},
				"x-first-death-queue": queue, "x-first-death-reason": "rejected", "x-first-death-exchange": in,
				"x-last-death-queue": queue, "x-last-death-reason": "rejected", "x-last-death-exchange": in,
			}
			equal(t, "message", asPublished(d), want)
		}
	})
}

func TestDeadLetterKeyReplacesAllKeys(t *testing.T) {
	c := setup(t)
	out := c.exchange("direct", nil)
	queue := c.queue(amqp.Table{"x-dead-letter-exchange": out, "x-dead-letter-routing-key": "new"})
	target, old := c.boundQueue(out, "new"), c.boundQueue(out, queue, "cc", "bcc")
	c.publish("", queue, withHeaders("m", amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}))
	c.kill(queue, "m")
	equal(t, "envelope", envelopeOf(c.get(target, "m")), envelope{out, "new"})
	c.wantQueue(old)
}

func TestDeadLetterExchangeIsLookedUpAtDeath(t *testing.T) {
	c := setup(t)
	out := c.name()
	queue := c.queue(amqp.Table{"x-dead-letter-exchange": out})
	c.put(queue, "dropped", "kept")
	c.kill(queue, "dropped")
	kept := c.get(queue, "kept")
	c.do(declareExchange(out, "fanout", durable, nil))
	dead := c.boundQueue(out, "")
	c.do(nack(kept.DeliveryTag, 0))
	c.wantQueue(dead, "kept")
}

func TestPurgeAndDeleteDeadLetterNothing(t *testing.T) {
	c := setup(t)
	queue, dead := c.deadLettering(nil)
	c.put(queue, "purged")
	c.do(purge(queue, 0))
	c.put(queue, "sentinel", "deleted")
	c.kill(queue, "sentinel")
	c.wantReady(dead, 1)
	c.do(deleteQueue(queue, 0))
	c.wantQueue(dead, "sentinel")
}

func TestRetryLoopCountsEachQueueAndReason(t *testing.T) {
	c := setup(t)
	work := c.name()
	wait := c.queue(deadLetterTo(work), messageTTL(time.Millisecond))
	c.do(declareQueue(work, durable, deadLetterTo(wait)))
	c.put(work, "m")
	for range 3 {
		c.kill(work, "m")
	}
	d := c.get(work, "m")
	equal(t, "deaths", deaths(d), []death{{wait, "expired", 3}, {work, "rejected", 3}})
	equal(t, "first", d.Headers["x-first-death-queue"], any(work))
	equal(t, "last", d.Headers["x-last-death-queue"], any(wait))
}

func TestCycleSkipsOnlyTheQueueAlreadyDiedIn(t *testing.T) {
	c := setup(t)
	out := c.exchange("fanout", nil)
	queue, witness := c.queue(amqp.Table{"x-dead-letter-exchange": out, "x-max-length": 1}), c.boundQueue(out, "")
	c.do(bind(out, "", queue, nil))
	c.put(queue, "a", "b")
	c.wantQueue(witness, "a")
	c.wantQueue(queue, "b")
}

func TestPublishedHistoryDoesNoHarm(t *testing.T) {
	c := setup(t)
	queue, dead := c.deadLettering(messageTTL(0))
	forged := amqp.Table{
		"queue": dead, "reason": "expired", "count": int64(1), "time": time.Unix(1, 0), "exchange": "", "routing-keys": []any{dead},
	}
	mistyped := maps.Clone(forged)
	mistyped["queue"], mistyped["count"] = queue, "many"
	for _, value := range []any{[]any{forged}, []any{mistyped}, "text", []any{1, amqp.Table{}}, nil} {
		c.publish("", queue, withHeaders("m", amqp.Table{"x-death": value}))
		got := deaths(c.get(dead, "m"))
		if len(got) == 0 || got[0] != (death{queue, "expired", 1}) {
			t.Fatalf("after the history %v, the deaths are %v", value, got)
		}
	}
}

func TestRepublishedHistoryKeepsCounting(t *testing.T) {
	warrenOnly(t, "RabbitMQ starts again from 1")
	c := setup(t)
	queue, dead := c.deadLettering(nil)
	msg := text("m")
	for count := int64(1); count <= 3; count++ {
		c.publish("", queue, msg)
		c.kill(queue, "m")
		d := c.get(dead, "m")
		equal(t, "deaths", deaths(d), []death{{queue, "rejected", count}})
		msg = asPublished(d)
	}
}

func TestFullTargetHoldsDeadLettersAtTheSource(t *testing.T) {
	warrenOnly(t, "RabbitMQ drops them")
	c := setup(t)
	dead := c.queue(maxLength(1, "reject-publish"))
	queue := c.queue(deadLetterTo(dead))
	c.put(dead, "filler")
	c.put(queue, "a", "b")
	c.kill(queue, "a")
	c.kill(queue, "b")
	c.wantQueue(queue)
	c.wantReady(dead, 1)
	c.consume(dead, noAck, nil).want("filler", "a", "b")
}
