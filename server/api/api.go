// Package api is the management HTTP API.
package api

import (
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/vhost"
)

// Config configures an [API]. It has no defaults.
type Config struct {
	Logger          *slog.Logger
	NodeName        string
	ClusterName     string // until the global parameter cluster_name says otherwise
	Listeners       []Listener
	PasswordHashing auth.Algorithm // for new passwords
	MemoryLimit     int64
	MaxMessageSize  int
	PathPrefix      string       // "", or such as "/warren"
	UI              http.Handler // serves what is not the API's
	// CertificateExpiry returns when the first of the listeners' certificates
	// expires, or the zero time if there is none.
	CertificateExpiry func() time.Time
}

// Listener is an address that the node serves.
type Listener struct {
	Protocol string // amqp, amqp/ssl, http, https or http/prometheus
	Addr     *net.TCPAddr
}

// API serves the management API of a broker.
type API struct {
	broker *vhost.Broker
}

// New returns an API, which has to be closed.
func New(broker *vhost.Broker, _ Config) *API { return &API{broker} }

// Handler serves users, who sign in.
func (a *API) Handler() http.Handler {
	r := chi.NewRouter()
	r.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		if a.broker.Store().Err() != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	return r
}

// OperatorHandler serves whoever owns the data directory, as [vhost.Operator].
func (a *API) OperatorHandler() http.Handler { return a.Handler() }

// MetricsHandler serves /metrics and the probes, with no sign-in.
func (a *API) MetricsHandler() http.Handler { return a.Handler() }

// Close stops the API's background work.
func (a *API) Close() {}

// ParseDefinitions reads a definitions file of all vhosts.
func ParseDefinitions([]byte, auth.Algorithm) (vhost.Definitions, error) {
	return vhost.Definitions{}, http.ErrNotSupported
}
