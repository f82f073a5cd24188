package servertest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/warren/warren/server"
)

// patience bounds the wait for a cluster. Only a failing test uses it up.
const patience = time.Minute

// Cluster is several nodes on loopback that act as one broker.
type Cluster struct {
	Nodes []*Broker // named n1, n2 and so on

	t testing.TB
}

// NewCluster starts a cluster that is closed when the test ends, and waits until
// every node is ready. The options apply to each node, but a data directory that they
// name is the first one's.
func NewCluster(t testing.TB, size int, options ...func(*server.Config)) *Cluster {
	t.Helper()
	peers := make([]server.Peer, size)
	for i := range peers {
		peers[i] = server.Peer{Name: fmt.Sprint("n", i+1), Addr: FreeAddr(t)}
	}
	c := &Cluster{t: t}
	// A node is down for a while in a restart, and another listener could be given its ports.
	ownPorts := func(config *server.Config) {
		config.AMQPAddr, config.HTTPAddr, config.KafkaAddr = FreeAddr(t), FreeAddr(t), FreeAddr(t)
	}
	options = slices.Concat([]func(*server.Config){ownPorts}, options)
	for i, p := range peers {
		member := func(config *server.Config) {
			if i > 0 {
				config.DataDir = t.TempDir()
			}
			config.Cluster = server.Cluster{NodeName: p.Name, Addr: p.Addr, Peers: peers, Secret: "the secret of a test's cluster"}
		}
		c.Nodes = append(c.Nodes, New(t, append(slices.Clip(options), member)...))
	}
	t.Cleanup(c.Stop)
	c.awaitReady()
	return c
}

// Leader waits for a node to lead, and returns it.
func (c *Cluster) Leader() (leader *Broker) {
	c.t.Helper()
	c.await("a leader", func() bool {
		at := slices.IndexFunc(c.Nodes, leads)
		if at >= 0 {
			leader = c.Nodes[at]
		}
		return at >= 0
	})
	return leader
}

func leads(b *Broker) bool { return b.Broker() != nil }

// Followers returns the nodes other than the [Cluster.Leader].
func (c *Cluster) Followers() []*Broker {
	c.t.Helper()
	leader := c.Leader()
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(b *Broker) bool { return b == leader })
}

// Stop stops all nodes cleanly.
func (c *Cluster) Stop() {
	// The leader goes first, while it has a majority to commit what it has taken.
	if at := slices.IndexFunc(c.Nodes, leads); at >= 0 {
		c.Nodes[at].stop()
	}
	for _, b := range c.Nodes {
		b.stop()
	}
}

// Restart stops all nodes, and starts them again with the same data and on the same ports.
func (c *Cluster) Restart() {
	c.t.Helper()
	c.Stop()
	for _, b := range c.Nodes {
		b.start()
	}
	c.awaitReady()
}

func (c *Cluster) awaitReady() {
	c.t.Helper()
	for _, b := range c.Nodes {
		if !poll(func() bool { return b.Ready() == nil }) {
			c.t.Fatalf("gave up waiting for the cluster: %v", b.Ready())
		}
	}
	c.Leader()
}

func (c *Cluster) await(what string, done func() bool) {
	c.t.Helper()
	if !poll(done) {
		c.t.Fatalf("gave up waiting for %s", what)
	}
}

func poll(done func() bool) bool {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Systems hand out ports from 32768 up, so none takes one of these by chance.
const firstPort, ports = 20000, 12000

var (
	portOffset = rand.Int64N(ports) // keeps test processes apart
	portsTaken atomic.Int64
)

// FreeAddr returns a loopback address for a listener that others have to know of before it starts.
func FreeAddr(t testing.TB) string {
	t.Helper()
	// A process that is being started would hold a copy of the probe for a moment.
	if runtime.GOOS == "linux" { // elsewhere net may take this lock itself
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	var err error
	for range 100 {
		addr := fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTaken.Add(1))%ports)
		var probe net.Listener
		if probe, err = net.Listen("tcp", addr); err == nil && probe.Close() == nil {
			return addr
		}
	}
	t.Fatalf("find a free port: %v", err)
	return ""
}
