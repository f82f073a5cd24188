package api

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/auth"
)

const failedSignInsPerMinute = 20

// statusWriter remembers the status of a reply.
type statusWriter struct {
	http.ResponseWriter
	status int
}

// Unwrap is for [http.ResponseController].
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// logBudget keeps strangers from filling the log.
type logBudget struct {
	mu    sync.Mutex // guards the fields below
	since time.Time
	spent int
}

func (b *logBudget) spend() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.since) >= time.Minute {
		b.since, b.spent = time.Now(), 0
	}
	b.spent++
	return b.spent <= failedSignInsPerMinute
}

func (rt route) changes() bool {
	return rt.method != http.MethodGet && !strings.HasSuffix(rt.path, "/explain") && !strings.HasSuffix(rt.path, "/preview")
}

// audit logs a failed sign-in, or a user's request for a change. That is logged
// if it has failed too, since a part of a move may have been done.
func (c *call) audit(rt route, status int, err error) {
	log := func(level slog.Level, event, user string) {
		c.config.Logger.Log(c.r.Context(), level, event, "user", fmt.Sprintf("%.255s", user), "peer", c.r.RemoteAddr,
			"method", c.r.Method, "path", fmt.Sprintf("%.1024s", c.r.URL.EscapedPath()), "status", status)
	}
	switch {
	case errors.Is(err, auth.ErrCredentials), errors.Is(err, auth.ErrLoopbackOnly):
		if c.failedSignIns.spend() {
			log(slog.LevelWarn, "HTTP sign-in failed", c.claimed)
		}
	case c.user.Name != "" && rt.changes():
		log(slog.LevelInfo, "HTTP request", c.user.Name)
	}
}
