package browsertest

import (
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server/servertest"
)

func TestAddPauseAndDeleteAShovel(t *testing.T) {
	b, far := servertest.New(t), servertest.New(t)
	call(t, far, http.MethodPut, "users/relay", `{"password":"hunter2","tags":""}`)
	call(t, far, http.MethodPut, "permissions/%2F/relay", `{"configure":".*","write":".*","read":".*"}`)
	_, ch := dial(t, b.URL, nil)
	fillQueue(t, ch, "<b>out</b>", amqp.Publishing{Body: []byte("a")})

	p := open(t, b.HTTPURL)
	p.visit("shovels", "Shovels")
	p.ask("Add shovel")
	p.fill("Name", "relay")
	p.fill("Source name", "<b>out</b>")
	p.fill("Destination URI", "far.example")
	p.fill("Destination name", "in")
	p.expectFailure("api/parameters/shovel")
	p.click("Add shovel")
	p.seeIn(".field .error", "dest-uri: expected amqp")
	p.fill("Destination URI", "amqp://relay:hunter2@"+far.AMQPAddr().String())
	p.submit("Add shovel")
	p.seeIn(".badge", "running")
	p.seeIn("td", "queue <b>out</b>")
	p.seeIn("td", "amqp://relay@")
	p.seeIn("td.number", "1")
	p.until(`!document.documentElement.outerHTML.includes("hunter2")`)
	if _, farCh := dial(t, far.URL, nil); string(take(t, farCh, "in").Body) != "a" {
		t.Error("another message has arrived")
	}

	p.click("Pause")
	p.seeIn(".badge", "paused")
	p.click("Resume")
	p.seeIn(".badge", "running")
	call(t, far, http.MethodDelete, "users/relay", "")
	p.click("Restart")
	p.seeIn("td", "cannot connect to amqp://relay@")
	p.ask("Delete")
	p.submit("Delete")
	p.see("No shovels.")
}
