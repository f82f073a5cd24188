// Package amqp serves AMQP 0-9-1 as RabbitMQ speaks it.
//
// A connection has one goroutine that reads, and that alone opens, closes and
// commits. It gathers publishes and settles into a batch until its buffer runs
// dry or another method arrives, so batching never shows. A second goroutine
// runs while there is something to write: it pulls deliveries, adds the
// confirms that have become safe, and writes once.
//
// Lock order: conn.mu, then the locks of vhosts and queues, then conn.signals.mu.
package amqp

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/vhost"
)

// Config configures a [Server]. It has no defaults.
type Config struct {
	Logger           *slog.Logger
	ClusterName      string
	Heartbeat        time.Duration // offered to clients, as is ChannelMax
	ChannelMax       uint16
	MaxConnections   int
	MaxMessageSize   int
	HandshakeTimeout time.Duration
	ConsumerTimeout  time.Duration // for acknowledging a delivery; 0 for none
	// Mechanisms are the ways to sign in. EXTERNAL is offered only to a client whose
	// verified certificate stands for a user, as CertificateUser says.
	Mechanisms      []string
	CertificateUser func(*x509.Certificate) string
}

// Server serves the AMQP connections of a broker.
type Server struct {
	config   Config
	broker   *vhost.Broker
	hello    field.Table // the server properties
	stopping context.Context
	stop     context.CancelFunc
	blocked  atomic.Bool
	running  sync.WaitGroup

	mu        sync.Mutex
	conns     map[*conn]struct{}
	refusedAt time.Time // when that was last logged
}

// NewServer returns a server with no client.
func NewServer(broker *vhost.Broker, config Config) *Server {
	s := &Server{config: config, broker: broker, conns: map[*conn]struct{}{}}
	s.hello = config.properties()
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.AlarmsChanged()
	return s
}

// ServeConn serves a client until its connection ends.
func (s *Server) ServeConn(socket net.Conn) { s.serve(newConn(s, socket)) }

func (s *Server) serve(c *conn) {
	if !s.admit(c) {
		_ = c.socket.Close()
		return
	}
	defer s.running.Done()
	c.run()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}

func (s *Server) admit(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Err() != nil {
		return false
	}
	if len(s.conns) >= s.config.MaxConnections {
		if time.Since(s.refusedAt) > 5*time.Second {
			s.refusedAt = time.Now()
			s.config.Logger.Error("refusing connections: raise --connection-max, and the limit on open files", "limit", s.config.MaxConnections)
		}
		return false
	}
	s.conns[c] = struct{}{}
	s.running.Add(1)
	return true
}

// AlarmsChanged blocks or unblocks publishers, as the store's alarms now say.
func (s *Server) AlarmsChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	blocked := s.broker.Store().Alarms().Reason() != ""
	if was := s.blocked.Swap(blocked); was && !blocked {
		for c := range s.conns {
			c.poke(pokeUnblock)
		}
	}
}

// Close closes every connection with the given reason, and waits for them. That
// takes a few seconds at most, whatever the clients do.
func (s *Server) Close(reason string) {
	s.mu.Lock()
	s.stop()
	for c := range s.conns {
		c.Evict(reason)
	}
	s.mu.Unlock()
	s.running.Wait()
}
