// Package memfs is a [vfs.FS] in memory, for tests. It is as unkind as a disk
// may be: a power cut keeps any subset of the sectors and of the changes to the
// directory that were not synced. A write that fails leaves a part of its data,
// and a sync that fails gives up on what it had to write, as Linux does.
package memfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/warren/warren/internal/vfs"
)

const sectorSize = 512

// Op is a kind of call.
type Op string

// The calls that a [Hook] sees.
const (
	Create   Op = "create"
	Open     Op = "open"
	Remove   Op = "remove"
	Rename   Op = "rename"
	SyncDir  Op = "syncdir"
	Read     Op = "read"
	Write    Op = "write"
	Allocate Op = "allocate"
	Sync     Op = "sync"
)

// Hook is called before each call, one at a time. Its error fails the call.
type Hook func(op Op, name string) error

var (
	// ErrSkip from a hook has the call do nothing, and succeed.
	ErrSkip = errors.New("memfs: skip the call")
	// ErrStop from a hook fails the call and every later one, as if the machine had stopped.
	ErrStop = errors.New("memfs: the machine has stopped")
)

// FS is a directory. Its methods are safe for concurrent use.
type FS struct {
	mu       sync.Mutex
	hook     Hook
	stopped  bool
	capacity int64
	names    map[string]*inode
	synced   map[string]*inode
	unsynced []link
}

// link is one atomic change to the directory.
type link struct {
	remove, add string
	inode       *inode
}

type inode struct {
	data     []byte
	synced   []byte
	unsynced []extent
}

// extent is a write. One with no data cuts the file off at its offset.
type extent struct {
	offset int
	data   []byte
}

// New returns an empty directory on a large volume.
func New() *FS {
	return &FS{capacity: 1 << 40, names: map[string]*inode{}, synced: map[string]*inode{}}
}

// SetHook replaces the hook.
func (m *FS) SetHook(hook Hook) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// SetCapacity sets the size of the volume.
func (m *FS) SetCapacity(size int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = size
}

// Stop fails every call from now on.
func (m *FS) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopped = true
}

// Stopped reports whether the machine has stopped.
func (m *FS) Stopped() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stopped
}

// AfterKill returns the directory as the next process finds it: whole, but no
// more synced than it was. Nothing may use m afterwards.
func (m *FS) AfterKill() *FS {
	m.Stop()
	return &FS{capacity: m.capacity, names: m.names, synced: m.synced, unsynced: m.unsynced}
}

// AfterPowerCut returns what is left of the directory. Nothing may use m afterwards.
func (m *FS) AfterPowerCut(random *rand.Rand) *FS {
	m.Stop()
	names := m.synced
	for _, l := range m.unsynced {
		if random.IntN(2) == 0 {
			l.applyTo(names)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		names[name] = names[name].afterPowerCut(random)
	}
	return &FS{capacity: m.capacity, names: names, synced: maps.Clone(names)}
}

func (n *inode) afterPowerCut(random *rand.Rand) *inode {
	data := slices.Clone(n.synced)
	for _, e := range n.unsynced {
		const lost, torn = 0, 1
		fate := random.IntN(3)
		if e.data == nil && fate != lost {
			data = e.applyTo(data)
		}
		for at := 0; at < len(e.data) && fate != lost; {
			end := min(len(e.data), at+sectorSize-(e.offset+at)%sectorSize)
			if fate != torn || random.IntN(4) > 0 {
				data = extent{e.offset + at, e.data[at:end]}.applyTo(data)
			}
			at = end
		}
	}
	return &inode{data: data, synced: slices.Clone(data)}
}

func (l link) applyTo(names map[string]*inode) {
	if names[l.remove] == l.inode {
		delete(names, l.remove)
	}
	if l.add != "" {
		names[l.add] = l.inode
	}
}

func (e extent) applyTo(data []byte) []byte {
	if e.data == nil {
		return data[:e.offset]
	}
	data = append(data, make([]byte, max(0, e.offset+len(e.data)-len(data)))...)
	copy(data[e.offset:], e.data)
	return data
}

// call runs do under the lock, unless the hook says otherwise.
func (m *FS) call(op Op, name string, do func() error) error {
	return m.callOr(op, name, do, func() {})
}

// callOr is call, and runs fail if the hook fails the call.
func (m *FS) callOr(op Op, name string, do func() error, fail func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var err error
	if m.stopped {
		err = ErrStop
	} else if m.hook != nil {
		err = m.hook(op, name)
		m.stopped = errors.Is(err, ErrStop)
		if err != nil && !errors.Is(err, ErrSkip) {
			fail()
		}
	}
	if err == nil {
		err = do()
	}
	if err == nil || errors.Is(err, ErrSkip) {
		return nil
	}
	return &fs.PathError{Op: string(op), Path: name, Err: err}
}

func (m *FS) relink(l link) error {
	if l.inode == nil {
		return fs.ErrNotExist
	}
	l.applyTo(m.names)
	m.unsynced = append(m.unsynced, l)
	return nil
}

func (m *FS) Create(name string) (vfs.File, error) {
	f := &file{fs: m, name: name}
	return f, m.call(Create, name, func() error {
		if f.inode = m.names[name]; f.inode != nil {
			return f.write(extent{}) // in place, so a power cut need not bring the old content back
		}
		f.inode = new(inode)
		return m.relink(link{add: name, inode: f.inode})
	})
}

func (m *FS) Open(name string) (vfs.File, error) {
	f := &file{fs: m, name: name}
	return f, m.call(Open, name, func() error {
		if f.inode = m.names[name]; f.inode == nil {
			return fs.ErrNotExist
		}
		return nil
	})
}

func (m *FS) Remove(name string) error {
	return m.call(Remove, name, func() error { return m.relink(link{remove: name, inode: m.names[name]}) })
}

func (m *FS) Rename(from, to string) error {
	return m.call(Rename, from, func() error { return m.relink(link{from, to, m.names[from]}) })
}

func (m *FS) SyncDir() error {
	return m.call(SyncDir, "", func() error {
		m.synced, m.unsynced = maps.Clone(m.names), nil
		return nil
	})
}

func (m *FS) List() ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.names)), nil
}

