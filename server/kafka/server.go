// Package kafka serves the Kafka protocol. Its topics are the streams of a vhost.
//
// A connection has one goroutine that reads requests and one that handles them,
// in order. An answer that has to wait for the journal goes to a third, so that
// the Produce requests behind it share its sync. Answers keep the order of their
// requests. If the journal fails, the connection closes with no answer, since
// nobody knows what was stored.
//
// Large requests and the records of large answers hold a [reservation] of memory
// that all connections share.
//
// Lock order: coordinator.mu, then the broker's locks. Server.mu and conn.mu are leaves.
package kafka

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/warren/warren/vhost"
)

// Nobody is the [Config.AnonymousUser] that makes every client sign in.
const Nobody = "none"

// Config configures a [Server]. It has no defaults.
type Config struct {
	Logger           *slog.Logger
	ClusterName      string
	MaxConnections   int
	HandshakeTimeout time.Duration
	// Passwords is set if a password can sign a client in.
	Passwords bool
	// AnonymousUser is USER or VHOST:USER for clients that skip SASL, or [Nobody].
	// If it is empty they present guest/guest, from loopback only.
	AnonymousUser string
	// Cluster is called for each request that names a node, and must not block.
	Cluster func() View
}

// Server serves the Kafka connections of a broker.
type Server struct {
	config   Config
	broker   *vhost.Broker
	groups   *coordinator
	stopping context.Context
	stop     context.CancelCauseFunc
	running  sync.WaitGroup

	produceMemory, requestMemory, fetchMemory *semaphore.Weighted // in bytes

	mu        sync.Mutex // guards the fields below
	conns     int
	refusedAt time.Time // when that was last logged
}

// NewServer returns a server, which coordinates the broker's consumer groups
// until it is closed.
func NewServer(broker *vhost.Broker, config Config) *Server {
	s := &Server{
		config: config, broker: broker, groups: newCoordinator(),
		produceMemory: semaphore.NewWeighted(maxProduceMemory),
		requestMemory: semaphore.NewWeighted(maxRequestMemory),
		fetchMemory:   semaphore.NewWeighted(maxFetchMemory),
	}
	s.stopping, s.stop = context.WithCancelCause(context.Background())
	broker.SetCoordinator(s.groups)
	return s
}

// ServeConn serves a client until either side is done, and closes the socket.
func (s *Server) ServeConn(socket net.Conn) { s.serve(socket, false) }

// ServeTLSConn is [Server.ServeConn] for a client that uses TLS, which a node that
// relays the socket may have undone.
func (s *Server) ServeTLSConn(socket net.Conn) { s.serve(socket, true) }

func (s *Server) serve(socket net.Conn, secure bool) {
	if !s.admit() {
		_ = socket.Close()
		return
	}
	defer s.dismiss()
	newConn(s, socket, secure).run()
}

func (s *Server) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Err() != nil {
		return false
	}
	if s.conns >= s.config.MaxConnections {
		if time.Since(s.refusedAt) > 5*time.Second {
			s.refusedAt = time.Now()
			s.config.Logger.Error("refusing Kafka connections: raise --kafka-connection-max, and the limit on open files", "limit", s.config.MaxConnections)
		}
		return false
	}
	s.conns++
	s.running.Add(1)
	return true
}

func (s *Server) dismiss() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns--
	s.running.Done()
}

// Close closes every connection, and waits for them.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop(eviction("the broker is stopping"))
	s.mu.Unlock()
	s.running.Wait()
	s.broker.SetCoordinator(nil)
	s.groups.close()
}
