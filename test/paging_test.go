package test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
)

// setupPaging returns a client of a broker whose queues page early, and bodies that are eight times too many for one.
func setupPaging(t *testing.T) (*client, []string) {
	t.Helper()
	warrenOnly(t, "sets the memory of a queue")
	c, bodies := setup(t, func(config *server.Config) { config.QueueMemory = 1 << 20 }), numbers(2048)
	for i := range bodies {
		bodies[i] += strings.Repeat(".", 4096)
	}
	return c, bodies
}

func TestPagedQueueKeepsItsOrder(t *testing.T) {
	c, bodies := setupPaging(t)
	queue := c.queue()
	msgs := make([]amqp.Publishing, len(bodies))
	for i, body := range bodies {
		msgs[i] = amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Transient + uint8(i%2)}
	}
	c.publish("", queue, msgs...)
	c.wantReady(queue, len(bodies))
	c.consume(queue, 0, nil).want(bodies...)
	c.reopen()
	c.wantReady(queue, len(bodies))
	equal(t, "redelivered", c.consume(queue, noAck, nil).want(bodies...).Redelivered, true)
}

func TestPagedMessageExpires(t *testing.T) {
	c, bodies := setupPaging(t)
	queue, dead := c.deadLettering(nil)
	c.put(queue, bodies[:1024]...)
	c.publish("", queue, expiring("middle", 5*soon))
	c.put(queue, bodies[1024:]...)
	c.wantQueue(dead, "middle")
	c.wantReady(queue, len(bodies))
	c.consume(queue, noAck, nil).want(bodies...)
}

func TestPagedQueueSurvivesARestart(t *testing.T) {
	c, bodies := setupPaging(t)
	queue := c.queue()
	c.put(queue, bodies...)
	c.consume(queue, 0, nil).want(bodies...)
	c.do(ack(1000, multiple))
	c.reopen()
	c = c.restart()
	c.wantReady(queue, len(bodies)-1000)
	c.consume(queue, noAck, nil).want(bodies[1000:]...)
}

func TestPagedDelayedMessagesArrive(t *testing.T) {
	c, bodies := setupPaging(t)
	exchange := c.delayedExchange("fanout")
	queue := c.boundQueue(exchange, "")
	msgs := make([]amqp.Publishing, len(bodies))
	for i, body := range bodies {
		msgs[i] = delayed(body, 5*soon)
	}
	c.publish(exchange, "", msgs...)
	c.consume(queue, noAck, nil).want(bodies...)
}
