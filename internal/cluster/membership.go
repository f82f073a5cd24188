package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/warren/warren/internal/wait"
)

const (
	// MaxNodes is how many nodes a cluster can have.
	MaxNodes = 9
	// changeTimeout is how long a change of membership may take to commit.
	changeTimeout = 10 * time.Second
)

// ErrRefused is the kind of error for a change of membership that is not allowed.
var ErrRefused = errors.New("refused")

func refusef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

// membership is Raft's configuration, and what its ids stand for.
type membership struct {
	Index                                    uint64 // of the entry that made it
	Voters, Learners, Outgoing, LearnersNext []uint64
	AutoLeave                                bool
	Roster                                   roster
}

func (c *membership) confState() *pb.ConfState {
	return &pb.ConfState{Voters: c.Voters, Learners: c.Learners, VotersOutgoing: c.Outgoing, LearnersNext: c.LearnersNext, AutoLeave: new(c.AutoLeave)}
}

func (c *membership) votes(id uint64) bool {
	return slices.Contains(c.Voters, id) || slices.Contains(c.Outgoing, id)
}

// roster is the nodes by name. Each change of membership carries the whole of it.
type roster struct {
	Seats      []seat
	LastNumber int32
	// Founders is how many voters a new cluster waits for before it serves, and then 0.
	Founders int
}

type seat struct {
	Peer
	Number   int32  // never given to another name
	ID       uint64 // 0 until the node has asked to join
	Replaces uint64 // the node's id before it lost its data, until it has caught up
}

// edit returns a roster that shares no memory with r.
func (r roster) edit() *roster {
	r.Seats = slices.Clone(r.Seats)
	return &r
}

func (r *roster) add(p Peer) {
	r.LastNumber++
	r.Seats = append(r.Seats, seat{Peer: p, Number: r.LastNumber})
}

func (r *roster) find(match func(seat) bool) *seat {
	if at := slices.IndexFunc(r.Seats, match); at >= 0 {
		return &r.Seats[at]
	}
	return nil
}

func (r *roster) named(name string) *seat { return r.find(func(s seat) bool { return s.Name == name }) }
func (r *roster) withID(id uint64) *seat  { return r.find(func(s seat) bool { return s.ID == id }) }

func step(kind pb.ConfChangeType, id uint64) *pb.ConfChangeSingle {
	return &pb.ConfChangeSingle{Type: kind.Enum(), NodeId: new(id)}
}

// mayChange reports whether Raft would take a change that builds on the present
// membership. One that it will not take, it turns into an empty entry with no error.
func (m *member) mayChange() bool {
	return m.established() && !m.changing && len(m.wal.Membership.Outgoing) == 0
}

// propose leaves out the steps for id 0. Several steps are made as one, by joint consensus.
func (m *member) propose(r *roster, steps ...*pb.ConfChangeSingle) {
	if steps = slices.DeleteFunc(steps, func(s *pb.ConfChangeSingle) bool { return s.GetNodeId() == 0 }); len(steps) == 0 {
		steps = append(steps, step(pb.ConfChangeUpdateNode, 0)) // no step at all would mean leaving a joint state
	}
	data, _ := cbor.Marshal(r) // it has only numbers and strings
	m.changing = m.raft.ProposeConfChange(&pb.ConfChangeV2{Changes: steps, Context: data}) == nil
}

func (m *member) changeMembership(e *pb.Entry) {
	change, next := new(pb.ConfChangeV2), membership{Index: e.GetIndex(), Roster: m.wal.Membership.Roster}
	err := proto.Unmarshal(e.Data, change)
	if err == nil && len(change.Context) > 0 {
		next.Roster = roster{}
		err = decode(change.Context, &next.Roster)
	}
	if err != nil {
		m.stop(fmt.Errorf("change of membership in entry %d: %w", e.GetIndex(), err))
		return
	}
	c := m.raft.ApplyConfChange(change)
	next.Voters, next.Learners, next.Outgoing, next.LearnersNext, next.AutoLeave = c.Voters, c.Learners, c.VotersOutgoing, c.LearnersNext, c.GetAutoLeave()
	if leader := m.leader; leader != m.id && m.wal.Membership.votes(leader) && !next.votes(leader) {
		m.running.Go(func() { m.suspect(leader) }) // it steps down, and Raft would wait for its silence
	}
	if m.wal.Membership.Roster.withID(m.id) != nil && next.Roster.withID(m.id) == nil {
		m.node.log.Warn("this node has been removed from its cluster, and serves no client; stop it")
	}
	m.wal.Membership, m.changing = next, false
	m.dropPeers()
	m.wal.append(nil) // after a restart with the old membership, it might need a node that is gone
}

