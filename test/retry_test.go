package test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const noRetries = "RabbitMQ 4.2 has no delayed retry"

func retrying(kind string, shortest, longest time.Duration) amqp.Table {
	return amqp.Table{
		"x-delayed-retry-type": kind, "x-delayed-retry-min": shortest.Milliseconds(), "x-delayed-retry-max": longest.Milliseconds(),
	}
}

func TestRetryTypeChoosesWhatWaits(t *testing.T) {
	warrenOnly(t, noRetries)
	type redelivery struct {
		kind   string
		atOnce []string
	}
	each(t, map[string]redelivery{
		"disabled": {"disabled", []string{"nacked", "rejected", "lost", "fresh"}},
		"failed":   {"failed", []string{"nacked", "fresh"}},
		"returned": {"returned", []string{"rejected", "lost", "fresh"}},
		"all":      {"all", []string{"fresh"}},
	}, func(_ *testing.T, c *client, tc redelivery) {
		queue := c.queue(retrying(tc.kind, never, never))
		c.put(queue, "nacked", "rejected", "lost", "fresh")
		for _, body := range []string{"nacked", "rejected", "lost"} {
			c.get(queue, body)
		}
		c.do(nack(1, requeue), reject(2, requeue))
		c.reopen()
		c.wantQueue(queue, tc.atOnce...)
	})
}

func TestRetriesBackOffThenDeadLetter(t *testing.T) {
	warrenOnly(t, noRetries)
	eachQueueType(t, func(t *testing.T, c *client) {
		args := retrying("all", soon, never)
		args["x-delivery-limit"] = 3
		queue, dead := c.deadLettering(args)
		c.put(queue, "m")
		consumer := c.consume(queue, 0, nil)
		d := consumer.want("m")
		for attempts := range time.Duration(3) {
			start := time.Now()
			c.do(reject(d.DeliveryTag, requeue))
			d = consumer.want("m")
			notBefore(t, "retried", start, (attempts+1)*soon)
			equal(t, "redelivered", d.Redelivered, true)
		}
		c.do(reject(d.DeliveryTag, requeue))
		equal(t, "deaths", deaths(c.get(dead, "m")), []death{{queue, "delivery_limit", 1}})
	})
}

func TestRetryWaitIsCapped(t *testing.T) {
	warrenOnly(t, noRetries)
	c := setup(t)
	// Nacks do not wait here, but they count. Without the cap, the reject would wait longer than the test does.
	queue := c.queue(retrying("failed", soon, 2*soon))
	c.put(queue, "m")
	c.bounce(queue, int(2*patience/soon))
	d := c.get(queue, "m")
	start := time.Now()
	c.do(reject(d.DeliveryTag, requeue))
	c.get(queue, "m")
	notBefore(t, "retried", start, 2*soon)
}

func TestBadRetryArgumentIsNamed(t *testing.T) {
	warrenOnly(t, noRetries)
	c := setup(t)
	for name, value := range map[string]any{"x-delayed-retry-type": "sometimes", "x-delayed-retry-min": -1, "x-delayed-retry-max": "1s"} {
		args := retrying("all", soon, never)
		args[name] = value
		c.refuses(amqp.PreconditionFailed, declareQueue(c.name(), durable, args), name)
	}
}
