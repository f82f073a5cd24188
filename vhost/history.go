package vhost

import (
	"bytes"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue"
)

// history writes the headers that tell of a message's deaths. Messages tend to
// die in crowds with the same past, so it remembers the last that it wrote.
type history struct {
	cause, nextCause []byte
	headers          field.Table
}

// record returns the headers of e with one more death, valid until the next call.
func (h *history) record(e *message.Envelope, in string, why queue.Reason, now time.Time) field.Table {
	var others, past field.Table
	for name, value := range e.Properties.Headers().All() {
		switch {
		case string(name) == "x-death" || bytes.HasPrefix(name, []byte("x-first-death-")):
			past = past.Append(string(name), value)
		case !bytes.HasPrefix(name, []byte("x-last-death-")):
			others = others.Append(string(name), value)
		}
	}
	cause := field.Table(h.nextCause[:0]).
		Append(string(e.Exchange), field.Timestamp(now)).
		Append(string(e.Key), others.Get("CC")).
		Append(why.String(), e.Properties.Get(message.Expiration))
	cause = append(cause, past...)
	if h.nextCause = cause; !bytes.Equal(h.cause, h.nextCause) {
		h.cause, h.nextCause = h.nextCause, h.cause
		h.headers = deathHeaders(e, past, in, why, now)
	}
	if others == nil {
		return h.headers
	}
	return append(others, h.headers...)
}

// deathHeaders returns x-death, x-first-death-* and x-last-death-*, given the
// first two as they were.
func deathHeaders(e *message.Envelope, past field.Table, in string, why queue.Reason, now time.Time) field.Table {
	place, reason, exchange := field.String(in), field.String(why.String()), field.String(e.Exchange)
	count, deaths := int64(1), []field.Value{nil}
	for death := range past.Get("x-death").Items() {
		entry, ok := death.Table()
		if ok && entry.Get("queue").Equal(place) && entry.Get("reason").Equal(reason) {
			earlier, _ := entry.Get("count").Int()
			count = max(count, earlier+1)
		} else if ok {
			deaths = append(deaths, death)
		}
	}
	keys := []field.Value{field.String(e.Key)}
	for _, key := range appendKeys(nil, e.Properties.Headers().Get("CC")) {
		keys = append(keys, field.String(key))
	}
	entry := field.Table(nil).Append("count", field.Int(count)).Append("reason", reason).Append("queue", place).
		Append("time", field.Timestamp(now)).Append("exchange", exchange).Append("routing-keys", field.Array(keys...))
	if e.Properties.Has(message.Expiration) {
		entry = entry.Append("original-expiration", field.String(e.Properties.Get(message.Expiration)))
	}
	deaths[0] = field.Nested(entry)

	headers := past.With("x-death", field.Array(deaths...))
	for _, prefix := range []string{"x-first-death-", "x-last-death-"} {
		if headers.Get(prefix+"queue") == nil {
			headers = headers.With(prefix+"queue", place).With(prefix+"reason", reason).With(prefix+"exchange", exchange)
		}
	}
	return headers
}

// origin returns the queue that a message last died in, with the exchange and
// the key by which it had come there.
func origin(m message.Message) (queueName string, exchange, key []byte, ok bool) {
	for death := range m.Properties().Headers().Get("x-death").Items() {
		entry, _ := death.Table()
		exchange, _ = entry.Get("exchange").Bytes()
		if keys := appendKeys(nil, entry.Get("routing-keys")); len(keys) > 0 {
			key = keys[0]
		}
		queueName, ok = entry.Get("queue").Text()
		return queueName, exchange, key, ok && len(exchange) <= maxName && len(key) <= maxName
	}
	return "", nil, nil, false
}
