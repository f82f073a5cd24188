package vfs

import "golang.org/x/sys/unix"

// available counts in fragments. Bsize is only the best size for a transfer here,
// and 256 times as much on a directory that Docker Desktop shares with its host.
func available(stat *unix.Statfs_t) int64 { return int64(stat.Bavail * uint64(stat.Frsize)) }
