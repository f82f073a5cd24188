package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
)

// here is the keys of a shovel within the test's vhost.
const here = `"src-uri":"amqp:///$V","dest-uri":"amqp:///$V",`

func (m *manager) putShovel(name, keys string) {
	m.t.Helper()
	m.want(http.StatusCreated, "PUT parameters/shovel/$V/"+name, `{"value":{`+keys+`}}`)
}

// awaitShovel waits until the status of a shovel has all the words.
func (m *manager) awaitShovel(name string, words ...string) {
	m.t.Helper()
	var status string
	if !poll(func() bool {
		status = string(m.send(http.MethodGet, "shovels/$V?name="+name, "").body)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(status, word) })
	}) {
		m.t.Fatalf("the status is %s, want %q in it", status, words)
	}
}

func (m *manager) awaitNoShovel(name string) {
	m.t.Helper()
	eventually(m.t, "the shovel's deletion", func() bool {
		return m.send(http.MethodGet, "parameters/shovel/$V/"+name, "").status == http.StatusNotFound
	})
}

// awkwardProperties are what amqp091-go would change: a cluster id, a priority of 0,
// an empty string, and headers of every type that are out of order and have one name twice.
func awkwardProperties(long byte) []byte {
	const contentType, headers, priority, timestamp, clusterID = 1 << 15, 1 << 13, 1 << 11, 1 << 6, 1 << 2
	table := sized(
		field("z", 't', u8(1)), field("y", 'b', u8(0xFE)), field("x", 'B', u8(0xFE)), field("w", 's', u16(2)), field("v", 'u', u16(3)),
		field("u", 'I', u32(4)), field("t", 'i', u32(5)), field("s", long, u64(minusTwo)), field("r", 'f', u32(0x3FC00000)),
		field("q", 'd', u64(0x4002<<48)), field("p", 'D', append(u8(2), u32(12345)...)), field("o", 'S', sized([]byte("\xff\x00"))),
		field("n", 'x', sized([]byte{0, 1})), field("m", 'T', u64(1_700_000_000)), field("l", 'V', nil),
		field("k", 'A', sized(u8('t'), u8(1), u8('A'), sized())), field("j", 'F', sized(field("b", 'V', nil), field("a", 'V', nil))), field("z", 'V', nil),
	)
	return slices.Concat(u16(contentType|headers|priority|timestamp|clusterID), shortString(""), table, u8(0), u64(0), shortString("c1"))
}

func (r *rawClient) take(queue string) rawContent {
	r.t.Helper()
	r.write(getFrame(1, queue))
	r.expect(1, basicGetOk)
	return r.content()
}

func TestShovelMovesInOrderBetweenBrokers(t *testing.T) {
	m := setupManager(t)
	far, c := newWarren(t).connect(), m.connect()
	from := c.queue(amqp.Table{"x-queue-type": quorum})
	c.put(from, numbers(2500)...)
	c.publish("", from, amqp.Publishing{Body: pattern(300_000)})
	m.putShovel("s", fmt.Sprintf(`"src-uri":"amqp:///$V","src-queue":%q,"dest-uri":[%q],"dest-queue":"far","dest-queue-args":{"x-max-length":9999}`, from, far.url+"%2F"))
	m.awaitShovel("s", `"state":"running"`, `"forwarded":2501`)
	far.do(declareQueue("far", durable, amqp.Table{"x-max-length": 9999}))
	far.wantQueue("far", append(numbers(2500), string(pattern(300_000)))...)
	m.want(http.StatusNoContent, "DELETE parameters/shovel/$V/s", "")
	c.wantConsumers(from, 0)
	c.wantQueue(from)
}

func TestShovelKeepsPropertiesByteForByte(t *testing.T) {
	warrenOnly(t, "RabbitMQ does not promise it")
	m := setupManager(t)
	c := m.connect()
	from, to, r := c.queue(), c.queue(), m.raw()
	m.putShovel("s", fmt.Sprintf(here+`"src-queue":%q,"dest-queue":%q`, from, to))
	r.write(messageFrames(1, from, awkwardProperties('l'), "a"), messageFrames(1, from, noProperties, "b"))
	c.wantReady(to, 2)
	equal(t, "properties", r.take(to).properties, awkwardProperties('l'))
	equal(t, "no properties", r.take(to).properties, noProperties)
}

