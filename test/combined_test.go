package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
)

func pageEarly(c *server.Config) { c.QueueMemory = 256 << 10 }

// padded returns n bodies that sort in their order, of a size that makes a queue page.
func padded(n int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = fmt.Sprintf("%05d%s", i, strings.Repeat(".", 1024))
	}
	return bodies
}

// takeSorted takes all the n messages of a queue.
func (c *client) takeSorted(queue string, n int) (bodies []string) {
	c.t.Helper()
	c.wantReady(queue, n)
	from := c.consume(queue, noAck, nil)
	for range n {
		bodies = append(bodies, string(from.next().Body))
	}
	slices.Sort(bodies)
	return bodies
}

func TestPagedPrioritiesExpireAndSurviveARestart(t *testing.T) {
	warrenOnly(t, "sets the memory of a queue")
	c := setup(t, pageEarly)
	queue, dead := c.deadLettering(amqp.Table{"x-max-priority": 3})
	var (
		msgs    []amqp.Publishing
		expired []string
		kept    [4][]string // most urgent first
	)
	for i, body := range padded(1500) {
		msg := expiring(body, never)
		if i%3 == 0 {
			msg, expired = expiring(body, soon*2), append(expired, body)
		} else {
			kept[3-i%4] = append(kept[3-i%4], body)
		}
		msg.Priority = uint8(i % 4)
		msgs = append(msgs, msg)
	}
	c.publish("", queue, msgs...)
	c = c.restart()
	equal(t, "the dead letters are those that expired", slices.Equal(c.takeSorted(dead, len(expired)), expired), true)
	c.wantReady(queue, len(msgs)-len(expired))
	c.consume(queue, noAck, nil).want(slices.Concat(kept[:]...)...)
}

func TestPolicyShortensAPagedQueue(t *testing.T) {
	warrenOnly(t, "sets the memory of a queue")
	m := setupManager(t, pageEarly)
	m.declare("deep", "dead")
	c, bodies := m.connect(), padded(1500)
	c.put("deep", bodies...)
	const policy = `{"pattern":"^deep$","definition":{"max-length":%d,"dead-letter-exchange":"","dead-letter-routing-key":"dead"}}`
	m.want(http.StatusCreated, "PUT policies/$V/p", fmt.Sprintf(policy, 1000))
	m.want(http.StatusNoContent, "PUT policies/$V/p", fmt.Sprintf(policy, 300))
	c.wantReady("dead", 1200)
	m.want(http.StatusNoContent, "DELETE policies/$V/p", "")
	c.put("deep", "last")
	c.consume("dead", noAck, nil).want(bodies[:1200]...)
	c.consume("deep", noAck, nil).want(append(bodies[1200:], "last")...)
}

func TestEachMessageIsEitherMovedOrConsumed(t *testing.T) {
	warrenOnly(t, "moving")
	m := setupManager(t, pageEarly)
	m.declare("from", "to")
	c, worker, bodies := m.connect(), m.connect(), padded(1500)
	c.put("from", bodies...)
	must(t, worker.ch.Qos(20, 0, false))
	from := worker.consume("from", 0, nil)
	var (
		consumed []string
		working  sync.WaitGroup
	)
	working.Go(func() {
		for d := range from.deliveries {
			consumed = append(consumed, string(d.Body))
			if err := d.Ack(false); err != nil {
				t.Error(err)
			}
		}
	})
	moved := ask[model.Moved](m, "POST warren/queues/$V/from/move", `{"all":true,"to":"to"}`).Moved
	c.wantReady("from", 0)
	must(t, worker.ch.Cancel(from.tag, false))
	working.Wait()
	worker.reopen()
	all := slices.Concat(consumed, c.takeSorted("to", moved), bodiesOf(c.drain("from")))
	slices.Sort(all)
	equal(t, "each is there once", slices.Equal(all, bodies), true)
}

func TestVHostDeletedUnderLoadLeavesNothing(t *testing.T) {
	warrenOnly(t, "speaks Kafka")
	m := setupManager(t, pageEarly)
	m.declare("in", "out")
	m.putShovel("s", here+`"src-queue":"in","dest-queue":"out"`)
	k := m.dialKafka(m.embedded.KafkaAddr, saslAs(m.vhost+":guest", "guest"), kgo.ConsumeTopics("events"), kgo.ConsumerGroup("readers"), kgo.RecordRetries(1))
	k.create("events", 2)
	publisher, watcher, body := m.connect(), m.connect(), padded(1)[0]
	var load sync.WaitGroup
	load.Go(func() {
		for publisher.ch.Publish("", "in", false, false, persistent(body)) == nil {
		}
	})
	load.Go(func() {
		for k.ProduceSync(k.ctx, &kgo.Record{Topic: "events", Value: []byte(body)}).FirstErr() == nil {
		}
	})
	k.take(1)
	eventually(t, "the shovel's work", func() bool { return watcher.inspect("out").Messages > 300 })
	m.want(http.StatusNoContent, "DELETE vhosts/$V", "")
	watcher.wantClose(amqp.ConnectionForced)
	k.Close()
	load.Wait()

	m.want(http.StatusCreated, "PUT vhosts/$V", "")
	for range 2 {
		v := m.embedded.Broker().VHost(m.vhost)
		equal(t, "queues and groups", slices.Concat(m.queueNames(""), v.GroupNames()), nil)
		equal(t, "shovels", strings.TrimSpace(string(m.want(http.StatusOK, "GET shovels", "").body)), "[]")
		equal(t, "orphans", m.embedded.Broker().VHost("lost+found") == nil, true)
		m.embedded.Restart()
		m.base = m.embedded.HTTPURL
	}
}
