//go:build unix

package server

import "golang.org/x/sys/unix"

// descriptorLimit returns how many files and sockets the process may have open.
func descriptorLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return manyDescriptors
	}
	return int(min(limit.Cur, manyDescriptors))
}
