package kafka

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/vhost"
)

// lingerTime is how long a client gets to read a last answer and hang up.
const lingerTime = time.Second

// eviction ends a connection through no fault of its own.
type eviction string

func (e eviction) Error() string { return string(e) }

type conn struct {
	server *Server
	socket net.Conn
	in     *bufio.Reader

	// alive ends when the connection has to, and the socket is then closed.
	alive context.Context
	end   context.CancelCauseFunc
	// heard ends before that if no more requests will come. Nothing is worth
	// waiting for then, but what has arrived is still handled.
	heard  context.Context
	hangUp context.CancelCauseFunc

	// Signing in sets these.
	tls        bool
	serverName string // that a TLS client has asked for
	mechanism  string
	session    *vhost.Session

	// The handler alone uses these.
	clientID string
	reserved *reservation // of the request that is being handled
	farewell error        // ends the connection once the answers so far have left

	answers chan pending
	unsent  sync.WaitGroup // counts the answers
	woken   waker          // has a waiting Fetch look again

	bytesIn, bytesOut atomic.Uint64

	mu    sync.Mutex // guards about
	about vhost.Connection
}

// pending is an answer that may leave once a journal entry is durable.
type pending struct {
	index   journal.Index
	frame   []byte
	records uint64 // that it confirms
}

// waker is a [journal.Waiter] to select on.
type waker chan struct{}

func (w waker) Wake() {
	select {
	case w <- struct{}{}:
	default:
	}
}

func newConn(s *Server, socket net.Conn, secure bool) *conn {
	c := &conn{server: s, socket: socket, tls: secure, in: bufio.NewReader(socket), woken: make(waker, 1)}
	c.alive, c.end = context.WithCancelCause(s.stopping)
	c.heard, c.hangUp = context.WithCancelCause(c.alive)
	return c
}

func (c *conn) run() {
	closed := make(chan struct{})
	context.AfterFunc(c.alive, func() {
		defer close(closed)
		_ = c.socket.Close()
	})
	var helpers sync.WaitGroup
	c.guard(func() error {
		if err := c.signIn(); err != nil {
			return err
		}
		requests := make(chan *request)
		c.answers = make(chan pending, maxPipelined)
		defer close(c.answers)
		helpers.Go(c.sendAnswers)
		helpers.Go(func() { c.guard(func() error { return c.readAhead(requests) }) })
		return c.serve(requests)
	})
	helpers.Wait()
	<-closed
	about := c.Describe()
	if c.session != nil {
		c.session.Close(about.Traffic)
	}
	c.log(&about, context.Cause(c.alive))
}

// guard ends the connection if work fails. A bug that it meets ends no other.
func (c *conn) guard(work func() error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.config.Logger.Error("bug: a Kafka connection panicked", "panic", cause, "stack", string(debug.Stack()))
			c.end(errors.New("the broker met a bug"))
		}
	}()
	if err := work(); err != nil {
		c.end(err)
	}
}

// Kafka has no goodbye, so a client that just leaves is no news.
func (c *conn) log(about *vhost.Connection, err error) {
	level := slog.LevelWarn
	_, evicted := errors.AsType[eviction](err)
	if evicted || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		level = slog.LevelDebug
	}
	c.server.config.Logger.Log(context.Background(), level, "Kafka connection closed", "peer", about.Peer, "user", about.User, "vhost", about.VHost, "reason", err)
}

// readAhead stays one request ahead of the handler.
func (c *conn) readAhead(requests chan<- *request) error {
	defer close(requests)
	for {
		r, err := c.next()
		if err != nil {
			c.hangUp(err)
			return nil
		}
		select {
		case requests <- r:
		case <-c.alive.Done():
			r.release()
			return nil
		}
	}
}

// serve returns why the connection has to end.
func (c *conn) serve(requests <-chan *request) error {
	for r := range requests {
		if c.alive.Err() != nil {
			r.release()
			break
		}
		if err := c.handle(r); err != nil {
			c.unsent.Wait()
			return err
		}
		if c.farewell != nil {
			c.unsent.Wait()
			c.linger()
			for unhandled := range requests {
				unhandled.release()
			}
			return c.farewell
		}
	}
	c.unsent.Wait()
	return context.Cause(c.heard)
}

// linger gives the client time to hang up first. Closing a socket with unread
// bytes would reset it, and could take the last answer with it.
func (c *conn) linger() {
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	farewell := c.farewell
	timer := time.AfterFunc(lingerTime, func() { c.end(farewell) })
	context.AfterFunc(c.alive, func() { timer.Stop() })
}

func (c *conn) handle(r *request) error {
	defer r.release()
	c.reserved = &r.reserved
	if r.clientID != c.clientID {
		c.clientID = r.clientID
		c.describe(func() {
			c.about.ClientProperties = c.about.ClientProperties.With("connection_name", field.String(r.clientID))
		})
	}
	a := apis[r.key]
	if r.key == kmsg.ApiVersions && r.version > a.newest {
		return c.answer(r.encode(tooNewVersions()))
	}
	return a.handle(c, r)
}

// answer sends a frame, given in pieces, behind all earlier answers.
func (c *conn) answer(frame ...[]byte) error {
	c.unsent.Wait()
	return c.write(frame...)
}

// answerAt has an answer sent later, and lets the handler go on.
func (c *conn) answerAt(p pending) {
	c.server.broker.Store().Journal().Notify(p.index, nil)
	c.unsent.Add(1)
	c.answers <- p
	if len(p.frame) > smallSize {
		c.unsent.Wait() // or a client that does not read could have many such held
	}
}

func (c *conn) sendAnswers() {
	for p := range c.answers {
		c.guard(func() error {
			if c.alive.Err() != nil {
				return nil
			}
			if err := c.server.broker.Store().Journal().Sync(p.index); err != nil {
				return err
			}
			c.describe(func() { c.about.Traffic.Confirmed += p.records })
			return c.write(p.frame)
		})
		c.unsent.Done()
	}
}

func (c *conn) write(frame ...[]byte) error {
	if err := context.Cause(c.alive); err != nil {
		return err // an earlier answer may be missing
	}
	if frame[0] == nil {
		return errors.New("an answer holds a name that is too long to send")
	}
	if c.session != nil {
		_ = c.socket.SetWriteDeadline(time.Now().Add(transferTimeout))
	}
	n, err := (*net.Buffers)(&frame).WriteTo(c.socket)
	c.bytesOut.Add(uint64(n))
	if err != nil {
		return fmt.Errorf("cannot send an answer: %w", err)
	}
	return nil
}

// describe runs an edit of c.about.
func (c *conn) describe(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
}

// Describe is part of [vhost.Client].
func (c *conn) Describe() vhost.Connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	about := c.about
	about.BytesIn, about.BytesOut = c.bytesIn.Load(), c.bytesOut.Load()
	return about
}

// Evict is part of [vhost.Client]. The protocol has no way to tell the reason.
func (c *conn) Evict(reason string) { c.end(eviction(reason)) }

// Recheck is part of [vhost.Client]. Each request checks its own rights, which
// leaves a Fetch that waits, and a user who is shut out of the whole vhost.
func (c *conn) Recheck() {
	if about := c.Describe(); !c.server.broker.Users().Admits(about.User, about.VHost) {
		c.Evict("the user has lost its access to the vhost")
	}
	c.woken.Wake()
}
