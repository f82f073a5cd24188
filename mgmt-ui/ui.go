// Package mgmtui is the management UI: static files that use only the HTTP API.
package mgmtui

import "net/http"

// Handler serves the UI's files.
func Handler() http.Handler { return http.NotFoundHandler() }
