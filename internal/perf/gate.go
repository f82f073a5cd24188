package perf

import "sync"

// gate is a semaphore that hands out credit in batches. The nil gate is open.
type gate struct {
	// mu guards the fields below, and is never held with another lock.
	mu      sync.Mutex
	changed sync.Cond
	credit  int
	closed  bool
}

// newGate returns nil, which limits nothing, for a credit of 0.
func newGate(credit int) *gate {
	if credit == 0 {
		return nil
	}
	g := &gate{credit: credit}
	g.changed.L = &g.mu
	return g
}

// take waits until it can pay cost for each of 1 to most messages, and returns
// how many. A closed gate returns 0.
func (g *gate) take(most, cost int) int {
	if g == nil || most == 0 {
		return most
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.credit < cost && !g.closed {
		g.changed.Wait()
	}
	if g.closed {
		return 0
	}
	n := min(most, g.credit/cost)
	g.credit -= n * cost
	return n
}

func (g *gate) give(credit int) {
	if g != nil && credit > 0 {
		g.mu.Lock()
		g.credit += credit
		g.mu.Unlock()
		g.changed.Broadcast()
	}
}

func (g *gate) close() {
	if g != nil {
		g.mu.Lock()
		g.closed = true
		g.mu.Unlock()
		g.changed.Broadcast()
	}
}
