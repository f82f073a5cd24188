package server

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/vfs/memfs"
)

const patience = time.Minute

func TestMain(m *testing.M) {
	// Tests of a cluster mostly wait for elections. A -parallel flag is parsed later and wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

// simulation is a cluster in this process, on simulated disks and a faulty network.
// The seed chooses the faults and what a power cut leaves, but not the order of goroutines.
type simulation struct {
	t      *testing.T
	random *rand.Rand // the test's own goroutine uses it
	dying  sync.WaitGroup
	adjust func(*Config)

	mu     sync.Mutex
	nodes  []*simNode
	cuts   map[[2]string]bool // from, to
	stalls map[string]int64   // how much each link that a node opens takes from it
}

// simNode is one life of a node.
type simNode struct {
	name   string
	disk   *memfs.FS
	server *Server // nil while it is down
	dead   atomic.Bool
	links  []net.Conn // to and from it
}

func simulate(t *testing.T, seed uint64, size int) *simulation {
	s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, 0)), cuts: map[[2]string]bool{}}
	for i := range size {
		s.nodes = append(s.nodes, &simNode{name: fmt.Sprint("n", i+1), disk: memfs.New()})
	}
	t.Cleanup(func() {
		s.heal()
		for i := range s.nodes {
			s.kill(i)
		}
		s.dying.Wait()
	})
	return s
}

func (s *simulation) startAll() *simulation {
	for _, i := range s.random.Perm(len(s.nodes)) {
		s.start(i)
	}
	s.awaitWhole()
	return s
}

func simPeer(name string) Peer { return Peer{Name: name, Addr: name + ":1"} }

func (s *simulation) config(n *simNode) Config {
	return Config{
		DataDir: s.t.TempDir(), AMQPAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0", KafkaAddr: "127.0.0.1:0", PasswordHashing: auth.SHA256,
		Logger:      slog.New(slog.NewTextHandler(aboutNodes{s.t.Output()}, nil)).With("on", n.name),
		QueueMemory: 64 << 10, DiskFreeLimit: 1 << 20, FS: n.disk, fileSize: 64 << 10,
	}
}

// aboutNodes leaves clients out of a log.
type aboutNodes struct{ io.Writer }

func (w aboutNodes) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(" peer=")) {
		return len(line), nil
	}
	return w.Writer.Write(line)
}

func (s *simulation) start(i int) {
	n := &simNode{name: s.node(i).name, disk: s.node(i).disk}
	config := s.config(n)
	config.Cluster = Cluster{NodeName: n.name, Addr: "127.0.0.1:0", Secret: "sixteen bytes or more"}
	for j := range s.size() {
		config.Cluster.Peers = append(config.Cluster.Peers, simPeer(s.node(j).name))
	}
	config.dial = func(ctx context.Context, _, addr string) (net.Conn, error) { return s.dial(ctx, n, addr) }
	if s.adjust != nil {
		s.adjust(&config)
	}
	server, err := Start(config)
	check(s.t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	n.server, s.nodes[i] = server, n
}

func (s *simulation) node(i int) *simNode {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nodes[i]
}

func (s *simulation) size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.nodes)
}

// kill ends a node as SIGKILL does: nothing more reaches its disk or the others.
func (s *simulation) kill(i int) { s.end(i, (*memfs.FS).AfterKill) }

func (s *simulation) cutPower(i int) {
	s.end(i, func(disk *memfs.FS) *memfs.FS { return disk.AfterPowerCut(s.random) })
}

func (s *simulation) wipe(i int) { s.end(i, func(*memfs.FS) *memfs.FS { return memfs.New() }) }

func (s *simulation) end(i int, after func(*memfs.FS) *memfs.FS) {
	n := s.node(i)
	n.dead.Store(true)
	n.disk.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, link := range n.links {
		_ = link.Close()
	}
	s.nodes[i] = &simNode{name: n.name, disk: after(n.disk)}
	if n.server != nil {
		s.dying.Go(func() { _ = n.server.Close() })
	}
}

// stop ends a node as SIGTERM does.
func (s *simulation) stop(i int) {
	check(s.t, s.node(i).server.Close())
	s.kill(i)
}

func (s *simulation) cut(from, to int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cuts[[2]string{s.nodes[from].name, s.nodes[to].name}] = from != to
}

func (s *simulation) isolate(i int) {
	for j := range s.size() {
		s.cut(i, j)
		s.cut(j, i)
	}
}

