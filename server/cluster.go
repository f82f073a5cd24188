package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/amqp"
	"github.com/warren/warren/server/api"
	"github.com/warren/warren/vhost"
)

// Cluster makes a node one of several. Without Peers it is a single node.
type Cluster struct {
	NodeName string // one of the peers
	Addr     string // to listen on for the other nodes; default the port of its own entry in Peers
	Peers    []Peer // all the first nodes; or, for one that is added later, itself and some members
	Secret   string // the same on each node, and at least 16 bytes
}

// Peer is a node, and the address at which the others reach it.
type Peer = cluster.Peer

func (c *Cluster) check() error {
	own := slices.IndexFunc(c.Peers, func(p Peer) bool { return p.Name == c.NodeName })
	switch {
	case c.Peers == nil && c.Addr != "":
		return errors.New("--cluster-addr needs --cluster-peers")
	case c.Peers == nil:
		return nil
	case len(c.Secret) < cluster.MinSecret:
		return fmt.Errorf("a cluster needs WARREN_CLUSTER_SECRET, the same on each node and at least %d bytes long: `openssl rand -hex 16` makes one", cluster.MinSecret)
	case own < 0:
		return fmt.Errorf("--node-name is %q, and has to be one of the names in --cluster-peers", c.NodeName)
	case len(c.Peers) > cluster.MaxNodes:
		return fmt.Errorf("--cluster-peers: a cluster has at most %d nodes", cluster.MaxNodes)
	}
	for i, p := range c.Peers {
		if err := p.Check(); err != nil {
			return fmt.Errorf("--cluster-peers: %w", err)
		}
		if slices.ContainsFunc(c.Peers[:i], func(other Peer) bool { return other.Name == p.Name || other.Addr == p.Addr }) {
			return fmt.Errorf("--cluster-peers: the name or the address of %s=%s is there twice", p.Name, p.Addr)
		}
	}
	_, port, _ := net.SplitHostPort(c.Peers[own].Addr) // it has been checked
	c.Addr = cmp.Or(c.Addr, ":"+port)
	return nil
}

// host is a server as its cluster sees it.
type host struct {
	*Server
	dir     vfs.FS
	addr    net.Addr // for the other nodes
	node    *cluster.Node
	started time.Time
	ready   chan struct{} // closed once node is set
	replica atomic.Pointer[vhost.Broker]

	gateway *amqp.Gateway
	web     *webRelay
	leaving context.Context // ends when clients are to go
}

func (s *Server) startCluster(dir vfs.FS) error {
	c := &s.config
	loaded, err := c.loadDefinitions()
	if err != nil {
		return fmt.Errorf("cannot load definitions: %w", err)
	}
	listener, err := net.Listen("tcp", c.Cluster.Addr)
	if err != nil {
		return fmt.Errorf("%w: free that address, or choose another with --cluster-addr", err)
	}
	leaving, leave := context.WithCancelCause(context.Background())
	h := &host{Server: s, dir: dir, addr: listener.Addr(), started: time.Now(), ready: make(chan struct{}), leaving: leaving}
	h.gateway, h.web = amqp.NewGateway(c.amqp(), h.dialAMQP), newWebRelay(h)
	s.host = h
	h.node, err = cluster.Start(cluster.Config{
		Name: c.Cluster.NodeName, Peers: c.Cluster.Peers, Secret: c.Cluster.Secret, Listener: listener, Dial: c.dial,
		FS: dir, FileSize: c.fileSize, Logger: c.Logger, Host: h,
	})
	if close(h.ready); err != nil {
		leave(err)
		return errors.Join(err, listener.Close())
	}
	s.undo = append(s.undo, func() error {
		leave(errShutdown)
		return h.node.Close()
	})
	if c.Definitions != "" {
		s.running.Go(func() { h.sendDefinitions(loaded) })
	}
	return nil
}

// Owns is part of [cluster.Host].
func (h *host) Owns(file string) bool { return queue.IsState(file) }

// Found is part of [cluster.Host]. A single node that is closed has no journal left.
func (h *host) Found() (journal.Index, error) {
	broker, err := h.openBroker(h.dir)
	if err != nil {
		return 0, err
	}
	if err := broker.Close(); err != nil {
		return 0, err
	}
	names, err := h.dir.List()
	if err == nil && slices.ContainsFunc(names, journal.IsFile) {
		err = errors.New("cannot write the checkpoint that a cluster starts from; the log says why")
	}
	return broker.Store().Journal().Next(), err
}

// Open is part of [cluster.Host].
func (h *host) Open(replica *cluster.Replica) (cluster.Machine, error) {
	<-h.ready
	config := h.storeConfig(h.dir)
	config.Replica = replica
	broker, err := vhost.Follow(config)
	if err != nil {
		return nil, fmt.Errorf("cannot open the data directory %s: %w", h.config.DataDir, err)
	}
	h.config.configure(broker)
	h.replica.Store(broker)
	return &machine{host: h, broker: broker}, nil
}

// Health is part of [cluster.Host].
func (h *host) Health() cluster.Health {
	health := cluster.Health{Version: version.Warren(), Uptime: time.Since(h.started), MemoryUsed: api.MemoryUsed(), MemoryLimit: h.config.MemoryLimit}
	health.Kafka, health.KafkaTLS = h.advertised()
	if broker := h.replica.Load(); broker != nil {
		alarms, usage := broker.Store().OwnAlarms(), broker.Store().Usage()
		health.DiskFree, health.DiskFreeLimit, health.DiskAlarm, health.MemoryAlarm = usage.DiskFree, usage.DiskReserve, alarms.Disk, alarms.Memory
	}
	return health
}

// watch passes on alarms, the other nodes' too, until the node stops or fails.
func (h *host) watch(stop <-chan struct{}) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-h.changed:
		case <-ticker.C:
		case <-h.node.Failed():
			close(h.failed)
			return
		case <-stop:
			return
		}
		if v := h.serving(); v != nil {
			v.broker.Store().SetPeerAlarm(slices.ContainsFunc(h.node.Status().Nodes, func(n cluster.NodeStatus) bool {
				return n.Role != cluster.Leader && n.InSync && n.Health.DiskAlarm
			}))
			v.amqp.AlarmsChanged()
		}
	}
}

// machine is a broker as its cluster sees it.
type machine struct {
	host     *host
	broker   *vhost.Broker
	services *services
}

func (m *machine) Apply(index journal.Index, payload []byte) error {
	return m.broker.Store().Apply(index, payload)
}

func (m *machine) Refill(w io.Writer) (journal.Index, error) { return m.broker.Store().Refill(w) }

func (m *machine) Lead() error {
	if err := m.broker.Lead(); err != nil {
		return err
	}
	m.services = m.host.startServices(m.broker)
	m.host.services.Store(m.services)
	return nil
}

var errLeaderChanged = errors.New("this node no longer leads its cluster; connect again, to any node")

func (m *machine) Close() {
	if m.host.services.Store(nil); m.services != nil {
		m.services.close(cmp.Or(context.Cause(m.host.leaving), errLeaderChanged))
	}
	m.host.replica.Store(nil)
	_ = m.broker.Close() // a replica writes nothing as it closes
}
