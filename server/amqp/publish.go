package amqp

import (
	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

// maxHeld is how many bytes a connection may have in unfinished bodies and
// uncommitted transactions, beyond one message of the largest size.
const maxHeld = 256 << 20

// content is the publish whose frames are arriving.
type content struct {
	next      wire.FrameType // 0 between publishes
	mandatory bool
	// envelope is the exchange, the key and the properties, since the frames that
	// brought them do not last.
	envelope            []byte
	keyAt, propertiesAt int
	bodySize            int
	body                []byte // so far, if it takes several frames
}

func (c *content) expected() wire.FrameType { return max(c.next, wire.FrameMethod) }

func (ch *channel) onPublish(payload []byte) error {
	var m wire.BasicPublish
	if err := m.Parse(payload); err != nil {
		return malformed(err)
	}
	if m.Immediate {
		return faultf(wire.NotImplemented, "immediate=true")
	}
	c := &ch.content
	c.envelope = append(append(c.envelope[:0], m.Exchange...), m.Key...)
	c.next, c.mandatory, c.keyAt, c.propertiesAt = wire.FrameHeader, m.Mandatory, len(m.Exchange), len(c.envelope)
	return nil
}

func (ch *channel) onHeader(payload []byte) error {
	size, properties, err := wire.ParseContentHeader(payload)
	if err == nil {
		properties, err = message.CheckProperties(properties)
	}
	if err != nil {
		return faultFor(malformed(err), wire.IDBasicPublish)
	}
	if limit := ch.conn.server.config.MaxMessageSize; size > uint64(limit) {
		return faultFor(faultf(wire.PreconditionFailed, "message size %d is larger than configured max size %d", size, limit), wire.IDBasicPublish)
	}
	c := &ch.content
	c.next, c.bodySize, c.envelope = wire.FrameBody, int(size), append(c.envelope, properties...)
	if size == 0 {
		return ch.publish(nil)
	}
	return nil
}

func (ch *channel) onBody(payload []byte) error {
	c := &ch.content
	switch size := len(c.body) + len(payload); {
	case size > c.bodySize:
		return faultf(wire.FrameError, "the body is longer than the %d bytes that its header announced", c.bodySize)
	case size == c.bodySize && c.body == nil:
		return ch.publish(payload)
	}
	c.body = append(buffer.Bytes.Grow(c.body, len(payload)), payload...)
	if err := ch.conn.hold(len(payload)); err != nil || len(c.body) < c.bodySize {
		return err
	}
	defer ch.dropContent()
	return ch.publish(c.body)
}

func (c *conn) hold(size int) error {
	limit := maxHeld + c.server.config.MaxMessageSize
	if c.held += size; c.held > limit {
		return faultf(wire.PreconditionFailed, "the connection has more than %d bytes in uncommitted transactions and unfinished messages", limit)
	}
	return nil
}

func (ch *channel) dropContent() {
	c := &ch.content
	ch.conn.held -= len(c.body)
	buffer.Bytes.Put(c.body)
	c.next, c.body = 0, nil
}

func (ch *channel) publish(body []byte) error {
	c, batch := &ch.content, &ch.conn.batch
	if c.next = 0; ch.tx != nil {
		batch = &ch.tx.batch
	}
	ch.touch()
	var e message.Envelope // filled in place: a literal is copied, which shows in profiles
	e.Exchange, e.Key, e.Properties, e.Time = c.envelope[:c.keyAt], c.envelope[c.keyAt:c.propertiesAt], c.envelope[c.propertiesAt:], ch.conn.in.now
	m, position, err := ch.publisher.Publish(batch, &e, body)
	if err != nil {
		return faultFor(err, wire.IDBasicPublish)
	}
	ch.gathered.Published++
	if ch.confirm {
		ch.positions = append(ch.positions, position)
	}
	if position < 0 && c.mandatory {
		ch.giveBack(m)
	} else if position < 0 {
		ch.gathered.Dropped++
	}
	if ch.tx != nil {
		return ch.holdTx()
	}
	// A wide fanout makes much of few bytes, and keeps its queues locked for it.
	if batch.Size() >= maxBatch {
		ch.conn.commit()
	}
	return nil
}

const maxBatch = 1 << 20

// giveBack returns an unroutable message. That precedes its confirm, which waits
// for the commit.
func (ch *channel) giveBack(m message.Message) {
	c := ch.conn
	ch.gathered.Returned++
	c.mu.Lock()
	defer c.mu.Unlock()
	out := &c.out
	if ch.tx != nil {
		out = &ch.tx.returns
	}
	method := &wire.BasicReturn{Code: wire.NoRoute, Text: wire.NoRoute.String(), Exchange: m.Exchange(), Key: m.Key()}
	*out = wire.AppendContent(wire.AppendMethod(roomFor(*out, m), ch.number, method), ch.number, m.Properties(), m.Body(), c.about.FrameMax)
	c.Wake()
}
