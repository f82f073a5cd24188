package api

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

const (
	maxGet = 50_000
	// A reply takes no more messages once it holds maxReplyBytes of them, as JSON.
	maxReplyBytes = 16 << 20
)

func (c *call) needNoAlarm() error {
	if reason := c.broker.Store().Alarms().Reason(); reason != "" {
		return unavailable("publishers are blocked: " + reason)
	}
	return nil
}

func publish(c *call) error {
	s, err := c.session()
	if err != nil {
		return err
	}
	if err := c.needNoAlarm(); err != nil {
		return err
	}
	e, payload, err := c.readMessage()
	if err != nil {
		return err
	}
	var batch queue.Batch
	defer batch.Release()
	publisher := s.Publisher()
	_, position, err := publisher.Publish(&batch, &e, payload)
	if err != nil {
		return err
	}
	publisher.Flush()
	if position < 0 {
		s.Record(vhost.Traffic{Published: 1, Returned: 1})
		return reply(c, model.Published{Routed: false})
	}
	s.Record(vhost.Traffic{Published: 1})
	receipt := batch.Commit()
	if err := c.broker.Store().Journal().Sync(receipt.Published); err != nil {
		return err
	}
	if receipt.Refused {
		return badRequest("a queue is full, and refused the message")
	}
	return reply(c, model.Published{Routed: true})
}

func (c *call) readMessage() (e message.Envelope, payload []byte, err error) {
	// There is room for base64, and for text with many escapes.
	given, err := bodyUpTo[model.Publish](c, 2*int64(c.config.MaxMessageSize)+maxBody, "routing_key", "payload")
	if err != nil {
		return e, nil, err
	}
	switch cmp.Or(given.PayloadEncoding, model.String) {
	case model.String:
		payload = []byte(given.Payload)
	case model.Base64:
		if payload, err = base64.StdEncoding.DecodeString(given.Payload); err != nil {
			return e, nil, badRequest("payload: %v", err)
		}
	default:
		return e, nil, badRequest("payload_encoding: expected string or base64, got '%s'", given.PayloadEncoding)
	}
	switch {
	case len(payload) > c.config.MaxMessageSize:
		return e, nil, badRequest("payload: its %d bytes are more than the limit of %d", len(payload), c.config.MaxMessageSize)
	case len(given.RoutingKey) > model.MaxShort:
		return e, nil, badRequest("routing_key: it is longer than %d bytes", model.MaxShort)
	}
	e = message.Envelope{Exchange: []byte(c.exchangeParam("name")), Key: []byte(given.RoutingKey), Time: time.Now().UnixMilli()}
	if e.Properties, err = given.Properties.Encode(); err != nil {
		return e, nil, badRequest("properties.%v", err)
	}
	return e, payload, nil
}

// viewMessage cuts the payload to truncate bytes, unless that is 0. It shares no
// memory with the message, so that it does not keep a large one alive.
func viewMessage(d queue.Delivery, truncate int, asBase64 bool) model.Message {
	payload := d.Message.Body()
	view := model.Message{
		Exchange: string(d.Message.Exchange()), RoutingKey: string(d.Message.Key()), Redelivered: d.Redelivered,
		Properties: model.PropertiesOf(slices.Clone(vhost.Properties(d))), PayloadBytes: len(payload),
	}
	end := min(len(payload), cmp.Or(truncate, len(payload)))
	if asBase64 || !isText(payload) {
		view.Payload, view.PayloadEncoding = base64.StdEncoding.EncodeToString(payload[:end]), model.Base64
		return view
	}
	for end < len(payload) && !utf8.RuneStart(payload[end]) {
		end--
	}
	view.Payload, view.PayloadEncoding = string(payload[:end]), model.String
	return view
}

