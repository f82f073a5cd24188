// Package sockets has what the broker's listeners and writers share.
package sockets

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"
)

// Accept passes each connection to serve, which must not block, until l is closed.
// It outlasts other errors, such as having no descriptor left.
func Accept(l net.Listener, log *slog.Logger, serve func(net.Conn)) {
	const minPause, maxPause = 5 * time.Millisecond, time.Second
	for pause := minPause; ; {
		switch socket, err := l.Accept(); {
		case err == nil:
			pause = minPause
			serve(socket)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			log.Error("cannot accept a connection", "addr", l.Addr(), "error", err)
			time.Sleep(pause)
			pause = min(2*pause, maxPause)
		}
	}
}

// WriteInPieces calls extend before each piece, to move a deadline. So a write of
// any size succeeds for as long as the reader keeps taking some of it.
func WriteInPieces(w io.Writer, data []byte, extend func()) (written int, err error) {
	const pieceSize = 64 << 10
	for piece := range slices.Chunk(data, pieceSize) {
		extend()
		n, err := w.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// Steady is a connection whose reads and writes fail when they make no progress for Patience.
type Steady struct {
	net.Conn
	Patience time.Duration
}

// A socket that refuses a deadline fails the read or the write too.

func (c Steady) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.Patience))
	return c.Conn.Read(p)
}

func (c Steady) Write(data []byte) (int, error) {
	return WriteInPieces(c.Conn, data, func() { _ = c.SetWriteDeadline(time.Now().Add(c.Patience)) })
}
