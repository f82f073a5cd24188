// Package journal is the one log that everything durable on a node appends to.
//
// One goroutine writes whatever has gathered and syncs it, so a thousand busy
// queues cost one sync. An entry is reported durable only after it and all
// before it are synced. A failed write or sync is final, because the kernel may
// have dropped those pages.
package journal

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/internal/vfs"
)

// Journal is a [Log] in files.
type Journal struct {
	*Log
	fs       vfs.FS
	fileSize int64
	changed  func() // called when a file was added or the journal failed
	size     atomic.Int64

	lastWrite fileSpan // in the last file, from Replay until Start

	// filesMu guards the fields below, and is held across I/O on them.
	filesMu sync.Mutex
	files   []file
	marked  []file // those that a marker names: the newest, as a rule
	spares  []string
	damaged map[uint64]bool // by file id

	// Only the writer changes these, so it reads them without the lock.
	out      vfs.File // the last file, while the journal runs
	outID    uint64
	offset   atomic.Int64 // up to which out is written and synced
	prepared int64        // how much of out has been written before
}

type fileSpan struct {
	offset int64
	data   []byte
}

// New returns a journal that is to be replayed, then started. It calls changed,
// which must not block, when it has grown by a file or has failed.
func New(fs vfs.FS, fileSize int64, changed func()) *Journal {
	return &Journal{Log: NewLog(), fs: fs, fileSize: fileSize, changed: changed, damaged: map[uint64]bool{}}
}

// Start opens the journal for appending, at no index below atLeast.
func (j *Journal) Start(atLeast Index) error {
	if err := j.repeatLastWrite(); err != nil {
		return err
	}
	next := max(j.Next(), atLeast)
	j.SkipTo(next)
	if err := errors.Join(j.DropSpares(0), j.startFile(next)); err != nil {
		return err
	}
	j.Run(j.write, j.stop)
	return nil
}

// repeatLastWrite makes durable what replay may have read from the cache alone, so
// that it cannot vanish from under what is appended now. A sync would do after a
// kill, but not after a failed sync, which leaves the pages marked as written.
func (j *Journal) repeatLastWrite() error {
	last := j.lastWrite
	if j.lastWrite = (fileSpan{}); last.data == nil {
		return nil
	}
	f, err := j.fs.Open(j.files[len(j.files)-1].name())
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(last.data, last.offset); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// Size returns the length of the files that a restart would read.
func (j *Journal) Size() int64 { return j.size.Load() }

// write makes a group of entries durable.
func (j *Journal) write(group Group) error {
	padded := group[:aligned(len(group))]
	clear(padded[len(group):])
	if used := j.offset.Load(); used > 0 && used+int64(len(padded)) > j.fileSize {
		if err := j.startFile(Index(j.synced.Load() + 1)); err != nil {
			return fmt.Errorf("start a journal file: %w", err)
		}
		j.changed()
	}
	sealEntries(group, j.outID, j.offset.Load())
	if err := j.writeAt(padded, j.offset.Load()); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	if err := j.out.Sync(); err != nil {
		return fmt.Errorf("sync the journal: %w", err)
	}
	if size := j.offset.Add(int64(len(padded))); size > j.fileSize {
		j.outgrow(size)
	}
	return nil
}

// In a new file, a write also changes metadata, which doubles the time of a small
// sync. So a small write there is followed by zeros, for the next ones to overwrite.
const smallWrite, zeroAhead = 32 << 10, 512 << 10

var zeros = sync.OnceValue(func() []byte { return growAligned(nil, zeroAhead)[:zeroAhead] })

func (j *Journal) writeAt(padded []byte, offset int64) error {
	_, err := j.out.WriteAt(padded, offset)
	end := offset + int64(len(padded))
	// The first few writes go without, so that a start stays quick.
	if err == nil && len(padded) <= smallWrite && offset >= smallWrite && j.prepared < end && end < j.fileSize {
		j.prepared = min(end+zeroAhead, j.fileSize)
		_, err = j.out.WriteAt(zeros()[:j.prepared-end], end)
	}
	return err
}

func (j *Journal) stop() {
	j.filesMu.Lock()
	if j.out != nil {
		_ = j.out.Close() // whatever was reported durable is synced
		j.out = nil
	}
	j.filesMu.Unlock()
	j.changed()
}
