package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server/api/model"
)

// estate is the definitions of each of a migration's vhosts.
const estate = `{
"exchanges": [
  {"name": "events", "type": "topic", "durable": true, "arguments": {"alternate-exchange": "lost"}},
  {"name": "lost", "type": "fanout", "durable": true, "internal": true, "arguments": {}},
  {"name": "match", "type": "headers", "durable": true, "arguments": {}},
  {"name": "spread", "type": "x-consistent-hash", "durable": true, "arguments": {}}],
"queues": [
  {"name": "classic", "durable": true, "arguments": {"x-queue-type": "classic", "x-dead-letter-exchange": "lost"}},
  {"name": "naïve/名 +%", "durable": true, "arguments": {"x-queue-type": "classic", "x-max-priority": 5}},
  {"name": "quorum", "durable": true, "arguments": {"x-queue-type": "quorum"}},
  {"name": "stream", "durable": true, "arguments": {"x-queue-type": "stream", "x-max-age": "7D"}},
  {"name": "idle stream", "durable": true, "arguments": {"x-queue-type": "stream"}},
  {"name": "awkward", "durable": true, "arguments": {"x-queue-type": "classic"}}],
"bindings": [
  {"source": "events", "destination": "classic", "destination_type": "queue", "routing_key": "0.#", "arguments": {}},
  {"source": "events", "destination": "naïve/名 +%", "destination_type": "queue", "routing_key": "1.#", "arguments": {}},
  {"source": "events", "destination": "quorum", "destination_type": "queue", "routing_key": "2.#", "arguments": {}},
  {"source": "events", "destination": "stream", "destination_type": "queue", "routing_key": "3.#", "arguments": {}},
  {"source": "match", "destination": "spread", "destination_type": "exchange", "routing_key": "", "arguments": {"x-match": "any", "n": 7}},
  {"source": "spread", "destination": "awkward", "destination_type": "queue", "routing_key": "2", "arguments": {}}],
"policies": [
  {"name": "long", "pattern": "^(?!stream|idle)", "apply-to": "queues", "priority": 1, "definition": {"max-length": 1000000}},
  {"name": "tries", "pattern": "^quorum$", "apply-to": "quorum_queues", "priority": 2, "definition": {"delivery-limit": 5}}]
}`

// estateQueues are in the order of their binding keys.
var estateQueues = []string{"classic", "naïve/名 +%", "quorum", "stream"}

// sample is message i of a queue.
func sample(i int, user string) amqp.Publishing {
	m := amqp.Publishing{Body: fmt.Appendf(nil, "%d %s", i, pattern(i%300)), DeliveryMode: uint8(2 - i%7/6), MessageId: fmt.Sprint("id-", i)}
	if i%5000 == 1 {
		m.Body = append(m.Body, pattern(400_000)...)
	}
	if i%3 == 0 {
		m.ContentType, m.ContentEncoding, m.CorrelationId, m.ReplyTo, m.Type, m.AppId = "text/plain", "identity", "c", "replies", "order", "shop"
		m.Timestamp, m.Expiration, m.UserId = time.Unix(1_700_000_000+int64(i), 0), "86400000", user
		m.Headers = amqp.Table{
			"n": int32(i), "long": int64(i) << 33, "short": int16(-2), "ratio": 0.5, "on": true, "at": time.Unix(1_600_000_000, 0),
			"text": "é", "bytes": []byte{0, 255}, "list": []any{"a", int32(1)}, "table": amqp.Table{"inner": nil},
		}
	}
	return m
}

func sampleKey(queue, i int) string { return fmt.Sprint(queue, ".key.", i%11) }

func (m *manager) fillEstate(perQueue int) {
	m.want(http.StatusNoContent, "POST definitions/$V", estate)
	m.want(http.StatusCreated, "PUT operator-policies/$V/cap", `{"pattern":"^classic","apply-to":"queues","definition":{"max-length-bytes":4000000000}}`)
	m.want(http.StatusNoContent, "PUT vhost-limits/$V/max-queues", `{"value":50}`)
	m.putShovel("relay", here+`"src-exchange":"amq.fanout","dest-queue":"awkward"`)
	c := m.connect()
	for queue := range estateQueues {
		for i := range perQueue {
			if i < perQueue-1 {
				c.do(send("events", sampleKey(queue, i), 0, sample(i, m.user)))
			} else {
				c.publish("events", sampleKey(queue, i), sample(i, m.user))
			}
		}
	}
	m.raw().write(messageFrames(1, "awkward", awkwardProperties('L'), "a"))
	c.wantReady("awkward", 1)
}

