// Package mgmtui is the management UI: static files that use only the HTTP API.
package mgmtui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// The patterns leave out the type declarations that lie beside the libraries.
//
//go:embed static/*.* static/components static/lib static/pages static/styles static/topology
//go:embed static/third_party/*/*.js static/third_party/*/*.css static/third_party/*/LICENSE
var files embed.FS

// Handler serves the UI's files. They refer to each other and to the API by
// relative URLs, so it may be mounted under any prefix that ends in a slash.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, "/")
	if name == "" {
		name = "index.html"
	}
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	// Browsers ask again on each load, so they never mix the files of two versions.
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
