// Package server is a Warren node: a broker with its listeners. Use it to embed
// Warren in a Go program, or package servertest for a test.
package server

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/amqp"
	"github.com/warren/warren/vhost"
)

// Server is a running node.
type Server struct {
	config    Config
	broker    *vhost.Broker
	amqp      *amqp.Server
	listeners []listener
	keyrings  []*keyring
	seeded    bool

	changed chan struct{} // the store's alarms or its error have
	failed  chan struct{}
	running sync.WaitGroup
	undo    []func() error // what Close has to do, last first
	close   func() error
}

// Start recovers the data directory and serves clients until [Server.Close].
func Start(config Config) (*Server, error) {
	config.setDefaults()
	s := &Server{config: config, changed: make(chan struct{}, 1), failed: make(chan struct{})}
	s.close = sync.OnceValue(s.unwind)
	if err := s.start(); err != nil {
		_ = s.close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start() error {
	c := &s.config
	if err := c.check(); err != nil {
		return err
	}
	dir, err := vfs.OpenDir(c.DataDir)
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("the data directory %s is in use by another Warren: stop that one, or choose another with --data-dir", c.DataDir)
	} else if err != nil {
		return fmt.Errorf("cannot use the data directory (%w): fix that, or choose another with --data-dir", err)
	}
	s.undo = append(s.undo, dir.Close)
	if err := s.listenAll(); err != nil {
		return err
	}
	if err := s.openBroker(dir); err != nil {
		return err
	}
	s.serveAMQP()
	s.serveHTTP()
	stop := make(chan struct{})
	s.onClose(func() { close(stop) })
	s.running.Go(func() { s.watchStore(stop) })
	s.running.Go(func() { s.watchMemory(stop) })
	return nil
}

func (s *Server) openBroker(dir vfs.FS) error {
	c := &s.config
	loaded, err := c.loadDefinitions()
	if err != nil {
		return fmt.Errorf("cannot load definitions: %w", err)
	}
	isNew := false
	s.broker, err = vhost.Open(queue.Config{
		FS: dir, Logger: c.Logger, QueueMemory: c.QueueMemory, Memory: c.messageMemory(), DiskReserve: c.DiskFreeLimit, OnChange: s.noteChange,
	}, func() vhost.Definitions {
		isNew = true
		return c.firstDefinitions(loaded)
	})
	if err == nil {
		s.undo = append(s.undo, s.broker.Close)
		s.broker.Users().Confine(c.LoopbackUsers)
		s.broker.SetDefaultQueueType(c.DefaultQueueType)
		if !isNew && c.Definitions != "" {
			err = s.broker.Import(loaded, c.guestIsOpen())
		}
	}
	s.seeded = isNew && c.Definitions == ""
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, vhost.ErrInvalid):
		return fmt.Errorf("cannot open the data directory %s: %w", c.DataDir, err)
	case s.seeded:
		return fmt.Errorf("cannot create the default user and vhost: %w", err)
	}
	return fmt.Errorf("cannot load definitions: %s: %w", c.Definitions, err)
}

func (s *Server) serveAMQP() {
	c := &s.config
	s.amqp = amqp.NewServer(s.broker, amqp.Config{
		Logger: c.Logger, ClusterName: c.ClusterName, Heartbeat: max(c.Heartbeat, 0), ChannelMax: c.ChannelMax, MaxConnections: c.MaxConnections,
		MaxMessageSize: c.MaxMessageSize, HandshakeTimeout: c.HandshakeTimeout, ConsumerTimeout: max(c.ConsumerTimeout, 0),
		Mechanisms: c.Mechanisms, CertificateUser: c.CertificateUser.name,
	})
	s.onClose(func() { s.evictClients("broker forced connection closure with reason 'shutdown'") })
	for _, l := range s.listeners {
		if l.protocol == AMQP || l.protocol == AMQPS {
			s.running.Go(func() { s.amqp.Serve(l) })
			s.onClose(func() { _ = l.Close() }) // before the clients leave, so that none comes back
		}
	}
}

func (s *Server) evictClients(reason string) {
	s.broker.Stopping()
	s.amqp.Close(reason)
}

func (s *Server) noteChange() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *Server) watchStore(stop <-chan struct{}) {
	for s.broker.Store().Err() == nil {
		select {
		case <-s.changed:
			s.amqp.AlarmsChanged()
		case <-stop:
			return
		}
	}
	s.config.Logger.Error("the disk has failed; nothing more is confirmed until a restart", "error", s.broker.Store().Err())
	s.evictClients("the broker's disk has failed")
	close(s.failed)
}

// Config returns the configuration, with its defaults filled in.
func (s *Server) Config() Config { return s.config }

// Seeded reports whether this start has created [Config.FirstUsers].
func (s *Server) Seeded() bool { return s.seeded }

// Broker returns the broker, to declare and inspect things from Go.
func (s *Server) Broker() *vhost.Broker { return s.broker }

// Failed is closed if a write to the journal fails. The node then serves no AMQP
// client, and [Server.Close] returns the error.
func (s *Server) Failed() <-chan struct{} { return s.failed }

// Close closes all connections, syncs, and releases the data directory.
func (s *Server) Close() error { return s.close() }

// onClose adds a step to Close that cannot fail.
func (s *Server) onClose(undo func()) {
	s.undo = append(s.undo, func() error {
		undo()
		return nil
	})
}

func (s *Server) unwind() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	s.running.Wait()
	return err
}
