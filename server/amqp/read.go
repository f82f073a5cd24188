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
