package cluster

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/fxamacker/cbor/v2"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/sockets"
	"github.com/warren/warren/internal/wait"
)

const (
	// writeSize is how much is gathered for one write.
	writeSize = 256 << 10
	// A stream that makes no progress for stallTimeout is opened anew.
	stallTimeout = 3 * time.Second
	redialDelay  = 50 * time.Millisecond

	// The first byte of a stream's frame.
	raftFrame, reportFrame = 0, 1
)

// peer is another member, as this one sees it. The member's lock guards the fields that change.
type peer struct {
	Peer
	id  uint64
	ctx context.Context
	end context.CancelFunc
	// Entries have a stream of their own, so that a large one delays no heartbeat.
	entries, control chan frame

	heardAt   time.Time
	health    Health
	life      uint64
	refilling bool
	match     uint64
	movedAt   time.Time // when match last changed, or a refill arrived

	line      context.Context // of the present streams
	hangUp    context.CancelFunc
	dialledAt time.Time
	unreached string // why the last dial failed, as [explain] words it
}

// frame holds one of the two.
type frame struct {
	message *pb.Message
	report  *report
}

// peer returns nil for an id whose address is not known.
func (m *member) peer(id uint64) *peer {
	if s := m.wal.Membership.Roster.withID(id); m.peers[id] == nil && s != nil && id != 0 {
		m.addPeer(id, s.Peer)
	}
	return m.peers[id]
}

// caller returns the peer that sent h, which the roster may not have yet.
func (m *member) caller(h *hello) *peer {
	if m.peer(h.ID) == nil {
		m.addPeer(h.ID, h.From)
	}
	return m.peers[h.ID]
}

func (m *member) addPeer(id uint64, known Peer) {
	p := &peer{Peer: Peer{known.Name, m.node.addrOf(known)}, id: id, entries: make(chan frame, 2*maxInflight), control: make(chan frame, maxInflight)}
	p.ctx, p.end = context.WithCancel(m.ctx)
	p.line, p.hangUp = context.WithCancel(p.ctx)
	m.peers[id] = p
	m.running.Go(func() { m.writeStream(p, p.entries) })
	m.running.Go(func() { m.writeStream(p, p.control) })
}

// dropPeers forgets those that have no seat. One that is heard from comes back.
func (m *member) dropPeers() {
	for id, p := range m.peers {
		if m.wal.Membership.Roster.withID(id) == nil && id != m.leader {
			p.end()
			delete(m.peers, id)
		}
	}
}

// redial opens the streams anew. To a host that is gone, small writes go on
// succeeding for minutes.
func (p *peer) redial() {
	p.hangUp()
	p.line, p.hangUp = context.WithCancel(p.ctx)
	p.dialledAt = time.Now()
}

// chases reports whether a follower that has come so far is on its way.
func (p *peer) chases(match uint64) bool {
	if match != p.match {
		p.match, p.movedAt = match, time.Now()
	}
	return p.refilling || time.Since(p.movedAt) < chasePatience
}

// send reports false if the message had to be dropped.
func (p *peer) send(msg *pb.Message) bool {
	if msg.GetType() == pb.MsgApp {
		return offer(p.entries, frame{message: msg})
	}
	return offer(p.control, frame{message: msg})
}

func offer(queue chan frame, f frame) bool {
	select {
	case queue <- f:
		return true
	default:
		return false
	}
}

func (m *member) helloTo(p *peer, k kind) hello {
	return hello{Kind: k, Cluster: m.cluster, ID: m.id, To: p.id, Life: m.life}
}

// writeStream sends what is queued, and drops what it cannot: Raft sends it again.
func (m *member) writeStream(p *peer, queue chan frame) {
	for {
		var first frame
		select {
		case first = <-queue:
		case <-p.ctx.Done():
			return
		}
		m.mu.Lock()
		line := p.line
		m.mu.Unlock()
		conn, err := m.node.dial(line, p.Addr, m.helloTo(p, streamKind))
		if err == nil {
			pump(line, conn, first, queue)
		}
		if !wait.Sleep(p.ctx, redialDelay) || !m.lock() {
			return
		}
		for len(queue) > 0 {
			<-queue
		}
		m.raft.ReportUnreachable(p.id)
		m.noteDial(p, err)
		m.unlock()
	}
}

// noteDial logs why a peer cannot be reached, once for each outage and cause.
func (m *member) noteDial(p *peer, err error) {
	if err == nil {
		p.unreached = ""
	} else if why := explain(err); why != p.unreached {
		p.unreached = why
		m.node.log.Warn("cannot reach a node", "node", p.Name, "addr", p.Addr, "error", err)
	}
}

// pump writes frames until the connection ends.
func pump(ctx context.Context, conn *tls.Conn, f frame, queue chan frame) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.NetConn().Close() })
	go func() { // nothing comes back but the end, and then the next frame would be lost
		_, _ = conn.Read(make([]byte, 1))
		cancel()
	}()
	for {
		out := f.appendTo(nil)
		for len(queue) > 0 && len(out) < writeSize {
			out = (<-queue).appendTo(out)
		}
		_, err := sockets.Steady{Conn: conn, Patience: stallTimeout}.Write(out)
		if buffer.Bytes.Put(out); err != nil {
			return
		}
		select {
		case f = <-queue:
		case <-ctx.Done():
			return
		}
	}
}

// appendTo encodes the frame, which cannot fail for these two types.
func (f frame) appendTo(out []byte) []byte {
	if f.report != nil {
		data, _ := cbor.Marshal(f.report)
		return append(append(le.AppendUint32(buffer.Bytes.Grow(out, 5+len(data)), uint32(1+len(data))), reportFrame), data...)
	}
	size := proto.Size(f.message)
	out = append(le.AppendUint32(buffer.Bytes.Grow(out, 5+size), uint32(1+size)), raftFrame)
	out, _ = proto.MarshalOptions{}.MarshalAppend(out, f.message)
	return out
}

func (m *member) readStream(conn net.Conn, h *hello) {
	m.meet(h)
	defer m.suspect(h.ID)
	for in := bufio.NewReader(conn); ; {
		data, err := readFrame(in)
		if err != nil || len(data) == 0 {
			return
		}
		if data[0] == reportFrame {
			r := new(report)
			if err = decode(data[1:], r); err == nil {
				m.hear(h, r)
			}
		} else {
			msg := new(pb.Message)
			if err = proto.Unmarshal(data[1:], msg); err == nil {
				m.receive(msg)
			}
		}
		if buffer.Bytes.Put(data); err != nil {
			return
		}
	}
}

// meet learns where to answer a node that this one's roster may not have yet.
func (m *member) meet(h *hello) {
	if m.lock() {
		defer m.unlock()
		p := m.caller(h)
		if p.life != 0 && p.life != h.Life { // it may be on another host now
			p.redial()
		}
		p.life = h.Life
	}
}
