package wire

// These methods pass once for each message. Calling them by their concrete
// types, and not through [Method], keeps them off the heap.

// The ids by which [PeekMethod] tells them apart.
var (
	IDBasicPublish = new(BasicPublish).ID()
	IDBasicDeliver = new(BasicDeliver).ID()
	IDBasicAck     = new(BasicAck).ID()
)

// Parse is [ParseMethod] for a payload known to hold this method.
func (m *BasicPublish) Parse(payload []byte) error {
	c := reading(payload)
	m.fields(&c)
	return c.finish()
}

// Append is [AppendMethod].
func (m *BasicPublish) Append(dst []byte, channel uint16) []byte {
	c := writing(dst, channel, m.ID())
	m.fields(&c)
	return c.frame(len(dst))
}

// Parse is [ParseMethod] for a payload known to hold this method.
func (m *BasicDeliver) Parse(payload []byte) error {
	c := reading(payload)
	m.fields(&c)
	return c.finish()
}

// Append is [AppendMethod].
func (m *BasicDeliver) Append(dst []byte, channel uint16) []byte {
	c := writing(dst, channel, m.ID())
	m.fields(&c)
	return c.frame(len(dst))
}

// Parse is [ParseMethod] for a payload known to hold this method.
func (m *BasicAck) Parse(payload []byte) error {
	c := reading(payload)
	m.fields(&c)
	return c.finish()
}

// Append is [AppendMethod].
func (m *BasicAck) Append(dst []byte, channel uint16) []byte {
	c := writing(dst, channel, m.ID())
	m.fields(&c)
	return c.frame(len(dst))
}
