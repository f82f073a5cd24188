package perf

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/wire"
)

const (
	maxFrame    = 128 << 10
	callTimeout = 30 * time.Second
)

// refusal is the broker closing a channel or the connection.
type refusal wire.ConnectionClose

func (r *refusal) Error() string { return fmt.Sprintf("the broker answered %d %q", r.Code, r.Text) }

// refusalIn returns the refusal that m is, or nil.
func refusalIn(m wire.Method) error {
	switch m := m.(type) {
	case *wire.ConnectionClose:
		return (*refusal)(m)
	case *wire.ChannelClose:
		return (*refusal)(m)
	}
	return nil
}

// conn is an AMQP connection. One goroutine reads; any may write whole frames.
type conn struct {
	net.Conn
	frameMax int
	buf      []byte
	unread   []byte // the part of buf that is received and not yet parsed
}

func newConn(socket net.Conn) *conn {
	return &conn{Conn: socket, frameMax: maxFrame, buf: make([]byte, wire.MinFrameSize)}
}

// dial connects and opens the channels from 1 to channels.
func dial(ctx context.Context, t *Target, channels int) (*conn, error) {
	socket, err := (&net.Dialer{Timeout: callTimeout}).DialContext(ctx, "tcp", t.address())
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	c := newConn(t.wrap(socket))
	if err = c.handshake(t); err == nil {
		err = c.callEach(channels, &wire.ChannelOpen{})
	}
	if err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("open a connection: %w", err)
	}
	return c, nil
}

func (c *conn) handshake(t *Target) error {
	if _, err := c.exchange([]byte(wire.ProtocolHeader)); err != nil {
		return err
	}
	var capabilities field.Table
	for _, name := range []string{"authentication_failure_close", "basic.nack", "consumer_cancel_notify", "publisher_confirms"} {
		capabilities = capabilities.Append(name, field.Bool(true))
	}
	reply, err := c.call(0, &wire.ConnectionStartOk{
		Properties: field.Table{}.Append("product", field.String("warren perf")).Append("capabilities", field.Nested(capabilities)),
		Mechanism:  "PLAIN",
		Response:   []byte("\x00" + t.user + "\x00" + t.password),
		Locale:     "en_US",
	})
	if err != nil {
		return err
	}
	tune, ok := reply.(*wire.ConnectionTune)
	if !ok {
		return fmt.Errorf("expected connection.tune, got %v", reply.ID())
	}
	c.frameMax = int(max(wire.MinFrameSize, min(cmp.Or(tune.FrameMax, maxFrame), maxFrame)))
	// Heartbeats stay off: a run notices a silent broker by its lack of progress.
	frames := wire.AppendMethod(nil, 0, &wire.ConnectionTuneOk{ChannelMax: tune.ChannelMax, FrameMax: uint32(c.frameMax)})
	_, err = c.exchange(wire.AppendMethod(frames, 0, &wire.ConnectionOpen{VHost: t.vhost}))
	return err
}

// call sends a method and returns the reply.
func (c *conn) call(channel uint16, m wire.Method) (wire.Method, error) {
	return c.exchange(wire.AppendMethod(nil, channel, m))
}

// callEach calls m on the channels from 1 to channels.
func (c *conn) callEach(channels int, m wire.Method) error {
	for i := range channels {
		if _, err := c.call(uint16(i+1), m); err != nil {
			return err
		}
	}
	return nil
}

// exchange writes frames and returns the next method, skipping any content.
func (c *conn) exchange(frames []byte) (wire.Method, error) {
	_ = c.SetDeadline(time.Now().Add(callTimeout)) // fails only if the write will too
	if _, err := c.Write(frames); err != nil {
		return nil, err
	}
	for {
		f, size, err := wire.ParseFrame(c.unread, c.frameMax)
		c.unread = c.unread[size:]
		if err == nil && size == 0 {
			err = c.fill()
		}
		if err != nil {
			return nil, err
		}
		if f.Type == wire.FrameMethod {
			m, err := wire.ParseMethod(f.Payload)
			return m, cmp.Or(err, refusalIn(m), c.SetDeadline(time.Time{}))
		}
	}
}

// fill reads once. Frames that were parsed before are no longer valid.
func (c *conn) fill() error {
	if len(c.unread) == len(c.buf) {
		c.buf = slices.Repeat(c.buf, 2)
	}
	kept := copy(c.buf, c.unread)
	n, err := c.Read(c.buf[kept:])
	c.unread = c.buf[:kept+n]
	if n == 0 && err != nil {
		return fmt.Errorf("read from the broker: %w", err)
	}
	return nil
}

var goodbye = wire.AppendMethod(nil, 0, &wire.ConnectionClose{Code: wire.Success})

// hangUp ends a connection that has no reader. Its work is done, so a failure
// here changes nothing.
func (c *conn) hangUp() {
	_, _ = c.exchange(goodbye)
	_ = c.Close()
}
