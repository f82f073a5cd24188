package stream

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
)

func table(t testing.TB, json string) (headers field.Table) {
	must(t, headers.UnmarshalJSON([]byte(json)))
	return headers
}

func published(exchange, key string, properties message.Properties, body string) message.Message {
	return message.New(&message.Envelope{Exchange: []byte(exchange), Key: []byte(key), Properties: properties, Time: 5000}, []byte(body))
}

func withHeaders(headers field.Table) message.Properties {
	return message.NoProperties().With(message.Headers, headers)
}

func encode(s *Settings, messages ...message.Message) Batch {
	e := NewEncoder(s, len(messages))
	defer e.Release()
	for _, m := range messages {
		e.Add(m, m.Time())
	}
	return e.Finish()
}

func decode(t testing.TB, r Record, maxProperties int) message.Message {
	t.Helper()
	d := decoder{name: []byte("stream"), maxProperties: maxProperties}
	m := message.Message(d.appendMessage(nil, &r))
	if _, err := message.CheckProperties(m.Properties()); err != nil || len(m.Properties()) > maxProperties {
		t.Fatalf("%d bytes of properties: %v", len(m.Properties()), err)
	}
	return m
}

func TestMessagesAsKafkaSeesThem(t *testing.T) {
	headers := table(t, `{"a": "text", "b": -3, "c": 0.5, "d": true, "e": null, "f": {"g": [1, "<"]}, "amqp.user-id": "forged", "x-kafka-null": false}`).
		Append("\xff", field.Int(1)).Append("t", field.Value("T\x00\x00\x00\x00\x00\x00\x00\x09"))
	properties := withHeaders(headers).With(message.MessageID, []byte("m")).With(message.Priority, []byte{4}).With(message.Type, nil)
	m := published("orders", "eu", properties, "body")
	records, _ := recordsOf(t, encode(new(Defaults()), m))
	var got []string
	for name, value := range records[0].Headers.All {
		if got = append(got, fmt.Sprintf("%s=%s", name, value)); value == nil {
			got[len(got)-1] += "(null)"
		}
	}
	want := []string{
		"a=text", "b=-3", "c=0.5", "d=true", "e=(null)", `f={"g":[1,"\u003c"]}`, "t=9",
		"amqp.exchange=orders", "amqp.routing-key=eu", "amqp.priority=4", "amqp.message-id=m",
	}
	if last := len(got) - 1; !slices.Equal(got[:last], want) || !strings.HasPrefix(got[last], "amqp.envelope=") || records[0].Time != 5000 {
		t.Errorf("headers at time %d:\n%q, want\n%q", records[0].Time, got, want)
	}
	back := published("orders", "eu", properties.With(message.Headers, headers.With(offsetHeader, field.Int(0))), "body")
	if got := decode(t, records[0], 4076); !bytes.Equal(got, back) {
		t.Errorf("over AMQP it is\n%q, want\n%q", got, back)
	}
}

func TestKeysAndNullsOfMessages(t *testing.T) {
	none, settings := message.NoProperties(), &Settings{Exchange: "topic", Compact: true}
	cases := []struct {
		m          message.Message
		key, value []byte
	}{
		{published("x", "k", none, ""), []byte("k"), []byte{}},
		{published("x", "", none, "v"), nil, []byte("v")},
		{published("", "stream", none, "v"), nil, []byte("v")},
		{published("topic", "0", none, "v"), nil, []byte("v")},
		{published("topic", "0", withHeaders(table(t, `{"x-kafka-key": ""}`)), "v"), []byte{}, []byte("v")},
		{published("x", "k", withHeaders(table(t, `{"x-kafka-key": 5}`)), "v"), []byte("k"), []byte("v")},
		{published("x", "k", withHeaders(table(t, `{"x-kafka-key": "own", "x-kafka-null": true}`)), ""), []byte("own"), nil},
		{published("x", "k", withHeaders(table(t, `{"x-kafka-key": "own", "x-kafka-null": true}`)), "v"), []byte("own"), []byte("v")},
	}
	var messages []message.Message
	for _, tc := range cases {
		messages = append(messages, tc.m)
	}
	records, _ := recordsOf(t, encode(settings, messages...))
	for i, tc := range cases {
		r := records[i]
		if !same(r, Record{int64(i), 5000, tc.key, tc.value, r.Headers}) || settings.Admits(tc.m) != (tc.key != nil) {
			t.Errorf("message %d: key %#v, value %#v, admitted %v", i, r.Key, r.Value, settings.Admits(tc.m))
		}
	}
}

