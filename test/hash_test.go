package test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	consistentHash = "x-consistent-hash"
	hashedKeys     = 300
)

// spread publishes one message for each of many keys, and returns the queue that each key went to.
func (c *client) spread(exchange string, queues ...string) map[string]string {
	c.t.Helper()
	for _, key := range numbers(hashedKeys) {
		c.publish(exchange, key, text(key))
	}
	owners, copies := map[string]string{}, 0
	for _, queue := range queues {
		for _, d := range c.drain(queue) {
			owners[d.RoutingKey] = queue
			copies++
		}
	}
	equal(c.t, "keys and copies", []int{len(owners), copies}, []int{hashedKeys, hashedKeys})
	return owners
}

func shares(owners map[string]string) map[string]int {
	counts := map[string]int{}
	for _, queue := range owners {
		counts[queue]++
	}
	return counts
}

func TestHashFollowsWeights(t *testing.T) {
	c := setup(t)
	exchange := c.exchange(consistentHash, nil)
	light, heavy := c.boundQueue(exchange, "10"), c.boundQueue(exchange, "50")
	if got := shares(c.spread(exchange, light, heavy)); got[light] == 0 || got[heavy] <= got[light] {
		t.Errorf("weight 10 got %d keys and weight 50 got %d", got[light], got[heavy])
	}
}

func TestHashMovesKeysOnlyToANewQueue(t *testing.T) {
	c := setup(t)
	exchange := c.exchange(consistentHash, nil)
	first, second := c.boundQueue(exchange, "10"), c.boundQueue(exchange, "10")
	before := c.spread(exchange, first, second)
	added := c.boundQueue(exchange, "10")
	after := c.spread(exchange, first, second, added)
	equal(t, "queues with keys", len(shares(after)), 3)
	for key, queue := range after {
		if queue != added && queue != before[key] {
			t.Fatalf("key %s moved between the old queues", key)
		}
	}
	c.do(deleteQueue(added, 0))
	equal(t, "owners once the new queue is gone", c.spread(exchange, first, second), before)
}

func TestHashHeader(t *testing.T) {
	c := setup(t)
	exchange := c.exchange(consistentHash, amqp.Table{"hash-header": "customer"})
	queues := []string{c.boundQueue(exchange, "10"), c.boundQueue(exchange, "10")}
	for _, customer := range numbers(40) {
		for _, key := range numbers(3) {
			c.publish(exchange, key, amqp.Publishing{Headers: amqp.Table{"customer": customer}, Body: []byte(customer)})
		}
	}
	for _, queue := range queues {
		counts := map[string]int{}
		for _, customer := range bodiesOf(c.drain(queue)) {
			counts[customer]++
		}
		equal(t, "the queue has customers", len(counts) > 0, true)
		for customer, count := range counts {
			equal(t, "messages of customer "+customer, count, 3)
		}
	}
}

func TestHashWeightMustBeANumber(t *testing.T) {
	c := setup(t)
	exchange, queue := c.exchange(consistentHash, nil), c.queue()
	c.refuses(amqp.PreconditionFailed, bind(exchange, "heavy", queue, nil), "heavy")
	equal(t, "routed", c.routes(exchange, "k", text("m")), false)
}

func TestHashKeepsAQueuesOtherBinding(t *testing.T) {
	warrenOnly(t, "RabbitMQ stops routing to the queue")
	c := setup(t)
	exchange := c.exchange(consistentHash, nil)
	queue := c.boundQueue(exchange, "1", "2")
	c.do(unbind(exchange, "1", queue, nil))
	equal(t, "routed", c.routes(exchange, "k", text("m")), true)
}
