package amqp

import (
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

// peer is a client that allocates nothing for a message.
type peer struct {
	t        testing.TB
	socket   net.Conn
	buf      []byte
	unparsed []byte
}

// buggy is the broker's end of a socket, which can be made to panic.
type buggy struct {
	net.Conn
	armed atomic.Bool
}

func (b *buggy) Read(p []byte) (int, error) {
	n, err := b.Conn.Read(p)
	if b.armed.Swap(false) {
		panic("a bug")
	}
	return n, err
}

func check(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func newServer(t testing.TB) *Server { return newServerOn(t, func(dir vfs.FS) vfs.FS { return dir }) }

func newServerOn(t testing.TB, disk func(vfs.FS) vfs.FS) *Server {
	dir, err := vfs.OpenDir(t.TempDir())
	check(t, err)
	logger := slog.New(slog.DiscardHandler)
	broker, err := vhost.Open(queue.Config{FS: disk(dir), Logger: logger}, func() vhost.Definitions {
		return vhost.Definitions{
			VHosts:      []vhost.VHostDef{{Name: "/"}},
			Users:       []auth.User{{Name: "u", Password: auth.HashPassword(auth.SHA256, "p")}},
			Permissions: []auth.Permission{{User: "u", VHost: "/", Configure: ".*", Write: ".*", Read: ".*"}},
			Queues:      []vhost.QueueDef{{VHost: "/", Name: "q", Durable: true}},
			Bindings:    []vhost.BindingDef{{VHost: "/", Source: "amq.topic", Destination: "q", Key: "orders.#"}},
		}
	})
	check(t, err)
	s := NewServer(broker, Config{
		Logger: logger, ChannelMax: 1, MaxConnections: 9, MaxMessageSize: 1 << 20, HandshakeTimeout: time.Minute, ConsumerTimeout: time.Hour,
		Mechanisms: []string{"PLAIN"},
	})
	t.Cleanup(func() {
		s.Close("the test is over")
		check(t, broker.Close())
		check(t, dir.Close())
	})
	return s
}

// signingIn returns all that a client sends to open a connection.
func signingIn() []byte {
	out := []byte(wire.ProtocolHeader)
	for _, m := range []wire.Method{
		&wire.ConnectionStartOk{Mechanism: "PLAIN", Response: []byte("\x00u\x00p")}, &wire.ConnectionTuneOk{}, &wire.ConnectionOpen{VHost: "/"},
	} {
		out = wire.AppendMethod(out, 0, m)
	}
	return out
}

// consuming returns a client that consumes q and has confirms on.
func consuming(t testing.TB, s *Server) (*peer, *buggy) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	p := &peer{t: t, buf: make([]byte, 1<<20)}
	p.socket, err = net.Dial("tcp", listener.Addr().String())
	check(t, err)
	t.Cleanup(func() { _ = p.socket.Close() })
	accepted, err := listener.Accept()
	check(t, err)
	socket := &buggy{Conn: accepted}
	go s.ServeConn(socket)

	out := signingIn()
	for _, m := range []wire.Method{&wire.ChannelOpen{}, &wire.ConfirmSelect{}, &wire.BasicConsume{Queue: "q"}} {
		out = wire.AppendMethod(out, 1, m)
	}
	p.write(out)
	p.await(new(wire.BasicConsumeOk).ID())
	return p, socket
}

func (p *peer) write(b []byte) {
	_, err := p.socket.Write(b)
	check(p.t, err)
}

// await returns the payload of the next method of that kind.
func (p *peer) await(id wire.MethodID) []byte {
	for {
		f, size, err := wire.ParseFrame(p.unparsed, frameMax)
		check(p.t, err)
		if p.unparsed = p.unparsed[size:]; size == 0 {
			kept := copy(p.buf, p.unparsed)
			n, err := p.socket.Read(p.buf[kept:])
			check(p.t, err)
			p.unparsed = p.buf[:kept+n]
		} else if f.Type == wire.FrameMethod && wire.PeekMethod(f.Payload) == id {
			return f.Payload
		}
	}
}

const roundSize = 1000

// rounds returns a function that has roundSize persistent messages routed,
// delivered and acknowledged.
func (p *peer) rounds(size int) func() {
	properties := message.NoProperties().With(message.DeliveryMode, []byte{message.Persistent})
	var publishes, acks []byte
	for _, key := range slices.Repeat([]string{"orders.eu.new", "orders.us.paid"}, roundSize/2) {
		publishes = wire.AppendMethod(publishes, 1, &wire.BasicPublish{Exchange: []byte("amq.topic"), Key: []byte(key)})
		publishes = wire.AppendContent(publishes, 1, properties, make([]byte, size), frameMax)
	}
	var ack wire.BasicAck
	return func() {
		p.write(publishes)
		acks = acks[:0]
		for range roundSize {
			p.await(wire.IDBasicDeliver)
			ack.Tag++
			acks = ack.Append(acks, 1)
		}
		p.write(acks)
	}
}

func TestSteadyFlowAllocatesNothingPerMessage(t *testing.T) {
	p, _ := consuming(t, newServer(t))
	round := p.rounds(100)
	for range 20 {
		round()
	}
	// What is left is for each block and each write. Under the race detector, pools drop some too.
	if perMessage := testing.AllocsPerRun(50, round) / roundSize; perMessage > 0.1 {
		t.Errorf("%.3f allocations for each message", perMessage)
	}
}

func BenchmarkThousandMessages(b *testing.B) {
	p, _ := consuming(b, newServer(b))
	round := p.rounds(256)
	b.ReportAllocs()
	for b.Loop() {
		round()
	}
}

func TestPanicClosesOnlyItsConnection(t *testing.T) {
	s := newServer(t)
	victim, socket := consuming(t, s)
	socket.armed.Store(true)
	victim.write(wire.AppendHeartbeat(nil))
	closing, err := wire.ParseMethod(victim.await(new(wire.ConnectionClose).ID()))
	check(t, err)
	if m := closing.(*wire.ConnectionClose); m.Code != wire.InternalError || !strings.Contains(m.Text, "see its log") {
		t.Errorf("closed with %+v", m)
	}
	other, _ := consuming(t, s)
	other.rounds(1)() // all of them, so the victim's consumer has gone
}
