package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/internal/vfs"
)

const (
	nameFormat  = "journal-%016x-%016x-%016x"
	sparePrefix = "spare-"
	maxSpares   = 16
)

// file is one of the journal's files. Its name is its whole header, so that
// renaming a used file empties it.
type file struct {
	number uint64 // orders the files
	first  Index
	id     uint64
	size   int64
}

func (f file) name() string { return fmt.Sprintf(nameFormat, f.number, uint64(f.first), f.id) }

func (f file) spareName() string { return fmt.Sprintf("%s%016x", sparePrefix, f.id) }

// findFiles notes the journal's files in order, its markers and its spares.
func (j *Journal) findFiles() error {
	names, err := j.fs.List()
	for _, name := range names {
		if f, ok := parseName(name); ok {
			j.files = append(j.files, f)
		} else if f, ok := parseMarker(name); ok {
			j.marked = append(j.marked, f)
		} else if strings.HasPrefix(name, sparePrefix) {
			j.spares = append(j.spares, name)
		}
	}
	return err
}

// startFile makes the file that entries go to from index first on.
func (j *Journal) startFile(first Index) error {
	j.filesMu.Lock()
	defer j.filesMu.Unlock()
	if j.out != nil {
		_ = j.out.Close() // all of it is synced
		j.out = nil
	}
	next := file{number: 1, first: first, id: rand.Uint64() | 1, size: j.fileSize}
	if len(j.files) > 0 {
		next.number = j.files[len(j.files)-1].number + 1
	}
	if err := j.provide(next); err != nil {
		return err
	}
	if err := j.fs.SyncDir(); err != nil {
		return err
	}
	j.mark(next)
	out, err := patiently(j.fs.Open, next.name())
	if err != nil {
		return err
	}
	out.BypassCache()
	j.out, j.outID = out, next.id
	j.offset.Store(0)
	j.files = append(j.files, next)
	j.size.Add(next.size)
	return nil
}

// provide gives f's name to a file of full length. It reuses a retired one if it
// can: overwriting needs no metadata synced, and so takes half as long.
func (j *Journal) provide(f file) error {
	for j.prepared = j.fileSize; len(j.spares) > 0; {
		spare := j.spares[len(j.spares)-1]
		j.spares = j.spares[:len(j.spares)-1]
		// Someone who is short of disk may well have deleted it.
		if err := j.fs.Rename(spare, f.name()); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	j.prepared = 0
	if err := j.makeSpare(f.spareName()); err != nil {
		return err
	}
	return j.fs.Rename(f.spareName(), f.name())
}

// patiently is open, but waits for a descriptor if the process has none left.
func patiently(open func(string) (vfs.File, error), name string) (vfs.File, error) {
	for giveUp := time.Now().Add(10 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		f, err := open(name)
		if !vfs.OutOfDescriptors(err) || time.Now().After(giveUp) {
			return f, err
		}
	}
}

// outgrow notes that one large write has made the last file longer than the others.
func (j *Journal) outgrow(size int64) {
	j.filesMu.Lock()
	defer j.filesMu.Unlock()
	last := &j.files[len(j.files)-1]
	j.size.Add(size - last.size)
	last.size = size
}

func (j *Journal) makeSpare(name string) error {
	f, err := patiently(j.fs.Create, name)
	if err != nil {
		return err
	}
	if err = f.Allocate(j.fileSize); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, j.fs.Remove(name))
	}
	return nil
}

// Retire gives up the files that hold only entries below from. The last one stays
// until the journal is closed.
func (j *Journal) Retire(from Index) error {
	j.filesMu.Lock()
	defer j.filesMu.Unlock()
	for len(j.files) > 1 && j.files[1].first <= from || len(j.files) == 1 && j.out == nil && j.Next() <= from {
		if len(j.files) == 1 {
			if err := j.unmark(); err != nil {
				return err
			}
		}
		if err := j.retire(j.files[0]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		j.size.Add(-j.files[0].size)
		j.files = j.files[1:]
	}
	return nil
}

func (j *Journal) retire(f file) error {
	switch {
	case j.damaged[f.id]:
		return j.fs.Rename(f.name(), vfs.DamagedPrefix+f.name())
	case len(j.spares) >= maxSpares || f.size != j.fileSize:
		return j.fs.Remove(f.name())
	}
	err := j.fs.Rename(f.name(), f.spareName())
	if err == nil {
		j.spares = append(j.spares, f.spareName())
	}
	return err
}

// DropSpares gives back the disk that retired files hold, but for keep of them.
func (j *Journal) DropSpares(keep int) (err error) {
	j.filesMu.Lock()
	keep = min(keep, len(j.spares))
	dropped := slices.Clone(j.spares[keep:])
	j.spares = j.spares[:keep]
	j.filesMu.Unlock()
	for _, name := range dropped {
		err = errors.Join(err, j.remove(name))
	}
	return err
}

// remove is content with a file that someone has deleted already.
func (j *Journal) remove(name string) error {
	if err := j.fs.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// ReadFile returns the intact entries of the file that holds a durable one.
func (j *Journal) ReadFile(holding Index) (map[Index][]byte, error) {
	j.filesMu.Lock()
	after := slices.IndexFunc(j.files, func(f file) bool { return f.first > holding })
	if after < 0 {
		after = len(j.files)
	}
	f, end := j.files[max(after, 1)-1], Index(j.synced.Load()+1)
	if after < len(j.files) {
		end = j.files[after].first
	}
	j.filesMu.Unlock()
	content, err := vfs.ReadFile(j.fs, f.name())
	payloads := map[Index][]byte{}
	for _, e := range scan(content, f.id) {
		if e.intact && e.index < end {
			payloads[e.index] = e.payload
		}
	}
	return payloads, err
}

// MakeFile returns the name and the content of a journal's only file, which holds
// the entries of g and is replayed from index first.
func MakeFile(g Group, first Index, fileSize int64) (name string, content []byte) {
	for index := range g.All {
		first = min(first, index)
	}
	f := file{number: 1, first: first, id: rand.Uint64() | 1}
	content = make([]byte, max(int64(aligned(len(g))), fileSize))
	sealEntries(content[:copy(content, g)], f.id, 0)
	return f.name(), content
}

// IsFile reports whether name is that of a journal file, or of the marker of one.
func IsFile(name string) bool {
	_, ok := parseName(strings.TrimPrefix(name, markerPrefix))
	return ok
}

// IsFirstFile reports whether name is that of a journal file that starts at
// the very first entry.
func IsFirstFile(name string) bool {
	f, ok := parseName(name)
	return ok && f.first == 1
}

func parseName(name string) (f file, ok bool) {
	_, err := fmt.Sscanf(name, nameFormat, &f.number, &f.first, &f.id)
	return f, err == nil && f.name() == name
}

// Files returns the names of the files, each with a length that covers all that
// has been reported durable and is not written to again.
func (j *Journal) Files() map[string]int64 {
	j.filesMu.Lock()
	defer j.filesMu.Unlock()
	lengths := make(map[string]int64, len(j.files))
	for i, f := range j.files {
		if lengths[f.name()] = math.MaxInt64; i == len(j.files)-1 {
			lengths[f.name()] = j.offset.Load()
		}
	}
	return lengths
}