// definitionsOf returns, in order, the entries that name one of the vhosts or users.
func (m *manager) definitionsOf(names []string) (entries []string) {
	d := ask[model.Definitions](m, "GET definitions", "")
	for i, v := range d.VHosts {
		d.VHosts[i].VHostMetadata = v.Metadata // RabbitMQ repeats only a part of it
	}
	var sections map[string]json.RawMessage
	must(m.t, json.Unmarshal([]byte(toJSON(m.t, d)), &sections))
	for kind, section := range sections {
		var all []map[string]any
		_ = json.Unmarshal(section, &all) // some are no lists
		for _, entry := range all {
			if value, ok := entry["value"].(map[string]any); ok {
				delete(value, "paused")
			}
			text := kind + " " + toJSON(m.t, entry)
			if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(text, name) }) {
				entries = append(entries, text)
			}
		}
	}
	slices.Sort(entries)
	return entries
}

func (c *client) readStream(name string, count int) []amqp.Delivery {
	c.t.Helper()
	c = c.channel()
	c.do(prefetch(1000, 0))
	all, consumer := make([]amqp.Delivery, count), c.consume(name, 0, amqp.Table{"x-stream-offset": "first"})
	for i := range all {
		all[i] = consumer.next()
		delete(all[i].Headers, "x-stream-offset")
		c.do(ack(all[i].DeliveryTag, 0))
	}
	must(c.t, c.ch.Close())
	return all
}

// content is all of a delivery that a migration has to keep.
func content(d amqp.Delivery) []any {
	if len(d.Headers) == 0 {
		d.Headers = nil
	}
	return []any{d.Exchange, d.RoutingKey, amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}}
}

// compareMessages returns how many have come twice.
func compareMessages(from, to *manager, perQueue int) (repeated int) {
	t, source, target := from.t, from.connect(), to.connect()
	for queue, name := range estateQueues[:3] {
		equal(t, "left in "+name, source.inspect(name).Messages, 0)
		got := target.takeAll(name)
		repeated += wantAllInOrder(t, got, perQueue, inFlight)
		for _, d := range got {
			var i int
			must(t, errorOf(fmt.Sscan(string(d.Body[:min(len(d.Body), 8)]), &i)))
			equal(t, "message of "+name, content(d), []any{"events", sampleKey(queue, i), sample(i, from.user)})
		}
	}
	equal(t, "length of the stream", target.inspect("stream").Messages, perQueue)
	original, copied := source.readStream("stream", perQueue), target.readStream("stream", perQueue)
	wantAllInOrder(t, copied, perQueue, 0)
	for i := range original {
		equal(t, "message of the stream", content(copied[i]), content(original[i]))
	}
	equal(t, "awkward properties", to.raw().take("awkward").properties, from.raw().echo("awkward", awkwardProperties('L'), "a").properties)
	return repeated
}

// From a RabbitMQ, if the tests are given one, this moves 200,000 messages.
func TestMigrateAWholeBroker(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("sends signals")
	}
	from, to, perQueue := setupManager(t), newWarren(t), 2000
	if externalURL != "" {
		perQueue = 16_667
	}
	vhosts, flags := []string{from.vhost, from.newVHost(), from.newVHost()}, []string{"--yes"}
	var users []*manager
	for i, name := range vhosts {
		v := from.in(name)
		v.want(http.StatusNoContent, "PUT vhosts/$V", `{"description":"a shop","tags":["eu"],"default_queue_type":"`+[]string{classic, quorum}[i%2]+`"}`)
		v.fillEstate(perQueue)
		user := v.newUser([]string{"", "monitoring", "policymaker"}[i], "^(classic|events)$")
		v.want(http.StatusCreated, "PUT topic-permissions/$V/"+user.user, `{"exchange":"events","write":"^0","read":""}`)
		v.want(http.StatusNoContent, "PUT user-limits/"+user.user+"/max-channels", `{"value":9}`)
		users, flags = append(users, user), append(flags, "--vhost", name)
	}
	total := len(vhosts) * len(estateQueues) * perQueue
	quarter := int64(total / 4 * 500) // in bytes of imports

	wire := to.behindTripwire(quarter)
	run := startMigration(from, wire.manager, flags...).reaches(wire)
	must(t, run.cmd.Process.Signal(os.Interrupt))
	run.says("Stopping")
	wire.release(true)
	run.ends(1, "interrupted")
	arrived := func() int64 { return ask[model.Overview](to, "GET overview", "").QueueTotals.Messages }
	interruptedAt := arrived()

	wire = to.behindTripwire(int64(total/2-min(total/2, int(interruptedAt))) * 500)
	run = startMigration(from, wire.manager, flags...).reaches(wire)
	must(t, run.cmd.Process.Kill())
	run.ends(-1)
	wire.release(false)
	killedAt := arrived()
	for _, name := range vhosts {
		for _, queue := range estateQueues[:3] {
			from.in(name).connect().wantConsumers(queue, 0)
		}
	}
	start := time.Now()
	startMigration(from, to, flags...).ends(0, "queues have 0 left")
	took := time.Since(start)
	startMigration(from, to, flags...).ends(0, "Moved 0 messages")

	names, repeated := slices.Clone(vhosts), 0
	for i, name := range vhosts {
		names, repeated = append(names, users[i].user), repeated+compareMessages(from.in(name), to.in(name), perQueue)
		to.in(name).awaitShovel("relay", `"state":"paused"`)
		to.in(name).as(users[i].user, users[i].password).connect().publish("events", "0", text("with the old password"))
	}
	want, got := from.definitionsOf(names), to.definitionsOf(names)
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("the target has\n%s\nand the source\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	t.Logf("%d objects, %d messages; interrupted at %d, killed at %d, the rest took %v; %d came twice", len(want), total, interruptedAt, killedAt, took, repeated)
}

