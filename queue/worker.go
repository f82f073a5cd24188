package queue

import (
	"time"
)

// retryDelay is how long, in milliseconds, the worker leaves what it could not do.
const retryDelay = 100

// startWorker makes sure that the queue's goroutine runs. It does what cannot
// be done under the lock, and ends when there is none of that left.
func (q *Queue) startWorker() {
	if q.working || !q.running || q.deleted {
		return
	}
	q.working = true
	q.store.workers.Go(q.work)
}

func (q *Queue) work() {
	var batch Batch
	defer batch.Release()
	for {
		q.mu.Lock()
		now := time.Now().UnixMilli()
		wanted := q.wanted
		burial := q.nextBurial(now)
		if q.wanted = nil; !q.running || len(wanted) == 0 && burial == nil {
			q.working = false
			q.unlock()
			return
		}
		q.unlock()

		err := q.loadWanted(wanted)
		if err == nil && burial != nil {
			err = burial.run(&batch)
		}
		if err != nil {
			q.store.complain("cannot read messages from disk; trying again", err)
			time.Sleep(retryDelay * time.Millisecond)
		}
	}
}

func (q *Queue) loadWanted(wanted []blockRef) error {
	for i, ref := range wanted {
		q.mu.Lock()
		need := ref.loading
		q.mu.Unlock()
		err := q.load(ref, need)

		q.mu.Lock()
		switch {
		case err != nil:
			q.wanted = append(q.wanted, wanted[i:]...)
		case ref.valid() && ref.loading > need: // more was asked for meanwhile
			q.wanted = append(q.wanted, ref)
		case ref.valid():
			ref.loading = nothing
		}
		q.advance()
		for _, c := range q.consumers {
			if c.assignedCount > 0 {
				c.wake()
			}
		}
		q.unlock()
		if err != nil {
			return err
		}
	}
	return nil
}
