//go:build unix

package vfs

import (
	"os"

	"golang.org/x/sys/unix"
)

func syncDir(dir *os.File) error { return dir.Sync() }

func freeSpace(path string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	return available(&stat), err
}
