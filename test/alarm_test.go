package test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
)

func TestMemoryAlarmBlocksPublishersAndNotConsumers(t *testing.T) {
	warrenOnly(t, "raises an alarm")
	c := setup(t)
	notices := c.conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	backlog, probes, queue := c.queue(), c.queue(), c.queue()
	c.put(backlog, "a", "b")

	store := c.embedded.Broker().Store()
	store.SetMemoryAlarm(true)
	eventually(t, "connection.blocked", func() bool {
		c.do(send("", probes, 0, text("probe")))
		return len(notices) > 0
	})
	equal(t, "notice", <-notices, amqp.Blocking{Active: true, Reason: "low on memory"})
	c.do(send("", queue, 0, text("first")), send("", queue, 0, text("second")))

	worker := c.channel()
	worker.do(prefetch(1, 0))
	consumer := worker.consume(backlog, 0, nil)
	must(t, consumer.want("a").Ack(false))
	consumer.want("b")
	equal(t, "messages taken under the alarm", worker.inspect(queue).Messages, 0)

	store.SetMemoryAlarm(false)
	equal(t, "notice", receive(t, "connection.unblocked", notices), amqp.Blocking{})
	c.wantQueue(queue, "first", "second")
}

func TestAckThatWaitsBehindABlockedPublishIsInTime(t *testing.T) {
	warrenOnly(t, "raises an alarm")
	const timeout = time.Second
	c := setup(t, func(c *server.Config) { c.ConsumerTimeout = timeout })
	queue, later, other, store := c.queue(), c.queue(), c.queue(), c.embedded.Broker().Store()
	notices := c.conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	c.put(later, "m")
	c.put(queue, "m")
	delivery := c.consume(queue, 0, nil).want("m")
	store.SetMemoryAlarm(true)
	eventually(t, "connection.blocked", func() bool {
		c.do(send("", other, 0, text("parked")))
		return len(notices) > 0
	})
	must(t, delivery.Ack(false))

	// A later delivery that times out shows that the time of this one has passed.
	clock := c.connect()
	clock.consume(later, 0, nil).want("m")
	clock.wantClose(406, "timed out")
	store.SetMemoryAlarm(false)
	c.roundTrip()
	c.reopen()
	c.wantReady(queue, 0)
}

func TestDiskFreeLimitBlocksPublishers(t *testing.T) {
	warrenOnly(t, "raises an alarm")
	c := setup(t, func(c *server.Config) { c.DiskFreeLimit = 1 << 60 })
	notices := c.conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	c.do(send("", c.queue(), 0, text("m")))
	equal(t, "notice", receive(t, "connection.blocked", notices), amqp.Blocking{Active: true, Reason: "low on disk"})
	must(t, c.embedded.Close()) // a blocked client's own close would wait for the alarm
}
