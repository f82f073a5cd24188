package test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const delayedMessage = "x-delayed-message"

func (c *client) delayedExchange(kind string) string {
	c.t.Helper()
	warrenOnly(c.t, "RabbitMQ needs a plugin for delays")
	return c.exchange(delayedMessage, amqp.Table{"x-delayed-type": kind})
}

func delayed(body string, delay time.Duration) amqp.Publishing {
	return withHeaders(body, amqp.Table{"x-delay": delay.Milliseconds()})
}

func TestDelayedMessagesArriveWhenDue(t *testing.T) {
	c := setup(t)
	exchange := c.delayedExchange("topic")
	queue, other := c.boundQueue(exchange, "a.*"), c.boundQueue(exchange, "b.*")
	consumer := c.consume(queue, noAck, nil)
	start := time.Now()
	c.publish(exchange, "a.1",
		delayed("pending", never), text("no header"), delayed("zero", 0), delayed("negative", -never),
		delayed("first", soon), delayed("second", soon))
	consumer.want("no header", "zero", "negative")
	d := consumer.want("first")
	notBefore(t, "delivered", start, soon)
	equal(t, "x-delay", d.Headers["x-delay"], any(-soon.Milliseconds()))
	equal(t, "envelope", envelopeOf(d), envelope{exchange, "a.1"})
	consumer.want("second")
	c.wantQueue(other)
}

func TestDelayedMessageIsRoutedWhenDue(t *testing.T) {
	c := setup(t)
	exchange, queue := c.delayedExchange("direct"), c.queue()
	c.do(send(exchange, "k", 0, withHeaders("m", amqp.Table{"x-delay": int16(2000)})), bind(exchange, "k", queue, nil))
	c.wantQueue(queue, "m")
}

func TestDelayedExchangeNeedsAType(t *testing.T) {
	c := setup(t)
	exchange := c.delayedExchange("direct")
	for _, args := range []amqp.Table{nil, {"x-delayed-type": "x-psychic"}, {"x-delayed-type": delayedMessage}, {"x-delayed-type": 1}} {
		c.refuses(amqp.PreconditionFailed, declareExchange(c.name(), delayedMessage, durable, args), "x-delayed-type")
	}
	redeclare := declareExchange(exchange, delayedMessage, durable, amqp.Table{"x-delayed-type": "topic"})
	c.refuses(amqp.PreconditionFailed, redeclare, "direct", "topic")
}