func (s *simulation) stallLinksFrom(i int, after int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stalls = map[string]int64{s.nodes[i].name: after}
}

// loseLeaderToOtherThan restarts the leader while another node is kept from the election.
func (s *simulation) loseLeaderToOtherThan(bystander int) {
	old := s.leader()
	s.isolate(bystander)
	s.kill(old)
	s.leader(old, bystander)
	s.start(old)
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.cuts)
}

func (s *simulation) heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.cuts)
	s.stalls = nil
}

func (s *simulation) dial(ctx context.Context, from *simNode, addr string) (net.Conn, error) {
	s.mu.Lock()
	to := from // which dials itself by its real address
	if at := slices.IndexFunc(s.nodes, func(n *simNode) bool { return simPeer(n.name).Addr == addr }); at >= 0 {
		to = s.nodes[at]
	}
	server := to.server
	s.mu.Unlock()
	if server == nil {
		return nil, errors.New("connection refused")
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", server.host.addr.String())
	if err != nil {
		return nil, err
	}
	link := &faultyLink{Conn: socket, s: s, from: from, to: to}
	s.mu.Lock()
	defer s.mu.Unlock()
	from.links, to.links = append(from.links, link), append(to.links, link)
	return link, nil
}

// faultyLink holds bytes back while their way is cut, as TCP does, and now and then for a moment.
type faultyLink struct {
	net.Conn
	s        *simulation
	from, to *simNode
	closed   atomic.Bool
	written  atomic.Int64
}

func (l *faultyLink) pass(from, to *simNode) error {
	if rand.IntN(200) == 0 {
		time.Sleep(rand.N(10 * time.Millisecond))
	}
	for ; !l.closed.Load() && !from.dead.Load() && !to.dead.Load(); time.Sleep(5 * time.Millisecond) {
		l.s.mu.Lock()
		limit, stalls := l.s.stalls[from.name]
		cut := l.s.cuts[[2]string{from.name, to.name}] || stalls && from == l.from && l.written.Load() > limit
		l.s.mu.Unlock()
		if !cut {
			return nil
		}
	}
	return net.ErrClosed
}

func (l *faultyLink) Write(p []byte) (int, error) {
	if err := l.pass(l.from, l.to); err != nil {
		return 0, err
	}
	l.written.Add(int64(len(p)))
	return l.Conn.Write(p)
}

func (l *faultyLink) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if err := l.pass(l.to, l.from); err != nil {
		return 0, err
	}
	return n, err
}

func (l *faultyLink) Close() error {
	l.closed.Store(true)
	return l.Conn.Close()
}

// url returns "" for a node that is down.
func (s *simulation) url(i int) string {
	if server := s.node(i).server; server != nil {
		return "amqp://guest:guest@" + server.AMQPAddr().String()
	}
	return ""
}

func (s *simulation) await(what string, condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			var troubles []string
			for i := range s.size() {
				if server := s.node(i).server; server != nil {
					troubles = append(troubles, fmt.Sprintf("%s %+v", server.host.node.Trouble(), server.host.node.Status()))
				}
			}
			s.t.Fatalf("gave up waiting for %s:\n%s", what, strings.Join(troubles, "\n"))
		}
	}
}

// leader waits for a node to serve in the highest term, other than those given.
func (s *simulation) leader(not ...int) (leader int) {
	s.t.Helper()
	s.await("a leader", func() bool {
		var term uint64
		for i := range s.size() {
			if server := s.node(i).server; server != nil && !slices.Contains(not, i) && server.serving() != nil && server.host.node.Status().Term > term {
				leader, term = i, server.host.node.Status().Term
			}
		}
		return term > 0
	})
	return leader
}

func (s *simulation) status() cluster.Status { return s.node(s.leader()).server.host.node.Status() }

// follower returns one at random.
func (s *simulation) follower() int {
	return (s.leader() + 1 + s.random.IntN(s.size()-1)) % s.size()
}

// awaitWhole waits until every member votes and has caught up.
func (s *simulation) awaitWhole() {
	s.t.Helper()
	s.await("all nodes to be in sync", func() bool {
		nodes := s.status().Nodes
		for i := range s.size() {
			n := s.node(i)
			if slices.ContainsFunc(nodes, func(m cluster.NodeStatus) bool {
				return m.Name == n.name && (!m.InSync || n.server.host.node.Trouble() != "")
			}) {
				return false
			}
		}
		return len(nodes) > 0
	})
}
