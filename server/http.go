package server

import (
	"cmp"
	"context"
	"log"
	"log/slog"
	"net"
	"net/http"
	"time"

	mgmtui "github.com/warren/warren/mgmt-ui"
	"github.com/warren/warren/server/api"
)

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