func TestShovelBetweenExchanges(t *testing.T) {
	m := setupManager(t)
	c := m.connect()
	to := c.boundQueue("amq.direct", "eu.paid")
	m.putShovel("s", here+`"src-exchange":"amq.topic","src-exchange-key":"eu.#","dest-exchange":"amq.direct",
		"dest-publish-properties":{"app_id":"relay"},"dest-add-forward-headers":true,"dest-add-timestamp-header":true`)
	m.awaitShovel("s", `"state":"running"`)
	c.publish("amq.topic", "us.paid", text("not taken"))
	c.publish("amq.topic", "eu.other", text("not routed"))
	c.publish("amq.topic", "eu.paid", withHeaders("a", amqp.Table{"own": "kept"}))
	d := c.get(to, "a")
	hop := d.Headers["x-shovelled"].([]any)[0].(amqp.Table)
	_, stamped := d.Headers["x-shovelled-timestamp"].(int64)
	equal(t, "message", []any{d.AppId, d.Headers["own"], hop["shovel-name"], hop["src-exchange"], stamped}, []any{"relay", "kept", "s", "amq.topic", true})
	warrenOnly(t, "RabbitMQ does not count what is unroutable")
	m.awaitShovel("s", `"unroutable":1`)
}

func TestShovelDeletesItselfHavingTakenNoMore(t *testing.T) {
	warrenOnly(t, "RabbitMQ does not promise to take no more")
	m := setupManager(t)
	c := m.connect()
	for after, moved := range map[string]int{`0`: 0, `3`: 3, `"250"`: 250, `"queue-length"`: 300} {
		from, to := c.queue(amqp.Table{"x-queue-type": quorum, "x-delivery-limit": 0}), c.queue()
		c.put(from, numbers(300)...)
		m.putShovel("s", fmt.Sprintf(here+`"src-queue":%q,"dest-queue":%q,"src-prefetch-count":40,"src-delete-after":%s`, from, to, after))
		m.awaitNoShovel("s")
		equal(t, "moved and left", [2][]string{bodiesOf(c.drain(to)), bodiesOf(c.drain(from))},
			[2][]string{append([]string(nil), numbers(300)[:moved]...), append([]string(nil), numbers(300)[moved:]...)})
	}
}

// With a delivery limit of 0, the source drops whatever is given back.
func TestShovelGivesNothingBackWhenPausedOrBlocked(t *testing.T) {
	warrenOnly(t, "RabbitMQ cannot pause a shovel")
	m := setupManager(t)
	c := m.connect()
	from := c.queue(amqp.Table{"x-queue-type": quorum, "x-delivery-limit": 0})
	to := c.queue(amqp.Table{"x-max-length": 5, "x-overflow": "reject-publish"})
	c.put(from, numbers(5000)...)
	m.putShovel("s", fmt.Sprintf(here+`"src-queue":%q,"dest-queue":%q,"src-prefetch-count":20,"reconnect-delay":1`, from, to))
	m.awaitShovel("s", `"blocked_status":"blocked"`, `"forwarded":5,`)
	m.want(http.StatusNoContent, "DELETE queues/$V/"+to, "")
	m.awaitShovel("s", "has no queue")

	// It declares the queue again, with no limit.
	m.awaitShovel("s", `"state":"running"`)
	for range 3 {
		m.want(http.StatusNoContent, "PUT warren/shovels/$V/s/paused", "")
		m.awaitShovel("s", `"state":"paused"`)
		equal(t, "consumers", c.inspect(from).Consumers, 0)
		m.want(http.StatusNoContent, "DELETE warren/shovels/$V/s/paused", "")
		m.awaitShovel("s", `"state":"running"`)
		m.want(http.StatusNoContent, "DELETE shovels/vhost/$V/s/restart", "")
	}
	m.awaitShovel("s", `"forwarded":5000`)
	c.wantQueue(to, numbers(5000)[5:]...)
}

func TestShovelOutlastsRestartsOfBothBrokers(t *testing.T) {
	warrenOnly(t, "restarts the broker")
	m := setupManager(t)
	far := embed(t)
	m.declare("near")
	m.putShovel("s", fmt.Sprintf(`"src-uri":"amqp:///$V","src-queue":"near","dest-uri":%q,"dest-queue":"far","reconnect-delay":1`, far.url))
	m.putShovel("idle", here+`"src-queue":"a","dest-queue":"b","paused":true`)
	m.connect().put("near", "a")
	m.awaitShovel("s", `"forwarded":1`)
	must(t, far.embedded.Close())
	m.connect().put("near", "b")
	m.awaitShovel("s", `"state":"terminated"`, "at the destination")
	m.restart().put("near", "c")
	m.awaitShovel("idle", `"state":"paused"`)
	far.restart().wantQueue("far", "a", "b", "c")
}

