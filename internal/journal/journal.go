// Package journal is the one log that everything durable on a node appends to.
//
// One goroutine writes whatever has gathered and syncs it, so a thousand busy
// queues cost one sync. An entry is reported durable only after it and all
// before it are synced. A failed write or sync is final, because the kernel may
// have dropped those pages.
package journal

import (
	"errors"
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
	// throttleSize is how much may gather before [Journal.Throttle] waits.
	throttleSize = 2 << 20
)

// ErrClosed is returned to those who wait for an entry after the journal closed.
var ErrClosed = errors.New("the journal is closed")

// Waiter is woken when an entry is durable, or when the journal fails.
type Waiter interface {
	// Wake must not block.
	Wake()
}

type waiting struct {
	index Index
	Waiter
}

// Journal is the log. Its methods are safe for concurrent use.
type Journal struct {
	fs       vfs.FS
	fileSize int64
	changed  func() // called when a file was added or the journal failed

	next   atomic.Uint64 // written under mu
	synced atomic.Uint64 // written under mu
	size   atomic.Int64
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
	err     error

	// filesMu guards the fields below, and is held across I/O on them.
	filesMu  sync.Mutex
	files    []file
	spares   []string
	damaged  map[uint64]bool // by file id
	out      vfs.File        // the writer alone changes these
	prepared int64           // how much of out has been written before
	outID    uint64
	offset   atomic.Int64
}

// New returns a journal that is to be replayed, then started. It calls changed,
// which must not block, when it has grown by a file or has failed.
func New(fs vfs.FS, fileSize int64, changed func()) *Journal {
	j := &Journal{
		fs: fs, fileSize: fileSize, changed: changed, damaged: map[uint64]bool{},
		work: make(chan struct{}, 1), done: make(chan struct{}),
	}
	j.written.L = &j.mu
	return j
}

// Start opens the journal for appending, at no index below atLeast.
func (j *Journal) Start(atLeast Index) error {
	// What a killed process left unsynced was replayed all the same, and must
	// not vanish from under what is appended now.
	if len(j.files) > 0 {
		if err := vfs.SyncFile(j.fs, j.files[len(j.files)-1].name()); err != nil {
			return err
		}
	}
	next := max(j.Next(), atLeast)
	j.next.Store(uint64(next))
	j.synced.Store(uint64(next - 1))
	if err := errors.Join(j.DropSpares(0), j.startFile(next)); err != nil {
		return err
	}
	j.lazy = time.AfterFunc(lazyDelay, j.flushLazily)
	go j.run()
	return nil
}

// Append adds an entry whose payload is the parts, joined. It never waits for
// the disk, so it may be called under a lock.
func (j *Journal) Append(parts ...[]byte) Index {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	index := Index(j.next.Add(1) - 1)
	if j.err != nil {
		return index
	}
	j.pending = appendHeader(growAligned(j.pending, headerSize+size+vfs.Alignment), index, size)
	for _, part := range parts {
		j.pending = append(j.pending, part...)
	}
	if len(j.pending) >= eagerSize {
		j.want(index)
	} else if !j.armed {
		j.armed = true
		j.lazy.Reset(lazyDelay)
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
func (j *Journal) Next() Index { return Index(j.next.Load()) }

// Durable reports whether the entry is synced.
func (j *Journal) Durable(index Index) bool { return uint64(index) <= j.synced.Load() }

// Size returns the length of the files that a restart would read.
func (j *Journal) Size() int64 { return j.size.Load() }

// Err returns why the journal takes no more entries, or nil.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

// Notify has the entry synced without delay, and then wakes w, unless it is nil.
func (j *Journal) Notify(index Index, w Waiter) {
	j.mu.Lock()
	settled := j.Durable(index)
	if j.want(index); !settled && w != nil && j.err == nil {
		j.waiters = append(j.waiters, waiting{index, w})
	}
	j.mu.Unlock()
	if settled && w != nil {
		w.Wake()
	}
}

// Sync has the entry synced without delay, and waits for that.
func (j *Journal) Sync(index Index) error {
	if j.Durable(index) {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.want(index); !j.Durable(index); j.written.Wait() {
		if j.err != nil {
			return j.err
		}
	}
	return nil
}

// Throttle waits while the disk is far behind. Those who append much call it
// once they hold no lock.
func (j *Journal) Throttle() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for len(j.pending) >= throttleSize && j.err == nil {
		j.written.Wait()
	}
}

// Close syncs what has been appended, and stops.
func (j *Journal) Close() error {
	j.mu.Lock()
	j.closing = true
	j.want(j.Next() - 1)
	j.kick()
	j.mu.Unlock()
	<-j.done
	if err := j.Err(); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

func (j *Journal) want(index Index) {
	if index > j.wanted {
		j.wanted = index
		j.kick()
	}
}

func (j *Journal) kick() {
	select {
	case j.work <- struct{}{}:
	default:
	}
}

func (j *Journal) flushLazily() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.armed = false
	j.want(j.Next() - 1)
}
