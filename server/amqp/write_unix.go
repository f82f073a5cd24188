//go:build unix

package amqp

import (
	"net"
	"syscall"
)

// writeReady writes as much as a plain socket takes without waiting.
func writeReady(socket *net.TCPConn, out []byte) (written int) {
	if raw, err := socket.SyscallConn(); err == nil {
		// An error shows again in the write of the rest.
		_ = raw.Write(func(fd uintptr) bool {
			n, _ := syscall.Write(int(fd), out)
			written = max(n, 0)
			return true
		})
	}
	return written
}
