package server

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/vhost"
)

// A shovel on an exchange has a queue of its own, so a second one would double each message.
func TestShovelRunsOnceInACluster(t *testing.T) {
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	check(t, s.node(old).server.serving().broker.Put(vhost.Definitions{Parameters: []vhost.Parameter{{
		Component: "shovel", VHost: "/", Name: "s",
		Value: []byte(`{"src-uri":"amqp://","src-exchange":"amq.fanout","dest-uri":"amqp://","dest-queue":"out","dest-queue-args":{"x-queue-type":"quorum"}}`),
	}}}))
	survivor := (old + 1) % 3
	shovels := func(bodies ...string) {
		t.Helper()
		s.await("the shovel to run", func() bool {
			status, body := get(t, s.node(survivor).server, "/api/shovels")
			return status == http.StatusOK && strings.Contains(body, `"state":"running"`)
		})
		ch := s.channel(survivor)
		deliveries, err := ch.Consume("out", "", false, false, false, false, nil)
		check(t, err)
		for _, body := range bodies {
			put(t, ch, "amq.fanout", "", body)
			check(t, expect(t, deliveries, body, false).Ack(false))
		}
		check(t, ch.Close())
	}
	shovels("a", "b")
	s.stop(old)
	s.leader(old)
	shovels("c", "d")
}

func TestShovelKeepsItsPlaceInAStreamUnderANewLeader(t *testing.T) {
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	survivor := (old + 1) % 3
	ch := s.channel(survivor)
	_, err := ch.QueueDeclare("log", true, false, false, false, amqp.Table{"x-queue-type": "stream"})
	check(t, err)
	put(t, ch, "", "log", "before the shovel")
	check(t, s.node(old).server.serving().broker.Put(vhost.Definitions{Parameters: []vhost.Parameter{{
		Component: "shovel", VHost: "/", Name: "s",
		Value: []byte(`{"src-uri":"amqp://","src-queue":"log","dest-uri":"amqp://","dest-queue":"out","dest-predeclared":true}`),
	}}}))
	s.await("the shovel to miss its destination", func() bool {
		_, body := get(t, s.node(survivor).server, "/api/shovels")
		return strings.Contains(body, "no queue 'out'")
	})
	put(t, ch, "", "log", "a")
	_, err = ch.QueueDeclare("out", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	check(t, err)
	s.stop(old)
	s.leader(old)
	deliveries, err := s.channel(survivor).Consume("out", "", false, false, false, false, nil)
	check(t, err)
	expect(t, deliveries, "a", false)
}
