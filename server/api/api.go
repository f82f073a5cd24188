// Package api is the management HTTP API: RabbitMQ's paths, JSON and status codes,
// and Warren's own under /api/warren/.
//
// The table in routes.go says which tag opens each route. Rights to queues and
// exchanges are not decided here, but by a [vhost.Session] of the caller's.
// Counts are read at each request; only rates come from samples.
//
// Lock order: API.editing or API.bookmarking, then the broker's. The others are leaves.
package api

import (
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/server/shovel"
	"github.com/warren/warren/vhost"
)

// Config configures an [API]. It has no defaults.
type Config struct {
	Logger          *slog.Logger
	NodeName        string
	ClusterName     string // until the global parameter cluster_name says otherwise
	Listeners       []Listener
	PasswordHashing auth.Algorithm // for new passwords
	GuestIsOpen     bool           // see [auth.User.ConfineIfGuest]
	MemoryLimit     int64
	MaxMessageSize  int
	PathPrefix      string       // "", or such as "/warren"
	UI              http.Handler // serves what is not the API's
	Shovels         *shovel.Runner
	Cluster         *cluster.Node // nil on a single node
	// CertificateExpiry returns when the first of the listeners' certificates
	// expires, or the zero time if there is none.
	CertificateExpiry func() time.Time
}

// Listener is an address that the node serves.
type Listener struct {
	Protocol string // amqp, amqp/ssl, http, https, http/prometheus, or one of Kafka's
	Addr     *net.TCPAddr
}

// API serves the management API of a broker.
type API struct {
	broker  *vhost.Broker
	config  Config
	started time.Time

	history *history
	cookies *cookieJar

	processMetrics prometheus.Gatherer
	scraping       chan struct{} // holds a token for each scrape under way

	failedSignIns logBudget

	// editing is held while a definition is read, changed and put back.
	editing sync.Mutex
	// bookmarking is held throughout an import from a stream, which may be sent again while it runs.
	bookmarking sync.Mutex

	stop     chan struct{}
	sampling sync.WaitGroup
}

// New returns an API, which has to be closed.
func New(broker *vhost.Broker, config Config) *API {
	a := &API{
		broker: broker, config: config, started: time.Now(), history: newHistory(), cookies: newCookieJar(config),
		processMetrics: newProcessMetrics(), scraping: make(chan struct{}, maxScrapes), stop: make(chan struct{}),
	}
	a.sample(a.started)
	a.sampling.Go(a.keepSampling)
	return a
}

// Handler serves users, who sign in.
func (a *API) Handler() http.Handler {
	return guarded(a.underPrefix(a.router(routes, a.signedIn, a.config.UI)))
}

// OperatorHandler serves whoever owns the data directory, as [vhost.Operator].
func (a *API) OperatorHandler() http.Handler { return guarded(a.router(routes, asOperator, nil)) }

// MetricsHandler serves /metrics and the probes, with no sign-in.
func (a *API) MetricsHandler() http.Handler {
	return guarded(a.router(monitoringRoutes, asOperator, nil))
}

// Close stops the API's background work.
func (a *API) Close() {
	close(a.stop)
	a.sampling.Wait()
}
