package stream

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
)

// FilePrefix starts the name of a segment's file.
const FilePrefix = "stream-"

const (
	// maxReads is how many files all readers together have open.
	maxReads = 32
	// maxParallel is how many files are synced or removed at once. With thousands,
	// one at a time would hold up the checkpoint for many seconds.
	maxParallel = 32
)

// FileID names a segment's file, from 1.
type FileID uint64

func (id FileID) String() string { return fmt.Sprintf("%s%016x", FilePrefix, uint64(id)) }

// Journal says which batches are safe.
type Journal interface {
	Durable(journal.Index) bool
	Notify(journal.Index, journal.Waiter)
}

// Dir is the files of all logs in a directory, and the limits that they share.
type Dir struct {
	fs      vfs.FS
	journal Journal
	damaged func(vfs.Damage) error
	reads   chan struct{}

	producers atomic.Int64 // that the logs remember
	held      atomic.Int64 // bytes of the batches that paused cursors are in

	// mu guards the fields below. It is a leaf.
	mu    sync.Mutex
	last  FileID
	files map[FileID]fileState
	err   error
}

type fileState uint8

const (
	unsynced fileState = 1 << iota
	building           // by compaction, so that no log has it yet
	spoiled
)

// NewDir returns a Dir that is to be scanned. Readers pass over damage once they
// have told damaged of it, unless that returns an error.
func NewDir(dir vfs.FS, j Journal, damaged func(vfs.Damage) error) *Dir {
	return &Dir{fs: dir, journal: j, damaged: damaged, reads: make(chan struct{}, maxReads), files: map[FileID]fileState{}}
}

// Scan finds the files, before any other use. Those above last, which no
// checkpoint can list, it removes if it may. New ones get ids above all.
func (d *Dir) Scan(last FileID) error {
	d.last = last
	names, err := d.fs.List()
	for _, name := range names {
		n, _ := strconv.ParseUint(strings.TrimPrefix(name, FilePrefix), 16, 64)
		if id := FileID(n); id != 0 && id.String() == name {
			if d.last = max(d.last, id); id <= last || d.fs.Remove(name) != nil {
				d.files[id] = 0
			}
		}
	}
	return err
}

// Last returns the highest id that has been used.
func (d *Dir) Last() FileID {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.last
}

// Err returns the failure of a sync. It is final: the kernel may have dropped
// those pages, and only a replay of the journal brings them back.
func (d *Dir) Err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err
}

func (d *Dir) create(state fileState) (FileID, vfs.File, error) {
	d.mu.Lock()
	d.last++
	id := d.last
	d.files[id] = state
	d.mu.Unlock()
	f, err := d.fs.Create(id.String())
	if err != nil {
		d.unmark(id, state)
	}
	return id, f, err
}

func (d *Dir) mark(id FileID, state fileState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files[id] |= state
}

func (d *Dir) unmark(id FileID, state fileState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files[id] &^= state
}

func (d *Dir) noteDamage(id FileID, position int64, detail string) error {
	defer d.mark(id, spoiled)
	return d.damaged(vfs.Damage{File: id.String(), Offset: position, Detail: detail})
}

// Listing is the files that a checkpoint needs, and how much of each.
type Listing map[FileID]int64

// Sync makes the content of the listed files durable.
func (d *Dir) Sync(listed Listing) error {
	var due []FileID
	d.mu.Lock()
	for id := range listed {
		if d.files[id]&unsynced != 0 {
			due = append(due, id)
		}
	}
	d.mu.Unlock()
	err := inParallel(due, d.sync)
	return cmp.Or(d.Err(), err)
}

// inParallel does something to all the files, and returns one of the errors.
func inParallel(files []FileID, do func(FileID) error) error {
	var (
		wg       sync.WaitGroup
		taken    atomic.Int64
		failures = make([]error, min(len(files), maxParallel))
	)
	for i := range failures {
		wg.Go(func() {
			for n := taken.Add(1); n <= int64(len(files)); n = taken.Add(1) {
				failures[i] = cmp.Or(failures[i], do(files[n-1]))
			}
		})
	}
	wg.Wait()
	return cmp.Or(failures...)
}

func (d *Dir) sync(id FileID) error {
	f, err := d.fs.Open(id.String())
	if errors.Is(err, fs.ErrNotExist) {
		return d.noteDamage(id, 0, detailMissing)
	} else if err != nil {
		return err
	}
	err = errors.Join(f.Sync(), f.Close())
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[id] &^= unsynced; err != nil && d.err == nil {
		d.err = fmt.Errorf("sync a stream: %w", err)
	}
	return err
}

// Files returns the files that a checkpoint which starts now will list if they
// are still needed.
func (d *Dir) Files() (ids []FileID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, state := range d.files {
		if state&building == 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// Sweep removes those of the files that a saved checkpoint does not list.
func (d *Dir) Sweep(files []FileID, listed Listing) error {
	return inParallel(slices.DeleteFunc(files, func(id FileID) bool {
		_, needed := listed[id]
		return needed
	}), d.remove)
}

// remove sets a damaged file aside instead.
func (d *Dir) remove(id FileID) (err error) {
	d.mu.Lock()
	state := d.files[id]
	d.mu.Unlock()
	if state&spoiled != 0 {
		err = d.fs.Rename(id.String(), vfs.DamagedPrefix+id.String())
	} else {
		err = d.fs.Remove(id.String())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.unmark(id, building)
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.files, id)
	return nil
}