func TestShovelKeepsARefusedUserIDInAHeader(t *testing.T) {
	warrenOnly(t, "the header is Warren's")
	m := setupManager(t)
	c, relay := m.connect(), m.newUser("", ".*")
	from, to := c.queue(), c.queue()
	c.publish("", from, text("a"), text("b"), amqp.Publishing{Body: []byte("c"), UserId: "guest"})
	relay.connect().publish("", from, amqp.Publishing{Body: []byte("d"), UserId: relay.user}, withHeaders("e", amqp.Table{"CC": []any{"cc"}}))
	m.declare("cc")
	m.putShovel("s", fmt.Sprintf(`"src-uri":"amqp:///$V","src-queue":%q,"dest-uri":%q,"dest-queue":%q`, from, relay.url, to))
	got := c.wantQueue(to, "a", "b", "c", "d", "e")
	equal(t, "user ids", []any{got[2].UserId, got[2].Headers, got[3].UserId}, []any{"", amqp.Table{"x-original-user-id": "guest"}, relay.user})
	c.wantQueue("cc")
}

func TestShovelOverTLSWithACertificate(t *testing.T) {
	warrenOnly(t, "needs files on the broker's host")
	m, p := setupManager(t), newPKI(t)
	p.files.VerifyPeer = true
	far := p.start(func(c *server.Config) {
		c.Mechanisms, c.CertificateUser = []string{"EXTERNAL"}, server.CertificateUser{From: server.CommonName}
	})
	far.addUser("broker")
	keys := `"src-uri":"amqp:///$V","src-queue":"near","dest-queue":"far","dest-uri":"amqps://` + far.embedded.Addr(server.AMQPS).String()
	m.putShovel("untrusting", keys+`"`)
	m.awaitShovel("untrusting", "certificate signed by unknown authority")
	m.putShovel("s", keys+fmt.Sprintf(`?auth_mechanism=external&cacertfile=%s&certfile=%s&keyfile=%s"`, p.files.CAFile, p.files.CertFile, p.files.KeyFile))
	m.post("near", "a")
	m.awaitShovel("s", `"forwarded":1`)
}

func TestShovelsThroughRabbitHole(t *testing.T) {
	m := setupManager(t)
	h, uri := m.hole(), rabbithole.URISet{"amqp:///" + m.vhost}
	given := rabbithole.ShovelDefinition{
		SourceURI: uri, SourceProtocol: "amqp091", SourceQueue: "a", SourceDeleteAfter: "never", SourcePrefetchCount: 10,
		DestinationURI: uri, DestinationProtocol: "amqp091", DestinationQueue: "b", AckMode: "on-confirm", ReconnectDelay: 1,
	}
	h.ok(h.DeclareShovel(m.vhost, "s", given))
	got, err := h.GetShovel(m.vhost, "s")
	must(t, err)
	equal(t, "definition", got.Definition, given)
	m.awaitShovel("s", `"state":"running"`, `"type":"dynamic"`, `"src_queue":"a"`)
	h.has("statuses", 1, listOf(h.ListShovelStatus(m.vhost)))

	exported := m.want(http.StatusOK, "GET definitions/$V", "", `"component":"shovel"`).body
	h.ok(h.DeleteShovel(m.vhost, "s"))
	m.want(http.StatusNoContent, "POST definitions/$V", string(exported))
	m.awaitShovel("s", `"state":"running"`)
	m.want(http.StatusNoContent, "DELETE shovels/vhost/$V/s", "")
	m.awaitNoShovel("s")
}

