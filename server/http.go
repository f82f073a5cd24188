package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	mgmtui "github.com/warren/warren/mgmt-ui"
	"github.com/warren/warren/server/api"
)

// AdminSocket is the name, in the data directory, of the socket that serves the
// management API to the directory's owner with no sign-in.
const AdminSocket = "admin.sock"

func (s *Server) serveHTTP() {
	c := &s.config
	config := api.Config{
		Logger: c.Logger, NodeName: nodeName(), ClusterName: c.ClusterName, PasswordHashing: c.PasswordHashing, MemoryLimit: c.MemoryLimit,
		MaxMessageSize: c.MaxMessageSize, PathPrefix: c.PathPrefix, UI: mgmtui.Handler(), CertificateExpiry: s.certificateExpiry,
		GuestIsOpen: c.guestIsOpen(),
	}
	for _, l := range s.listeners {
		config.Listeners = append(config.Listeners, api.Listener{Protocol: string(l.protocol), Addr: l.Addr().(*net.TCPAddr)})
	}
	management := api.New(s.broker, config)
	s.onClose(management.Close)
	for _, l := range s.listeners {
		switch l.protocol {
		case HTTP, HTTPS:
			s.serveWeb(l, management.Handler())
		case Metrics:
			s.serveWeb(l, management.MetricsHandler())
		}
	}
	if owner, err := s.listenAsOwner(); err != nil {
		c.Logger.Warn("no admin socket, so commands need a password; a data directory with a path under 90 bytes has room for one", "error", err)
	} else {
		s.serveWeb(owner, management.OperatorHandler())
	}
}

// serveWeb serves a handler until the node closes, which then waits for the
// requests under way: they use the broker.
func (s *Server) serveWeb(listener net.Listener, handler http.Handler) {
	var requests sync.RWMutex // each holds it to read
	stopping, stop := context.WithCancel(context.Background())
	web := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.RLock()
			defer requests.RUnlock()
			if stopping.Err() != nil {
				http.Error(w, "the broker is shutting down", http.StatusServiceUnavailable)
				return
			}
			reply := impatientWriter{w, s.config.HTTPTimeout}
			defer reply.extend() // for what is still buffered
			handler.ServeHTTP(reply, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return stopping },
		ReadHeaderTimeout: s.config.HandshakeTimeout,
		ReadTimeout:       s.config.HTTPTimeout,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	s.running.Go(func() { _ = web.Serve(listener) }) // it ends when it is closed
	s.onClose(func() {
		stop()
		_ = web.Close() // its error is that of a listener, which may be closed already
		requests.Lock()
		defer requests.Unlock()
	})
}

// impatientWriter gives up on a client that stops reading, which would otherwise
// hold on to a reply, to the messages of a get, or to the disk under a backup.
type impatientWriter struct {
	http.ResponseWriter
	timeout time.Duration
}

// Unwrap is for [http.ResponseController].
func (w impatientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w impatientWriter) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.timeout)) // it fails only if the client has gone
}

func (w impatientWriter) Write(data []byte) (written int, err error) {
	const pieceSize = 64 << 10
	for piece := range slices.Chunk(data, pieceSize) {
		w.extend()
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// listenAsOwner opens the admin socket. A socket is born with the mode that the
// umask leaves, so it is made in a private directory and moved once it is private
// itself. The lock on the data directory makes whatever it replaces a leftover.
func (s *Server) listenAsOwner() (net.Listener, error) {
	path, private := filepath.Join(s.config.DataDir, AdminSocket), filepath.Join(s.config.DataDir, "admin.d")
	if err := os.RemoveAll(private); err != nil {
		return nil, err
	}
	if err := os.Mkdir(private, 0o700); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(private) }()
	born := filepath.Join(private, "so") // as long as path, since the length of both is limited
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: born, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	s.onClose(func() { _, _ = listener.Close(), os.Remove(path) })
	if err := os.Chmod(born, 0o600); err != nil {
		return nil, err
	}
	return listener, os.Rename(born, path)
}