func (m *FS) Free() (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped { // its files are the next process's
		return 0, ErrStop
	}
	return max(0, m.capacity-m.used()), nil
}

// Used returns the length of all files.
func (m *FS) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used()
}

func (m *FS) used() (size int64) {
	for _, n := range m.names {
		size += int64(len(n.data))
	}
	return size
}

type file struct {
	fs   *FS
	name string
	*inode
	closed, direct atomic.Bool
}

func (f *file) Close() error {
	if f.closed.Swap(true) {
		return fs.ErrClosed
	}
	return nil
}

func (f *file) BypassCache() { f.direct.Store(true) }

// check refuses a transfer that the kernel would.
func (f *file) check(p []byte, offset int64) error {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(p)))
	switch {
	case f.closed.Load():
		return fs.ErrClosed
	case f.direct.Load() && (address|uintptr(offset)|uintptr(len(p)))%vfs.Alignment != 0:
		return syscall.EINVAL
	}
	return nil
}

func (f *file) Size() (int64, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return int64(len(f.data)), nil
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	if err := f.check(p, offset); err != nil {
		return 0, err
	}
	err = f.fs.call(Read, f.name, func() error {
		n = copy(p, f.data[min(int(offset), len(f.data)):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.check(p, offset); err != nil || len(p) == 0 {
		return 0, err
	}
	written := 0
	write := func(n int) (err error) {
		if err = f.write(extent{int(offset), slices.Clone(p[:n])}); err == nil {
			written = n
		}
		return err
	}
	writeHalf := func() { _ = write(len(p) / 2) }
	err := f.fs.callOr(Write, f.name, func() error {
		err := write(len(p))
		if err != nil {
			writeHalf()
		}
		return err
	}, writeHalf)
	return written, err
}

func (f *file) Allocate(size int64) error {
	return f.fs.call(Allocate, f.name, func() error { return f.write(extent{len(f.data), make([]byte, int(size)-len(f.data))}) })
}

func (f *file) write(e extent) error {
	if growth := e.offset + len(e.data) - len(f.data); growth > 0 && f.fs.used()+int64(growth) > f.fs.capacity {
		return syscall.ENOSPC
	}
	f.data, f.unsynced = e.applyTo(f.data), append(f.unsynced, e)
	return nil
}

func (f *file) Sync() error {
	if err := f.check(nil, 0); err != nil {
		return err
	}
	return f.fs.callOr(Sync, f.name, func() error {
		for _, e := range f.unsynced {
			f.synced = e.applyTo(f.synced)
		}
		f.unsynced = nil
		return nil
	}, func() {
		if !f.fs.stopped { // the writes can still be read, but no later sync saves them
			f.unsynced = nil
		}
	})
}
