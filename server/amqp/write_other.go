//go:build !unix

package amqp

import "net"

func writeReady(*net.TCPConn, []byte) int { return 0 }
