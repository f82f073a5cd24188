package browsertest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/server/servertest"
)

func TestAStaleListSparesANewQueueOfTheSameName(t *testing.T) {
	b := servertest.New(t)
	_, ch := dial(t, b.URL, nil)
	fillQueue(t, ch, "jobs", amqp.Publishing{Body: []byte("old")})
	p := open(t, b.HTTPURL)
	p.visit("queues/%2F/jobs/messages", "jobs")
	p.click("jobs")
	p.seeIn("pre", "old")
	p.click("Choose message")
	p.click("Live") // a poll that finds no queue would drop the list

	p.expectFailure("queues/%2F/jobs")
	_, err := ch.QueueDelete("jobs", false, false, false)
	check(t, err)
	fillQueue(t, ch, "jobs", amqp.Publishing{Body: []byte("new")})
	p.click("Download body")
	p.seeIn(".notice", "is gone")
	p.ask("Delete chosen")
	p.submit("Delete")
	p.see("Deleted 0 messages.")
	p.seeIn("main", "is gone")
	if d := take(t, ch, "jobs"); string(d.Body) != "new" {
		t.Errorf("the queue holds %q", d.Body)
	}
}

func TestAnIDFromBeforeARestartDeletesNothing(t *testing.T) {
	b := servertest.New(t)
	_, ch := dial(t, b.URL, nil)
	fillQueue(t, ch, "jobs", amqp.Publishing{Body: []byte("transient")})
	var page model.PeekPage
	check(t, json.Unmarshal(call(t, b, http.MethodGet, "warren/queues/%2F/jobs/messages", ""), &page))

	b.Restart()
	_, ch = dial(t, b.URL, nil)
	fillQueue(t, ch, "jobs", amqp.Publishing{Body: []byte("new")})
	call(t, b, http.MethodPost, "warren/queues/%2F/jobs/move", `{"delete":true,"ids":["`+page.Items[0].ID+`"]}`)
	if d := take(t, ch, "jobs"); string(d.Body) != "new" {
		t.Errorf("the queue holds %q", d.Body)
	}
}

func TestDialogsSayWhatWouldBeLost(t *testing.T) {
	b := servertest.New(t)
	_, ch := dial(t, b.URL, nil)
	fillQueue(t, ch, "jobs", make([]amqp.Publishing, 60)...)
	p := open(t, b.HTTPURL)
	p.visit("queues/%2F/jobs/messages", "jobs")
	p.click("Choose all on this page")
	p.click("Choose the whole queue")
	p.ask("Delete chosen")
	p.seeIn("dialog", "all 60 messages")
	fillQueue(t, ch, "jobs", amqp.Publishing{})
	p.seeIn("dialog", "all 61 messages")

	p.visit("vhosts/%2F", "/")
	p.ask("Delete")
	fillQueue(t, ch, "jobs", amqp.Publishing{})
	p.seeIn("dialog", "62 messages")
	p.submit("Cancel")
	p.ask("Set permission")
	p.fill("User", "guest")
	p.click("Save")
	p.seeIn("dialog .error", "already has")

	p.visit("policies", "Policies")
	p.ask("Add policy")
	p.choose("Add to Definition", "max-length")
	p.seeIn("dialog", "can discard messages")

	check(t, ch.ExchangeDeclare("brief", "direct", false, true, false, false, nil))
	check(t, ch.QueueBind("jobs", "..", "brief", false, nil))
	p.visit("queues/%2F/jobs", "jobs")
	p.expectFailure("exchanges/%2F/brief")
	p.ask("Unbind")
	p.seeIn("dialog", "removing its last binding deletes it")
	p.submit("Unbind")
	p.until(`!document.querySelector("main").innerText.includes("brief")`)
}

func TestASubmittedDialogStaysToShowItsFailure(t *testing.T) {
	b := servertest.New(t)
	_, ch := dial(t, b.URL, nil)
	fillQueue(t, ch, "jobs")
	target, err := url.Parse(b.HTTPURL)
	check(t, err)
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodDelete {
			forward.ServeHTTP(w, r)
			return
		}
		<-held
		w.WriteHeader(http.StatusInternalServerError)
	}))
	t.Cleanup(proxy.Close)
	defer release()

	p := open(t, proxy.URL)
	p.expectFailure("jobs/contents")
	p.visit("queues/%2F/jobs", "jobs")
	p.ask("Purge")
	p.click("Purge")
	p.seeIn("dialog button:disabled", "Cancel")
	p.do(chromedp.KeyEvent(kb.Escape), chromedp.KeyEvent(kb.Escape))
	p.visit("queues", "Queues")
	release()
	p.seeIn("dialog[open] .error", "status 500")
	p.submit("Cancel")
}

func TestLargeNumbersKeepTheirDigits(t *testing.T) {
	const large, largest = "9007199254740993", "9223372036854775807"
	b := servertest.New(t)
	_, ch := dial(t, b.URL, nil)
	fillQueue(t, ch, "jobs")
	call(t, b, http.MethodPut, "policies/%2F/roomy", `{"pattern":"^jobs","definition":{"max-length-bytes":`+largest+`}}`)
	p := open(t, b.HTTPURL)
	p.visit("policies", "Policies")
	p.ask("Edit")
	p.submit("Save")
	p.seeIn("td", largest)

	p.visit("queues/%2F/jobs/messages", "jobs")
	p.ask("Publish")
	p.click("Add to Headers")
	p.fill("Name", "ids")
	p.fill("Value", "["+large+"]")
	p.submit("Publish")
	p.click("Choose message")
	if saved := string(p.download("Download")); !strings.Contains(saved, " "+large+"\n") {
		t.Errorf("downloaded %s", saved)
	}
}

func TestSearchFindsAClientAndTheTraceItsBinding(t *testing.T) {
	b := servertest.New(t)
	dial(t, b.URL, nil)
	_, ch := dial(t, b.URL, amqp.Table{"connection_name": "invoicer"})
	fillQueue(t, ch, "jobs")
	p := open(t, b.HTTPURL)
	p.visit("connections", "Connections")
	p.fill("Search by name", "invoic")
	p.see("1 found")

	for _, key := range []string{"first", "second"} {
		check(t, ch.QueueBind("jobs", key, "amq.direct", false, nil))
	}
	p.visit("topology", "Topology")
	p.fill("Routing key", "second")
	p.seeIn(".label.lit", "second +1")
}

func TestAFieldKeepsTheFocusThatItGetsAsItsPageAppears(t *testing.T) {
	p := open(t, servertest.New(t).HTTPURL)
	p.until(`(new MutationObserver((_, observer) => {
		const field = document.querySelector("[type=search]");
		if (field) field.focus(), observer.disconnect();
	}).observe(document.body, {childList: true, subtree: true}), true)`)
	p.visit("connections", "Connections")
	p.see("0 found") // an effect has asked for that, so all of them have run
	if focused := await[string](p, "document.activeElement.tagName"); focused != "INPUT" {
		t.Errorf("the focus has moved to %s", focused)
	}
}
