package api

import (
	"encoding/binary"
	"math"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/server/api/model"
)

// maxShort is the length of the longest routing key or property that AMQP carries.
const maxShort = math.MaxUint8

// property ties a property to its field in the JSON.
type property[T any] struct {
	id    message.Property
	name  string
	value **T
}

func textProperties(p *model.Properties) []property[string] {
	return []property[string]{
		{message.ContentType, "content_type", &p.ContentType},
		{message.ContentEncoding, "content_encoding", &p.ContentEncoding},
		{message.CorrelationID, "correlation_id", &p.CorrelationID},
		{message.ReplyTo, "reply_to", &p.ReplyTo},
		{message.Expiration, "expiration", &p.Expiration},
		{message.MessageID, "message_id", &p.MessageID},
		{message.Type, "type", &p.Type},
		{message.UserID, "user_id", &p.UserID},
		{message.AppID, "app_id", &p.AppID},
		{message.ClusterID, "cluster_id", &p.ClusterID},
	}
}

func octetProperties(p *model.Properties) []property[model.Int] {
	return []property[model.Int]{{message.DeliveryMode, "delivery_mode", &p.DeliveryMode}, {message.Priority, "priority", &p.Priority}}
}

func viewProperties(encoded message.Properties) (p model.Properties) {
	for _, text := range textProperties(&p) {
		*text.value = optional(string(encoded.Get(text.id)), encoded.Has(text.id))
	}
	for _, octet := range octetProperties(&p) {
		*octet.value = optional(model.Int(encoded.Octet(octet.id)), encoded.Has(octet.id))
	}
	if encoded.Has(message.Timestamp) {
		p.Timestamp = new(model.Int(binary.BigEndian.Uint64(encoded.Get(message.Timestamp))))
	}
	p.Headers = encoded.Headers()
	return p
}

func encodeProperties(p model.Properties) (message.Properties, error) {
	encoded := message.NoProperties()
	for _, text := range textProperties(&p) {
		if value := *text.value; value != nil && len(*value) > maxShort {
			return nil, badRequest("properties.%s: it is longer than %d bytes", text.name, maxShort)
		} else if value != nil {
			encoded = encoded.With(text.id, []byte(*value))
		}
	}
	for _, octet := range octetProperties(&p) {
		if value := *octet.value; value != nil && (*value < 0 || *value > math.MaxUint8) {
			return nil, badRequest("properties.%s: expected a number from 0 to %d", octet.name, math.MaxUint8)
		} else if value != nil {
			encoded = encoded.With(octet.id, []byte{byte(*value)})
		}
	}
	if p.Timestamp != nil {
		encoded = encoded.With(message.Timestamp, binary.BigEndian.AppendUint64(nil, uint64(*p.Timestamp)))
	}
	if len(p.Headers) > 0 {
		encoded = encoded.With(message.Headers, p.Headers)
	}
	// They are delivered in one frame, which every client has to be able to take.
	const maxProperties = 128<<10 - 20
	if len(encoded) > maxProperties {
		return nil, badRequest("properties: they are larger than %d bytes", maxProperties)
	}
	return encoded, nil
}
