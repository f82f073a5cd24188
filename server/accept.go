package server

import (
	"net"

	"github.com/warren/warren/internal/sockets"
)

// serveSockets accepts the connections of every protocol but HTTP.
func (s *Server) serveSockets() {
	for _, l := range s.listeners {
		if l.protocol != HTTP && l.protocol != HTTPS && l.protocol != Metrics {
			s.running.Go(func() { s.accept(l) })
			s.onClose(func() { _ = l.Close() }) // before the clients leave, so that none comes back
		}
	}
}

func (s *Server) accept(l listener) {
	sockets.Accept(l, s.config.Logger, func(socket net.Conn) { s.running.Go(func() { s.serveSocket(l.protocol, socket) }) })
}

func (s *Server) serveSocket(protocol Protocol, socket net.Conn) {
	switch v := s.serving(); {
	case v == nil && s.host != nil:
		s.host.relaySocket(protocol, socket)
	case v == nil:
		_ = socket.Close()
	case protocol == AMQP || protocol == AMQPS:
		v.amqp.ServeConn(socket)
	default:
		v.streams[protocol](socket)
	}
}
