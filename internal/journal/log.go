package journal

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/warren/warren/internal/vfs"
)

// Index numbers entries from 1. Index 0 stands for nothing, and is durable.
type Index uint64

const (
	// lazyDelay is how long an entry that nobody waits for may stay unwritten.
	// Syncing acknowledgements at once would make the next confirm wait twice.
	lazyDelay = 20 * time.Millisecond
	// eagerSize is how much may gather before it is written regardless.
	eagerSize = 1 << 20
	// throttleSize is how much may gather before [Log.Throttle] waits.
	throttleSize = 2 << 20
	// idleDelay is how long the writer keeps its buffers without work.
	idleDelay = time.Second
)

// ErrClosed is returned to those who wait for an entry after the log closed.
var ErrClosed = errors.New("the journal is closed")

// Waiter is woken when an entry is durable, or when the log fails.
type Waiter interface {
	// Wake must not block.
	Wake()
}

type waiting struct {
	index Index
	Waiter
}

// Log gathers entries into groups, has one group at a time made durable, and
// tells those who wait. What durable means is up to whoever runs it: synced for a
// [Journal], and committed in a cluster. Its methods are safe for concurrent use.
type Log struct {
	next   atomic.Uint64 // written under mu
	synced atomic.Uint64 // written under mu
	work   chan struct{}
	done   chan struct{}

	// mu guards the fields below. It is a leaf, never held across I/O.
	mu      sync.Mutex
	written sync.Cond // after each write
	pending []byte    // aligned
	waiters []waiting
	wanted  Index // the highest index that anyone waits for
	lazy    *time.Timer
	armed   bool
	closing bool
	closeAt Index // the last entry that a closing log writes
	err     error
}

// NewLog returns a log that takes entries once it runs.
func NewLog() *Log {
	l := &Log{work: make(chan struct{}, 1), done: make(chan struct{})}
	l.written.L = &l.mu
	l.SkipTo(1)
	return l
}

// SkipTo tells a log that is not running that all below next is durable.
func (l *Log) SkipTo(next Index) {
	l.synced.Store(uint64(next - 1)) // first, so that all below Next is durable at every instant
	l.next.Store(uint64(next))
}

// Run starts the goroutine that passes each group to write, which must not keep
// it. The first error is final. The goroutine calls stopped as its last act.
func (l *Log) Run(write func(Group) error, stopped func()) {
	l.lazy = time.AfterFunc(lazyDelay, l.flushLazily)
	go func() {
		defer close(l.done)
		l.run(write)
		l.lazy.Stop()
		stopped()
	}()
}

// Append adds an entry whose payload is the parts, joined. It never waits for
// the disk, so it may be called under a lock.
func (l *Log) Append(parts ...[]byte) Index {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	index := Index(l.next.Add(1) - 1)
	if l.err != nil || l.closing {
		return index
	}
	l.pending = appendHeader(growAligned(l.pending, headerSize+size+vfs.Alignment), index, size)
	for _, part := range parts {
		l.pending = append(l.pending, part...)
	}
	if len(l.pending) >= eagerSize {
		l.want(index)
	} else if !l.armed {
		l.armed = true
		l.lazy.Reset(lazyDelay)
	}
	return index
}

func growAligned(b []byte, n int) []byte {
	if len(b)+n <= cap(b) {
		return b
	}
	grown := make([]byte, 2*len(b)+n+vfs.Alignment)
	skip := -uintptr(unsafe.Pointer(&grown[0])) % vfs.Alignment
	return append(grown[skip:skip], b...)
}

// Next returns the index that the next entry will get.
func (l *Log) Next() Index { return Index(l.next.Load()) }

// Durable reports whether the entry is safe.
func (l *Log) Durable(index Index) bool { return uint64(index) <= l.synced.Load() }

// Err returns why the log takes no more entries, or nil.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Notify has the entry made durable without delay, and then wakes w, unless it is nil.
func (l *Log) Notify(index Index, w Waiter) {
	l.mu.Lock()
	settled := l.Durable(index)
	if l.want(index); !settled && w != nil && l.err == nil {
		l.waiters = append(l.waiters, waiting{index, w})
	}
	l.mu.Unlock()
	if settled && w != nil {
		w.Wake()
	}
}

// Sync has the entry made durable without delay, and waits for that.
func (l *Log) Sync(index Index) error {
	if l.Durable(index) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.want(index); !l.Durable(index); l.written.Wait() {
		if l.err != nil {
			return l.err
		}
	}
	return nil
}

// Behind reports whether [Log.Throttle] would wait.
func (l *Log) Behind() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pending) >= throttleSize
}

// Throttle waits while the disk is far behind. Those who append much call it
// once they hold no lock.
func (l *Log) Throttle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pending) >= throttleSize && l.err == nil {
		l.written.Wait()
	}
}

// Seal makes what has been appended so far the last that a running log writes.
// It does not wait.
func (l *Log) Seal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closing {
		l.closing, l.closeAt = true, l.Next()-1
		l.kick()
	}
}

// Close seals a running log, and waits until it has stopped.
func (l *Log) Close() error {
	l.Seal()
	<-l.done
	if err := l.Err(); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

func (l *Log) want(index Index) {
	if index > l.wanted {
		l.wanted = index
		l.kick()
	}
}

func (l *Log) kick() {
	select {
	case l.work <- struct{}{}:
	default:
	}
}

func (l *Log) flushLazily() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.armed = false
	l.want(l.Next() - 1)
}

func (l *Log) run(write func(Group) error) {
	var (
		group []byte
		woken []waiting
		idle  = time.NewTimer(idleDelay)
		err   error
	)
	defer idle.Stop()
	for err == nil {
		l.mu.Lock()
		last, due, closing := l.Next()-1, !l.Durable(l.wanted), l.closing
		if closing {
			last, due = l.closeAt, !l.Durable(l.closeAt)
		}
		if due {
			group, l.pending = l.pending, group[:0]
		}
		l.mu.Unlock()

		switch {
		case due:
			err = write(group)
		case closing:
			err = ErrClosed
		default:
			group = l.rest(idle, group)
			continue
		}
		woken = l.report(last, err, woken[:0])
		for i, w := range woken {
			w.Wake()
			woken[i] = waiting{}
		}
	}
}

// rest waits for work, and returns the buffer of the last group unless that took long.
func (l *Log) rest(idle *time.Timer, group []byte) []byte {
	idle.Reset(idleDelay)
	select {
	case <-l.work:
		return group
	case <-idle.C:
	}
	// Until a later write says that the last one was synced, damage to it would
	// pass for the work of a power cut.
	if len(group) > headerSize {
		l.Append()
	}
	l.mu.Lock()
	if len(l.pending) == 0 {
		l.pending = nil
	}
	l.mu.Unlock()
	<-l.work
	return nil
}

// report publishes the outcome of a write, and appends those to wake to woken.
func (l *Log) report(last Index, err error, woken []waiting) []waiting {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err = err; err == nil {
		l.synced.Store(uint64(last))
	}
	l.waiters = slices.DeleteFunc(l.waiters, func(w waiting) bool {
		over := w.index <= last || err != nil
		if over {
			woken = append(woken, w)
		}
		return over
	})
	l.written.Broadcast()
	return woken
}
