package vfs

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process has the directory open.
var ErrLocked = errors.New("in use by another process")

// Dir is a directory of the operating system, locked against other processes.
type Dir struct {
	path string
	lock *flock.Flock
	// self stays open, so that syncing works when descriptors have run out.
	self *os.File
}

// OpenDir locks a directory, creating it for its owner alone if it is missing.
func OpenDir(path string) (*Dir, error) {
	if err := makeDir(filepath.Clean(path)); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(path, "LOCK"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrLocked
	}
	self, err := os.Open(path)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return &Dir{path, lock, self}, nil
}

// makeDir is [os.MkdirAll], with each new name synced into its parent.
func makeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) || filepath.Dir(path) == path {
		return err
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(syncDir(parent), parent.Close())
}

// Close releases the lock.
func (d *Dir) Close() error { return errors.Join(d.self.Close(), d.lock.Unlock()) }

func (d *Dir) Create(name string) (File, error) { return d.open(name, os.O_CREATE|os.O_TRUNC) }
func (d *Dir) Open(name string) (File, error)   { return d.open(name, 0) }
func (d *Dir) Remove(name string) error         { return os.Remove(d.join(name)) }
func (d *Dir) Rename(from, to string) error     { return os.Rename(d.join(from), d.join(to)) }
func (d *Dir) SyncDir() error                   { return syncDir(d.self) }
func (d *Dir) Free() (int64, error)             { return freeSpace(d.path) }

func (d *Dir) List() ([]string, error) {
	entries, err := os.ReadDir(d.path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (d *Dir) join(name string) string { return filepath.Join(d.path, name) }

func (d *Dir) open(name string, flags int) (File, error) {
	f, err := os.OpenFile(d.join(name), os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
