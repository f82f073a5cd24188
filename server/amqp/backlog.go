package amqp

import (
	"context"
	"io"
	"sync"

	"github.com/warren/warren/internal/buffer"
)

const (
	// maxUnsent is how far a gateway reads ahead of the leader.
	maxUnsent = 1 << 20
	// maxBacklog is how much input it keeps for the next leader. A connection with
	// more than that unfinished cannot be resumed for the moment.
	maxBacklog = 64 << 20
)

// backlog is the input of a relayed client, from the oldest byte that may be needed again.
type backlog struct {
	mu         sync.Mutex
	changed    sync.Cond
	pieces     [][]byte // of [buffer.Bytes]
	start, end uint64   // positions
	sent       uint64   // to the present leader; no piece from here on is given back
	keep       uint64
	limit      uint64 // on what is kept
	eof        bool
	closed     bool
	draining   bool // no leader will want more
}

func newBacklog() *backlog {
	b := &backlog{limit: handshakeFrameMax}
	b.changed.L = &b.mu
	return b
}

// update changes the backlog and tells those who wait.
func (b *backlog) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	for len(b.pieces) > 0 {
		next := b.start + uint64(len(b.pieces[0]))
		if !b.draining && (next > b.sent || next > b.keep && b.end-b.start <= b.limit) {
			break
		}
		buffer.Bytes.Put(b.pieces[0])
		b.pieces[0], b.pieces, b.start = nil, b.pieces[1:], next
	}
	b.changed.Broadcast()
}

func (b *backlog) await(condition func() bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for !condition() {
		b.changed.Wait()
	}
}

// fill reads the client until that ends.
func (b *backlog) fill(client io.Reader) {
	defer b.update(func() { b.eof = true })
	for size := minReadBuffer; ; {
		piece := buffer.Bytes.Get(size)[:size]
		n, err := client.Read(piece)
		if n < size/4 { // what is kept takes little more than its length
			exact := append(buffer.Bytes.Get(n), piece[:n]...)
			buffer.Bytes.Put(piece)
			piece, size = exact, max(size/2, minReadBuffer)
		} else if n == size {
			size = min(4*size, maxReadBuffer)
		}
		b.update(func() { b.pieces, b.end = append(b.pieces, piece[:n]), b.end+uint64(n) })
		if err != nil {
			return
		}
		b.await(func() bool { return b.end-b.sent < maxUnsent || b.closed || b.draining })
	}
}

// send writes all from a position on to link, until ctx ends or the client has.
func (b *backlog) send(ctx context.Context, link Link, from uint64) {
	defer context.AfterFunc(ctx, func() { b.update(func() {}) })()
	b.update(func() { b.sent = from })
	for {
		var out []byte
		b.await(func() bool {
			out = b.unsent()
			return out != nil || b.eof || ctx.Err() != nil
		})
		if out == nil {
			if ctx.Err() == nil {
				_ = link.CloseWrite() // or the link has ended anyway
			}
			return
		}
		n, err := link.Write(out)
		if buffer.Bytes.Put(out); err != nil {
			return
		}
		b.update(func() { b.sent += uint64(n) })
	}
}

// unsent returns a copy of some of what follows sent, or nil.
func (b *backlog) unsent() []byte {
	if b.sent == b.end {
		return nil
	}
	at, position := len(b.pieces), b.end
	for position > b.sent {
		at--
		position -= uint64(len(b.pieces[at]))
	}
	out := append(buffer.Bytes.Get(int(min(b.end-b.sent, maxReadBuffer))), b.pieces[at][b.sent-position:]...)
	for at++; at < len(b.pieces) && len(out)+len(b.pieces[at]) <= cap(out); at++ {
		out = append(out, b.pieces[at]...)
	}
	return out
}

// drop gives up what precedes a position, which is 0 until the client has signed in.
func (b *backlog) drop(keep uint64) {
	b.update(func() {
		if b.keep = keep; keep > 0 {
			b.limit = maxBacklog
		}
	})
}

// has reports whether all from a position on is there, and keeps it so.
func (b *backlog) has(position uint64) (has bool) {
	b.update(func() {
		if has = b.start <= position; has {
			b.sent = position
		}
	})
	return has
}

// awaitMore waits until the client has sent more than that, or has gone.
func (b *backlog) awaitMore(position uint64) {
	b.await(func() bool { return b.end > position || b.eof })
}

// drain discards input until the client has gone.
func (b *backlog) drain() {
	b.update(func() { b.draining = true })
	b.await(func() bool { return b.eof })
}

func (b *backlog) close() { b.update(func() { b.closed = true }) }
