package server

import (
	"net/http"
	"strings"
	"testing"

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
