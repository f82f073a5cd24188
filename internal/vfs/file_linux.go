package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// uninterrupted repeats a call that a signal has cut short. The Go runtime sends
// signals of its own, and package unix does not retry.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (f osFile) Sync() error {
	if err := uninterrupted(func() error { return unix.Fdatasync(int(f.Fd())) }); err != nil {
		return &os.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
	}
	return nil
}

func (f osFile) Allocate(size int64) error {
	if uninterrupted(func() error { return unix.Fallocate(int(f.Fd()), 0, 0, size) }) == nil {
		return nil
	}
	// Also on a disk that is nearly full, where what room there is takes acknowledgements.
	return f.Truncate(size)
}

func (f osFile) BypassCache() {
	var stat unix.Statx_t // it stays zero if the kernel does not say
	_ = unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &stat)
	if max(stat.Dio_mem_align, stat.Dio_offset_align) > Alignment {
		return // the device has larger sectors, and would refuse every write
	}
	// A file system that lacks direct I/O refuses here, and stays buffered.
	if flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0); err == nil {
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETFL, flags|unix.O_DIRECT)
	}
}

func (f osFile) writeBack(offset, size int64) {
	// It does not wait, so a fault of the disk is still there for Sync to report.
	_ = unix.SyncFileRange(int(f.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}
