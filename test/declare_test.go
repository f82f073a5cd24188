package test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestUsingWhatIsMissing(t *testing.T) {
	c := setup(t)
	missing, queue, exchange := c.name(), c.queue(), c.exchange("direct", nil)
	for _, op := range []op{
		findQueue(missing), findExchange(missing), subscribe(missing, "", 0, nil), fetch(missing), purge(missing, 0),
		bind(missing, "k", queue, nil), bind(exchange, "k", missing, nil),
		bindExchange(missing, "k", exchange), bindExchange(exchange, "k", missing),
		send(missing, "k", 0, text("m")),
	} {
		c.refuses(amqp.NotFound, op, "NOT_FOUND", missing)
	}
}

func TestRemovingWhatIsMissingSucceeds(t *testing.T) {
	c := setup(t)
	missing, queue, exchange := c.name(), c.queue(), c.exchange("direct", nil)
	c.do(
		deleteQueue(missing, 0), deleteExchange(missing, 0), cancel(missing),
		unbind(exchange, "k", queue, nil), unbind(missing, "k", queue, nil), unbind(exchange, "k", missing, nil),
		unbindExchange(exchange, "k", exchange), unbindExchange(missing, "k", exchange), unbindExchange(exchange, "k", missing),
	)
}

func TestDeleteQueueIfEmpty(t *testing.T) {
	eachQueueType(t, func(t *testing.T, c *client) {
		if c.queueType == quorum {
			warrenOnly(t, "RabbitMQ has no conditional delete for quorum queues")
		}
		queue := c.queue()
		c.put(queue, "m")
		c.refuses(amqp.PreconditionFailed, deleteQueue(queue, ifEmpty), queue)
		c.wantQueue(queue, "m")
		c.do(deleteQueue(queue, ifEmpty))
		c.refuses(amqp.NotFound, findQueue(queue))
	})
}

func TestDeleteQueueIfUnused(t *testing.T) {
	c := setup(t)
	queue, other := c.queue(), c.channel()
	consumer := other.consume(queue, 0, nil)
	c.refuses(amqp.PreconditionFailed, deleteQueue(queue, ifUnused), queue)
	other.do(cancel(consumer.tag), deleteQueue(queue, ifUnused))
	c.refuses(amqp.NotFound, findQueue(queue))
}

func TestDeleteExchangeIfUnused(t *testing.T) {
	c := setup(t)
	exchange := c.exchange("direct", nil)
	queue := c.boundQueue(exchange, "k")
	c.refuses(amqp.PreconditionFailed, deleteExchange(exchange, ifUnused), exchange)
	c.do(unbind(exchange, "k", queue, nil), deleteExchange(exchange, ifUnused))
	c.refuses(amqp.NotFound, findExchange(exchange))
}

func TestRedeclaredNameInheritsNothing(t *testing.T) {
	c := setup(t)
	exchange := c.exchange("fanout", nil)
	queue := c.boundQueue(exchange, "")
	c.put(queue, "a", "b")
	deleted, err := c.ch.QueueDelete(queue, false, false, false)
	must(t, err)
	equal(t, "messages deleted", deleted, 2)
	c.do(declareQueue(queue, durable, nil))
	equal(t, "routed to the new queue", c.routes(exchange, "", text("m")), false)

	c.do(bind(exchange, "", queue, nil), deleteExchange(exchange, 0), declareExchange(exchange, "fanout", durable, nil))
	equal(t, "routed by the new exchange", c.routes(exchange, "", text("m")), false)
	c.wantQueue(queue)
}

func TestPublishingFollowsADeletion(t *testing.T) {
	c := setup(t)
	exchange := c.exchange("fanout", nil)
	queue, other := c.boundQueue(exchange, ""), c.connect()
	c.put(queue, "old")
	other.do(deleteQueue(queue, 0), declareQueue(queue, durable, nil))
	c.put(queue, "new")
	c.wantQueue(queue, "new")

	c.publish(exchange, "", text("m"))
	other.do(deleteExchange(exchange, 0))
	c.refuses(amqp.NotFound, send(exchange, "", 0, text("m")))
}

func TestPredeclaredExchanges(t *testing.T) {
	c := setup(t)
	for name, kind := range map[string]string{
		"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
	} {
		c.do(findExchange(name), declareExchange(name, kind, durable, nil))
		c.refuses(amqp.AccessRefused, deleteExchange(name, 0))
	}
}

