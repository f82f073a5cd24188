package main

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
)

func TestDeleteNeedsForceForMessagesThatAreNotReady(t *testing.T) {
	t.Parallel()
	b, sh := startBroker(t)
	sh.ok("warren queues declare q")
	sh.ok("warren publish q hello")
	sh.ok("warren exchanges declare later --type x-delayed-message --arg x-delayed-type=direct")
	_, channel := dial(t, b.URL)
	if err := channel.Publish("later", "", false, false, amqp.Publishing{Headers: amqp.Table{"x-delay": 600_000}}); err != nil {
		t.Fatal(err)
	}
	if _, ok, err := channel.Get("q", false); !ok {
		t.Fatal("got no message: ", err)
	}
	for _, line := range []string{"warren queues delete q", "warren exchanges delete later"} {
		sh.fails(1, "holds 1 message: add --force", line)
		sh.ok(line, "--force")
	}
}

func TestStatusShowsWhereTheMemoryAlarmIs(t *testing.T) {
	t.Parallel()
	_, sh := startBrokerIn(t, shortTempDir(t), func(c *server.Config) { c.MemoryLimit = 10 << 30 })
	sh.shows("warren status", "used of "+size(10<<30)+", alarm at "+size(8<<30))
}
