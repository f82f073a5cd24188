package cluster

import (
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/wait"
)

// Raft replaces a leader that is silent. These are the quicker ways, for one that
// has died, is stopping, is removed, or cannot sync.

const (
	// When a leader's sockets close, the others stand in turns of campaignTurn.
	campaignTurn = 100 * time.Millisecond
	// syncPatience is how long a leader waits for its own disk before another takes over.
	syncPatience = 5 * time.Second
	// handOverTimeout is how long a leader that stops waits for its successor.
	handOverTimeout = 2 * time.Second
)

func (m *member) diskHangs() bool {
	return len(m.unsynced) > 0 && time.Since(m.unsynced[0].since) > syncPatience
}

// suspect is called when a node has been removed, or its stream has ended, which is
// mostly its process doing so. If that is wrong, the pre-vote fails and nothing changes.
func (m *member) suspect(id uint64) {
	if !m.lock() {
		return
	}
	term, wasLeader := m.term, m.leader == id
	voters := slices.DeleteFunc(slices.Clone(m.wal.Membership.Voters), func(voter uint64) bool { return voter == id })
	if wasLeader {
		_ = m.raft.ForgetLeader()
	}
	m.unlock()
	turn := slices.Index(voters, m.id)
	if !wasLeader || turn < 0 || !wait.Sleep(m.ctx, campaignTurn/5+time.Duration(turn)*campaignTurn) || !m.lock() {
		return
	}
	defer m.unlock()
	if m.leader == raft.None && m.term == term && !m.leaving {
		_ = m.raft.Campaign()
	}
}

// handOver commits what the machine has logged, and has another node lead.
func (m *member) handOver() {
	if !m.lock() {
		return
	}
	m.leaving = true
	r := m.reign
	m.unlock()
	if r != nil {
		_ = r.log.Close() // what fails to commit was not confirmed
	}
	for giveUp := time.Now().Add(handOverTimeout); time.Now().Before(giveUp) && m.lock(); {
		heir := m.heir()
		if heir != raft.None {
			m.raft.TransferLeader(heir)
		}
		done := heir == raft.None && (m.leader != raft.None || r == nil)
		if m.unlock(); done || !wait.Sleep(m.ctx, 5*time.Millisecond) {
			return
		}
	}
}

// heir returns, on the leader, the voter that is furthest along.
func (m *member) heir() (best uint64) {
	var match uint64
	m.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if m.leader == m.id && id != m.id && !p.IsLearner && m.hears(id) && p.Match > match {
			best, match = id, p.Match
		}
	})
	return best
}

// errDeposed ends the log of a node that has stopped leading.
var errDeposed = fmt.Errorf("this node no longer leads the cluster, so %w", journal.ErrClosed)
