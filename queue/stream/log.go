package stream

import (
	"math"
	"sync"

	"github.com/warren/warren/internal/journal"
)

// Log is one stream. Any goroutine may read it. Its owner makes the calls that
// change it one at a time, and so does the housekeeper those that write files.
type Log struct {
	dir *Dir

	// mu guards the fields below.
	mu        sync.Mutex
	settings  Settings
	start     int64 // the first offset that is kept
	end       int64 // after the last durable batch
	next      int64 // after the last batch
	lastBatch int64 // its base
	producers producers
	closed    bool

	segments []segment // only the last may be open
	tail     []pending
	durable  int // how many of the tail are known to be
	tailSize int64
	memory   int64 // that the tail takes
	kept     totals
	openedAt int64 // when housekeeping first saw records that no closed segment has
	cleaning cleaning
	hints    *hints

	waiters   map[*waiter]struct{}
	announced int64         // the end that they have been compared with
	awaited   journal.Index // at which the journal wakes the log
}

// pending is a batch that no file has yet.
type pending struct {
	Batch // pooled
	index journal.Index
}

// unlogged is the index of a batch between [Log.Add] and [Log.Logged].
const unlogged = journal.Index(math.MaxUint64)

// totals are of the segments and batches that reach beyond the start.
type totals struct {
	records, bytes int64
	segments       int
}

// NewLog returns an empty log.
func (d *Dir) NewLog() *Log { return &Log{dir: d, settings: Defaults()} }

// Configure changes the settings.
func (l *Log) Configure(s Settings) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settings = s
}

// Add takes over a batch in pooled memory, and gives it the next offsets. The
// owner appends it to the journal, and then calls [Log.Logged].
func (l *Log) Add(b Batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b.setInt64(atBase, l.next)
	b.seal()
	l.push(b, unlogged)
}

// Logged names the journal entry that has the batches added since the last call.
func (l *Log) Logged(index journal.Index) {
	l.mu.Lock()
	for i := len(l.tail) - 1; i >= 0 && l.tail[i].index == unlogged; i-- {
		l.tail[i].index = index
	}
	l.announceAndUnlock()
}

// Replay adds a copy of a batch from the journal, unless the log has it.
func (l *Log) Replay(b Batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if b.Base() >= l.next {
		l.push(b.Clone(), 0)
	}
}

func (l *Log) push(b Batch, index journal.Index) {
	l.tail = append(l.tail, pending{b, index})
	l.lastBatch, l.next = b.Base(), b.End()
	l.tailSize += int64(len(b))
	l.memory += footprint(b)
	l.kept.records += b.count()
	l.kept.bytes += int64(len(b))
	l.noteProducer(b)
}

func footprint(b Batch) int64 {
	const pendingSize = 32
	return int64(cap(b) + pendingSize)
}

// settle moves the end past the batches that have become durable.
func (l *Log) settle() {
	for ; l.durable < len(l.tail); l.durable++ {
		p := l.tail[l.durable]
		if p.index == unlogged || !l.dir.journal.Durable(p.index) {
			return
		}
		l.end = p.End()
	}
}

// Trim drops the records below an offset that is at most the end, and returns
// how many bytes a checkpoint can now give back.
func (l *Log) Trim(before int64) (freed int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settle()
	l.start = max(l.start, before)
	l.end, l.next = max(l.end, l.start), max(l.next, l.start) // if damage took the journal's last batches
	had := l.kept.bytes
	l.recount()
	return had - l.kept.bytes
}

func (l *Log) recount() {
	l.kept = totals{}
	for i := range l.segments {
		if s := &l.segments[i]; s.End > l.start {
			l.kept.records += min(s.Records, s.End-l.start)
			l.kept.bytes += s.Size
			l.kept.segments++
		}
	}
	for _, p := range l.tail {
		if p.End() > l.start {
			l.kept.records += min(p.count(), p.End()-l.start)
			l.kept.bytes += int64(len(p.Batch))
		}
	}
}

// Bounds returns what the log holds. A tail that has no file yet counts as a segment.
func (l *Log) Bounds() Bounds {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settle()
	b := Bounds{Start: l.start, End: l.end, Bytes: l.kept.bytes, Segments: l.kept.segments}
	if open := l.open(); len(l.tail) > 0 && l.next > l.start && (open == nil || open.End <= l.start) {
		b.Segments++
	}
	return b
}

// Usage counts what a log holds, durable or not.
type Usage struct {
	Records, Bytes, Memory int64
	Next, LastBatch        int64 // offsets
}

// Usage returns the present usage.
func (l *Log) Usage() Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Usage{l.kept.records, l.kept.bytes, l.memory, l.next, l.lastBatch}
}

// Close wakes all who wait, now and later. The files go with the next checkpoint
// that does not ask for the log; one that is under way can still finish.
func (l *Log) Close() {
	l.mu.Lock()
	l.dir.producers.Add(-int64(len(l.producers)))
	l.closed, l.producers = true, nil
	l.announceAndUnlock()
}

type waiter struct {
	offset int64
	journal.Waiter
}

// Await wakes w once, when the end is beyond offset or the log is closed.
func (l *Log) Await(offset int64, w journal.Waiter) (cancel func()) {
	l.mu.Lock()
	if l.settle(); l.end > offset || l.closed {
		l.mu.Unlock()
		w.Wake()
		return func() {}
	}
	if l.waiters == nil {
		l.waiters = map[*waiter]struct{}{}
	}
	entry := &waiter{offset, w}
	l.waiters[entry] = struct{}{}
	l.announceAndUnlock()
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.waiters, entry)
	}
}

// Wake is part of [journal.Waiter].
func (l *Log) Wake() {
	l.mu.Lock()
	l.announceAndUnlock()
}

// announceAndUnlock wakes the waiters whose time has come. For the others it has
// the journal wake the log when the next batch is durable.
func (l *Log) announceAndUnlock() {
	var (
		scratch [8]*waiter
		woken   = scratch[:0]
		awaited journal.Index
	)
	if l.settle(); l.end != l.announced || l.closed {
		l.announced = l.end
		for w := range l.waiters {
			if l.end > w.offset || l.closed {
				woken = append(woken, w)
				delete(l.waiters, w)
			}
		}
	}
	if len(l.waiters) > 0 && l.durable < len(l.tail) {
		if index := l.tail[l.durable].index; index != unlogged && index != l.awaited {
			l.awaited, awaited = index, index
		}
	}
	l.mu.Unlock()
	for _, w := range woken {
		w.Wake()
	}
	if awaited != 0 {
		l.dir.journal.Notify(awaited, l)
	}
}
