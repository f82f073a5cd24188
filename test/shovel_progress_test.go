package test

import (
	"fmt"
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server/api/model"
)

// setupRemoteShovel returns a Warren to run a shovel, the broker under test as its source, and the keys of both ends.
func setupRemoteShovel(t *testing.T) (near, far *manager, keys string) {
	far = setupManager(t)
	return newWarren(t), far, fmt.Sprintf(`"src-uri":%q,"dest-uri":"amqp://","dest-queue":"out","reconnect-delay":1,`, far.url)
}

// whilePaused pauses the shovel "s", and resumes it.
func (m *manager) whilePaused(do func()) {
	m.t.Helper()
	m.want(http.StatusNoContent, "PUT warren/shovels/$V/s/paused", "")
	do()
	m.want(http.StatusNoContent, "DELETE warren/shovels/$V/s/paused", "")
}

func TestShovelKeepsItsPlaceInAStream(t *testing.T) {
	warrenOnly(t, "RabbitMQ cannot pause a shovel")
	m := setupManager(t)
	c := m.connect()
	from, to := c.queue(amqp.Table{"x-queue-type": "stream"}), c.queue()
	c.put(from, "skipped", "a", "b")
	m.putShovel("s", fmt.Sprintf(here+`"src-queue":%q,"dest-queue":%q,"src-consumer-args":{"x-stream-offset":1},"src-delete-after":3`, from, to))
	m.awaitShovel("s", `"forwarded":2`)
	m.want(http.StatusNoContent, "PUT warren/shovels/$V/s/paused", "")
	c.put(from, "c", "one too many")
	m.want(http.StatusNoContent, "DELETE warren/shovels/$V/s/paused", "")
	m.awaitNoShovel("s")
	c.wantQueue(to, "a", "b", "c")
}

func TestShovelSkipsNothingOfAStreamAcrossRestarts(t *testing.T) {
	near, far, keys := setupRemoteShovel(t)
	c := far.connect()
	from := c.queue(streamType)
	c.put(from, "before the shovel")
	near.putShovel("s", keys+fmt.Sprintf(`"src-queue":%q`, from))
	near.awaitShovel("s", `"state":"running"`)
	for _, body := range []string{"before any has moved", "later"} {
		must(t, near.embedded.Close())
		c.put(from, body)
		out := near.restart()
		near.awaitShovel("s", `"forwarded":1,`)
		out.wantQueue("out", body)
	}
}

func TestShovelReadsAStreamThatIsMadeAnewFromItsStart(t *testing.T) {
	near, far, keys := setupRemoteShovel(t)
	c := far.connect()
	from := c.queue(streamType)
	c.put(from, "a", "b")
	near.putShovel("s", keys+fmt.Sprintf(`"src-queue":%q,"src-consumer-args":{"x-stream-offset":"first"}`, from))
	near.awaitShovel("s", `"forwarded":2,`)
	for i, bodies := range [][]string{{"c", "d", "longer"}, {"shorter"}} {
		near.whilePaused(func() {
			c.do(deleteQueue(from, 0), declareQueue(from, durable, streamType))
			c.put(from, bodies...)
		})
		near.awaitShovel("s", fmt.Sprintf(`"forwarded":%d,`, 5+i))
	}
	near.connect().wantQueue("out", "a", "b", "c", "d", "longer", "shorter")
}

func TestShovelWaitsForAStreamAndTakesAllOfIt(t *testing.T) {
	near, far, keys := setupRemoteShovel(t)
	near.putShovel("s", keys+`"src-queue":"log","src-consumer-args":{"x-stream-offset":"next"}`)
	near.awaitShovel("s", "no queue 'log'")
	near.whilePaused(func() {
		c := far.connect()
		c.do(declareQueue("log", durable, streamType))
		c.put("log", "a")
	})
	near.awaitShovel("s", `"forwarded":1,`)
}

