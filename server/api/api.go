// Package api is the management HTTP API.
package api

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/warren/warren/vhost"
)

// New returns the handler for all of the HTTP side.
func New(broker *vhost.Broker) http.Handler {
	r := chi.NewRouter()
	r.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		if broker.Store().Err() != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	return r
}
