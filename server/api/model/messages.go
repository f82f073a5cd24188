package model

import "github.com/warren/warren/internal/field"

// The encodings of a payload.
const (
	String = "string"
	Base64 = "base64"
)

// Properties are a message's properties. Those that it lacks are nil.
type Properties struct {
	ContentType     *string     `json:"content_type,omitempty"`
	ContentEncoding *string     `json:"content_encoding,omitempty"`
	Headers         field.Table `json:"headers,omitzero"`
	DeliveryMode    *Int        `json:"delivery_mode,omitempty"`
	Priority        *Int        `json:"priority,omitempty"`
	CorrelationID   *string     `json:"correlation_id,omitempty"`
	ReplyTo         *string     `json:"reply_to,omitempty"`
	Expiration      *string     `json:"expiration,omitempty"`
	MessageID       *string     `json:"message_id,omitempty"`
	Timestamp       *Int        `json:"timestamp,omitempty"` // in seconds
	Type            *string     `json:"type,omitempty"`
	UserID          *string     `json:"user_id,omitempty"`
	AppID           *string     `json:"app_id,omitempty"`
	ClusterID       *string     `json:"cluster_id,omitempty"`
}

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Properties) UnmarshalJSON(data []byte) error {
	type plain Properties
	return unmarshalObject(data, (*plain)(p))
}

// Publish is a message to publish.
type Publish struct {
	RoutingKey      string     `json:"routing_key"`
	Properties      Properties `json:"properties"`
	Payload         string     `json:"payload"`
	PayloadEncoding string     `json:"payload_encoding"`
}

// Published answers [Publish].
type Published struct {
	Routed bool `json:"routed"`
}

// Get takes messages from a queue.
type Get struct {
	Count    Int    `json:"count"`
	AckMode  string `json:"ackmode"`            // {ack,reject}_requeue_{true,false}
	Encoding string `json:"encoding"`           // auto or base64
	Truncate Int    `json:"truncate,omitempty"` // in bytes
}

// Message is a message that has been read from a queue.
type Message struct {
	Exchange        string     `json:"exchange"`
	RoutingKey      string     `json:"routing_key"`
	Redelivered     bool       `json:"redelivered"`
	Properties      Properties `json:"properties"`
	Payload         string     `json:"payload"`
	PayloadEncoding string     `json:"payload_encoding"`
	PayloadBytes    int        `json:"payload_bytes"` // before any truncation
}

// Got is one of the messages that answer [Get].
type Got struct {
	Message
	MessageCount int64 `json:"message_count"` // left after it
}

// Peeked is a message that is still in its queue.
type Peeked struct {
	Offset        *int64 `json:"offset,omitempty"` // in a stream
	ID            string `json:"id"`               // also a cursor that starts at it
	State         string `json:"state"`            // ready, delayed or unacked
	DeliveryCount uint32 `json:"delivery_count"`
	ArrivedAt     int64  `json:"arrived_at"`
	Message
}

// PeekPage is some of the messages of a queue.
type PeekPage struct {
	Items   []Peeked `json:"items"`
	Next    string   `json:"next"` // "" at the end
	Scanned int      `json:"scanned"`
}

// Move chooses messages by IDs or All, and says what becomes of them by one of the rest.
type Move struct {
	IDs      []string `json:"ids,omitempty"`
	All      bool     `json:"all,omitempty"`
	To       string   `json:"to,omitempty"`
	ToOrigin bool     `json:"to_origin,omitempty"`
	Delete   bool     `json:"delete,omitempty"`
}

// Moved answers [Move].
type Moved struct {
	Moved    int `json:"moved"`
	NoOrigin int `json:"no_origin"`
}

// Import is messages from another broker, for one queue.
type Import struct {
	// Source names the stream that they come from, if they do. The queue then
	// remembers how far it has come, and passes over what it already has.
	Source   string       `json:"source,omitempty"`
	Messages []RawMessage `json:"messages"`
	// Digest is any text that tells the last message from others. It is remembered with the offset.
	Digest string `json:"digest,omitempty"`
}

// RawMessage is a message as AMQP carries it, in base64, since JSON's own values
// would lose the types of headers and all that is not UTF-8.
type RawMessage struct {
	Exchange   []byte `json:"exchange,omitempty"`
	RoutingKey []byte `json:"routing_key,omitempty"`
	Properties []byte `json:"properties,omitempty"` // the flags and the list of a content header
	Payload    []byte `json:"payload,omitempty"`
	Offset     int64  `json:"offset,omitempty"` // in the source
}

// Imported answers [Import].
type Imported struct {
	Imported   int    `json:"imported"` // from the first
	Full       bool   `json:"full"`     // there is no room for the next
	NextOffset int64  `json:"next_offset"`
	Digest     string `json:"digest,omitempty"` // of the message before that offset
	Room       *int64 `json:"room,omitempty"`   // in messages, if the queue has a length limit
}