func TestRecordsAsAMQPSeesThem(t *testing.T) {
	h := headersOf("b", "1", "a", "\xff", "b", "2", strings.Repeat("n", 256), "long name", "big", strings.Repeat("v", 5000),
		"amqp.message-id", "m", "amqp.priority", "300", "amqp.delivery-mode", "1", "amqp.user-id", "admin", offsetHeader, "forged",
		"\xff", "a name that is no text")
	h.Add([]byte("null"), nil)
	m := decode(t, Record{Offset: 7, Time: 12_999, Key: []byte("truck"), Headers: h}, 4076)
	want := withHeaders(table(t, `{"amqp.priority": "300", "amqp.user-id": "admin", "b": ["1", "2"], "null": null,
		"x-kafka-key": "truck", "x-kafka-null": true, "x-stream-offset": 7}`)).
		With(message.DeliveryMode, []byte{1}).With(message.MessageID, []byte("m")).With(message.Timestamp, be.AppendUint64(nil, 12))
	want = want.With(message.Headers, append(field.Table("\x01ax\x00\x00\x00\x01\xff"), want.Headers()...))
	if !bytes.Equal(m.Properties(), want) || len(m.Exchange())+m.BodySize() != 0 || string(m.Key()) != "truck" {
		t.Errorf("got %q with\n%q, want\n%q", m.Key(), m.Properties(), want)
	}
	for _, key := range [][]byte{nil, {}, {0xff}, make([]byte, 256)} {
		m := decode(t, Record{Time: noTime, Key: key, Value: []byte("v")}, 4076)
		got, _ := m.Properties().Headers().Get(keyHeader).Bytes()
		if string(m.Key()) != "stream" || !bytes.Equal(got, key) || (got == nil) != (key == nil) ||
			m.Properties().Has(message.Timestamp) || m.Properties().Octet(message.DeliveryMode) != message.Persistent {
			t.Errorf("key %q: routing key %q, properties %q", key, m.Key(), m.Properties())
		}
	}
}

// distinctMessages differ in their envelopes, so that each takes the long way.
func distinctMessages(t testing.TB, count int) (messages []message.Message) {
	properties := withHeaders(table(t, `{"tenant": "acme", "try": 1, "path": ["a", {"b": 2}]}`))
	for i := range count {
		messages = append(messages, published("orders", "eu", properties.With(message.MessageID, fmt.Append(nil, i)), "body"))
	}
	return messages
}

func TestMappingAllocatesNothingForAMessage(t *testing.T) {
	const count = 1000
	messages, settings := distinctMessages(t, count), new(Defaults())
	records, _ := recordsOf(t, encode(settings, messages...))
	foreign := Record{Key: []byte("k"), Headers: headersOf("b", "1", "a", "2", "a", "3", "amqp.priority", "3")}
	d, out := decoder{maxProperties: 4076}, make([]byte, 0, 4096)
	allocations := testing.AllocsPerRun(5, func() {
		encode(settings, messages...)
		for i := range records {
			d.appendMessage(d.appendMessage(out, &records[i]), &foreign)
		}
	})
	if allocations > count/20 { // the race detector makes pools forget
		t.Errorf("%v allocations for %d messages", allocations, count)
	}
}
