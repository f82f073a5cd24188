package test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
)

func TestAPIPublishAndGet(t *testing.T) {
	m := setupManager(t)
	m.declare("q")
	const properties = `{"content_type":"text/plain","headers":{"n":1},"delivery_mode":2,"priority":3,"message_id":"id","timestamp":5}`
	message := `{"routing_key":"q","payload":"/wA=","payload_encoding":"base64","properties":` + properties + `}`
	m.want(http.StatusOK, "POST exchanges/$V/amq.direct/publish", message, `"routed":false`)
	m.want(http.StatusNotFound, "POST exchanges/$V/absent/publish", message)
	m.want(http.StatusOK, "POST exchanges/$V/amq.default/publish", message, `"routed":true`)
	m.post("q", "second")

	got := ask[[]model.Got](m, "POST queues/$V/q/get", `{"count":"5","ackmode":"ack_requeue_true","encoding":"auto","truncate":3}`)
	equal(t, "payloads", []string{got[0].Payload, got[0].PayloadEncoding, got[1].Payload, got[1].PayloadEncoding}, []string{"/wA=", "base64", "sec", "string"})
	equal(t, "counts", []int{len(got), int(got[0].MessageCount), got[1].PayloadBytes}, []int{2, 1, 6})
	equal(t, "properties", toJSON(t, got[0].Properties), properties)

	c := m.connect()
	c.wantReady("q", 2)
	d := c.get("q", "\xff\x00")
	equal(t, "as a client sees it", []any{d.Redelivered, d.Priority, d.Timestamp.Unix(), d.Headers["n"]}, []any{true, uint8(3), int64(5), int64(1)})
	m.want(http.StatusOK, "POST queues/$V/q/get", `{"count":1,"ackmode":"ack_requeue_false","encoding":"base64"}`, `"c2Vjb25k"`)
	m.post("q", "purged")
	m.want(http.StatusNoContent, "DELETE queues/$V/q/contents", "")
	c.wantQueue("q")
}

func TestAPIPublishIsRefusedRatherThanLost(t *testing.T) {
	warrenOnly(t, "needs an alarm")
	m := setupManager(t, func(c *server.Config) { c.MaxMessageSize = 10 })
	m.want(http.StatusCreated, "PUT queues/$V/q", `{"arguments":{"x-max-length":0,"x-overflow":"reject-publish"}}`)
	const publish = "POST exchanges/$V/amq.default/publish"
	m.want(http.StatusBadRequest, publish, `{"routing_key":"q","payload":"x"}`, "full")
	m.want(http.StatusBadRequest, publish, `{"routing_key":"q","payload":"eleven long"}`, "limit of 10")
}

func TestAPIUnderAnAlarm(t *testing.T) {
	warrenOnly(t, "needs an alarm")
	m := setupManager(t, func(c *server.Config) { c.DiskFreeLimit = 1 << 60 })
	eventually(t, "the alarm", func() bool { return slices.Contains(ask[model.Overview](m, "GET overview", "").Alarms, "disk") })
	m.want(http.StatusServiceUnavailable, "POST exchanges/$V/amq.default/publish", `{"routing_key":"q","payload":"x"}`, "low on disk")
	m.want(http.StatusServiceUnavailable, "GET health/checks/alarms", "", `"status":"failed"`, `"resource":"disk"`)
	m.want(http.StatusOK, "GET warren/attention", "", `"kind":"alarm"`)
	m.want(http.StatusOK, "GET /readyz", "")
}

func (m *manager) peek(queue, query string) (page model.PeekPage, payloads []string) {
	m.t.Helper()
	page = ask[model.PeekPage](m, "GET warren/queues/$V/"+queue+"/messages?"+query, "")
	for _, item := range page.Items {
		payloads = append(payloads, item.Payload)
	}
	return page, payloads
}

func TestAPIPeek(t *testing.T) {
	warrenOnly(t, "peeking")
	m := setupManager(t, func(c *server.Config) { c.QueueMemory = 1 })
	c, bodies := m.connect(), numbers(1200)
	m.declare("q")
	c.put("q", bodies...)
	var seen []string
	for cursor, pages := "", 1; ; pages++ {
		page, payloads := m.peek("q", "limit=400&cursor="+cursor)
		if seen, cursor = append(seen, payloads...), page.Next; cursor == "" {
			equal(t, "pages", pages, 3)
			break
		}
	}
	equal(t, "peeked", seen, bodies)
	for _, d := range c.wantQueue("q", bodies...) {
		equal(t, "redelivered", d.Redelivered, false)
	}
}

func TestAPIPeekSearches(t *testing.T) {
	warrenOnly(t, "peeking")
	m := setupManager(t)
	c := m.connect()
	m.declare("q")
	c.publish("", "q", text("held"), text("CAFÉ au lait"), withHeaders("by header", amqp.Table{"order": int32(4711)}), amqp.Publishing{MessageId: "Id-9", Body: []byte("by id")})
	c.get("q", "held")
	for search, want := range map[string][]string{"caf%C3%A9": {"CAFÉ au lait"}, "4711": {"by header"}, "id-9": {"by id"}, "nowhere": nil} {
		var found []string
		for page := (model.PeekPage{Next: "&"}); page.Next != ""; {
			var payloads []string
			page, payloads = m.peek("q", "search="+search+"&cursor="+page.Next)
			found = append(found, payloads...)
		}
		equal(t, search, found, want)
	}
	page, payloads := m.peek("q", "truncate=4")
	equal(t, "states", []string{page.Items[0].State, page.Items[1].State}, []string{"unacked", "ready"})
	equal(t, "cut between characters", payloads[1], "CAF")
	_, payloads = m.peek("q", "limit=1&cursor="+page.Items[2].ID)
	equal(t, "from an id", payloads, []string{"by header"})
}

