//go:build unix && !linux

package vfs

import "golang.org/x/sys/unix"

func available(stat *unix.Statfs_t) int64 { return int64(stat.Bavail) * int64(stat.Bsize) }
