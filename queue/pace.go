package queue

import "time"

// A publisher that is slightly faster than quick consumers would push the queue
// out of the processor's cache and then to disk, which slows them further. So one
// that sends flat out waits for them, but only a moment: behind consumers that
// are slow, it goes on at full speed and the queue pages.
const (
	paceBatch   = 64 << 10             // a smaller batch is no sign of sending flat out
	paceBacklog = 1 << 20              // of memory
	paceWait    = 4 * time.Millisecond // and as much again for each MiB sent
	// After a wait in vain there is none for a while, in milliseconds, which
	// doubles each time.
	minPacePause, maxPacePause = 4, 1000
)

// pace is guarded by the queue's lock.
type pace struct {
	caughtUp chan struct{} // closed when owed more messages have been taken
	owed     int
	dying    bool // it is the worker that is behind, and not the consumers
	pause    int64
	resumeAt int64
}

// outrun returns what a publisher that has added messages has to wait for, or nil.
func (q *Queue) outrun(added int, now int64) <-chan struct{} {
	p := &q.pace
	dying := q.working && q.dyingCount > max(int64(added), maxBurial)
	if !dying && (len(q.consumers) == 0 || q.ready <= int64(added)) || q.resident < paceBacklog || now < p.resumeAt {
		return nil
	}
	if p.caughtUp == nil {
		p.caughtUp, p.dying = make(chan struct{}), dying
	}
	p.owed += added + added/4 // so that the backlog shrinks
	return p.caughtUp
}

// note counts messages that consumers have taken, or the worker if dying.
func (p *pace) note(dying bool, taken int, left int64) {
	if p.caughtUp != nil && p.dying == dying {
		if p.owed -= taken; p.owed <= 0 || left == 0 {
			p.release()
			p.pause /= 2
		}
	}
}

func (p *pace) release() {
	close(p.caughtUp)
	p.caughtUp, p.owed = nil, 0
}

func (q *Queue) awaitConsumers(caughtUp <-chan struct{}, sent int) {
	patience := time.NewTimer(paceWait * time.Duration(1+sent>>20))
	defer patience.Stop()
	select {
	case <-caughtUp:
	case <-patience.C:
		q.mu.Lock()
		defer q.unlock()
		if p := &q.pace; p.caughtUp == caughtUp {
			p.release()
			p.pause = min(max(2*p.pause, minPacePause), maxPacePause)
			p.resumeAt = time.Now().UnixMilli() + p.pause
		}
	}
}
