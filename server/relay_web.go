package server

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/server/api/model"
)

// These say, between nodes only, how a request came to the first.
const (
	doorHeader = "Warren-Door"
	peerHeader = "Warren-Peer"
	tlsHeader  = "Warren-Tls"
)

// webRelay takes HTTP requests to the leader, and receives them there.
type webRelay struct {
	*host
	proxy *httputil.ReverseProxy
}

func newWebRelay(h *host) *webRelay {
	w := &webRelay{host: h}
	w.proxy = &httputil.ReverseProxy{
		Rewrite: keepRequest, ErrorLog: h.webLog(),
		Transport:    &http.Transport{DialContext: w.dial, DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute},
		ErrorHandler: func(reply http.ResponseWriter, _ *http.Request, err error) { unavailable(reply, err.Error()) },
	}
	return w
}

func (w *webRelay) dial(context.Context, string, string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(w.leaving, relayPatience)
	defer cancel()
	link, err := w.node.Relay(ctx, string(HTTP), nil)
	if err != nil {
		return nil, err
	}
	return link, nil
}

// keepRequest undoes what a proxy tidies away, since the leader judges by it.
func keepRequest(r *httputil.ProxyRequest) {
	out := r.Out.URL
	out.Scheme, out.Host, out.RawQuery = "http", "leader", r.In.URL.RawQuery
	if raw := r.In.URL.RawPath; strings.HasPrefix(raw, "/") && !strings.HasPrefix(raw, "//") {
		out.Opaque = raw
	}
	for name, values := range r.In.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") || strings.HasPrefix(name, "Warren-") {
			r.Out.Header[name] = values
		}
	}
}

func unavailable(w http.ResponseWriter, why string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(http.StatusServiceUnavailable)
	_ = json.NewEncoder(w).Encode(model.Error{Error: "unavailable", Reason: why}) // it fails only if the client has gone
}

// probe answers for this node whether it is alive, or of use to its cluster.
func (w *webRelay) probe(reply http.ResponseWriter, r *http.Request) bool {
	switch strings.TrimPrefix(r.URL.Path, w.config.PathPrefix) {
	case "/healthz":
	case "/readyz":
		if why := w.node.Trouble(); why != "" {
			unavailable(reply, why)
		}
	default:
		return false
	}
	return true
}

func (w *webRelay) forward(through door, reply http.ResponseWriter, r *http.Request) {
	r.Header.Set(doorHeader, string(through))
	r.Header.Set(peerHeader, r.RemoteAddr)
	if r.Header.Del(tlsHeader); r.TLS != nil {
		r.Header.Set(tlsHeader, "true")
	}
	impatient := &impatientWriter{ResponseWriter: reply, timeout: w.config.HTTPTimeout}
	defer impatient.finish()
	w.proxy.ServeHTTP(impatient, r)
}

// serve serves the requests on a socket from another node.
func (w *webRelay) serve(socket net.Conn) {
	listener := &oneSocket{socket: socket, addr: socket.LocalAddr(), done: make(chan struct{})}
	web := w.webServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.RemoteAddr = r.Header.Get(peerHeader); r.Header.Get(tlsHeader) != "" {
			r.TLS = new(tls.ConnectionState)
		}
		if v := w.serving(); v == nil || !v.serveRequest(door(r.Header.Get(doorHeader)), reply, r) {
			reply.Header().Set("Connection", "close")
			unavailable(reply, "the cluster's leader is changing; try again")
		}
	}))
	web.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			_ = listener.Close()
		}
	}
	_ = web.Serve(listener) // it ends with the socket
}

// oneSocket is a listener that has accepted its only connection.
type oneSocket struct {
	socket net.Conn
	addr   net.Addr
	done   chan struct{}
	once   sync.Once
}

func (l *oneSocket) Accept() (net.Conn, error) {
	if socket := l.socket; socket != nil {
		l.socket = nil
		return socket, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *oneSocket) Close() error {
	l.once.Do(func() { close(l.done) })
	return nil
}

func (l *oneSocket) Addr() net.Addr { return l.addr }
