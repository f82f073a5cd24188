package browsertest

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server/servertest"
)

func TestDeclarePublishAndSendBackADeadLetter(t *testing.T) {
	b := servertest.New(t)
	p := open(t, b.HTTPURL)
	p.see("Send your first message")
	p.ask("Add queue")
	p.fill("Name", "failed")
	p.submit("Add queue")
	p.seeIn("h1", "failed")

	p.visit("queues", "Queues")
	p.ask("Add queue")
	p.fill("Name", "orders")
	p.choose("Add to Arguments", "x-dead-letter-exchange")
	p.choose("Add to Arguments", "x-dead-letter-routing-key")
	p.fill("Dead-letter routing key", "failed")
	p.choose("Add to Arguments", "x-message-ttl")
	p.fill("Message TTL", "soon")
	p.expectFailure("api/queues/%2F/orders")
	p.click("Add queue")
	p.seeIn(".field:has([data-field=x-message-ttl]) .error", "expected a whole number")
	p.fill("Message TTL", "600000")
	p.submit("Add queue")
	p.see("600,000 ms (10 min)")

	p.visit("exchanges", "Exchanges")
	p.ask("Add exchange")
	p.fill("Name", "shop")
	p.choose("Type", "topic")
	p.submit("Add exchange")
	p.ask("Add binding")
	p.fill("Name", "orders")
	p.fill("Routing key", "order.#")
	p.submit("Bind")
	const body = `{"id":9007199254740993}` // more than a JavaScript number holds
	p.ask("Publish")
	p.fill("Routing key", "order.paid")
	p.fill("Body", body)
	p.submit("Publish")

	_, ch := dial(t, b.URL, nil)
	check(t, take(t, ch, "orders").Reject(false))
	p.visit("queues/%2F/failed", "failed")
	p.seeIn(".tabs .badge", "1")
	p.click("Messages")
	p.click("failed")
	p.seeIn("pre", "{\n  \"id\": 9007199254740993\n}")
	p.seeIn(".deaths", "rejected in orders")
	p.click("Choose message")
	p.ask("Send back")
	p.submit("Send back")
	p.see("The queue is empty.")
	if d := take(t, ch, "orders"); string(d.Body) != body || d.RoutingKey != "order.paid" {
		t.Errorf("got back %s with the key %q", d.Body, d.RoutingKey)
	}

	p.visit("topology", "Topology")
	p.seeIn(".label", "dead letters")
	p.fill("Routing key", "order.sent")
	p.seeIn(".node.lit", "orders")
	p.fill("Routing key", "refund")
	p.see("Reaches no queue. It stops at shop.")

	p.visit("exchanges/%2F/shop", "shop")
	p.ask("Unbind")
	p.submit("Unbind")
	p.see("Nothing is bound to it.")
}

func TestSearchMoveAndDestroyMessages(t *testing.T) {
	b := servertest.New(t)
	_, ch := dial(t, b.URL, nil)
	messages := make([]amqp.Publishing, 120)
	for i := range messages {
		messages[i].Body = fmt.Appendf(nil, "parcel %03d", i)
	}
	messages[0] = amqp.Publishing{Body: []byte{0xff, 'h', 'i'}, Headers: amqp.Table{"trace": int64(1<<53 + 1)}}
	fillQueue(t, ch, "parcels", messages...)
	fillQueue(t, ch, "aside")

	p := open(t, b.HTTPURL)
	p.visit("queues/%2F/parcels/messages", "parcels")
	p.click("parcels")
	p.seeIn("pre", "000000  ff 68 69")
	p.seeIn("dd", "9007199254740993")
	if saved := p.download("Download body"); !bytes.Equal(saved, messages[0].Body) {
		t.Errorf("downloaded %q", saved)
	}
	p.click("Next")
	p.see("parcel 050")
	p.until("history.back() ?? true")
	p.see("parcel 049")

	p.fill("Search bodies", "PARCEL 11")
	p.see("10 messages shown")
	p.click("Choose all on this page")
	p.ask("Move")
	p.fill("To queue", "aside")
	p.submit("Move")
	p.see("No match in 110 messages.")
	if d := take(t, ch, "aside"); string(d.Body) != "parcel 110" {
		t.Errorf("moved %q first", d.Body)
	}

	p.fill("Search bodies", "parcel 00")
	p.see("9 messages shown")
	p.click("Choose message")
	p.ask("Delete chosen")
	p.submit("Delete")
	p.see("8 messages shown")

	p.visit("queues/%2F/parcels/messages", "parcels")
	p.see("50 messages shown")
	p.click("Choose all on this page")
	p.click("Choose the whole queue")
	p.ask("Move")
	p.fill("To queue", "aside")
	p.submit("Move")
	p.see("Moved 109 messages.")

	p.visit("queues/%2F/aside", "aside")
	p.ask("Purge")
	p.see("This destroys 118 messages") // one more is unacknowledged
	p.submit("Purge")
	p.seeIn(".stat", "Ready\n0")
}

func TestMarkupInNamesAndMessagesStaysText(t *testing.T) {
	const markup = `<b id="x">a/b?c#d%</b>`
	b := servertest.New(t)
	_, ch := dial(t, b.URL, amqp.Table{"connection_name": markup})
	deaths := []any{"no table", amqp.Table{"queue": markup, "time": int64(1) << 62}}
	fillQueue(t, ch, markup, amqp.Publishing{Body: []byte(markup), Headers: amqp.Table{markup: markup, "x-death": deaths}})

	p := open(t, b.HTTPURL)
	asText := func(selector string) {
		t.Helper()
		p.seeIn(selector, markup)
		p.until(`!document.getElementById("x")`)
	}
	p.visit("connections", "Connections")
	asText("td")
	p.visit("topology", "Topology")
	asText(".node")
	p.visit("queues", "Queues")
	p.click(markup)
	asText("h1")
	p.click("Messages")
	p.click(markup)
	for _, selector := range []string{"pre", "dt", "dd", ".deaths"} {
		asText(selector)
	}
	p.expectFailure("queues/%2F/%3Cb") // a poll may come between the deletion and the next view
	p.ask("Delete")
	p.submit("Delete")
	p.see("No queues yet.")
}

func TestALargeVhostIsPagedAndDrawnAroundOneObject(t *testing.T) {
	b := servertest.New(t)
	_, ch := dial(t, b.URL, nil)
	for i := range 60 {
		name := fmt.Sprintf("tenant-%02d", i)
		_, err := ch.QueueDeclare(name, false, false, true, false, nil)
		check(t, err)
		check(t, ch.QueueBind(name, name, "amq.direct", false, nil))
	}
	call(t, b, http.MethodPost, "exchanges/%2F/amq.direct/publish", `{"routing_key":"tenant-57","payload":"","payload_encoding":"string","properties":{}}`)

	p := open(t, b.HTTPURL)
	p.visit("queues", "Queues")
	p.click("Next")
	p.see("51–60 of 60")
	p.click("Ready")
	p.see("1–50 of 60")
	p.seeIn("tbody tr:first-child", "tenant-57")
	p.fill("Search queues", "nt-1")
	p.see("10 found")
	p.do(chromedp.Reload())
	p.see("10 found")

	p.visit("topology", "Topology")
	p.seeIn(".node.centre", "amq.direct")
	p.seeIn(".node", "50 more bindings")
	p.fill("Routing key", "tenant-42")
	p.seeIn(".node.lit", "tenant-42")
	p.click("queue tenant-42")
	p.seeIn(".node.centre", "tenant-42")
}
