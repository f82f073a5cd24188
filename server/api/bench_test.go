package api

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/shovel"
	"github.com/warren/warren/vhost"
)

// manyQueues is a file of 10,000 queues in the vhost v.
func manyQueues() string {
	queues := make([]string, 10_000)
	for i := range queues {
		queues[i] = fmt.Sprintf(`{"name":"queue-%d","vhost":"v","durable":true,"auto_delete":false,"arguments":{}}`, i)
	}
	return `{"vhosts":[{"name":"v"}],"queues":[` + strings.Join(queues, ",") + `]}`
}

func newBenchAPI(b *testing.B) *API {
	dir, err := vfs.OpenDir(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	logger := slog.New(slog.DiscardHandler)
	broker, err := vhost.Open(queue.Config{FS: dir, Logger: logger, OnChange: func() {}}, func() vhost.Definitions { return vhost.Definitions{} })
	if err != nil {
		b.Fatal(err)
	}
	shovels := shovel.Start(broker, shovel.Config{Logger: logger})
	a := New(broker, Config{Logger: logger, Shovels: shovels})
	b.Cleanup(func() {
		a.Close()
		shovels.Close()
		if err := errors.Join(broker.Close(), dir.Close()); err != nil {
			b.Error(err)
		}
	})
	return a
}

func serve(b *testing.B, handler http.Handler, method, path, body string) {
	w := httptest.NewRecorder()
	w.Body = nil
	if handler.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(body))); w.Code >= http.StatusMultipleChoices {
		b.Fatalf("%s %s: %d", method, path, w.Code)
	}
}

func BenchmarkImport(b *testing.B) {
	handler, file := newBenchAPI(b).OperatorHandler(), manyQueues()
	for b.Loop() {
		serve(b, handler, post, "/api/definitions", file)
		b.StopTimer()
		serve(b, handler, del, "/api/vhosts/v", "")
		b.StartTimer()
	}
}

func BenchmarkRead(b *testing.B) {
	a := newBenchAPI(b)
	handler := a.OperatorHandler()
	serve(b, handler, post, "/api/definitions", manyQueues())
	for _, tc := range []struct{ name, path string }{
		{"page", "/api/queues?page=1"},
		{"page by depth", "/api/queues?page=1&sort=messages&sort_reverse=true"},
		{"page by rate", "/api/queues?page=1&sort=message_stats.publish_details.rate"},
		{"all", "/api/queues"},
		{"columns", "/api/queues?columns=name,messages"},
		{"overview", "/api/overview"},
		{"metrics", "/metrics"},
	} {
		b.Run(tc.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				serve(b, handler, get, tc.path, "")
			}
		})
	}
	b.Run("sampling", func(b *testing.B) {
		for b.Loop() {
			a.sample(time.Now())
		}
	})
}
