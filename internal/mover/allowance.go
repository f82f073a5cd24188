package mover

import "sync"

// allowance bounds the bytes of the messages that a connection has read and not
// yet passed on. A prefetch cannot, since it counts messages. While it is spent
// the socket is not read, so nothing may wait for an answer from the broker.
type allowance struct {
	mu      sync.Mutex // guards the fields below
	changed sync.Cond
	limit   int64 // 0 for none
	used    int64
	void    bool // the connection is closed
}

func newAllowance() *allowance {
	a := new(allowance)
	a.changed.L = &a.mu
	return a
}

func (a *allowance) change(apply func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	apply()
	a.changed.Signal()
}

func (a *allowance) reset(limit int64)    { a.change(func() { a.limit, a.used = limit, 0 }) }
func (a *allowance) setLimit(bytes int64) { a.change(func() { a.limit = bytes }) }
func (a *allowance) refund(bytes int64)   { a.change(func() { a.used -= bytes }) }
func (a *allowance) cancel()              { a.change(func() { a.void = true }) }

func (a *allowance) spent() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.over()
}

func (a *allowance) over() bool { return !a.void && a.limit > 0 && a.used >= a.limit }

// spend waits until something is left, however little, and reports whether it had to.
func (a *allowance) spend(bytes int64) (waited bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for ; a.over(); waited = true {
		a.changed.Wait()
	}
	a.used += bytes
	return waited
}
