//go:build !linux

package vfs

// Sync is [os.File.Sync] here, which on macOS flushes the drive's cache too.

func (f osFile) Allocate(size int64) error { return f.Truncate(size) }
func (f osFile) BypassCache()              {}
