package amqp

import (
	"errors"
	"io"
	"maps"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

// closeTimeout is how long a client gets to take our last frames and answer them.
const closeTimeout = 2 * time.Second

// errClientClosed ends a connection whose client has asked for that.
var errClientClosed = errors.New("closed by the client")

type conn struct {
	server  *Server
	socket  net.Conn
	journal *journal.Log
	relay   *relay // nil unless another node has the client

	// The handshake sets these.
	about         vhost.Connection
	session       *vhost.Session
	cancelNotify  bool
	blockedNotify bool

	// The reader alone uses these.
	in       input
	latest   *channel // that the last frame was for
	batch    queue.Batch
	touched  []*channel     // with something in batch
	woken    journal.Waiter // by the commit under way
	acks     ackRun
	held     int    // bytes of unfinished bodies and transactions
	parked   []byte // frames that wait for an alarm to clear
	parkedAt time.Time
	finished bool // only the close handshake is left

	signals           signals
	bytesIn, bytesOut atomic.Uint64

	// mu guards the fields below and the shared part of each channel. The
	// reader, which alone changes channels, reads that map without it.
	mu         sync.Mutex
	channels   map[uint16]*channel
	out        []byte
	outHint    int // the length of the last write
	inFlight   bool
	writeErr   error
	confirming []*channel
	consumers  map[consumerKey]*consumer
	traffic    vhost.Traffic // of closed channels
	blocked    bool
	heartbeat  *time.Timer
	ackTimer   *time.Timer
	ackTimerAt int64
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, journal: s.broker.Store().Journal(), channels: map[uint16]*channel{}}
	c.signals.write, c.signals.nudged = c.write, make(chan struct{}, 1)
	return c
}

func (c *conn) run() {
	defer c.socket.Close()
	err := c.serve()
	if c.session != nil {
		c.release()
	}
	c.finished, c.in.deadline = true, time.Now().Add(closeTimeout)
	_ = c.socket.SetWriteDeadline(c.in.deadline)

	f, ours := errors.AsType[*fault](err)
	switch {
	case errors.Is(err, errClientClosed):
		c.send(0, &wire.ConnectionCloseOk{})
		// The client hangs up first. One that finds the socket closed together
		// with close-ok can take that for a fault: amqp091-go then deadlocks.
		for c.in.discard(); c.fill() == nil; {
			c.in.discard()
		}
	case ours:
		c.send(0, f.close())
		c.awaitCloseOk()
	}
	c.end()
	_ = c.awaitOutput(0)
	c.log(err)
}

// serve returns why the connection has to end.
func (c *conn) serve() (err error) {
	defer c.rescue(&err)
	if err := c.handshake(); err != nil {
		return err
	}
	for {
		f, raw, err := c.nextFrame()
		if err == nil {
			err = c.handle(f, raw)
		}
		if err != nil {
			return err
		}
	}
}

// rescue keeps a bug that one connection has met from ending the others.
func (c *conn) rescue(err *error) {
	if cause := recover(); cause != nil {
		c.server.config.Logger.Error("bug: a connection panicked", "panic", cause, "stack", string(debug.Stack()))
		*err = faultf(wire.InternalError, "the broker met a bug; see its log")
	}
}

func (c *conn) log(err error) {
	logger, args := c.server.config.Logger, []any{"peer", c.about.Peer, "user", c.about.User, "vhost", c.about.VHost, "reason", err}
	if c.parked != nil {
		logger.Warn("a blocked connection ended, and its unconfirmed publishes with it", append(args, "bytes", len(c.parked))...)
		return
	}
	f, ours := errors.AsType[*fault](err)
	if errors.Is(err, errClientClosed) || ours && f.code == wire.ConnectionForced || c.session == nil && errors.Is(err, io.EOF) {
		logger.Debug("connection closed", args...)
	} else {
		logger.Warn("connection closed", args...)
	}
}

