package server

import (
	"cmp"
	"context"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/warren/warren/internal/sockets"
	mgmtui "github.com/warren/warren/mgmt-ui"
	"github.com/warren/warren/server/api"
)

// AdminSocket is the name, in the data directory, of the socket that serves the
// management API to the directory's owner with no sign-in.
const AdminSocket = "admin.sock"

// door is a way in over HTTP. Each has its own handler.
type door string

const (
	userDoor     door = "user"
	metricsDoor  door = "metrics"
	operatorDoor door = "operator"
)

type webHandlers map[door]http.Handler

func (v *services) startManagement() {
	c := &v.config
	config := api.Config{
		Logger: c.Logger, NodeName: cmp.Or(c.Cluster.NodeName, nodeName()), ClusterName: c.ClusterName, PasswordHashing: c.PasswordHashing, MemoryLimit: c.MemoryLimit,
		MaxMessageSize: c.MaxMessageSize, PathPrefix: c.PathPrefix, UI: mgmtui.Handler(), CertificateExpiry: v.certificateExpiry,
		GuestIsOpen: c.guestIsOpen(), Shovels: v.shovels,
	}
	if v.host != nil {
		config.Cluster = v.host.node
	}
	for _, l := range v.listeners {
		config.Listeners = append(config.Listeners, api.Listener{Protocol: string(l.protocol), Addr: l.Addr().(*net.TCPAddr)})
	}
	management := api.New(v.broker, config)
	v.undo = append(v.undo, management.Close)
	v.web = webHandlers{userDoor: management.Handler(), metricsDoor: management.MetricsHandler(), operatorDoor: management.OperatorHandler()}
}

// serveRequest reports false, having done nothing, if the services have ended.
// When they end, requests under way get a moment to finish.
func (v *services) serveRequest(through door, w http.ResponseWriter, r *http.Request) bool {
	if v.ending.Err() != nil {
		return false
	}
	v.using.RLock()
	defer v.using.RUnlock()
	if v.ending.Err() != nil {
		return false
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	reply := &impatientWriter{ResponseWriter: w, timeout: v.config.HTTPTimeout}
	defer reply.finish()
	defer context.AfterFunc(v.ending, func() {
		cancel()
		reply.hurry()
	})()
	v.web[through].ServeHTTP(reply, r.WithContext(ctx))
	return true
}

func (s *Server) serveHTTP() {
	for _, l := range s.listeners {
		switch l.protocol {
		case HTTP, HTTPS:
			s.serveWeb(l, s.handler(userDoor))
		case Metrics:
			s.serveWeb(l, s.handler(metricsDoor))
		}
	}
	if owner, err := s.listenAsOwner(); err != nil {
		s.config.Logger.Warn("no admin socket, so commands need a password; a data directory with a path under 90 bytes has room for one", "error", err)
	} else {
		s.serveWeb(owner, s.handler(operatorDoor))
	}
}

func (s *Server) handler(through door) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set(api.NodeHeader, s.config.Cluster.NodeName)
		switch v := s.serving(); {
		case s.host != nil && s.host.web.probe(w, r):
		case v != nil && v.serveRequest(through, w, r):
		case s.host != nil:
			s.host.web.forward(through, w, r)
		default:
			unavailable(w, "the broker is shutting down")
		}
	})
}

func (s *Server) webLog() *log.Logger {
	return slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn)
}

func (s *Server) webServer(handler http.Handler) *http.Server {
	c := &s.config
	return &http.Server{Handler: handler, ReadHeaderTimeout: c.HandshakeTimeout, ReadTimeout: c.HTTPTimeout, IdleTimeout: 2 * time.Minute, ErrorLog: s.webLog()}
}

// serveWeb serves a handler until the node closes.
func (s *Server) serveWeb(listener net.Listener, handler http.Handler) {
	web := s.webServer(handler)
	s.running.Go(func() { _ = web.Serve(listener) }) // it ends when it is closed
	s.onClose(func() { _ = web.Close() })            // its error is that of a listener, which may be closed already
}

// impatientWriter gives up on a client that stops reading, which would otherwise
// hold on to a reply, to the messages of a get, or to the disk under a backup.
type impatientWriter struct {
	http.ResponseWriter
	timeout time.Duration

	mu    sync.Mutex
	fixed bool // the deadline is not to be touched again
}

// Unwrap is for [http.ResponseController].
func (w *impatientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// allow moves the deadlines, which fails only if the client has gone.
func (w *impatientWriter) allow(timeout time.Duration, reading, final bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fixed {
		return
	}
	w.fixed = final
	controller, deadline := http.NewResponseController(w.ResponseWriter), time.Now().Add(timeout)
	if _ = controller.SetWriteDeadline(deadline); reading {
		_ = controller.SetReadDeadline(deadline)
	}
}

func (w *impatientWriter) extend() { w.allow(w.timeout, false, false) }
func (w *impatientWriter) hurry()  { w.allow(time.Second, true, true) }

// finish allows time for what is still buffered.
func (w *impatientWriter) finish() { w.allow(w.timeout, false, true) }

func (w *impatientWriter) Write(data []byte) (int, error) {
	return sockets.WriteInPieces(w.ResponseWriter, data, w.extend)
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
