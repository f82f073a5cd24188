package amqp

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/sockets"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
)

const (
	// leaderPatience is how long a client waits for the cluster to have a leader.
	leaderPatience = 5 * time.Second
	// retryPause follows a link on which the leader said nothing, as at its limit of connections.
	retryPause = 50 * time.Millisecond
	// idleBeat is how often a client that waits for that is sent a heartbeat.
	idleBeat = 400 * time.Millisecond
)

var (
	errClientGone = errors.New("the client has gone")
	errPinned     = errors.New("the cluster's leader changed while this connection was blocked, or had too much unfinished")
)

// Link is a socket to the cluster's leader, which ends when that changes.
type Link interface {
	net.Conn
	CloseWrite() error
}

// Gateway relays the clients of a node to the cluster's leader, and from one leader to the next.
type Gateway struct {
	config Config
	// dial returns a link that [Server.ServeRelayed] serves, or says why there is none.
	dial    func(ctx context.Context, preface []byte) (Link, error)
	clients atomic.Int64
}

// NewGateway returns a gateway.
func NewGateway(config Config, dial func(ctx context.Context, preface []byte) (Link, error)) *Gateway {
	return &Gateway{config: config, dial: dial}
}

// passage is one client's way through a gateway.
type passage struct {
	*Gateway
	client   net.Conn
	input    *backlog
	state    takeUp
	pinned   bool
	heardAt  time.Time // when a link that had carried something ended
	answered bool      // the client has been sent something
}

// ServeConn serves a client until its connection or ctx ends. The client is told the cause of that.
func (g *Gateway) ServeConn(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer g.clients.Add(-1)
	if g.clients.Add(1) > int64(g.config.MaxConnections/2) { // each takes two descriptors
		return
	}
	defer context.AfterFunc(ctx, func() { _ = client.SetDeadline(time.Now().Add(closeTimeout)) })()
	p := &passage{Gateway: g, client: client, input: newBacklog()}
	_ = client.SetDeadline(time.Now().Add(g.config.HandshakeTimeout))
	if err := p.introduce(); err != nil {
		return
	}
	_ = client.SetDeadline(time.Time{}) // the leader has its own
	var reading sync.WaitGroup
	defer reading.Wait()
	defer client.Close()
	defer p.input.close()
	reading.Go(func() { p.input.fill(client) })
	if err := p.relay(ctx); err != nil && !errors.Is(err, errClientGone) {
		g.config.Logger.Info("connection closed", "peer", p.state.Peer, "reason", err)
		p.refuse(err)
	}
}

func (p *passage) introduce() (err error) {
	var id [8]byte
	_, _ = rand.Read(id[:]) // it never fails
	s := &p.state
	s.Origin = queue.OriginID(le.Uint64(id[:]) | 1)
	s.Local, _ = p.client.LocalAddr().(*net.TCPAddr)
	s.Peer, _ = p.client.RemoteAddr().(*net.TCPAddr)
	s.TLS, s.CertificateUser, err = p.config.secure(p.client)
	return err
}

// relay goes from leader to leader, and returns nil once one has ended the connection.
func (p *passage) relay(ctx context.Context) error {
	for p.heardAt = time.Now(); ; {
		link, err := p.attach(ctx)
		if err != nil {
			return err
		}
		if ended, err := p.pass(ctx, link); ended || err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if p.answered && p.pinned || !p.input.has(p.state.Keep) {
			return errPinned
		}
	}
}

func (p *passage) attach(ctx context.Context) (Link, error) {
	preface, _ := cbor.Marshal(&p.state) // it has only numbers, strings and bytes
	waiting, cancel := context.WithDeadline(ctx, p.heardAt.Add(leaderPatience))
	var beating sync.WaitGroup
	if o := p.state.Opened; o != nil && o.Heartbeat > 0 {
		beating.Go(func() { p.beat(waiting) })
	}
	link, err := p.dial(waiting, preface)
	cancel()
	if beating.Wait(); err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return link, err
}

func (p *passage) beat(ctx context.Context) {
	ticker := time.NewTicker(idleBeat)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = p.write(wire.AppendHeartbeat(nil)) // the next write fails too
		case <-ctx.Done():
			return
		}
	}
}

// pass relays both ways until the link breaks, or the leader has ended the connection.
func (p *passage) pass(ctx context.Context, link Link) (ended bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cancel()
	context.AfterFunc(ctx, func() { _ = link.Close() })
	from := p.state.Keep
	sending.Go(func() { p.input.send(ctx, link, from) })
	for heard := false; ; heard = true {
		chunk, split, err := readChunk(link)
		var next progress
		if err != nil || decoder.Unmarshal(chunk[split:], &next) != nil {
			if heard {
				p.heardAt = time.Now()
			} else {
				time.Sleep(retryPause)
			}
			return false, nil
		}
		p.state.add(&next)
		p.input.drop(p.state.Keep)
		p.pinned, p.answered = next.Pinned, p.answered || split > 0
		if err = p.write(chunk[:split]); err != nil {
			// The leader is still to have what the client sent before it went.
			_ = p.client.SetReadDeadline(time.Now().Add(closeTimeout))
			_, _ = io.Copy(io.Discard, link)
			return true, errClientGone
		}
		if buffer.Bytes.Put(chunk); next.End {
			return true, nil
		}
	}
}

// readChunk returns memory of [buffer.Bytes], and where the progress starts in it.
func readChunk(link io.Reader) (chunk []byte, split int, err error) {
	var header [chunkHeaderSize]byte
	if _, err := io.ReadFull(link, header[:]); err != nil {
		return nil, 0, err
	}
	split = int(le.Uint32(header[:]))
	size := split + int(le.Uint32(header[4:]))
	chunk = buffer.Bytes.Get(size)[:size]
	_, err = io.ReadFull(link, chunk)
	return chunk, split, err
}

// write gives up on a client that takes nothing for two heartbeats, as a leader does.
func (p *passage) write(output []byte) error {
	_, err := sockets.WriteInPieces(p.client, output, func() {
		if o := p.state.Opened; o != nil && o.Heartbeat > 0 {
			_ = p.client.SetWriteDeadline(time.Now().Add(2 * o.Heartbeat))
		}
	})
	return err
}

// refuse closes the connection with a code that clients reconnect after. One that
// is still to be greeted is, since few listen before that.
func (p *passage) refuse(why error) {
	_ = p.client.SetDeadline(time.Now().Add(closeTimeout))
	if !p.answered {
		start := &wire.ConnectionStart{Minor: 9, Properties: p.config.properties(), Mechanisms: []byte("PLAIN AMQPLAIN EXTERNAL ANONYMOUS"), Locales: []byte("en_US")}
		p.input.awaitMore(uint64(len(wire.ProtocolHeader)) - 1)
		_, _ = p.client.Write(wire.AppendMethod(nil, 0, start))
		p.input.awaitMore(uint64(len(wire.ProtocolHeader)))
	}
	_, _ = p.client.Write(wire.AppendMethod(nil, 0, faultf(wire.ConnectionForced, "%v", why).close()))
	p.input.drain() // closing a socket with unread bytes could take that frame with it
}
