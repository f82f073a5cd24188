package stream

import (
	"slices"
	"sort"

	"github.com/warren/warren/internal/buffer"
)

// Flush moves the durable part of the tail to files, and has the rest made durable.
func (l *Log) Flush(now int64) error {
	l.mu.Lock()
	if l.settle(); l.closed {
		l.mu.Unlock()
		return nil
	}
	end, last := l.end, unlogged
	if l.durable < len(l.tail) {
		last = l.tail[len(l.tail)-1].index
	}
	l.mu.Unlock()
	if last != unlogged {
		l.dir.journal.Notify(last, nil)
	}
	return l.flush(end, now, false)
}

// flush writes the durable batches below an offset. With roll it closes the
// segment that they end in.
func (l *Log) flush(upTo, now int64, roll bool) error {
	for {
		l.mu.Lock()
		l.settle()
		// Only this goroutine takes batches off the tail, so these stay as they are.
		batches := l.tail[:sort.Search(l.durable, func(i int) bool { return l.tail[i].End() > upTo })]
		limit, open := l.segmentLimit(), segment{}
		if s := l.open(); s != nil {
			open = *s
		}
		l.mu.Unlock()
		if len(batches) == 0 && (open.File == 0 || !roll && open.Size < limit) {
			return nil
		}
		w, err := l.dir.continueSegment(open)
		if err != nil {
			return err
		}
		n := 0
		for ; n < len(batches) && w.Size < limit; n++ {
			w.add(batches[n].Batch)
		}
		if w.Size >= limit || roll {
			w.closeSegment(now)
		}
		if err := w.release(); err != nil {
			if open.File == 0 {
				_ = l.dir.remove(w.File) // or else a checkpoint does
			}
			return err
		}
		l.install(w.segment, n)
	}
}

func (d *Dir) continueSegment(open segment) (*writer, error) {
	if open.File == 0 {
		return d.newSegment(unsynced)
	}
	return d.reopen(open)
}

// install makes s the last segment, which has taken n batches of the tail.
func (l *Log) install(s segment, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := l.open()
	if open == nil {
		l.segments = append(l.segments, s)
	} else {
		*open = s
	}
	if s.ClosedAt != 0 {
		l.openedAt = 0
	}
	if l.dropTail(n); open == nil || s.Base < l.start {
		l.recount()
	}
}

func (l *Log) dropTail(n int) {
	for _, p := range l.tail[:n] {
		l.tailSize -= int64(len(p.Batch))
		l.memory -= footprint(p.Batch)
		buffer.Bytes.Put(p.Batch)
	}
	if l.tail, l.durable = slices.Delete(l.tail, 0, n), l.durable-n; len(l.tail) == 0 {
		l.tail = nil
	}
}
