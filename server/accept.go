package server

import (
	"errors"
	"net"
	"time"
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
	const minPause, maxPause = 5 * time.Millisecond, time.Second
	for pause := minPause; ; {
		socket, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as no descriptor left
			s.config.Logger.Error("cannot accept a connection", "error", err)
			time.Sleep(pause)
			pause = min(2*pause, maxPause)
			continue
		}
		pause = minPause
		s.running.Go(func() { s.serveSocket(l.protocol, socket) })
	}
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
