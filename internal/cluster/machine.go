package cluster

import (
	"bytes"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
)

const (
	// keptFiles is how many files of the log are kept for a node that is away or stuck,
	// and chasedFiles for one that has moved on within chasePatience. Past that it is refilled.
	keptFiles, chasedFiles = 64, 1024
	chasePatience          = 30 * time.Second
)

// Replica is the cluster's log, as one [Machine] sees it.
type Replica struct {
	member *member
	log    *journal.Log
	size   atomic.Int64 // of the entries that the machine has and no checkpoint covers
}

// Log returns the log, which runs once the machine leads.
func (r *Replica) Log() *journal.Log { return r.log }

// Size returns what a restart would replay, in whole files as a journal's size is.
func (r *Replica) Size() int64 {
	fileSize := r.member.node.config.FileSize
	return (r.size.Load()/fileSize + 1) * fileSize
}

// Retire gives up the entries below from, as soon as no other node needs them.
func (r *Replica) Retire(from journal.Index) error {
	if m := r.member; m.lock() {
		defer m.unlock()
		w := m.wal
		m.retireFrom = from
		r.size.Store(w.bytesAfter(w.before(from, w.Applied), w.before(r.log.Next(), w.Applied)))
		m.retirable.Wake()
	}
	return nil
}

// DropSpares gives back the disk that retired files hold, but for keep of them.
func (r *Replica) DropSpares(keep int) error { return r.member.wal.journal.DropSpares(keep) }

// Damaged ends the member, which the node then replaces.
func (r *Replica) Damaged(d vfs.Damage) { r.member.stop(damageAt(d)) }

// Since returns the committed entries from an index on, and maybe a few before.
func (r *Replica) Since(from journal.Index) (journal.Group, error) {
	m := r.member
	if !m.lock() {
		return nil, errDeposed
	}
	defer m.unlock()
	return m.wal.since(from, m.wal.Applied)
}

func (w *wal) since(from journal.Index, upTo uint64) (group journal.Group, err error) {
	entries, err := w.Entries(w.before(from, upTo)+1, upTo+1, math.MaxUint64)
	for _, e := range entries {
		group = append(group, entriesOf(e)...)
	}
	return group, err
}

// reign is the time for which a machine leads.
type reign struct {
	*Replica
	term      uint64
	ctx       context.Context
	end       context.CancelCauseFunc
	committed signal
}

// propose returns once a group is committed.
func (r *reign) propose(group journal.Group) error {
	m, data := r.member, bytes.Clone(group)
	if m.lock() {
		if r.ctx.Err() == nil && m.raft.Propose(data) != nil {
			r.end(errDeposed)
		}
		m.unlock()
	}
	if !r.committed.await(r.ctx) {
		return errDeposed
	}
	r.size.Add(int64(len(data)))
	return nil
}

// runMachines opens a machine anew each time that one has led.
func (m *member) runMachines() {
	for m.lock() {
		leaving := m.leaving
		if m.unlock(); leaving {
			return
		}
		if err := m.runMachine(); err != nil {
			m.stop(err)
		}
	}
}

func (m *member) runMachine() error {
	replica := &Replica{member: m, log: journal.NewLog()}
	machine, err := m.node.config.Host.Open(replica)
	if err != nil {
		return err
	}
	defer func() {
		m.setMachine(nil)
		machine.Close()
	}()
	m.setMachine(machine)
	r, err := m.follow(machine, replica)
	if r == nil {
		return err
	}
	defer func() {
		r.end(errDeposed)
		_ = r.log.Close() // its error is the end of the reign
	}()
	if err := machine.Lead(); err != nil && !errors.Is(err, journal.ErrClosed) {
		return err
	}
	m.node.log.Info("this node leads the cluster", "term", r.term)
	<-r.ctx.Done()
	return nil
}

func (m *member) setMachine(machine Machine) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.machine, m.reign = machine, nil
}

// follow applies committed entries until the machine is to lead, or the member stops.
func (m *member) follow(machine Machine, replica *Replica) (*reign, error) {
	for applied := uint64(0); m.lock(); {
		w, next := m.wal, replica.log.Next()
		if next < w.Base.Next {
			m.unlock()
			return nil, damagef("the checkpoint is missing, or older than the log")
		}
		if applied = max(applied, w.before(next, w.Applied)); applied == w.Applied {
			r := m.crown(replica)
			if m.unlock(); r != nil || !m.applicable.await(m.ctx) {
				return r, nil
			}
			continue
		}
		entries, _ := w.Entries(applied+1, w.Applied+1, maxInflightBytes) // a failure stops the member
		m.unlock()
		for _, e := range entries {
			if err := replica.apply(machine, entriesOf(e)); err != nil {
				return nil, err
			}
			applied = e.GetIndex()
		}
	}
	return nil, nil
}

func (r *Replica) apply(machine Machine, group journal.Group) error {
	for index, payload := range group.All {
		if next := r.log.Next(); index > next {
			return damagef("the log lacks entries %d to %d", next, index-1)
		} else if index < next {
			continue
		}
		if err := machine.Apply(index, payload); err != nil {
			return err
		}
	}
	r.size.Add(int64(len(group)))
	return nil
}

// established reports whether the member leads, and has seen all that earlier leaders committed.
func (m *member) established() bool {
	return m.leader == m.id && m.wal.slot(m.wal.Applied).term == m.term && !m.leaving
}

// crown starts the reign of a machine that has applied everything, if it is due.
func (m *member) crown(replica *Replica) *reign {
	if !m.established() || m.wal.Membership.Roster.Founders > 0 {
		return nil
	}
	r := &reign{Replica: replica, term: m.term, committed: newSignal()}
	r.ctx, r.end = context.WithCancelCause(m.ctx)
	r.log.Run(r.propose, func() {})
	m.reign = r
	return r
}

// neededAfter returns, on the leader, the entry after which some follower needs the log.
func (m *member) neededAfter() uint64 {
	w := m.wal
	needed := w.Applied
	m.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		has := max(p.Match, p.PendingSnapshot)
		if p.State == tracker.StateProbe {
			has = min(p.Next-1, max(p.Match, w.Base.Index))
		}
		files := int64(keptFiles)
		if peer := m.peers[id]; peer != nil && peer.chases(p.Match) && m.hears(id) {
			files = chasedFiles
		}
		if has >= w.Base.Index && w.bytesAfter(has, w.Applied) < files*w.fileSize {
			needed = min(needed, has)
		}
	})
	return needed
}

// keepRetiring gives up the journal's files when neither the machine nor another
// node needs them. Followers keep what the leader does, since one may be next.
func (m *member) keepRetiring() {
	for m.retirable.await(m.ctx) && m.lock() {
		w := m.wal
		index := w.before(m.retireFrom, min(w.Applied, m.keepAfter))
		if index <= w.Base.Index || w.bytesAfter(w.Base.Index, index) < w.fileSize && index < w.before(m.retireFrom, w.Applied) {
			m.unlock()
			continue
		}
		saved := w.cut(index)
		m.unlock()
		err := w.journal.Sync(saved.Next - 1)
		if err == nil {
			err = saved.save(w.dir)
		}
		if err == nil {
			err = w.journal.Retire(saved.From)
		}
		if err != nil { // the files stay, and the next cut covers them
			m.node.log.Error("cannot retire journal files", "error", err)
		}
	}
}