func TestShovelDefinitionsAreChecked(t *testing.T) {
	warrenOnly(t, "the texts are Warren's")
	m := setupManager(t)
	const queues = `"src-queue":"a","dest-queue":"b",`
	for keys, reason := range map[string]string{
		`"src-uri":"amqp://"`:                                              "dest-uri: it is missing",
		here + `"dest-queue":"b"`:                                          "src-queue: give either",
		here + `"src-queue":"a","dest-queue":"a"`:                          "round for ever",
		here + `"src-exchange":"x"`:                                        "round for ever",
		here + `"src-exchange":"x","delete-after":"queue-length"`:          "no queue-length",
		here + queues + `"dest-exchange":"x"`:                              "not both",
		here + queues + `"src-protocol":"amqp10","src-address":"a"`:        "only amqp091",
		here + queues + `"ack-mode":"maybe"`:                               "ack-mode: expected",
		here + queues + `"src-delete-after":-1`:                            "src-delete-after: expected",
		here + queues + `"src-prefetch-count":70000`:                       "src-prefetch-count: expected",
		here + queues + `"reconnect-delay":"soon"`:                         "reconnect-delay: expected",
		here + queues + `"dest-publish-properties":{"priority":300}`:       "dest-publish-properties.priority",
		here + queues + `"dest_queue":"c"`:                                 "'dest_queue' is not a key",
		queues + `"src-uri":[],"dest-uri":"amqp://"`:                       "src-uri: expected 1 to",
		queues + `"src-uri":"amqp://","dest-uri":"http://u:hunter2@h"`:     "dest-uri: expected amqp[s]",
		queues + `"src-uri":"amqp://u:hunter2/@h","dest-uri":"amqp://"`:    "percent-encoded",
		queues + `"src-uri":"amqp://u:12/hunter2@h","dest-uri":"amqp://"`:  "percent-encoded",
		queues + `"src-uri":"amqp://?heartbeat=long","dest-uri":"amqp://"`: "heartbeat",
	} {
		if a := m.want(http.StatusBadRequest, "PUT parameters/shovel/$V/s", `{"value":{`+keys+`}}`, reason); strings.Contains(string(a.body), "hunter2") {
			t.Errorf("%s shows the password", a.body)
		}
	}
	m.want(http.StatusBadRequest, "POST definitions/$V", `{"parameters":[{"component":"shovel","name":"s","value":{`+here+`"dest-queue":"b"}}]}`, "parameters[0] 's'")
	equal(t, "shovels", len(ask[[]model.Shovel](m, "GET shovels", "")), 0)
}

func TestShovelWaitsOutAnAlarm(t *testing.T) {
	warrenOnly(t, "raises an alarm")
	m := setupManager(t)
	m.declare("a")
	m.post("a", "m")
	store := m.embedded.Broker().Store()
	store.SetMemoryAlarm(true)
	m.putShovel("s", here+`"src-queue":"a","dest-queue":"b"`)
	m.awaitShovel("s", `"blocked_status":"blocked"`, `"forwarded":0`)
	store.SetMemoryAlarm(false)
	m.awaitShovel("s", `"blocked_status":"running"`, `"forwarded":1`)
}

// settledDepth returns a queue's ready messages, once their number has stopped changing.
func (c *client) settledDepth(queue string) int {
	c.t.Helper()
	depth, since := -1, time.Now()
	eventually(c.t, "the queue to settle", func() bool {
		if now := c.inspect(queue).Messages; now != depth {
			depth, since = now, time.Now()
		}
		return time.Since(since) > 300*time.Millisecond
	})
	return depth
}

// What a shovel holds is in the broker's memory, whose alarm would stop it from ever delivering.
func TestShovelHoldsFewLargeMessages(t *testing.T) {
	warrenOnly(t, "RabbitMQ's shovels count only messages")
	const total, prefetch, mayHold = 64, 60, 40
	m := setupManager(t)
	c := m.connect()
	from, to := c.queue(amqp.Table{"x-queue-type": quorum, "x-delivery-limit": 0}), c.queue()
	for _, id := range numbers(total) {
		c.publish("", from, amqp.Publishing{MessageId: id, Body: make([]byte, 1<<20)})
	}
	store := m.embedded.Broker().Store()
	store.SetMemoryAlarm(true)
	m.putShovel("s", fmt.Sprintf(here+`"src-queue":%q,"dest-queue":%q,"src-prefetch-count":%d,"src-delete-after":%[3]d`, from, to, prefetch))
	m.awaitShovel("s", `"blocked_status":"blocked"`)
	if left := c.settledDepth(from); left < total-mayHold {
		t.Errorf("it holds %d messages of 1 MiB", total-left)
	}
	store.SetMemoryAlarm(false)
	m.awaitNoShovel("s")
	moved, ids := c.drain(to), []string{}
	for _, d := range append(moved, c.drain(from)...) {
		ids = append(ids, d.MessageId)
	}
	equal(t, "moved, and all", []any{len(moved), ids}, []any{prefetch, numbers(total)})
}

func TestShovelTriesEachURIAndWaitsToBeRestarted(t *testing.T) {
	warrenOnly(t, "the texts are Warren's")
	m := setupManager(t)
	m.putShovel("s", `"src-uri":["amqp:///absent","amqp:///$V"],"src-queue":"a","src-predeclared":true,"reconnect-delay":0,"dest-uri":"amqp:///$V","dest-queue":"b"`)
	m.awaitShovel("s", `"state":"terminated"`, "at the source: NOT_FOUND - no queue 'a'", "declare it")
	m.declare("a")
	m.post("a", "m")
	m.want(http.StatusNoContent, "DELETE shovels/vhost/$V/s/restart", "")
	m.awaitShovel("s", `"forwarded":1`, `"src_uri":"amqp:///`+m.vhost)
}
