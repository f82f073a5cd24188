package vfs

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFreeSpaceIsCountedInFragments(t *testing.T) {
	virtiofs := unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Bavail: 1000}
	if free := available(&virtiofs); free != 1000*4096 {
		t.Errorf("%d bytes are free", free)
	}
}

func TestInterruptedCallIsRepeated(t *testing.T) {
	results := []error{unix.EINTR, unix.EINTR, unix.ENOSPC, nil}
	err := uninterrupted(func() (err error) {
		err, results = results[0], results[1:]
		return err
	})
	if !errors.Is(err, unix.ENOSPC) {
		t.Errorf("got %v, want the first error that is no interruption", err)
	}
}