func TestReservedNames(t *testing.T) {
	c := setup(t)
	queue, exchange := c.queue(), c.exchange("direct", nil)
	for _, op := range []op{
		declareQueue("amq.mine", durable, nil), declareExchange("amq.mine", "direct", durable, nil),
		declareExchange("", "direct", durable, nil), deleteExchange("", 0),
		bind("", "k", queue, nil), unbind("", queue, queue, nil),
		bindExchange("", "k", exchange), bindExchange(exchange, "k", ""),
	} {
		c.refuses(amqp.AccessRefused, op, "ACCESS_REFUSED")
	}
}

func TestUnknownExchangeType(t *testing.T) {
	c := setup(t)
	c.refuses(amqp.PreconditionFailed, declareExchange(c.name(), "x-psychic", durable, nil), "x-psychic")
}

func TestNamesAreAnyBytes(t *testing.T) {
	c := setup(t)
	base := c.name()
	names := []string{
		base, strings.ToUpper(base), "AMQ." + base, base + " ünï/cödé 🐇", "../../" + base, base + `<"&'\>%2F`,
		base + strings.Repeat("n", 255-len(base)),
	}
	for _, name := range names {
		c.track(name)
		c.do(declareQueue(name, durable, nil), declareExchange(name, "direct", durable, nil), bind(name, name, name, nil))
		c.publish(name, name, persistent(name))
	}
	for _, name := range names {
		d := c.wantQueue(name, name)[0]
		equal(t, "envelope", []string{d.Exchange, d.RoutingKey}, []string{name, name})
	}
}

func TestServerNamedQueues(t *testing.T) {
	c := setup(t)
	seen := map[string]bool{}
	for range 3 {
		queue, err := c.ch.QueueDeclare("", false, false, true, false, nil)
		must(t, err)
		if !strings.HasPrefix(queue.Name, "amq.gen-") || seen[queue.Name] {
			t.Fatalf("got the name %q after %v", queue.Name, seen)
		}
		seen[queue.Name] = true
		c.put(queue.Name, "m")
		c.wantQueue(queue.Name, "m")
	}
}

func TestEmptyNameMeansTheLastDeclaredQueue(t *testing.T) {
	c := setup(t)
	exchange := c.exchange("direct", nil)
	c.queue()
	last := c.queue()
	c.do(bind(exchange, "", "", nil), bind(exchange, "k", "", nil))
	equal(t, "routed by the empty key", c.routes(exchange, "", text("m")), false)
	c.publish(exchange, last, text("by name"))
	c.publish(exchange, "k", text("by key"), text("purged"))
	c.get("", "by name")
	c.get("", "by key")
	c.do(purge("", 0), subscribe("", "tag", 0, nil))
	equal(t, "state", c.inspect(last), amqp.Queue{Name: last, Consumers: 1})
	c.do(deleteQueue("", 0))
	c.refuses(amqp.NotFound, findQueue(last))

	for _, op := range []op{fetch(""), purge("", 0), subscribe("", "", 0, nil), bind(exchange, "", "", nil)} {
		c.refuses(amqp.NotFound, op)
	}
}

func TestCountsAndPurgeLeaveOutUnacknowledged(t *testing.T) {
	eachQueueType(t, func(t *testing.T, c *client) {
		queue := c.queue()
		c.put(queue, "held", "a", "b")
		held := c.get(queue, "held")
		c.wantReady(queue, 2)
		purged, err := c.ch.QueuePurge(queue, false)
		must(t, err)
		equal(t, "purged", purged, 2)
		c.do(nack(held.DeliveryTag, requeue))
		c.wantQueue(queue, "held")
	})
}

func TestNoWaitGetsNoAnswer(t *testing.T) {
	c := setup(t)
	queue, source, exchange := c.name(), c.name(), c.name()
	// A stray answer would be taken for that of the next synchronous method, and fail it.
	c.do(declareQueue(queue, durable|noWait, nil))
	c.do(declareExchange(source, "fanout", noWait, nil), declareExchange(exchange, "fanout", noWait, nil))
	must(t, c.ch.QueueBind(queue, "", exchange, true, nil))
	must(t, c.ch.ExchangeBind(exchange, "", source, true, nil))
	c.put(queue, "purged")
	c.do(purge(queue, noWait))
	consumer := c.consume(queue, noAck|noWait, nil)
	c.publish(source, "", text("m"))
	consumer.want("m")

	must(t, c.ch.Cancel(consumer.tag, true))
	must(t, c.ch.ExchangeUnbind(exchange, "", source, true, nil))
	equal(t, "routed", c.routes(source, "", text("m")), false)
	c.wantConsumers(queue, 0)
	c.do(deleteQueue(queue, noWait), deleteExchange(exchange, noWait))
	c.refuses(amqp.NotFound, findQueue(queue))
	c.refuses(amqp.NotFound, findExchange(exchange))
}
