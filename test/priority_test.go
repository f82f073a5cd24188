package test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

var fiveLevels = amqp.Table{"x-max-priority": 5}

func TestPriorityOrder(t *testing.T) {
	eachQueueType(t, func(t *testing.T, c *client) {
		if c.queueType == quorum {
			warrenOnly(t, "RabbitMQ refuses x-max-priority on quorum queues")
		}
		queue := c.queue(fiveLevels)
		c.publish("", queue, text("none"), withPriority("1", 1), withPriority("5", 5), withPriority("200", 200),
			withPriority("3", 3), withPriority("5 again", 5))
		c.do(nack(c.get(queue, "5").DeliveryTag, requeue))
		equal(t, "priority", c.wantQueue(queue, "5", "200", "5 again", "3", "1", "none")[1].Priority, 200)
	})
}

func TestPlainQueueIgnoresPriority(t *testing.T) {
	c := setup(t)
	queue := c.queue()
	c.publish("", queue, withPriority("low", 1), withPriority("high", 9))
	c.wantQueue(queue, "low", "high")
}

func TestLimitAndPurgeSpanAllPriorities(t *testing.T) {
	c := setup(t)
	queue := c.queue(fiveLevels, maxLength(2, "reject-publish"))
	c.publish("", queue, withPriority("1", 1), withPriority("2", 2))
	equal(t, "acked", c.offer("", queue, 0, withPriority("3", 3)), false)
	c.do(purge(queue, 0))
	c.wantQueue(queue)
}

func TestFullPriorityQueueDropsItsLeastUrgent(t *testing.T) {
	warrenOnly(t, "RabbitMQ drops the most urgent")
	c := setup(t)
	queue := c.queue(fiveLevels, maxLength(3, "drop-head"))
	c.publish("", queue, withPriority("high", 5), withPriority("old", 1), withPriority("new", 1), withPriority("middle", 3))
	c.wantQueue(queue, "high", "middle", "new")
}
