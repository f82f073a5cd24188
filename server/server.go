// Package server is a Warren node: a broker with its listeners. Use it to embed
// Warren in a Go program, or package servertest for a test.
package server

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

// Server is a running node.
type Server struct {
	config    Config
	services  atomic.Pointer[services] // nil on a node that does not lead
	listeners []listener
	keyrings  []*keyring
	host      *host // nil on a single node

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
	dir, err := s.openDir()
	if err != nil {
		return err
	}
	if err := s.listenAll(); err != nil {
		return err
	}
	watch := s.watchStore
	if c.Cluster.Peers == nil {
		err = s.startAlone(dir)
	} else {
		err = s.startCluster(dir)
		watch = s.host.watch
	}
	if err != nil {
		return err
	}
	s.serveSockets()
	s.serveHTTP()
	stop := make(chan struct{})
	s.onClose(func() { close(stop) })
	s.running.Go(func() { watch(stop) })
	s.running.Go(func() { s.watchMemory(stop) })
	return nil
}

func (s *Server) openDir() (vfs.FS, error) {
	c := &s.config
	if c.FS != nil {
		return c.FS, nil
	}
	dir, err := vfs.OpenDir(c.DataDir)
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("the data directory %s is in use by another Warren: stop that one, or choose another with --data-dir", c.DataDir)
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the data directory (%w): fix that, or choose another with --data-dir", err)
	}
	s.undo = append(s.undo, dir.Close)
	return dir, nil
}

var errShutdown = errors.New("broker forced connection closure with reason 'shutdown'")

func (s *Server) startAlone(dir vfs.FS) error {
	if err := s.config.refuseMember(dir); err != nil {
		return err
	}
	broker, err := s.openBroker(dir)
	if err != nil {
		return err
	}
	s.undo = append(s.undo, broker.Close)
	v := s.startServices(broker)
	s.services.Store(v)
	s.onClose(func() { v.close(errShutdown) })
	return nil
}

func (s *Server) storeConfig(dir vfs.FS) queue.Config {
	c := &s.config
	return queue.Config{
		FS: dir, Logger: c.Logger, QueueMemory: c.QueueMemory, Memory: c.messageMemory(), DiskReserve: c.DiskFreeLimit, FileSize: c.fileSize,
		OnChange: s.noteChange,
	}
}

// openBroker opens the directory of a single node.
func (s *Server) openBroker(dir vfs.FS) (*vhost.Broker, error) {
	c := &s.config
	loaded, err := c.loadDefinitions()
	if err != nil {
		return nil, fmt.Errorf("cannot load definitions: %w", err)
	}
	isNew := false
	broker, err := vhost.Open(s.storeConfig(dir), func() vhost.Definitions {
		isNew = true
		return c.firstDefinitions(loaded)
	})
	if err == nil {
		if c.configure(broker); !isNew && c.Definitions != "" && c.Cluster.Peers == nil {
			if err = broker.Import(loaded, c.guestIsOpen()); err != nil {
				_ = broker.Close()
			}
		}
	}
	seeded := isNew && c.Definitions == ""
	switch {
	case err == nil:
		if seeded && c.OnSeeded != nil {
			c.OnSeeded()
		}
		return broker, nil
	case !errors.Is(err, vhost.ErrInvalid):
		return nil, fmt.Errorf("cannot open the data directory %s: %w", c.DataDir, err)
	case seeded:
		return nil, fmt.Errorf("cannot create the default user and vhost: %w", err)
	}
	return nil, fmt.Errorf("cannot load definitions: %s: %w", c.Definitions, err)
}

// configure gives a broker the settings that it does not store.
func (c *Config) configure(broker *vhost.Broker) {
	broker.Users().Confine(c.LoopbackUsers)
	broker.SetDefaultQueueType(c.DefaultQueueType)
}

func (s *Server) noteChange() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *Server) watchStore(stop <-chan struct{}) {
	v := s.services.Load()
	for v.broker.Store().Err() == nil {
		select {
		case <-s.changed:
			v.amqp.AlarmsChanged()
		case <-stop:
			return
		}
	}
	s.config.Logger.Error("the disk has failed; nothing more is confirmed until a restart", "error", v.broker.Store().Err())
	v.broker.Stopping()
	v.amqp.Close("the broker's disk has failed")
	close(s.failed)
}

// Config returns the configuration, with its defaults filled in.
func (s *Server) Config() Config { return s.config }

// Broker returns the broker, to declare and inspect things from Go. In a cluster
// it is nil unless the node leads, and of no use once it has stopped leading.
func (s *Server) Broker() *vhost.Broker {
	if v := s.services.Load(); v != nil {
		return v.broker
	}
	return nil
}

// serving returns the services, unless there are none or they are ending.
func (s *Server) serving() *services {
	if v := s.services.Load(); v != nil && v.ending.Err() == nil && (s.host == nil || v.broker.Store().Journal().Err() == nil) {
		return v
	}
	return nil
}

// Ready returns why a node of a cluster is of no use to it for now, as /readyz does, or nil.
func (s *Server) Ready() error {
	if s.host != nil {
		if why := s.host.node.Trouble(); why != "" {
			return errors.New(why)
		}
	}
	return nil
}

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
