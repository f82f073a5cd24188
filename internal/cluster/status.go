package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

const (
	// Every node tells every other how it is, each reportTicks.
	reportTicks = 3
	// silence is how long without that makes a node count as away.
	silence = 2 * time.Second
)

// Health is what a node says of itself.
type Health struct {
	Version                 string
	Uptime                  time.Duration
	MemoryUsed, MemoryLimit int64
	DiskFree, DiskFreeLimit int64
	MemoryAlarm, DiskAlarm  bool
	Kafka, KafkaTLS         Advertised
}

// Advertised is where clients dial a node, or zero.
type Advertised struct {
	Host string
	Port int32
}

type report struct {
	Health Health
	// These come from a leader.
	KeepAfter uint64
	Term      uint64
	InSync    []uint64
}

// Role is a node's part in the cluster.
type Role string

// The roles.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	Learner  Role = "learner" // it is being filled, and does not vote yet
	Invited  Role = "invited" // it has been added, and has yet to start
)

// Status is the cluster as one node sees it.
type Status struct {
	Self   string
	Leader string // "" if there is none
	Term   uint64
	Nodes  []NodeStatus
}

// NodeStatus describes a node. Only the leader knows of lag.
type NodeStatus struct {
	Peer
	Number   int32 // from 1, and never that of another name
	Role     Role
	Votes    bool // or did, before it lost its data
	Running  bool
	InSync   bool
	Lag      uint64 // committed Raft entries that it lacks
	LagBytes int64  // their size, as far as the leader still has them
	// NeedsRefill is set if the leader no longer has the entries that it lacks.
	NeedsRefill bool
	Health      Health // as last heard
}

func (m *member) report(health Health) {
	w, r := m.wal, &report{Health: health}
	if m.established() {
		m.caughtUp = true
		m.keepAfter = m.neededAfter()
		r.KeepAfter, r.Term = m.keepAfter, m.term
		m.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
			if m.inSync(p) {
				r.InSync = append(r.InSync, id)
			}
		})
	}
	for _, s := range w.Membership.Roster.Seats {
		if s.ID != m.id {
			m.peer(s.ID)
		}
	}
	var heard []string
	for id, p := range m.peers {
		if id == m.leader || w.Membership.Roster.withID(id) != nil {
			offer(p.control, frame{report: r})
		}
		if time.Since(p.heardAt) < abandonAfter {
			heard = append(heard, p.Name)
		} else if time.Since(p.dialledAt) > abandonAfter {
			p.redial()
		}
	}
	if m.leader == m.id {
		m.node.closeRelaysExcept(append(heard, w.Name))
	}
	if time.Since(m.ledAt) > abandonAfter {
		m.node.setLeader(Peer{}, 0)
	} else {
		m.announceLeader()
	}
	w.readFiles = nil
	m.retirable.Wake()
}

func (m *member) hear(h *hello, r *report) {
	if !m.lock() {
		return
	}
	defer m.unlock()
	p := m.caller(h)
	if p.heardAt, p.health = time.Now(), r.Health; r.Term == m.term {
		m.keepAfter = r.KeepAfter
		if slices.Contains(r.InSync, m.id) {
			m.caughtUp, m.unfilled = true, nil
		}
	}
}

// hears reports whether a member is running, as far as this one can tell.
func (m *member) hears(id uint64) bool {
	p := m.peers[id]
	return id == m.id || p != nil && time.Since(p.heardAt) < silence
}

func (m *member) countHeard(ids []uint64) (n int) {
	for _, id := range ids {
		if m.hears(id) {
			n++
		}
	}
	return n
}

// Status returns the cluster as this node sees it.
func (n *Node) Status() Status {
	status, own := Status{Self: n.config.Name}, n.config.Host.Health()
	m := n.current()
	if m == nil || !m.lock() {
		return status
	}
	defer m.unlock()
	w, progress := m.wal, map[uint64]tracker.Progress{}
	m.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) { progress[id] = p })
	status.Term = m.term
	for _, s := range w.Membership.Roster.Seats {
		node := NodeStatus{Peer: Peer{s.Name, n.addrOf(s.Peer)}, Number: s.Number, Role: Follower, Running: m.hears(s.ID)}
		node.Votes = s.Replaces != 0 || slices.Contains(w.Membership.Voters, s.ID)
		switch p := progress[s.ID]; {
		case s.ID == 0:
			node.Role = Invited
		case s.ID == m.leader:
			node.Role, node.InSync, status.Leader = Leader, true, s.Name
		case p.IsLearner:
			node.Role = Learner
		}
		if p := progress[s.ID]; m.leader == m.id && s.ID != m.id {
			node.Lag, node.LagBytes = w.Applied-min(p.Match, w.Applied), w.bytesAfter(p.Match, w.Applied)
			node.NeedsRefill = p.Next <= w.Base.Index
			node.InSync = node.Running && node.Role == Follower && m.inSync(p)
		}
		if s.ID == m.id {
			node.Health = own
		} else if p := m.peers[s.ID]; p != nil {
			node.Health = p.health
		}
		status.Nodes = append(status.Nodes, node)
	}
	return status
}

// Trouble says why this node does not count towards a working cluster, or "" if it does.
// Clients hear this before they sign in, so it names nodes, and no address or file.
func (n *Node) Trouble() string {
	n.mu.Lock()
	m, why := n.member, n.waiting
	n.mu.Unlock()
	if m == nil || !m.lock() {
		return fmt.Sprintf("node %s is not in its cluster yet: %s", n.config.Name, why)
	}
	defer m.unlock()
	members := &m.wal.Membership
	var away []string
	for _, s := range members.Roster.Seats {
		if !m.hears(s.ID) {
			away = append(away, s.Name)
		}
	}
	switch running := m.countHeard(members.Voters); {
	case members.Index > 0 && members.Roster.withID(m.id) == nil:
		why = "has been removed from its cluster; empty its data directory before it is added again"
	case m.diskHangs():
		why = "waits for its disk, which does not answer"
	case m.unfilled != nil:
		why = "cannot be filled: " + m.unfilled.Error()
	case !slices.Contains(members.Voters, m.id):
		why = "is being filled by the cluster's leader"
	case members.Roster.Founders > 0:
		why = "waits for the other nodes of a new cluster to be filled"
	case len(members.Outgoing) > 0:
		why = "is in the middle of replacing a node, which takes a majority without that one; it does not reach [" + strings.Join(away, ", ") + "]"
	case m.leader == raft.None && running <= len(members.Voters)/2:
		why = fmt.Sprintf("has no majority: it reaches %d of %d nodes, and not %s", running, len(members.Voters), strings.Join(away, ", "))
	case m.leader == raft.None:
		why = "knows of no leader; an election is under way"
	case m.leader != m.id && !m.caughtUp:
		why = "is catching up with the cluster's leader"
	default:
		return ""
	}
	return "node " + n.config.Name + " " + why
}
