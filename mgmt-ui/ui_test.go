package mgmtui_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	mgmtui "github.com/warren/warren/mgmt-ui"
)

func fetch(path, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("If-None-Match", etag)
	mgmtui.Handler().ServeHTTP(w, r)
	return w
}

func TestBrowsersRevalidateFiles(t *testing.T) {
	first := fetch("/app.js", "")
	if got := first.Header().Get("Cache-Control"); first.Code != http.StatusOK || got != "no-cache" {
		t.Fatalf("got status %d with Cache-Control %q", first.Code, got)
	}
	if got := fetch("/app.js", first.Header().Get("ETag")).Code; got != http.StatusNotModified {
		t.Errorf("with its own ETag: got status %d", got)
	}
	if got := fetch("/app.js", fetch("/", "").Header().Get("ETag")).Code; got != http.StatusOK {
		t.Errorf("with the ETag of other content: got status %d", got)
	}
}

func TestOnlyTheFilesOfTheUIAreServed(t *testing.T) {
	for _, path := range []string{"/lib", "/lib/", "/../ui.go", "/package.json", "/third_party/htm/htm.d.ts"} {
		if got := fetch(path, "").Code; got != http.StatusNotFound {
			t.Errorf("%s: got status %d", path, got)
		}
	}
}
