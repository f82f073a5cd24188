package server

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/vfs/memfs"
	"github.com/warren/warren/vhost"
)

// A shovel on an exchange has a queue of its own, so a second one would double each message.
func TestShovelRunsOnceInACluster(t *testing.T) {
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	check(t, s.node(old).server.serving().broker.Put(localShovel("s", `"src-exchange":"amq.fanout","dest-queue":"out","dest-queue-args":{"x-queue-type":"quorum"}`)))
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

func TestShovelsMissNothingOfAStreamOrAnExchangeUnderANewLeader(t *testing.T) {
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	survivor := (old + 1) % 3
	ch := s.channel(survivor)
	_, err := ch.QueueDeclare("log", true, false, false, false, amqp.Table{"x-queue-type": "stream"})
	check(t, err)
	put(t, ch, "", "log", "before the shovel")
	for name, source := range map[string]string{"stream": `"src-queue":"log"`, "exchange": `"src-exchange":"amq.fanout"`} {
		check(t, s.node(old).server.serving().broker.Put(localShovel(name, source+`,"dest-queue":"out","dest-predeclared":true`)))
	}
	s.await("both to miss their destination", func() bool {
		_, body := get(t, s.node(survivor).server, "/api/shovels")
		return strings.Count(body, "no queue 'out'") == 2
	})
	put(t, ch, "", "log", "a")
	put(t, ch, "amq.fanout", "", "a")
	_, err = ch.QueueDeclare("out", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	check(t, err)
	s.stop(old)
	s.leader(old)
	deliveries, err := s.channel(survivor).Consume("out", "", false, false, false, false, nil)
	check(t, err)
	expect(t, deliveries, "a", false)
	expect(t, deliveries, "a", false)
}

func TestQueueOfAPausedShovelDoesNotExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, err := Start(Config{FS: memfs.New(), fileSize: 1 << 20, AMQPAddr: None, HTTPAddr: None, Logger: slog.New(slog.DiscardHandler)})
		check(t, err)
		defer func() { check(t, server.Close()) }()
		for _, paused := range []string{"false", "true"} {
			check(t, server.Broker().Put(localShovel("s", `"src-exchange":"amq.fanout","dest-queue":"out","paused":`+paused)))
			time.Sleep(time.Minute)
		}
		time.Sleep(12 * time.Minute)
		if queues := server.Broker().VHost("/").Queues(); len(queues) != 2 {
			t.Errorf("%d queues are left, want the shovel's own and its destination", len(queues))
		}
	})
}

// localShovel defines one with both ends on its own broker.
func localShovel(name, keys string) vhost.Definitions {
	return vhost.Definitions{Parameters: []vhost.Parameter{{
		Component: "shovel", VHost: "/", Name: name, Value: []byte(`{"src-uri":"amqp://","dest-uri":"amqp://",` + keys + `}`),
	}}}
}