// release gives back all that the connection holds in the broker. What it has
// published takes effect first.
func (c *conn) release() {
	var ignored error
	defer c.rescue(&ignored)
	defer func() { c.session.Close(c.traffic) }()
	_ = c.flush() // the connection is ending for another reason already
	c.closeChannels(c.channels)
	c.batch.Release()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, timer := range []*time.Timer{c.heartbeat, c.ackTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
	c.heartbeat = nil
}

// awaitCloseOk reads on until the client has seen our close. Closing a socket
// with unread bytes would reset it, and could take that frame with it.
func (c *conn) awaitCloseOk() {
	for {
		f, _, err := c.nextFrame()
		if _, unparsable := errors.AsType[*fault](err); unparsable {
			c.in.discard()
			continue
		}
		if err != nil {
			return
		}
		if f.Type == wire.FrameMethod && f.Channel == 0 {
			switch m, _ := wire.ParseMethod(f.Payload); m.(type) {
			case *wire.ConnectionClose:
				c.send(0, &wire.ConnectionCloseOk{})
				return
			case *wire.ConnectionCloseOk:
				return
			}
		}
	}
}

// handle acts on a frame, and returns only errors that end the connection.
func (c *conn) handle(f wire.Frame, raw []byte) error {
	var id wire.MethodID
	if f.Type == wire.FrameMethod {
		id = wire.PeekMethod(f.Payload)
	}
	if id != wire.IDBasicAck {
		if err := c.resolveAcks(); err != nil {
			return err
		}
	}
	if c.latest == nil || c.latest.number != f.Channel {
		c.latest = c.channels[f.Channel]
	}
	if c.relay.skips(c.latest, f, id) || c.park(id, raw) {
		return nil
	}
	ch := c.latest
	if ch == nil {
		err := c.handleOutsideChannels(f)
		if err != nil && !errors.Is(err, errClientClosed) {
			return faultFor(err, id)
		}
		return err
	}
	if err := ch.handle(f, id); err != nil {
		return ch.fail(faultFor(err, id))
	}
	if id != 0 && id != wire.IDBasicPublish && id != wire.IDBasicAck {
		return c.awaitOutput(maxOutput) // a few bytes can ask for a large message
	}
	return nil
}

func (c *conn) handleOutsideChannels(f wire.Frame) error {
	switch f.Type {
	case wire.FrameMethod:
	case wire.FrameHeartbeat:
		if f.Channel == 0 {
			return nil
		}
		return unexpected(f)
	case wire.FrameHeader, wire.FrameBody:
		if f.Channel != 0 {
			return faultf(wire.ChannelError, "expected 'channel.open' on channel %d", f.Channel)
		}
		fallthrough
	default:
		return unexpected(f)
	}
	method, err := wire.ParseMethod(f.Payload)
	if err != nil {
		return malformed(err)
	}
	switch method.(type) {
	case *wire.ChannelOpen:
		if f.Channel != 0 {
			return c.openChannel(f.Channel)
		}
	case *wire.ChannelCloseOk:
		return nil // our close crossed the client's
	case *wire.ConnectionClose:
		if f.Channel == 0 {
			return errClientClosed
		}
	case *wire.ConnectionUpdateSecret:
		if f.Channel == 0 { // passwords do not expire, so there is nothing to renew
			c.send(0, &wire.ConnectionUpdateSecretOk{})
			return nil
		}
	}
	return faultf(wire.ChannelError, "unexpected method %v on channel %d; expected 'channel.open' on a channel from 1", method.ID(), f.Channel)
}

func unexpected(f wire.Frame) *fault {
	kinds := map[wire.FrameType]string{
		wire.FrameMethod: "method", wire.FrameHeader: "content header", wire.FrameBody: "content body", wire.FrameHeartbeat: "heartbeat",
	}
	if kind, ok := kinds[f.Type]; ok {
		return faultf(wire.UnexpectedFrame, "unexpected %s frame on channel %d", kind, f.Channel)
	}
	return faultf(wire.FrameError, "unknown frame type %d", f.Type)
}

// Describe is part of [vhost.Client].
func (c *conn) Describe() vhost.Connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	about := c.about
	about.Blocked, about.BytesIn, about.BytesOut, about.Traffic = c.blocked, c.bytesIn.Load(), c.bytesOut.Load(), c.traffic
	for _, number := range slices.Sorted(maps.Keys(c.channels)) {
		about.Channels = append(about.Channels, c.channels[number].describe())
		about.Traffic.Add(c.channels[number].traffic)
	}
	return about
}
