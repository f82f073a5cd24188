package amqp

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/wire"
)

// What other goroutines can ask of a connection's reader.
const (
	pokeEvict = 1 << iota
	pokeUnblock
	pokeRecheck // rights, and the deadlines for acknowledgements

	anyPoke = pokeEvict | pokeUnblock | pokeRecheck
)

// signals are how others reach a connection without waiting for it.
type signals struct {
	pokes  atomic.Uint32
	nudged chan struct{}          // for a reader that waits for something other than its socket
	reason atomic.Pointer[string] // for pokeEvict

	mu      sync.Mutex // a leaf
	ready   []*consumer
	pending bool // the writer has to look again
	writing bool
	write   func() // conn.write, bound once
}

// poke interrupts the reader. It sets its deadline before it looks at the
// pokes, so it either sees this one or has its read cut short.
func (c *conn) poke(what uint32) {
	c.signals.pokes.Or(what)
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	c.signals.nudge()
}

func (s *signals) nudge() {
	select {
	case s.nudged <- struct{}{}:
	default:
	}
}

// Evict is part of [vhost.Client].
func (c *conn) Evict(reason string) {
	c.signals.reason.CompareAndSwap(nil, &reason)
	_ = c.socket.SetWriteDeadline(time.Now().Add(closeTimeout)) // the reader may be waiting for the writer
	c.poke(pokeEvict)
}

// Recheck is part of [vhost.Client].
func (c *conn) Recheck() { c.poke(pokeRecheck) }

// answerPokes does those of the given things that the reader has been asked to.
func (c *conn) answerPokes(which uint32) error {
	pokes := c.signals.pokes.And(^which) & which
	if c.finished {
		return nil
	}
	if pokes&pokeEvict != 0 {
		return faultf(wire.ConnectionForced, "%s", *c.signals.reason.Load())
	}
	if pokes&pokeUnblock != 0 {
		if err := c.unpark(); err != nil {
			return err
		}
	}
	if pokes&pokeRecheck != 0 {
		for _, ch := range c.channels {
			if err := ch.recheck(); err != nil {
				if err := ch.fail(faultFor(err, 0)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Wake has the writer look for something to write. It is part of [journal.Waiter].
func (c *conn) Wake() { c.wakeFor(nil) }

func (c *conn) wakeFor(ready *consumer) {
	if c.signals.announce(ready) {
		go c.signals.write()
	}
}

// announce notes that there is something to write, and reports whether the caller
// has to start the writer.
func (s *signals) announce(ready *consumer) (start bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ready != nil && !ready.listed {
		ready.listed, s.ready = true, append(s.ready, ready)
	}
	start, s.pending, s.writing = !s.writing, true, true
	return start
}

// stillPending is more for a writer that leaves what is left to another.
func (s *signals) stillPending() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing = s.pending
	return s.writing
}

// unlist forgets consumers that have stopped, which a stalled writer would not.
// The caller holds conn.mu.
func (s *signals) unlist() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready = slices.DeleteFunc(s.ready, func(c *consumer) bool { return c.stopped })
}

// more reports whether the writer has to go on. If not, it has stopped.
func (s *signals) more() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing, s.pending = s.pending, false
	return s.writing
}

// takeReady moves some of the consumers that have waited longest into turn, and
// returns those.
func (s *signals) takeReady(turn []*consumer) []*consumer {
	s.mu.Lock()
	defer s.mu.Unlock()
	turn = turn[:copy(turn, s.ready)]
	for _, c := range turn {
		c.listed = false
	}
	if clear(s.ready[:len(turn)]); len(turn) == len(s.ready) {
		s.ready = s.ready[:0]
	} else {
		s.ready, s.pending = s.ready[len(turn):], true
	}
	return turn
}
