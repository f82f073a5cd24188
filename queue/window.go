package queue

import "sync/atomic"

// Window is a prefetch limit that consumers of several queues share. While it
// has a limit, settling serves none of them by itself: their owner calls
// [Consumer.Resume] for each in turn, so that no queue takes all the room.
type Window struct{ limit, used atomic.Int64 }

// SetLimit changes the limit. There is none at 0.
func (w *Window) SetLimit(n int) { w.limit.Store(int64(n)) }

// Limit returns the limit, or 0.
func (w *Window) Limit() int {
	if w == nil {
		return 0
	}
	return int(w.limit.Load())
}

func (w *Window) take(n int) int {
	for w != nil {
		used, granted := w.used.Load(), n
		if limit := w.Limit(); limit > 0 {
			granted = max(0, min(n, limit-int(used)))
		}
		if w.used.CompareAndSwap(used, used+int64(granted)) {
			return granted
		}
	}
	return n
}

func (w *Window) release(n int) {
	if w != nil {
		w.used.Add(-int64(n))
	}
}