// isText reports whether a payload is UTF-8 with so few control bytes that their
// escapes, of 5 more bytes each, add less than the third that base64 would.
func isText(payload []byte) bool {
	controls := 0
	for _, b := range payload {
		if b < ' ' && b != '\t' && b != '\n' && b != '\r' {
			controls++
		}
	}
	return 5*controls <= len(payload)/3 && utf8.Valid(payload)
}

// byteCount counts what is written to it.
type byteCount int

func (n *byteCount) Write(data []byte) (int, error) {
	*n += byteCount(len(data))
	return len(data), nil
}

func replySize(m *model.Message) int {
	var size byteCount
	_ = newEncoder(&size).Encode(m) // a view always encodes
	return int(size)
}

var ackModes = map[string]queue.Outcome{
	"ack_requeue_false": queue.Acked, "ack_requeue_true": queue.Returned,
	"reject_requeue_false": queue.Refused, "reject_requeue_true": queue.Failed,
}

func checkGet(given model.Get) error {
	switch _, known := ackModes[given.AckMode]; {
	case !known:
		return badRequest("ackmode: expected {ack,reject}_requeue_{true,false}, got '%s'", given.AckMode)
	case given.Count < 0 || given.Count > maxGet:
		return badRequest("count: expected a number from 0 to %d", maxGet)
	case given.Truncate < 0:
		return badRequest("truncate: expected a number, 0 or more")
	case given.Encoding != "" && given.Encoding != "auto" && given.Encoding != model.Base64:
		return badRequest("encoding: expected auto or base64, got '%s'", given.Encoding)
	}
	return nil
}

func getMessages(c *call) error {
	s, given, err := sessionAndBody[model.Get](c, "count", "ackmode")
	if err = cmp.Or(err, checkGet(given)); err != nil {
		return err
	}
	got, held, err := take(s, c.param("name"), given)
	outcome := ackModes[given.AckMode]
	if err != nil || c.r.Context().Err() != nil { // nobody will see them
		outcome = queue.Returned
	}
	if outcome == queue.Returned || outcome == queue.Failed {
		if err = cmp.Or(err, c.settle(s, held, outcome)); err != nil {
			return err
		}
		return reply(c, got)
	}
	// The reply will be the only copy, so it leaves first. It is not complete
	// until the handler returns, by when the messages are settled.
	if cmp.Or(reply(c, got), http.NewResponseController(c.w).Flush()) != nil {
		outcome = queue.Returned
	}
	if err := c.settle(s, held, outcome); err != nil {
		c.config.Logger.Error("cannot settle the messages of a get", "error", err)
	}
	return nil
}

func (c *call) settle(s *vhost.Session, held []unsettled, outcome queue.Outcome) error {
	var batch queue.Batch
	defer batch.Release()
	for _, h := range held {
		batch.Settle(h.from, nil, queue.Run{First: h.seq, Count: 1}, outcome)
	}
	if outcome == queue.Acked {
		s.Record(vhost.Traffic{Acked: uint64(len(held))})
	}
	return c.broker.Store().Journal().Sync(batch.Commit().All)
}

// unsettled is a message that has been taken from a queue.
type unsettled struct {
	from *queue.Queue
	seq  queue.Seq
}

// take gets messages, which the caller has to settle even after an error.
func take(s *vhost.Session, name string, given model.Get) (got []model.Got, held []unsettled, err error) {
	var traffic vhost.Traffic
	defer func() { s.Record(traffic) }()
	got = []model.Got{}
	for size := 0; len(got) < int(given.Count) && size < maxReplyBytes; {
		q, d, left, err := s.Get(name, false)
		if err != nil {
			return nil, held, err
		}
		if d.Message == nil {
			traffic.GotEmpty++
			break
		}
		if traffic.Got++; d.Redelivered {
			traffic.Redelivered++
		}
		view := viewMessage(d, int(given.Truncate), given.Encoding == model.Base64)
		got, held = append(got, model.Got{Message: view, MessageCount: left}), append(held, unsettled{q.Queue, d.Seq})
		size += replySize(&view)
	}
	return got, held, nil
}
