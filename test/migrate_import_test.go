package test

import (
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server/api/model"
)

func rawMessages(bodies ...string) (messages []model.RawMessage) {
	for i, body := range bodies {
		messages = append(messages, model.RawMessage{Exchange: []byte("amq.fanout"), RoutingKey: []byte("k\xff"), Payload: []byte(body), Offset: int64(2 * i)})
	}
	return messages
}

func (m *manager) importInto(queue string, given model.Import) model.Imported {
	m.t.Helper()
	return ask[model.Imported](m, "POST warren/queues/$V/"+queue+"/import", toJSON(m.t, given))
}

func TestImportRefusesRatherThanOverflows(t *testing.T) {
	warrenOnly(t, "RabbitMQ has no import")
	m := setupManager(t)
	c := m.connect()
	capped, bystander := c.queue(amqp.Table{"x-max-length": 3}), c.boundQueue("amq.fanout", "")
	equal(t, "when empty", m.importInto(capped, model.Import{}), model.Imported{Room: new(int64(3))})
	equal(t, "too many", m.importInto(capped, model.Import{Messages: rawMessages(numbers(5)...)}), model.Imported{Imported: 3, Full: true, Room: new(int64)})
	equal(t, "when full", m.importInto(capped, model.Import{}), model.Imported{Full: true, Room: new(int64)})

	// They have no delivery mode, and are kept all the same.
	c = m.restart()
	d := c.wantQueue(capped, numbers(3)...)[0]
	equal(t, "envelope", []any{d.Exchange, d.RoutingKey, d.DeliveryMode}, []any{"amq.fanout", "k\xff", uint8(0)})
	c.wantQueue(bystander)
}

func TestImportFromASourceTakesEachOffsetOnce(t *testing.T) {
	warrenOnly(t, "RabbitMQ has no import")
	m := setupManager(t)
	m.declare("q")
	all := rawMessages(numbers(4)...)
	equal(t, "first", m.importInto("q", model.Import{Source: "a", Messages: all[:2]}), model.Imported{Imported: 2, NextOffset: 3})
	c := m.restart()
	equal(t, "again", m.importInto("q", model.Import{Source: "a", Messages: all}), model.Imported{Imported: 4, NextOffset: 7})
	equal(t, "another source", m.importInto("q", model.Import{Source: "b"}), model.Imported{})
	c.wantQueue("q", numbers(4)...)
	c.do(deleteQueue("q", 0))
	m.declare("q")
	equal(t, "a new queue", m.importInto("q", model.Import{Source: "a"}), model.Imported{})
}

func TestBadImportChangesNothing(t *testing.T) {
	warrenOnly(t, "RabbitMQ has no import")
	m := setupManager(t)
	m.declare("q")
	const request, expiration = "POST warren/queues/$V/q/import", 1 << 8
	for reason, bad := range map[string]model.RawMessage{
		"do not match their flags": {Offset: 1, Properties: u16(1 << 15)},
		"invalid expiration":       {Offset: 1, Properties: append(u16(expiration), shortString("soon")...)},
		"at most 255 bytes":        {Offset: 1, RoutingKey: pattern(256)},
		"have to rise":             {},
	} {
		m.want(http.StatusBadRequest, request, toJSON(t, model.Import{Source: "a", Messages: append(rawMessages("good"), bad)}), "messages[1]", reason)
	}
	m.newUser("policymaker", ".*").want(http.StatusUnauthorized, request, toJSON(t, model.Import{Messages: rawMessages("a")}))
	m.want(http.StatusNotFound, "POST warren/queues/$V/none/import", "{}")
	m.connect().wantQueue("q")
}
