// Package segment keeps the files that messages go to when they leave memory
// or outlive the journal.
//
// A segment is written once and synced before anyone learns of it. It is
// removed by a sweep, when neither memory nor the last checkpoint refers to it.
// No file stays open, so descriptors do not follow the depth of queues.
package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/warren/warren/internal/vfs"
)

const nameFormat = "segment-%016x"

// ID names a segment, from 1.
type ID uint64

func (id ID) String() string { return fmt.Sprintf(nameFormat, uint64(id)) }

// Set is all the segments of a directory. Any goroutine may read them or mark
// them damaged; one at a time may do the rest.
type Set struct {
	fs      vfs.FS
	last    ID
	sizes   map[ID]int64 // 0 if unknown
	damaged sync.Map     // of ID
}

// Open finds the segments. Those above last, which no checkpoint can refer to,
// it removes if it may. New ones get ids above all.
func Open(fs vfs.FS, last ID) (*Set, error) {
	s := &Set{fs: fs, last: last, sizes: map[ID]int64{}}
	names, err := fs.List()
	for _, name := range names {
		var id ID
		if _, err := fmt.Sscanf(name, nameFormat, (*uint64)(&id)); err == nil && id.String() == name {
			if s.last = max(s.last, id); id <= last || fs.Remove(name) != nil {
				s.sizes[id] = 0
			}
		}
	}
	return s, err
}

// Len returns the number of segments.
func (s *Set) Len() int { return len(s.sizes) }

// Last returns the highest id that has been used.
func (s *Set) Last() ID { return s.last }

// Size returns the length of a segment, or 0 if it cannot be read.
func (s *Set) Size(id ID) int64 {
	if size, ok := s.sizes[id]; !ok || size > 0 {
		return size
	}
	if f, err := s.fs.Open(id.String()); err == nil {
		s.sizes[id], _ = f.Size()
		_ = f.Close()
	}
	return s.sizes[id]
}

// ReadAt reads as [io.ReaderAt] does.
func (s *Set) ReadAt(id ID, p []byte, offset int64) (int, error) {
	f, err := s.fs.Open(id.String())
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(p, offset)
}

// MarkDamaged has a segment set aside when it would be removed.
func (s *Set) MarkDamaged(id ID) { s.damaged.Store(id, true) }

// Sweep removes the segments that are not in use.
func (s *Set) Sweep(inUse map[ID]bool) (err error) {
	for id := range s.sizes {
		if inUse[id] {
			continue
		}
		var failure error
		if _, damaged := s.damaged.Load(id); damaged {
			failure = s.fs.Rename(id.String(), vfs.DamagedPrefix+id.String())
		} else {
			failure = s.fs.Remove(id.String())
		}
		if failure == nil || errors.Is(failure, fs.ErrNotExist) {
			delete(s.sizes, id)
		} else {
			err = failure
		}
	}
	return err
}

// Writer writes a new segment. Its first error sticks, and Finish returns it.
type Writer struct {
	ID   ID
	Size int64
	set  *Set
	file vfs.File
	err  error
}

// Create starts a segment.
func (s *Set) Create() (*Writer, error) {
	s.last++
	f, err := s.fs.Create(s.last.String())
	if err != nil {
		return nil, err
	}
	return &Writer{ID: s.last, set: s, file: f}, nil
}

// Append adds p at offset w.Size.
func (w *Writer) Append(p []byte) {
	if w.err == nil {
		_, w.err = w.file.WriteAt(p, w.Size)
	}
	w.Size += int64(len(p))
}

// Finish syncs the segment, or removes it if it cannot be trusted.
func (w *Writer) Finish() error {
	if w.err == nil {
		w.err = w.file.Sync()
	}
	if err := errors.Join(w.err, w.file.Close()); err != nil {
		return errors.Join(err, w.set.fs.Remove(w.ID.String()))
	}
	w.set.sizes[w.ID] = w.Size
	return nil
}
