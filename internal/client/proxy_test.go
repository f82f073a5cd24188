package client

import (
	"net/http"
	"net/url"
	"testing"
)

// The transport is inspected, since no proxy is ever used for a loopback address.
func TestOnlyHTTPSGoesThroughAProxy(t *testing.T) {
	for scheme, want := range map[string]bool{"http": false, "https": true} {
		c := New(Config{URL: &url.URL{Scheme: scheme, Host: "localhost"}})
		if got := c.http.Transport.(*http.Transport).Proxy != nil; got != want {
			t.Errorf("%s: uses a proxy: %v, want %v", scheme, got, want)
		}
	}
}
