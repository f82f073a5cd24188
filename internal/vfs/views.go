package vfs

import (
	"bytes"
	"os"
	"slices"
	"strings"
)

// ReadOnly returns a view of dir in which no file can be made, changed, renamed or removed.
func ReadOnly(dir FS) FS { return readOnly{dir} }

type readOnly struct{ FS }

func (readOnly) Create(string) (File, error) { return nil, os.ErrPermission }
func (readOnly) Remove(string) error         { return os.ErrPermission }
func (readOnly) Rename(_, _ string) error    { return os.ErrPermission }

func (r readOnly) Open(name string) (File, error) {
	f, err := r.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return readOnlyFile{f}, nil
}

type readOnlyFile struct{ File }

func (readOnlyFile) WriteAt([]byte, int64) (int, error) { return 0, os.ErrPermission }
func (readOnlyFile) Allocate(int64) error               { return os.ErrPermission }

// Under returns a view of the files of dir whose names start with prefix, by the
// rest of their names.
func Under(dir FS, prefix string) FS { return under{dir, prefix} }

type under struct {
	FS
	prefix string
}

func (u under) Create(name string) (File, error) { return u.FS.Create(u.prefix + name) }
func (u under) Open(name string) (File, error)   { return u.FS.Open(u.prefix + name) }
func (u under) Remove(name string) error         { return u.FS.Remove(u.prefix + name) }
func (u under) Rename(from, to string) error     { return u.FS.Rename(u.prefix+from, u.prefix+to) }

func (u under) List() (names []string, err error) {
	all, err := u.FS.List()
	for _, name := range all {
		if rest, ok := strings.CutPrefix(name, u.prefix); ok {
			names = append(names, rest)
		}
	}
	return names, err
}

// With returns a view of dir that has one more file, to read.
func With(dir FS, name string, content []byte) FS { return with{dir, name, content} }

type with struct {
	FS
	name    string
	content []byte
}

func (w with) Open(name string) (File, error) {
	if name == w.name {
		return memoryFile{reader: bytes.NewReader(w.content)}, nil
	}
	return w.FS.Open(name)
}

func (w with) List() ([]string, error) {
	names, err := w.FS.List()
	return slices.Sorted(slices.Values(append(names, w.name))), err
}

type memoryFile struct{ reader *bytes.Reader }

func (f memoryFile) ReadAt(p []byte, offset int64) (int, error) { return f.reader.ReadAt(p, offset) }
func (f memoryFile) Size() (int64, error)                       { return f.reader.Size(), nil }
func (memoryFile) WriteAt([]byte, int64) (int, error)           { return 0, os.ErrPermission }
func (memoryFile) Allocate(int64) error                         { return os.ErrPermission }
func (memoryFile) BypassCache()                                 {}
func (memoryFile) Sync() error                                  { return nil }
func (memoryFile) Close() error                                 { return nil }
