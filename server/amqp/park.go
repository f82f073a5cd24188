package amqp

import (
	"time"

	"github.com/warren/warren/internal/wire"
)

// maxParked is how many bytes of publishes are taken from a blocked client.
const maxParked = 1 << 20

// park sets a frame aside if it is a publish under an alarm, or has to stay
// behind one. The connection's other channels go on, so consumers can drain.
func (c *conn) park(id wire.MethodID, raw []byte) bool {
	ch := c.latest
	switch {
	case ch == nil:
		if len(c.parked) == 0 || id != new(wire.ConnectionClose).ID() {
			return false
		}
	case ch.parked:
	case (c.parked != nil || c.server.blocked.Load()) && !ch.closing && ch.publishes(id):
		ch.parked = true
		c.setBlocked(true)
	default:
		return false
	}
	if c.parked == nil {
		c.parkedAt = time.Now()
	}
	if c.parked = append(c.parked, raw...); c.relay != nil {
		c.relay.parked = append(c.relay.parked, c.relay.at)
	}
	return true
}

func (ch *channel) publishes(id wire.MethodID) bool {
	return id == wire.IDBasicPublish || id == new(wire.TxCommit).ID() && ch.tx != nil && ch.tx.batch.Len() > 0
}

func (c *conn) unpark() error {
	if c.server.blocked.Load() || c.parked == nil {
		return nil
	}
	frames := c.parked
	c.parked = nil
	c.mu.Lock()
	for _, ch := range c.channels {
		ch.parked = false
		ch.unacked.postpone(time.Since(c.parkedAt).Milliseconds())
	}
	c.mu.Unlock()
	c.setBlocked(false)
	var ends []uint64
	r := c.relay
	if r != nil {
		ends, r.parked, r.unparking = r.parked, nil, true
		defer func() { r.unparking = false }()
	}
	for i := 0; len(frames) > 0; i++ {
		f, size, _ := wire.ParseFrame(frames, c.in.frameMax) // each has been parsed once
		if r != nil {
			r.start, r.at = ends[i]-uint64(size), ends[i]
		}
		if err := c.handle(f, frames[:size]); err != nil {
			return err
		}
		frames = frames[size:]
	}
	c.Recheck() // deadlines for acks were suspended
	return c.flush()
}

func (c *conn) setBlocked(blocked bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if was := c.blocked; was == blocked || !c.blockedNotify {
		c.blocked = blocked
		return
	}
	if c.blocked = blocked; blocked {
		c.put(0, &wire.ConnectionBlocked{Reason: c.server.broker.Store().Alarms().Reason()})
	} else {
		c.put(0, &wire.ConnectionUnblocked{})
	}
}