func TestShovelForgetsItsPlaceOnlyWithItsSource(t *testing.T) {
	warrenOnly(t, "RabbitMQ's shovels keep no place")
	m := setupManager(t)
	c := m.connect()
	first, second, to := c.queue(streamType), c.queue(streamType), c.queue()
	c.put(first, "a")
	c.put(second, "b")
	set := func(status int, from, more string, want string) {
		t.Helper()
		m.want(status, "PUT parameters/shovel/$V/s",
			fmt.Sprintf(`{"value":{`+here+`"src-queue":%q,"dest-queue":%q,"src-consumer-args":{"x-stream-offset":"first"}%s}}`, from, to, more))
		m.awaitShovel("s", `"forwarded":1,`)
		c.wantQueue(to, want)
	}
	set(http.StatusCreated, first, "", "a")
	set(http.StatusNoContent, second, "", "b")
	m.want(http.StatusNoContent, "DELETE parameters/shovel/$V/s", "")
	eventually(t, "nothing to be stored", func() bool { return len(m.embedded.Broker().Parameters()) == 0 })
	set(http.StatusCreated, second, "", "b")
	m.want(http.StatusNoContent, "PUT warren/shovels/$V/s/paused", "")
	c.put(second, "c")
	set(http.StatusNoContent, second, `,"src-prefetch-count":5`, "c")
}

func TestShovelKeepsItsCountAcrossARestart(t *testing.T) {
	warrenOnly(t, "restarts the broker")
	m := setupManager(t)
	m.declare("a")
	m.connect().put("a", "1")
	m.putShovel("s", here+`"src-queue":"a","dest-queue":"b","src-delete-after":2`)
	m.awaitShovel("s", `"forwarded":1,`)
	c := m.restart()
	c.put("a", "2", "3")
	m.awaitNoShovel("s")
	c.wantQueue("b", "1", "2")
}

func TestShovelFromARemoteExchangeHoldsFewLargeMessagesAndMissesNone(t *testing.T) {
	const total, mayHold = 64, 56 // with what the sockets buffer
	near, far, keys := setupRemoteShovel(t)
	c := far.connect()
	near.putShovel("s", keys+`"src-exchange":"amq.fanout"`)
	near.awaitShovel("s", `"state":"running"`)
	tap := far.queueNames("")[0]
	near.whilePaused(func() {
		for _, id := range numbers(total) {
			c.publish("amq.fanout", "", amqp.Publishing{MessageId: id, Body: make([]byte, 1<<20)})
		}
		near.embedded.Broker().Store().SetMemoryAlarm(true)
	})
	near.awaitShovel("s", `"blocked_status":"blocked"`)
	// RabbitMQ counts as delivered what waits for its socket.
	if left := c.settledDepth(tap); externalURL == "" && left < total-mayHold {
		t.Errorf("it holds %d messages of 1 MiB", total-left)
	}
	near.embedded.Broker().Store().SetMemoryAlarm(false)
	near.awaitShovel("s", fmt.Sprintf(`"forwarded":%d,`, total))
	near.want(http.StatusNoContent, "DELETE parameters/shovel/$V/s", "")
	eventually(t, "the shovel's queue to go", func() bool { return len(far.queueNames("")) == 0 })
}

func TestShovelFromALocalExchangeKeepsWhatWaits(t *testing.T) {
	warrenOnly(t, "restarts the broker")
	m := setupManager(t)
	m.putShovel("s", here+`"src-exchange":"amq.fanout","dest-queue":"out","dest-predeclared":true`)
	m.awaitShovel("s", "no queue 'out'")
	m.connect().publish("amq.fanout", "", amqp.Publishing{Body: []byte("before a restart"), DeliveryMode: amqp.Persistent})
	c := m.restart()
	m.whilePaused(func() {
		c.publish("amq.fanout", "", text("in a pause"))
		exported := ask[model.Definitions](m, "GET definitions/$V", "")
		equal(t, "exported queues, bindings and parameters", []int{len(exported.Queues), len(exported.Bindings), len(exported.Parameters)}, []int{0, 0, 1})
		m.declare("out")
	})
	m.awaitShovel("s", `"forwarded":2,`)
	c.wantQueue("out", "before a restart", "in a pause")
	m.want(http.StatusNoContent, "DELETE parameters/shovel/$V/s", "")
	eventually(t, "the shovel's queue to go", func() bool { return len(m.queueNames("")) == 1 })
}
