package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warren/warren/internal/journal"
)

const (
	// A silent leader is replaced after one to two times electionTicks.
	tickInterval  = 200 * time.Millisecond
	electionTicks = 5

	maxMessageSize   = 1 << 20 // but for one large entry
	maxInflight      = 256
	maxInflightBytes = 16 << 20
)

// member is a node under one Raft id, from one reading of its files.
type member struct {
	node    *Node
	id      uint64
	cluster uint64
	life    uint64
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	applicable signal // for the machine's goroutine
	retirable  signal

	// mu guards the fields below. Release it through unlock, which does what Raft asks.
	mu       sync.Mutex
	raft     *raft.RawNode
	wal      *wal
	term     uint64
	leader   uint64
	ledAt    time.Time // when there was last a leader
	unsynced []responses
	peers    map[uint64]*peer
	machine  Machine
	reign    *reign
	leaving  bool
	caughtUp bool    // at some time since its start
	changing bool    // a change of membership has been proposed
	unfilled error   // why the last refill did not arrive
	incoming *refill // while Raft is being offered it
	install  *state  // to save, once the member has stopped

	retireFrom journal.Index // the machine needs nothing below
	keepAfter  uint64        // the leader knows of a follower that needs the entries after
}

// responses are Raft's, for when an entry of the member's journal is synced.
type responses struct {
	at       journal.Index
	since    time.Time
	messages []*pb.Message
}

func startMember(n *Node, w *wal) (*member, error) {
	if err := w.journal.Start(w.Next); err != nil {
		return nil, err
	}
	m := &member{node: n, id: w.ID, cluster: w.Cluster, life: newID(), wal: w, ledAt: time.Now(), peers: map[uint64]*peer{}, applicable: newSignal(), retirable: newSignal()}
	var err error
	m.raft, err = raft.NewRawNode(&raft.Config{
		ID: w.ID, Storage: w, Applied: w.Applied, Logger: raftLogger{n.log}, ElectionTick: electionTicks, HeartbeatTick: 1,
		MaxSizePerMsg: maxMessageSize, MaxInflightMsgs: maxInflight, MaxInflightBytes: maxInflightBytes,
		AsyncStorageWrites: true, PreVote: true, CheckQuorum: true, StepDownOnRemoval: true, DisableProposalForwarding: true,
	})
	if err != nil {
		return nil, errors.Join(err, w.journal.Close())
	}
	m.ctx, m.stop = context.WithCancelCause(n.ctx)
	m.mu.Lock()
	if slices.Equal(w.Membership.Voters, []uint64{m.id}) {
		_ = m.raft.Campaign() // there is nobody to wait for
	}
	m.unlock()
	m.running.Go(m.keepTime)
	m.running.Go(m.deliverSynced)
	m.running.Go(m.runMachines)
	m.running.Go(m.keepRetiring)
	return m, nil
}

// finish waits for a member that has stopped, and leaves its files for the next.
func (m *member) finish() error {
	m.mu.Lock() // nothing more is started once this has been held
	install := m.install
	m.mu.Unlock()
	m.running.Wait()
	cause := context.Cause(m.ctx)
	if err := m.wal.journal.Close(); err != nil {
		return err
	}
	if damage, ok := errors.AsType[*damageError](cause); ok {
		return markDamaged(m.node.config.FS, damage)
	}
	if install != nil {
		return install.save(m.wal.dir)
	}
	if errors.Is(cause, context.Canceled) {
		return nil
	}
	return cause
}

// lock reports false, without the lock, if the member has stopped.
func (m *member) lock() bool {
	m.mu.Lock()
	if m.ctx.Err() != nil {
		m.mu.Unlock()
		return false
	}
	return true
}

func (m *member) unlock() {
	defer m.mu.Unlock()
	defer func() {
		// Raft panics if it cannot read a committed entry.
		if m.wal.failure != nil {
			_ = recover()
			m.stop(m.wal.failure)
		}
	}()
	for m.ctx.Err() == nil && m.raft.HasReady() {
		ready := m.raft.Ready()
		m.noteLeader()
		for i := 0; i < len(ready.Messages) && m.ctx.Err() == nil && m.wal.failure == nil; i++ {
			m.route(ready.Messages[i])
		}
	}
}

