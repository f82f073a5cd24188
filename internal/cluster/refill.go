package cluster

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warren/warren/internal/sockets"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wait"
)

// A node that needs entries which the leader no longer has is sent the leader's
// checkpoint and its files, as a tar archive and then a [refill]. It stages them
// beside its own, and offers Raft the snapshot that they stand for.

const (
	// refillPatience is how long the receiver waits for the leader to check its files.
	refillPatience = time.Hour
	refillPause    = time.Second // after a failure
	spareFiles     = 4           // that a refill leaves room for
)

var errNoRoom = errors.New("its disk has no room for the leader's files beside its own; free some, or empty its data directory")

type refill struct {
	Term       uint64
	At         position
	Membership membership

	stage string
	files []string
}

func (m *member) startRefill(msg *pb.Message) {
	p, machine := m.peer(msg.GetTo()), m.machine
	if p == nil || p.refilling || machine == nil {
		m.raft.ReportSnapshot(msg.GetTo(), raft.SnapshotFailure)
		return
	}
	p.refilling = true
	m.running.Go(func() {
		outcome := raft.SnapshotFinish
		if err := m.sendRefill(p, machine, msg.GetTerm()); err != nil && p.ctx.Err() == nil {
			m.node.log.Warn("cannot refill a node; trying again", "node", p.Name, "error", err)
			outcome = raft.SnapshotFailure
			wait.Sleep(p.ctx, refillPause)
		}
		if m.lock() {
			defer m.unlock()
			if p.refilling = false; outcome == raft.SnapshotFinish {
				p.movedAt = time.Now()
			}
			m.raft.ReportSnapshot(p.id, outcome)
		}
	})
}

func (m *member) sendRefill(p *peer, machine Machine, term uint64) error {
	conn, err := m.node.dial(p.ctx, p.Addr, m.helloTo(p, refillKind))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.NetConn().Close() })
	go func() { // the leader's checkpoints wait for this transfer
		for wait.Sleep(ctx, silence) && m.lock() {
			wanted := m.hears(p.id) && m.term == term
			if m.unlock(); !wanted {
				cancel()
			}
		}
	}()
	m.node.log.Info("refilling a node", "node", p.Name)
	out := bufio.NewWriterSize(sockets.Steady{Conn: conn, Patience: chasePatience}, writeSize)
	r, err := m.archive(out, machine)
	if err != nil {
		return err
	}
	r.Term = term
	if err := errors.Join(writeCBOR(out, r), out.Flush()); err != nil {
		return err
	}
	var staged bool
	return readCBOR(sockets.Steady{Conn: conn, Patience: chasePatience}, &staged)
}

func (m *member) archive(out io.Writer, machine Machine) (*refill, error) {
	if !m.lock() {
		return nil, errDeposed
	}
	members := m.wal.Membership
	m.unlock()
	from, err := machine.Refill(out)
	if err != nil {
		return nil, err
	}
	if !m.lock() {
		return nil, errDeposed
	}
	defer m.unlock()
	// The snapshot has to lie where that membership held.
	w, limit := m.wal, m.wal.Applied
	if w.Membership.Index != members.Index {
		limit = members.Index
	}
	index := w.before(from, limit)
	if index < max(members.Index, w.Base.Index) || from < w.Base.Next {
		return nil, errors.New("the log or the membership has changed meanwhile")
	}
	return &refill{At: w.position(index), Membership: members}, nil
}

func (m *member) receiveRefill(conn net.Conn, h *hello) {
	if !m.lock() {
		return
	}
	m.running.Add(1) // so that no file is staged after the member's end
	defer m.running.Done()
	m.unlock()
	m.meet(h)
	r := &refill{stage: fmt.Sprintf("%s%016x-", stagePrefix, newID())}
	stage := vfs.Under(m.wal.dir, r.stage)
	err := r.receive(conn, stage, spareFiles*m.wal.fileSize)
	if err == nil {
		err = writeCBOR(conn, new(true))
	}
	m.mu.Lock()
	if m.unfilled = nil; errors.Is(err, errNoRoom) {
		m.unfilled = err
	}
	m.mu.Unlock()
	if err != nil {
		m.node.log.Warn("a refill did not arrive whole", "error", err)
	} else if m.offerRefill(r, h.ID) {
		return
	}
	_ = removeFiles(stage, func(string) bool { return true }) // or the next start does
}

func (r *refill) receive(conn net.Conn, stage vfs.FS, spare int64) error {
	in := bufio.NewReaderSize(sockets.Steady{Conn: conn, Patience: refillPatience}, writeSize)
	for archive := tar.NewReader(in); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if strings.ContainsAny(header.Name, `/\`) {
			return fmt.Errorf("%q is not the name of a file", header.Name)
		}
		if free, err := stage.Free(); err == nil && free < header.Size+spare {
			return errNoRoom
		}
		f, err := stage.Create(header.Name)
		if err != nil {
			return err
		}
		if _, err = io.Copy(io.NewOffsetWriter(f, 0), archive); err == nil {
			err = f.Sync()
		}
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		r.files = append(r.files, header.Name)
	}
	if err := readCBOR(in, r); err != nil {
		return err
	}
	return stage.SyncDir()
}

// offerRefill reports whether Raft has taken it.
func (m *member) offerRefill(r *refill, from uint64) bool {
	if !m.lock() {
		return false
	}
	m.incoming = r
	_ = m.raft.Step(&pb.Message{Type: pb.MsgSnap.Enum(), From: new(from), To: new(m.id), Term: new(r.Term), Snapshot: snapshotAt(r.At, &r.Membership)})
	m.unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.install != nil && m.install.Stage == r.stage
}

// acceptRefill stores the snapshot of a MsgStorageAppend by stopping the member, with
// a new state for the next to start from. To Raft that is a crash after the write.
func (m *member) acceptRefill(msg *pb.Message) {
	r, next := m.incoming, m.wal.state
	next.Hard.merge(hardState{msg.GetTerm(), msg.GetVote(), msg.GetCommit()})
	next.From, next.Next = m.wal.journal.Next(), m.wal.journal.Next()
	next.Base, next.Applied, next.Membership, next.Stage, next.Install = r.At, r.At.Index, r.Membership, r.stage, r.files
	m.install = &next
	m.stop(nil)
}