func TestAPIMove(t *testing.T) {
	warrenOnly(t, "moving")
	m := setupManager(t)
	m.declare("dead", "other")
	m.want(http.StatusCreated, "PUT queues/$V/work", `{"durable":true,"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"dead"}}`)
	m.post("work", "a", "b", "c")
	m.want(http.StatusOK, "POST queues/$V/work/get", `{"count":3,"ackmode":"reject_requeue_false"}`)
	c := m.connect()
	c.wantReady("dead", 3)
	m.want(http.StatusOK, "GET queues/$V/work", "", `"dead_letter_exchange":""`, `"dead_letter_routing_key":"dead"`)
	eventually(t, "the count of dead letters", func() bool { return ask[model.Queue](m, "GET queues/$V/work", "").DeadLettered.Rejected == 3 })
	m.post("dead", "stray")
	page, _ := m.peek("dead", "")
	move := func(given model.Move) model.Moved {
		return ask[model.Moved](m, "POST warren/queues/$V/dead/move", toJSON(t, given))
	}
	equal(t, "deleted", move(model.Move{IDs: []string{page.Items[0].ID}, Delete: true}), model.Moved{Moved: 1})
	equal(t, "moved", move(model.Move{IDs: []string{page.Items[0].ID, page.Items[1].ID}, To: "other"}), model.Moved{Moved: 1})
	equal(t, "sent back", move(model.Move{All: true, ToOrigin: true}), model.Moved{Moved: 1, NoOrigin: 1})
	m.want(http.StatusNotFound, "POST warren/queues/$V/dead/move", `{"all":true,"to":"absent"}`)
	c.wantQueue("other", "b")
	c.wantQueue("work", "c")
	c.wantQueue("dead", "stray")
}

func TestAPIExplain(t *testing.T) {
	warrenOnly(t, "explaining")
	m := setupManager(t)
	m.declare("q")
	m.want(http.StatusCreated, "PUT exchanges/$V/x", `{"type":"topic","arguments":{"alternate-exchange":"amq.fanout"}}`)
	m.want(http.StatusCreated, "POST bindings/$V/e/x/e/amq.headers", `{"routing_key":"a.*"}`)
	m.want(http.StatusCreated, "POST bindings/$V/e/amq.headers/q/q", `{"arguments":{"n":1}}`)
	for body, want := range map[string]string{
		`{"routing_key":"a.b","headers":{"n":1}}`: "x binding amq.headers, amq.headers binding q; queues q; ends ",
		`{"routing_key":"a.b"}`:                   "x binding amq.headers; queues ; ends amq.headers",
		`{"routing_key":"b"}`:                     "x alternate amq.fanout; queues ; ends amq.fanout",
	} {
		got := ask[model.Explanation](m, "POST warren/exchanges/$V/x/explain", body)
		var hops []string
		for _, hop := range got.Hops {
			hops = append(hops, hop.Source+" "+hop.Via+" "+hop.Destination)
		}
		equal(t, body, strings.Join(hops, ", ")+"; queues "+strings.Join(got.Queues, " ")+"; ends "+strings.Join(got.DeadEnds, " "), want)
	}
	equal(t, "published", ask[model.Queue](m, "GET queues/$V/q", "").Messages, 0)
}

func TestAPICountsAreExact(t *testing.T) {
	warrenOnly(t, "RabbitMQ's counts lag")
	m := setupManager(t)
	m.declare("q")
	c := m.connect()
	c.put("q", "a", "b")
	m.post("q", "c")
	c.get("q", "a")
	c.routes("amq.direct", "astray", text("d"))

	q := ask[model.Queue](m, "GET queues/$V/q", "")
	equal(t, "queue", []int64{q.Messages, q.MessagesReady, q.MessagesUnacked, q.MessageStats.Publish, q.MessageStats.DeliverGet}, []int64{3, 2, 1, 3, 1})
	o := ask[model.Overview](m, "GET overview", "")
	equal(t, "overview", []int64{o.QueueTotals.Messages, o.MessageStats.Publish, o.MessageStats.ReturnUnroutable}, []int64{3, 4, 1})
	equal(t, "unroutable key", ask[model.Exchange](m, "GET exchanges/$V/amq.direct", "").UnroutableKeys[0].RoutingKey, "astray")
	found := ask[[]model.Attention](m, "GET warren/attention/$V", "")
	equal(t, "attention", []string{found[0].Kind, found[0].Name, found[1].Detail}, []string{"unroutable", "amq.direct", "It holds 2 messages and has no consumer."})
	m.want(http.StatusOK, "GET /metrics", "", `rabbitmq_queue_messages_ready{queue="q",vhost="`+m.vhost+`"} 2`,
		`rabbitmq_global_messages_received_total{protocol="amqp091"} 4`, "rabbitmq_connections 1\n")

	eventually(t, "a rate", func() bool {
		q = ask[model.Queue](m, "GET queues/$V/q?msg_rates_age=60", "")
		return q.MessageStats.PublishDetails.Rate > 0 && q.MessageStats.PublishDetails.Samples[0].Sample == 3
	})
}

func TestAPIBackup(t *testing.T) {
	warrenOnly(t, "backups")
	m := setupManager(t)
	m.declare("q")
	m.connect().publish("", "q", persistent("saved"))
	dir := t.TempDir()
	for archive := tar.NewReader(bytes.NewReader(m.want(http.StatusOK, "GET warren/backup", "").body)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		data, err := io.ReadAll(archive)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, header.Name), data, 0o600))
	}
	restored := newBroker(t, func(c *server.Config) { c.DataDir = dir })
	restored.url += m.vhost
	restored.connect().wantQueue("q", "saved")
}
