package model

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/warren/warren/internal/message"
)

// MaxShort is the length of the longest routing key or property that AMQP carries.
const MaxShort = math.MaxUint8

// MaxProperties is the size of the largest properties. They are delivered in one
// frame, which every client has to be able to take.
const MaxProperties = 128<<10 - 20

// property ties a property to its field in the JSON.
type property[T any] struct {
	id    message.Property
	name  string
	value **T
}

func textProperties(p *Properties) []property[string] {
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

// TextProperties returns the properties that are strings.
func TextProperties() (ids []message.Property) {
	for _, text := range textProperties(new(Properties)) {
		ids = append(ids, text.id)
	}
	return ids
}

func octetProperties(p *Properties) []property[Int] {
	return []property[Int]{{message.DeliveryMode, "delivery_mode", &p.DeliveryMode}, {message.Priority, "priority", &p.Priority}}
}

// PropertiesOf decodes properties from their wire form.
func PropertiesOf(encoded message.Properties) (p Properties) {
	for _, text := range textProperties(&p) {
		if encoded.Has(text.id) {
			*text.value = new(string(encoded.Get(text.id)))
		}
	}
	for _, octet := range octetProperties(&p) {
		if encoded.Has(octet.id) {
			*octet.value = new(Int(encoded.Octet(octet.id)))
		}
	}
	if encoded.Has(message.Timestamp) {
		p.Timestamp = new(Int(binary.BigEndian.Uint64(encoded.Get(message.Timestamp))))
	}
	p.Headers = encoded.Headers()
	return p
}

// Encode returns the wire form. An error starts with the name of the property at fault.
func (p Properties) Encode() (message.Properties, error) {
	encoded := message.NoProperties()
	for _, text := range textProperties(&p) {
		if value := *text.value; value != nil && len(*value) > MaxShort {
			return nil, fmt.Errorf("%s: it is longer than %d bytes", text.name, MaxShort)
		} else if value != nil {
			encoded = encoded.With(text.id, []byte(*value))
		}
	}
	for _, octet := range octetProperties(&p) {
		if value := *octet.value; value != nil && (*value < 0 || *value > math.MaxUint8) {
			return nil, fmt.Errorf("%s: expected a number from 0 to %d", octet.name, math.MaxUint8)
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
	if len(encoded) > MaxProperties {
		return nil, fmt.Errorf("headers: the properties are larger than %d bytes", MaxProperties)
	}
	return encoded, nil
}