func (m *member) route(msg *pb.Message) {
	switch to := msg.GetTo(); {
	case to == raft.LocalAppendThread && msg.Snapshot != nil:
		m.acceptRefill(msg)
	case to == raft.LocalAppendThread:
		at := m.wal.write(msg)
		if len(msg.Responses) > 0 {
			m.unsynced = append(m.unsynced, responses{at, time.Now(), msg.Responses})
			m.wal.journal.Notify(at, m.wal.changed)
		}
	case to == raft.LocalApplyThread:
		m.commit(msg.Entries)
		for _, response := range msg.Responses {
			m.route(response)
		}
	case to == m.id:
		_ = m.raft.Step(msg) // it fails only if this node has been removed
	case msg.GetType() == pb.MsgSnap:
		m.startRefill(msg)
	default:
		if p := m.peer(to); p == nil || !p.send(msg) {
			m.raft.ReportUnreachable(to)
		}
	}
}

// commit takes note of committed entries. The machine applies them at its own pace.
// With asynchronous writes Raft passes on only those that this node has synced.
func (m *member) commit(entries []*pb.Entry) {
	for _, e := range entries {
		if e.GetType() == pb.EntryConfChangeV2 {
			m.changeMembership(e)
		} else if r := m.reign; r != nil && e.GetTerm() == r.term && len(e.Data) > 0 {
			r.committed.Wake()
		}
		m.wal.Applied = e.GetIndex()
	}
	if m.wal.evict(m.wal.Applied); m.reign == nil {
		m.applicable.Wake()
	}
}

func (m *member) noteLeader() {
	status := m.raft.BasicStatus()
	if status.GetTerm() == m.term && status.Lead == m.leader {
		return
	}
	m.term, m.leader, m.changing = status.GetTerm(), status.Lead, false
	if r := m.reign; r != nil {
		r.end(errDeposed)
	}
	m.applicable.Wake()
	m.announceLeader()
}

func (m *member) announceLeader() {
	if m.leader == m.id {
		m.node.setLeader(Peer{m.wal.Name, m.node.config.Listener.Addr().String()}, m.term)
	} else if p := m.peer(m.leader); p != nil {
		m.node.setLeader(p.Peer, m.term)
	}
}

// deliverSynced sends the responses that have waited for the disk.
func (m *member) deliverSynced() {
	for j := m.wal.journal; m.wal.changed.await(m.ctx) && m.lock(); m.unlock() {
		if err := j.Err(); err != nil {
			m.stop(err)
		}
		for ; len(m.unsynced) > 0 && j.Durable(m.unsynced[0].at); m.unsynced = m.unsynced[1:] {
			for _, response := range m.unsynced[0].messages {
				m.route(response)
			}
		}
	}
}

func (m *member) keepTime() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for tick := 0; ; tick++ {
		var health Health
		if tick%reportTicks == 0 {
			health = m.node.config.Host.Health()
		}
		if !m.lock() {
			return
		}
		if m.raft.Tick(); m.leader != raft.None {
			m.ledAt = time.Now()
		}
		if heir := m.heir(); m.diskHangs() && heir != raft.None {
			m.raft.TransferLeader(heir)
		}
		if tick%reportTicks == 0 {
			m.report(health)
		}
		m.unlock()
		select {
		case <-ticker.C:
		case <-m.ctx.Done():
		}
	}
}

// receive hands Raft a message from another node.
func (m *member) receive(msg *pb.Message) {
	if !m.lock() {
		return
	}
	defer m.unlock()
	// A leader tells a follower to commit only what that has acknowledged.
	if msg.GetType() == pb.MsgHeartbeat && msg.GetTerm() >= m.term && msg.GetCommit() > m.wal.last() {
		m.stop(damagef("the leader knows this node to have Raft entry %d, and its log ends at %d", msg.GetCommit(), m.wal.last()))
		return
	}
	_ = m.raft.Step(msg) // it fails for a node that is no longer a member
	m.reconcile()
}