// reconcile has the leader make a voter of a learner that has caught up.
func (m *member) reconcile() {
	w := m.wal
	if len(w.Membership.Learners) == 0 {
		return
	}
	var ready uint64
	m.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if p.IsLearner && m.inSync(p) && m.hears(id) {
			ready = id
		}
	})
	if ready == raft.None || !m.mayChange() {
		return
	}
	r := w.Membership.Roster.edit()
	s := r.withID(ready)
	replaced := s.Replaces
	if s.Replaces = 0; replaced == 0 && len(w.Membership.Voters)+1 >= r.Founders {
		r.Founders = 0
	}
	if m.propose(r, step(pb.ConfChangeAddNode, ready), step(pb.ConfChangeRemoveNode, replaced)); m.changing {
		m.node.log.Info("a node has caught up, and will vote", "node", s.Name)
	}
}

// inSync reports whether a follower is no further behind than a busy one is.
func (m *member) inSync(p tracker.Progress) bool {
	return p.State == tracker.StateReplicate && p.Match >= m.wal.Base.Index && m.wal.bytesAfter(p.Match, m.wal.Applied) < maxInflightBytes
}

// admit has the leader take in a node under a new id, and reports whether it has.
func (m *member) admit(name string, id uint64) (bool, error) {
	members := &m.wal.Membership
	r := members.Roster.edit()
	s := r.named(name)
	switch {
	case s == nil:
		return false, refusef("%s is not a member: run `warren cluster add %[1]s=HOST:PORT` on one that is", name)
	case s.ID == id:
		return true, nil
	case m.hears(s.ID):
		return false, refusef("a node named %s was heard from just now; unless that was this one before a restart, stop the other", name)
	case !m.mayChange():
		return false, nil
	}
	var abandoned uint64
	if slices.Contains(members.Voters, s.ID) {
		s.Replaces = s.ID
	} else {
		abandoned = s.ID
	}
	s.ID = id
	m.propose(r, step(pb.ConfChangeAddLearnerNode, id), step(pb.ConfChangeRemoveNode, abandoned))
	return false, nil
}

// Add gives a node a seat. It becomes a learner when it starts, and a voter when it
// has caught up.
func (n *Node) Add(ctx context.Context, p Peer) error {
	if err := p.Check(); err != nil {
		return refusef("%v", err)
	}
	return n.change(ctx, func(m *member, r *roster) (done bool, err error) {
		if s := r.find(func(s seat) bool { return s.Name == p.Name || s.Addr == p.Addr }); s != nil && s.Peer == p {
			return true, nil
		} else if s != nil {
			return false, refusef("there is a member %s at %s already", s.Name, s.Addr)
		} else if len(r.Seats) >= MaxNodes {
			return false, refusef("a cluster has at most %d nodes", MaxNodes)
		}
		if r.add(p); m.mayChange() {
			m.propose(r)
		}
		return false, nil
	})
}

// Remove takes a node out of the cluster, unless that would leave no majority running.
func (n *Node) Remove(ctx context.Context, name string) error {
	seen := false
	return n.change(ctx, func(m *member, r *roster) (done bool, err error) {
		s := r.named(name)
		if s == nil && !seen {
			return false, refusef("there is no member %s", name)
		} else if seen = true; s == nil {
			return true, nil
		}
		gone := *s
		rest := slices.DeleteFunc(slices.Clone(m.wal.Membership.Voters), func(id uint64) bool { return id == gone.ID || id == gone.Replaces })
		if running := m.countHeard(rest); running <= len(rest)/2 {
			return false, refusef("without %s, %d of %d voters would be running, which is no majority", name, running, len(rest))
		}
		if r.Seats = slices.DeleteFunc(r.Seats, func(s seat) bool { return s == gone }); m.mayChange() {
			m.propose(r, step(pb.ConfChangeRemoveNode, gone.ID), step(pb.ConfChangeRemoveNode, gone.Replaces))
		}
		return false, nil
	})
}

// change calls try, with a copy of the roster, until it is done or has failed.
func (n *Node) change(ctx context.Context, try func(*member, *roster) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	for more := true; ; more = wait.Sleep(ctx, 5*time.Millisecond) {
		m := n.current()
		if m == nil || !m.lock() {
			return errDeposed
		}
		done, err := try(m, m.wal.Membership.Roster.edit())
		if m.unlock(); done || err != nil {
			return err
		}
		if !more {
			return errors.New("no majority has agreed to the change yet, though one still may: see `warren cluster status`")
		}
	}
}
