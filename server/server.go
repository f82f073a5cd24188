// Package server is a Warren node: a broker with its listeners. Use it to embed
// Warren in a Go program, or package servertest for a test.
package server

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/vfs"
	mgmtui "github.com/warren/warren/mgmt-ui"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/amqp"
	"github.com/warren/warren/server/api"
	"github.com/warren/warren/vhost"
)

// Server is a running node.
type Server struct {
	config Config
	broker *vhost.Broker
	amqp   *amqp.Server

	amqpListener, httpListener net.Listener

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

func (s *Server) start() (err error) {
	c := &s.config
	dir, err := vfs.OpenDir(c.DataDir)
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("the data directory %s is in use by another Warren: stop that one, or choose another with --data-dir", c.DataDir)
	} else if err != nil {
		return fmt.Errorf("cannot use the data directory (%w): fix that, or choose another with --data-dir", err)
	}
	s.onClose(dir.Close)
	if s.amqpListener, err = s.listen(c.AMQPAddr, "--amqp-addr"); err != nil {
		return err
	}
	if s.httpListener, err = s.listen(c.HTTPAddr, "--http-addr"); err != nil {
		return err
	}
	s.broker, err = vhost.Open(queue.Config{FS: dir, Logger: c.Logger, QueueMemory: c.QueueMemory, OnChange: s.noteChange}, firstDefinitions)
	if err != nil {
		return fmt.Errorf("cannot open the data directory %s: %w", c.DataDir, err)
	}
	s.onClose(s.broker.Close)
	s.serveAMQP()
	s.serveHTTP()
	s.watchStore()
	return nil
}

func firstDefinitions() vhost.Definitions {
	return vhost.Definitions{
		VHosts: []vhost.VHostDef{{Name: "/", Description: "Default virtual host"}},
		// Everyone knows this password, so a slow hash would protect nothing.
		Users:       []auth.User{{Name: "guest", Password: auth.HashPassword(auth.SHA256, "guest"), Tags: []string{auth.Administrator}, LoopbackOnly: true}},
		Permissions: []auth.Permission{{User: "guest", VHost: "/", Configure: ".*", Write: ".*", Read: ".*"}},
	}
}

func (s *Server) listen(addr, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w: free that address, or choose another with %s", err, flag)
	}
	s.onClose(func() error {
		_ = listener.Close() // its server may have closed it
		return nil
	})
	return listener, nil
}

func (s *Server) serveAMQP() {
	c := &s.config
	host, _ := os.Hostname()
	s.amqp = amqp.NewServer(s.broker, amqp.Config{
		Logger: c.Logger, ClusterName: "warren@" + host, Mechanisms: []string{"ANONYMOUS", "PLAIN", "AMQPLAIN"}, Heartbeat: time.Minute, ChannelMax: 2047,
		MaxMessageSize: c.MaxMessageSize, HandshakeTimeout: c.HandshakeTimeout, ConsumerTimeout: c.ConsumerTimeout,
	})
	s.running.Go(func() { s.amqp.Serve(s.amqpListener) })
	s.onClose(func() error {
		err := s.amqpListener.Close()
		s.broker.Stopping()
		s.amqp.Close("broker forced connection closure with reason 'shutdown'")
		return err
	})
}

func (s *Server) serveHTTP() {
	host, _ := os.Hostname()
	management := api.New(s.broker, api.Config{
		Logger: s.config.Logger, NodeName: "warren@" + host, ClusterName: "warren@" + host, PasswordHashing: s.config.PasswordHashing,
		Listeners:   []api.Listener{{Protocol: "amqp", Addr: s.AMQPAddr().(*net.TCPAddr)}, {Protocol: "http", Addr: s.HTTPAddr().(*net.TCPAddr)}},
		MemoryLimit: 1 << 30, MaxMessageSize: s.config.MaxMessageSize, UI: mgmtui.Handler(), CertificateExpiry: func() time.Time { return time.Time{} },
	})
	s.onClose(func() error {
		management.Close()
		return nil
	})
	s.serveWeb(s.httpListener, management.Handler())
	if owner, err := s.listenAsOwner(); err != nil {
		s.config.Logger.Warn("no admin socket, so commands need a password; a data directory with a path under 90 bytes has room for one", "error", err)
	} else {
		s.serveWeb(owner, management.OperatorHandler())
	}
}

func (s *Server) noteChange() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *Server) watchStore() {
	stop := make(chan struct{})
	s.onClose(func() error {
		close(stop)
		return nil
	})
	s.running.Go(func() {
		for s.broker.Store().Err() == nil {
			select {
			case <-s.changed:
				s.amqp.AlarmsChanged()
			case <-stop:
				return
			}
		}
		s.config.Logger.Error("the disk has failed; nothing more is confirmed until a restart", "error", s.broker.Store().Err())
		s.broker.Stopping()
		s.amqp.Close("the broker's disk has failed")
		close(s.failed)
	})
}

// AMQPAddr returns the address that AMQP is served on.
func (s *Server) AMQPAddr() net.Addr { return s.amqpListener.Addr() }

// HTTPAddr returns the address that the management API and the UI are served on.
func (s *Server) HTTPAddr() net.Addr { return s.httpListener.Addr() }

// Broker returns the broker, to declare and inspect things from Go.
func (s *Server) Broker() *vhost.Broker { return s.broker }

// Failed is closed if a write to the journal fails. The node then serves no AMQP
// client, and [Server.Close] returns the error.
func (s *Server) Failed() <-chan struct{} { return s.failed }

// Close closes all connections, syncs, and releases the data directory.
func (s *Server) Close() error { return s.close() }

func (s *Server) onClose(undo func() error) { s.undo = append(s.undo, undo) }

func (s *Server) unwind() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	s.running.Wait()
	return err
}
