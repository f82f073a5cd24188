package stream

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
)

// The AMQP headers that stand for parts of a record.
const (
	keyHeader    = "x-kafka-key"
	nullHeader   = "x-kafka-null"
	offsetHeader = "x-stream-offset"
	filterHeader = "x-stream-filter-value"
)

// The headers of a record that stand for parts of a message.
const (
	amqpPrefix       = "amqp."
	exchangeHeader   = "amqp.exchange"
	routingKeyHeader = "amqp.routing-key"
	// envelopeHeader holds, in base64, envelopeVersion, the exchange and the routing
	// key as short strings, and the properties in wire form. So an AMQP reader gets
	// exactly what was published.
	envelopeHeader  = "amqp.envelope"
	envelopeVersion = 1
)

var propertyHeaders = [...]string{
	message.ContentType: "amqp.content-type", message.ContentEncoding: "amqp.content-encoding",
	message.DeliveryMode: "amqp.delivery-mode", message.Priority: "amqp.priority",
	message.CorrelationID: "amqp.correlation-id", message.ReplyTo: "amqp.reply-to", message.Expiration: "amqp.expiration",
	message.MessageID: "amqp.message-id", message.Timestamp: "amqp.timestamp", message.Type: "amqp.type",
	message.UserID: "amqp.user-id", message.AppID: "amqp.app-id", message.ClusterID: "amqp.cluster-id",
}

// fullBatch is the size at which a batch of AMQP messages ends. Kafka's clients
// fetch 1 MiB of a partition at a time.
const fullBatch = 480 << 10

// Encoder turns AMQP messages into batches for one stream.
type Encoder struct {
	Builder
	settings *Settings

	// What the last message came to, but for its body. The next is often the same.
	from     message.Envelope
	record   Record
	nullable bool

	envelope, text []byte // scratch
}

var encoders = sync.Pool{New: func() any { return new(Encoder) }}

// NewEncoder returns an encoder for about count messages, which is to be released.
func NewEncoder(s *Settings, count int) *Encoder {
	e := encoders.Get().(*Encoder)
	e.settings, e.expected = s, count
	return e
}

// Release ends the life of an encoder whose batches are finished.
func (e *Encoder) Release() {
	e.settings, e.from, e.record.Key, e.record.Value = nil, message.Envelope{}, nil, nil
	encoders.Put(e)
}

// Full reports whether the batch should be finished.
func (e *Encoder) Full() bool { return e.Size() >= fullBatch }

// Admits reports whether the stream takes m, which a compacted one does only with a key.
func (s *Settings) Admits(m message.Message) bool { return !s.Compact || s.keyOf(m) != nil }

func (s *Settings) keyOf(m message.Message) []byte {
	if key, ok := m.Properties().Headers().Get(keyHeader).Bytes(); ok {
		return key
	}
	if len(m.Key()) == 0 || len(m.Exchange()) == 0 || string(m.Exchange()) == s.Exchange {
		return nil
	}
	return m.Key()
}

// Add adds a message, which stays unchanged until the encoder is released.
func (e *Encoder) Add(m message.Message, time int64) {
	if !bytes.Equal(m.Properties(), e.from.Properties) || !bytes.Equal(m.Key(), e.from.Key) || !bytes.Equal(m.Exchange(), e.from.Exchange) {
		e.describe(m)
	}
	if e.record.Time, e.record.Value = time, m.Body(); e.nullable && m.BodySize() == 0 {
		e.record.Value = nil
	}
	e.Builder.Add(&e.record)
}

// Finish is [Builder.Finish], with the stream's kind of time.
func (e *Encoder) Finish() Batch {
	if e.settings.AppendTime {
		e.batch.setAppendTime(e.batch.maxTime())
	}
	return e.Builder.Finish()
}

func (e *Encoder) describe(m message.Message) {
	e.from, e.record.Key, e.nullable = m.Envelope(), e.settings.keyOf(m), false
	h := &e.record.Headers
	h.reset()
	for name, value := range e.from.Properties.Headers().All() {
		switch {
		case string(name) == nullHeader:
			e.nullable, _ = value.Bool()
		case string(name) != keyHeader && utf8.Valid(name) && !bytes.HasPrefix(name, []byte(amqpPrefix)):
			h.Add(name, e.valueText(value))
		}
	}
	h.addText(exchangeHeader, e.from.Exchange)
	h.addText(routingKeyHeader, e.from.Key)
	for p, content := range e.from.Properties.All {
		switch p {
		case message.Headers:
		case message.DeliveryMode, message.Priority:
			h.addText(propertyHeaders[p], e.decimal(uint64(content[0])))
		case message.Timestamp:
			h.addText(propertyHeaders[p], e.decimal(be.Uint64(content)))
		default:
			h.addText(propertyHeaders[p], content)
		}
	}
	e.envelope = field.AppendName(field.AppendName(append(e.envelope[:0], envelopeVersion), e.from.Exchange), e.from.Key)
	e.envelope = append(e.envelope, e.from.Properties...)
	e.text = base64.StdEncoding.AppendEncode(e.text[:0], e.envelope)
	h.addText(envelopeHeader, e.text)
}

func (h *Headers) addText(name string, text []byte) {
	if len(text) > 0 {
		h.count, h.data = h.count+1, appendBytes(appendName(h.data, name), text)
	}
}

func (e *Encoder) decimal(n uint64) []byte {
	e.text = strconv.AppendUint(e.text[:0], n, 10)
	return e.text
}

// valueText returns what a Kafka reader sees of an AMQP header, valid until the next call.
func (e *Encoder) valueText(v field.Value) []byte {
	if data, ok := v.Bytes(); ok || v.IsVoid() {
		return data
	}
	if f, ok := v.Float(); ok {
		const float32Size = 5
		precision := 64
		if len(v) == float32Size {
			precision = 32
		}
		e.text = strconv.AppendFloat(e.text[:0], f, 'f', -1, precision)
	} else {
		e.text = v.AppendJSON(e.text[:0])
	}
	return e.text
}
