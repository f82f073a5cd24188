package client_test

import (
	"archive/tar"
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren/warren/internal/client"
)

func serve(t *testing.T, prefix string, handler http.HandlerFunc) *client.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	u, err := url.Parse(server.URL + prefix)
	if err != nil {
		t.Fatal(err)
	}
	return client.New(client.Config{URL: u})
}

func TestNamesStayOneSegment(t *testing.T) {
	for _, prefix := range []string{"/mq", "/mq/", "/mq/api/", "/mq/#/queues"} {
		c := serve(t, prefix, func(_ http.ResponseWriter, r *http.Request) {
			if want := "/mq/api/queues/%2F/..%2Fa%20b%3Fc%23"; r.RequestURI != want {
				t.Errorf("under %s asked for %s, want %s", prefix, r.RequestURI, want)
			}
		})
		if err := c.Get(t.Context(), client.Path("queues", "/", "../a b?c#"), nil); err != nil {
			t.Error(err)
		}
		if err := c.Get(t.Context(), client.Path("queues", "/", "")+"?if-empty=true", nil); err == nil {
			t.Error("an empty name was accepted")
		}
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	c := serve(t, "", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/elsewhere" {
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		}
	})
	if err := c.Get(t.Context(), "overview", nil); err == nil || !strings.Contains(err.Error(), "302") {
		t.Errorf("got %v, want the redirect as an error", err)
	}
}

func archive(t *testing.T, headers ...tar.Header) []byte {
	t.Helper()
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, h := range headers {
		if err := w.WriteHeader(&h); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write(bytes.Repeat([]byte{'x'}, int(h.Size))); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func TestBadArchiveLeavesNothing(t *testing.T) {
	file := tar.Header{Name: "a", Size: 512}
	whole := archive(t, file, tar.Header{Name: "b", Size: 512})
	for name, tc := range map[string]struct {
		content []byte
		want    string
	}{
		"cut in a file":       {whole[:700], "unexpected EOF"},
		"cut between files":   {whole[:1024], "unexpected EOF"},
		"cut before its end":  {whole[:2048], "unexpected EOF"},
		"no reply":            {nil, "unexpected EOF"},
		"no files":            {archive(t), "empty"},
		"a name that climbs":  {archive(t, file, tar.Header{Name: "../b"}), "not a plain file"},
		"a name with a slash": {archive(t, file, tar.Header{Name: "b/c"}), "not a plain file"},
		"a link":              {archive(t, file, tar.Header{Name: "b", Typeflag: tar.TypeSymlink, Linkname: "a"}), "not a plain file"},
		"a name twice":        {archive(t, file, file), "exists"},
	} {
		t.Run(name, func(t *testing.T) {
			c := serve(t, "", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(tc.content) })
			parent := t.TempDir()
			if _, err := c.Backup(t.Context(), filepath.Join(parent, "backup")); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
			if left, _ := os.ReadDir(parent); len(left) > 0 {
				t.Errorf("left %v behind", left)
			}
		})
	}
}
