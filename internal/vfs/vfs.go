// Package vfs is the broker's whole view of the disk: one flat directory.
//
// Nothing is durable until it is synced: a file's content by [File.Sync], and
// its name by [FS.SyncDir]. Package memfs holds callers to that.
package vfs

import (
	"errors"
	"io"
	"syscall"
)

// Alignment is what [File.BypassCache] asks of offsets, lengths and addresses.
const Alignment = 4096

// DamagedPrefix starts the name of a file that is kept only for a person to see.
const DamagedPrefix = "damaged-"

// Damage describes bytes that are not as they were written.
type Damage struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Detail string `json:"detail"`
}

// FS is a directory.
type FS interface {
	// Create makes an empty file, in place of any of that name.
	Create(name string) (File, error)
	// Open opens a file that exists, to read and write.
	Open(name string) (File, error)
	Remove(name string) error
	// Rename replaces any file of the new name, atomically.
	Rename(from, to string) error
	// List returns the names, sorted.
	List() ([]string, error)
	SyncDir() error
	// Free returns how many more bytes the volume takes.
	Free() (int64, error)
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Allocate extends the file with zeros, and reserves the space if it can.
	Allocate(size int64) error
	// BypassCache hints that all further access is writing, at [Alignment].
	BypassCache()
	Sync() error
}

// OutOfDescriptors reports whether a file could not be opened for want of a
// descriptor, which passes and is no fault of the disk's.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// ReadFile returns the content of a file.
func ReadFile(fs FS, name string) ([]byte, error) {
	f, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	_, err = f.ReadAt(data, 0)
	return data, err
}

// WriteFile replaces a file, so that a crash leaves the old content or the
// new. The change is durable after the next [FS.SyncDir].
func WriteFile(fs FS, name string, data []byte) error {
	temporary := name + ".tmp"
	f, err := fs.Create(temporary)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, fs.Remove(temporary))
	}
	return fs.Rename(temporary, name)
}

// WriteBack hints that a part of f will be synced, so that the disk can start on it.
func WriteBack(f File, offset, size int64) {
	if f, ok := f.(interface{ writeBack(offset, size int64) }); ok {
		f.writeBack(offset, size)
	}
}
