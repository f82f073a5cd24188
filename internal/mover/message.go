package mover

import "github.com/warren/warren/internal/message"

// The headers that a broker adds as it delivers.
const (
	DeliveryCount = "x-delivery-count"
	StreamOffset  = "x-stream-offset" // also the consumer's argument
)

// InternalPurpose is the argument that marks a queue or an exchange as the plumbing of a shovel or of federation.
const InternalPurpose = "x-internal-purpose"

// Message is a message that has been taken from a source, and is still held there.
type Message struct {
	Exchange, Key string
	Properties    message.Properties // as they were delivered
	Body          []byte
	// Safe is set by a [Sink] once the message no longer needs its source.
	Safe bool

	tag  uint64
	size int64 // of the connection's allowance
}

// Offset returns the place of a stream's message.
func (m *Message) Offset() (int64, bool) { return m.Properties.Headers().Get(StreamOffset).Int() }

func (m *Message) returns() int64 {
	n, _ := m.Properties.Headers().Get(DeliveryCount).Int()
	return n
}

// WithoutHeader returns the properties less one header, and with no table if that was the last.
func WithoutHeader(p message.Properties, name string) message.Properties {
	if p.Headers().Get(name) == nil {
		return p
	}
	if rest := p.Headers().Without(name); len(rest) > 0 {
		return p.With(message.Headers, rest)
	}
	return p.Without(message.Headers)
}
