package amqp

import (
	"fmt"
	"net"
	"sync/atomic"
)

// localSockets counts them, to give each connection a name of its own.
var localSockets atomic.Uint64

// localSocket is the broker's end of a connection from within the process.
type localSocket struct {
	net.Conn
	user string
	peer localAddr
}

type localAddr string

func (a localAddr) Network() string { return "internal" }
func (a localAddr) String() string  { return string(a) }

func (s *localSocket) LocalAddr() net.Addr  { return localAddr("internal") }
func (s *localSocket) RemoteAddr() net.Addr { return s.peer }

// Connect returns a socket in memory, on which any PLAIN sign-in counts as that of the user.
func (s *Server) Connect(user string) net.Conn {
	theirs, ours := net.Pipe()
	go s.ServeConn(&localSocket{ours, user, localAddr(fmt.Sprint("internal:", localSockets.Add(1)))})
	return theirs
}
