package server

import (
	"net/http"
	"sync"
	"time"

	"github.com/warren/warren/internal/sockets"
)

// impatientWriter gives up on a client that stops reading, which would otherwise
// hold on to a reply, to the messages of a get, or to the disk under a backup.
type impatientWriter struct {
	http.ResponseWriter
	timeout time.Duration

	mu    sync.Mutex // guards fixed and the deadlines, since hurry runs beside the handler
	fixed bool       // the deadline is not to be touched again
}

// Unwrap is for [http.ResponseController].
func (w *impatientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// allow moves the deadlines, which fails only if the client has gone.
func (w *impatientWriter) allow(timeout time.Duration, reading, final bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fixed {
		return
	}
	w.fixed = final
	controller, deadline := http.NewResponseController(w.ResponseWriter), time.Now().Add(timeout)
	if _ = controller.SetWriteDeadline(deadline); reading {
		_ = controller.SetReadDeadline(deadline)
	}
}

func (w *impatientWriter) extend() { w.allow(w.timeout, false, false) }
func (w *impatientWriter) hurry()  { w.allow(time.Second, true, true) }

// finish allows time for what is still buffered.
func (w *impatientWriter) finish() { w.allow(w.timeout, false, true) }

func (w *impatientWriter) Write(data []byte) (int, error) {
	return sockets.WriteInPieces(w.ResponseWriter, data, w.extend)
}
