package amqp

import (
	"cmp"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

const (
	// maxHeld is how many bytes a connection may have in unfinished messages and
	// uncommitted transactions, beyond one message of the largest size.
	maxHeld = 256 << 20
	// maxBatch is the size at which a batch is committed though more has been read.
	maxBatch = 4 << 20
	// loneBatch is the size below which the reader itself delivers a batch.
	loneBatch = 8 << 10
	// keptEnvelope is the largest buffer that a channel keeps between publishes.
	keptEnvelope = 1 << 10
)

// content is the publish whose frames are arriving.
type content struct {
	next      wire.FrameType // 0 between publishes
	mandatory bool
	start     uint64 // its position, if it is relayed
	// envelope is the exchange, the key and the properties, since the frames that
	// brought them do not last.
	envelope            []byte
	keyAt, propertiesAt int
	bodySize            int
	body                []byte // so far, if it takes several frames
	held                int    // as counted in conn.held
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
	if r := ch.conn.relay; r != nil {
		c.start, ch.gatheredFrom = r.start, cmp.Or(ch.gatheredFrom, r.start)
	}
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
	c.next, c.bodySize, c.envelope = wire.FrameBody, int(size), append(buffer.Bytes.Grow(c.envelope, len(properties)), properties...)
	if size == 0 {
		return ch.publish(nil)
	}
	return ch.hold(len(properties))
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
	if err := ch.hold(len(payload)); err != nil || len(c.body) < c.bodySize {
		return err
	}
	return ch.publish(c.body)
}

func (ch *channel) hold(size int) error {
	ch.content.held += size
	return ch.conn.hold(size)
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
	ch.conn.held -= c.held
	if c.next, c.held = 0, 0; c.body != nil || cap(c.envelope) > keptEnvelope {
		buffer.Bytes.Put(c.body)
		buffer.Bytes.Put(c.envelope)
		c.body, c.envelope = nil, nil
	}
}

func (ch *channel) publish(body []byte) error {
	c, batch := &ch.content, &ch.conn.batch
	if ch.tx != nil {
		batch = &ch.tx.batch
	}
	ch.touch()
	relayed := ch.conn.relay != nil && ch.tx == nil
	if relayed && ch.passOverRepeat() {
		return nil
	}
	var e message.Envelope // filled in place: a literal is copied, which shows in profiles
	e.Exchange, e.Key, e.Properties, e.Time = c.envelope[:c.keyAt], c.envelope[c.keyAt:c.propertiesAt], c.envelope[c.propertiesAt:], ch.conn.in.now
	m, position, err := ch.publisher.Publish(batch, &e, body)
	if ch.dropContent(); err != nil {
		return faultFor(err, wire.IDBasicPublish)
	}
	ch.gathered.Published++
	if ch.confirm || relayed {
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

// passOverRepeat reports whether the publish took effect under an earlier leader.
func (ch *channel) passOverRepeat() bool {
	repeated, inDoubt := ch.conn.relay.repeats()
	switch {
	case ch.conn.relay.wasReturned(ch.number):
		ch.positions = append(ch.positions, nowhere)
	case !repeated:
		ch.conn.advance()
		return false
	case inDoubt:
		ch.positions = append(ch.positions, doubtful)
	default:
		ch.positions = append(ch.positions, nowhere)
	}
	ch.dropContent()
	return true
}

// giveBack returns an unroutable message. That precedes its confirm, which waits
// for the commit.
func (ch *channel) giveBack(m message.Message) {
	c := ch.conn
	ch.gathered.Returned++
	if ch.tx == nil {
		c.relay.noteReturned(ch.number)
	}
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
