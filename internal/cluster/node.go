// Package cluster replicates a node's journal with etcd's Raft.
//
// All nodes are one Raft group, and each Raft entry is a group of journal entries.
// The leader's broker runs ahead of the log, as a single node's runs ahead of its
// disk, and is thrown away when it stops leading. The others apply what is
// committed, and relay their clients to the leader.
//
// Invariants:
//   - A node serves only after it has applied an entry of its own term, and so
//     all that any earlier leader confirmed.
//   - A node that has lost or damaged anything never votes again under its id. It
//     keeps its files until a leader has taken it in anew, as a learner.
//   - A cluster is founded only when every peer answers, and none is in one. A node
//     with no peer founds one only from data, since it may be a member that was wiped.
//
// Lock order: member.mu, then Node.mu. Nothing waits for the broker or the
// network under either.
package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wait"
)

// Config configures a [Node]. It has no defaults.
type Config struct {
	Name     string
	Peers    []Peer // this node too
	Secret   string
	Listener net.Listener
	Dial     func(ctx context.Context, network, addr string) (net.Conn, error)
	FS       vfs.FS
	FileSize int64
	Logger   *slog.Logger
	Host     Host
}

// Peer is a node, and the address at which the others reach it.
type Peer struct{ Name, Addr string }

// Host is the server that a node replicates for.
type Host interface {
	// Owns reports whether a file is part of a machine's state.
	Owns(file string) bool
	// Found leaves the directory with a state and no journal, for a new cluster to
	// start from, and returns the index of the next entry.
	Found() (journal.Index, error)
	// Open opens the state in the directory.
	Open(*Replica) (Machine, error)
	// Health must not block.
	Health() Health
	// Serve serves a socket that another node has opened with [Node.Relay].
	Serve(*Relayed)
}

// Machine is one life of the broker: it follows, may then lead, and is closed.
type Machine interface {
	Apply(index journal.Index, payload []byte) error
	// Refill writes the state as a tar archive, and returns the first entry that
	// it lacks. It may be called during any other method.
	Refill(io.Writer) (journal.Index, error)
	Lead() error
	Close()
}

// Node is a process's part in a cluster.
type Node struct {
	config  Config
	tls     *tls.Config
	log     *slog.Logger
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	failed  chan struct{}
	err     error // set before failed is closed

	// mu guards the fields below.
	mu      sync.Mutex
	member  *member // nil while the node has none
	formed  bool    // the directory is a member's, if only a damaged one's
	hasData bool    // the directory is a single node's
	waiting string  // why there is no member
	callers []Peer  // members of some cluster that have called while there was no member
	view    *view
	relays  map[net.Conn]string // to the names of the nodes that opened them
}

// Start starts a node, which forms or joins its cluster in the background.
func Start(config Config) (*Node, error) {
	keys, err := tlsConfig(config.Secret)
	if err != nil {
		return nil, err
	}
	n := &Node{config: config, tls: keys, log: config.Logger, failed: make(chan struct{}), relays: map[net.Conn]string{}, waiting: "it is starting"}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.view = newView(n.ctx, Peer{}, 0)
	if err := n.survey(); err != nil {
		n.cancel()
		return nil, err
	}
	n.running.Go(n.accept)
	n.running.Go(func() {
		for n.ctx.Err() == nil && n.err == nil {
			if n.err = n.live(); vfs.OutOfDescriptors(n.err) {
				n.log.Error("out of descriptors; this node takes a moment out of its cluster", "error", n.err)
				n.err = nil
				wait.Sleep(n.ctx, time.Second)
			}
		}
		if n.err != nil {
			n.setWaiting("it has failed, and its log says why")
			close(n.failed)
		}
	})
	return n, nil
}

func (n *Node) survey() error {
	names, err := n.config.FS.List()
	n.formed = IsMember(names)
	n.hasData = !n.formed && slices.ContainsFunc(names, func(name string) bool { return n.config.Host.Owns(name) || journal.IsFile(name) })
	return err
}

// live runs the node as one member, from its files, until it has to read them again.
func (n *Node) live() error {
	w, err := openWAL(n.config.FS, n.config.FileSize, n.config.Host.Owns)
	if damage, ok := errors.AsType[*damageError](err); ok {
		n.log.Error("this node's data is damaged; it will be refilled from the others", "cause", damage)
	} else if err != nil {
		return err
	}
	if w == nil {
		return n.join()
	}
	if w.Name != n.config.Name {
		return fmt.Errorf("the data directory is that of the node %q, and this one is named %q", w.Name, n.config.Name)
	}
	m, err := startMember(n, w)
	if err != nil {
		return err
	}
	n.setMember(m)
	<-m.ctx.Done()
	n.setMember(nil)
	return m.finish()
}

func (n *Node) setMember(m *member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.member, n.waiting = m, "it is reading its files"
}

func (n *Node) current() *member {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.member
}

func (n *Node) setWaiting(why string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.waiting != why && n.err == nil {
		n.log.Info("not in the cluster yet", "reason", why)
	}
	n.waiting = why
}

// Failed is closed when the node has stopped for good. [Node.Close] says why.
func (n *Node) Failed() <-chan struct{} { return n.failed }

// Close hands over the leadership, if the node has it, and stops.
func (n *Node) Close() error {
	if m := n.current(); m != nil {
		m.handOver()
	}
	n.cancel()
	_ = n.config.Listener.Close()
	n.running.Wait()
	return n.err
}

// signal wakes whoever waits on a channel with room for one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

// Wake is part of [journal.Waiter].
func (s signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// await reports false if ctx ends first.
func (s signal) await(ctx context.Context) bool {
	select {
	case <-s:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
