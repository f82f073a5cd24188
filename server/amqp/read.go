package amqp

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/wire"
)

const (
	// The read buffer grows as the client fills it, and shrinks when the client
	// has been silent for idleAfter.
	minReadBuffer = 512
	maxReadBuffer = 256 << 10
	idleAfter     = time.Second

	// maxOutput is how many bytes of answers may wait for a client that does not
	// read, before it is not read either.
	maxOutput = 4 << 20
	// maxParked is how many bytes of publishes are taken from a blocked client.
	maxParked = 1 << 20
)

// input is the reader's buffer.
type input struct {
	buf      []byte
	parsed   int
	frameMax int
	now      int64     // of the last read, in Unix milliseconds
	deadline time.Time // of the opening or closing handshake, else zero
}

func (in *input) unparsed() []byte { return in.buf[in.parsed:] }
func (in *input) discard()         { in.parsed = len(in.buf) }

// resize moves what is unparsed to the start of a buffer of that size.
func (in *input) resize(size int) {
	old, rest := in.buf, in.unparsed()
	if in.parsed = 0; size == cap(old) {
		in.buf = old[:copy(old, rest)]
		return
	}
	in.buf = append(buffer.Bytes.Get(size), rest...)
	buffer.Bytes.Put(old)
}

// nextFrame returns a frame and its bytes, which last until the next call.
func (c *conn) nextFrame() (wire.Frame, []byte, error) {
	for {
		rest := c.in.unparsed()
		f, size, err := wire.ParseFrame(rest, c.in.frameMax)
		if err != nil {
			return f, nil, malformed(err)
		}
		if size > 0 {
			c.in.parsed += size
			c.relay.parsed(size)
			return f, rest[:size], nil
		}
		if err := c.fill(); err != nil {
			return f, nil, err
		}
	}
}

// fill reads more, after all that has been read has taken effect.
func (c *conn) fill() error {
	if err := c.flush(); err != nil {
		return err
	}
	if c.relay.behind() {
		c.Wake()
	}
	if !c.finished {
		if err := c.awaitOutput(maxOutput); err != nil {
			return err
		}
	}
	size := max(cap(c.in.buf), minReadBuffer)
	if len(c.in.buf) == size {
		size = min(4*size, maxReadBuffer)
	}
	c.in.resize(size)
	for len(c.parked) >= maxParked && !c.finished {
		if c.signals.pokes.Load() == 0 { // awaitOutput may have taken the nudge of one
			c.relay.release()
			<-c.signals.nudged
			c.relay.hold()
		}
		if err := c.answerPokes(anyPoke); err != nil {
			return err
		}
	}
	return c.read()
}

func (c *conn) read() error {
	start, in, idle := time.Now(), &c.in, false
	deadline := in.deadline
	if deadline.IsZero() && c.about.Heartbeat > 0 {
		deadline = start.Add(2 * c.about.Heartbeat)
	}
	for {
		wake := start.Add(idleAfter)
		if idle || !deadline.IsZero() && deadline.Before(wake) {
			wake = deadline
		}
		_ = c.socket.SetReadDeadline(wake) // a socket that refuses fails the read too
		if c.signals.pokes.Load() != 0 {
			return c.answerPokes(anyPoke)
		}
		c.relay.release()
		n, err := c.socket.Read(in.buf[len(in.buf):cap(in.buf)])
		c.relay.hold()
		now := time.Now()
		in.buf, in.now = in.buf[:len(in.buf)+n], now.UnixMilli()
		c.bytesIn.Add(uint64(n))
		switch {
		case n > 0:
			return nil
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case deadline.IsZero() || now.Before(deadline):
			if idle = now.Sub(start) >= idleAfter; idle {
				c.shrink()
			}
		case in.deadline.IsZero():
			return fmt.Errorf("missed heartbeats from the client for %v", 2*c.about.Heartbeat)
		default:
			return errors.New("the client did not finish its handshake in time")
		}
	}
}

// shrink gives back the memory that an idle connection does not need.
func (c *conn) shrink() {
	if len(c.in.unparsed()) < minReadBuffer {
		c.in.resize(minReadBuffer)
	}
	c.batch.Release()
}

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