// The target is a RabbitMQ, if the tests are given one.
func TestMigrateBack(t *testing.T) {
	to := setupManager(t)
	from := newWarren(t).in(to.newName("vhosts"))
	from.want(http.StatusCreated, "PUT vhosts/$V", "")
	user := to.newName("users")
	from.want(http.StatusCreated, "PUT users/"+user, `{"password":"secret","tags":""}`)
	from.want(http.StatusCreated, "PUT permissions/$V/"+user, `{"configure":"","write":"","read":".*"}`)
	from.want(http.StatusCreated, "PUT policies/$V/retry", `{"pattern":"","apply-to":"queues","definition":{"delayed-retry-type":"all"}}`)
	from.fillBacklog(amqp.Table{})
	from.connect().publish("", "orders", sample(queued+1, from.user))
	startMigration(from, to.asRabbitMQ(), "--yes", "--vhost", from.vhost).ends(0, fmt.Sprintf("Moved %d messages", queued+1))
	c := to.in(from.vhost).as(user, "secret").connect()
	got := c.takeAll("orders")
	wantAllInOrder(t, got[:queued], queued, 0)
	equal(t, "the last message", content(got[queued]), []any{"", "orders", sample(queued+1, from.user)})
}

func TestMigrateBackPushesNothingOut(t *testing.T) {
	for name, limit := range map[string]string{"max-length": "3", "max-length-bytes": "6"} {
		t.Run(name, func(t *testing.T) {
			to := setupManager(t)
			from := newWarren(t).in(to.vhost)
			from.want(http.StatusCreated, "PUT vhosts/$V", "")
			from.declare("ring")
			to.want(http.StatusCreated, "PUT operator-policies/$V/cap", `{"pattern":"","apply-to":"queues","definition":{"`+name+`":`+limit+`}}`)
			run := startMigration(from, to.asRabbitMQ(), "--yes", "--follow", "--vhost", to.vhost, "--patience", "0s")
			run.says("Following")
			bodies := numbers(15)[10:]
			from.connect().put("ring", bodies...)
			run.says("the queue is full at the target")
			c := to.connect()
			for _, body := range bodies {
				eventually(t, "a message", func() bool { return c.inspect("ring").Messages > 0 })
				c.do(ack(c.get("ring", body).DeliveryTag, 0))
			}
		})
	}
}

func TestMigrateNamesWhatWarrenLacks(t *testing.T) {
	if externalURL == "" {
		t.Skip("needs a RabbitMQ")
	}
	from, to := setupManager(t), newWarren(t)
	from.declare("q")
	from.connect().do(declareExchange("random", "x-local-random", durable, nil), bind("random", "", "q", nil), bind("amq.rabbitmq.trace", "#", "q", nil))
	from.want(http.StatusCreated, "PUT policies/$V/pcre", `{"pattern":"a(?R)?","definition":{"max-length":5}}`)
	startMigration(from, to, "--dry-run", "--vhost", from.vhost).ends(0, `a pattern in the policy "pcre"`)
	from.want(http.StatusNoContent, "DELETE policies/$V/pcre", "")
	startMigration(from, to, "--yes", "--vhost", from.vhost).ends(0,
		`the exchange type x-local-random: "random"`, `the binding from "random" to "q"`, `the binding from "amq.rabbitmq.trace" to "q"`)
	equal(t, "queues", to.in(from.vhost).queueNames(""), []string{"q"})
}
