package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/segment"
)

const (
	// wantedFor is how long, in milliseconds, a block that was read for a
	// consumer is safe from being paged out again.
	wantedFor = 1000
	writeSize = 1 << 20
)

// writeJob is a block to write to a segment, or with no block the tail of a stream.
type writeJob struct {
	q *Queue
	blockRef
	evict   bool
	written extent // zero if the block died first
}

// page moves messages out of memory, from the queues that are past their share
// and then from the largest. It reports whether all are within the budget now.
func (k *keeper) page() (relieved bool, err error) {
	k.working.Lock()
	defer k.working.Unlock()
	k.mu.Lock()
	crowded := k.crowded
	k.crowded = nil
	k.mu.Unlock()

	var jobs []*writeJob
	for _, q := range crowded {
		jobs, _ = q.evict(jobs, false)
	}
	err = k.write(jobs)
	for _, q := range crowded {
		q.mu.Lock()
		q.crowded = false
		q.mu.Unlock()
	}
	budget := k.config.Memory
	if k.Alarms().Memory {
		budget = 0
	}
	if err == nil && k.resident.Load() > budget {
		err = k.write(k.evictLargest(k.resident.Load() - budget*3/4))
	}
	return err == nil && k.resident.Load() <= budget, err
}

func (k *keeper) evictLargest(excess int64) (jobs []*writeJob) {
	type sized struct {
		q        *Queue
		resident int64
	}
	var queues []sized
	for _, q := range k.allQueues() {
		q.mu.Lock()
		if q.resident > 0 {
			queues = append(queues, sized{q, q.resident})
		}
		q.mu.Unlock()
	}
	slices.SortStableFunc(queues, func(a, b sized) int { return cmp.Compare(b.resident, a.resident) })
	for i := 0; i < len(queues) && excess > 0; i++ {
		var freed int64
		jobs, freed = queues[i].q.evict(jobs, true)
		excess -= freed
	}
	return jobs
}

// share returns how much memory the queue may use: enough for a few messages to
// pass through, however large they are.
func (q *Queue) share() int64 { return max(q.store.config.QueueMemory, 4*int64(q.lastSize)) }

// evict brings the queue's memory down to half its share, or wholly. Blocks that have to be written
// first are appended to jobs. It takes those that were delivered already, and
// then those that will be needed last.
func (q *Queue) evict(jobs []*writeJob, wholly bool) (_ []*writeJob, freed int64) {
	q.mu.Lock()
	defer q.unlock()
	if q.stream != nil {
		return append(jobs, &writeJob{q: q}), q.resident
	}
	var delivered, waiting []*block
	now := time.Now().UnixMilli()
	for b := range q.allBlocks {
		switch {
		case b.footprint == 0:
		case b.readyCount+b.unsent == 0:
			delivered = append(delivered, b)
		case now-b.wantedAt > wantedFor || b.data == nil && b.loading == nothing:
			waiting = append(waiting, b)
		}
	}
	slices.Reverse(waiting)
	excess, before := q.resident, len(jobs)
	if !wholly {
		excess -= q.share() / 2
	}
	for _, b := range append(delivered, waiting...) {
		if freed >= excess {
			break
		}
		freed += b.footprint
		if b.lane.seal(b); b.clean() {
			q.pageOut(b)
		} else {
			jobs = append(jobs, &writeJob{q: q, blockRef: b.ref(), evict: true})
		}
	}
	slices.SortFunc(jobs[before:], func(a, b *writeJob) int { return cmp.Compare(a.was, b.was) })
	return jobs, freed
}

// write writes blocks, which are grouped by queue, to new segments. A queue with
// much to write gets segments of its own, which die whole as it drains. The small
// remainders of many queues share one, and so one sync.
func (k *keeper) write(jobs []*writeJob) error {
	jobs, err := k.flushStreams(jobs)
	if err != nil {
		return err
	}
	var small []*writeJob
	for len(jobs) > 0 {
		n := 1
		for n < len(jobs) && jobs[n].q == jobs[0].q {
			n++
		}
		if int64(n)*blockBytes < k.config.FileSize/8 {
			small = append(small, jobs[:n]...)
		} else if err := k.writeSegments(jobs[:n]); err != nil {
			return err
		}
		jobs = jobs[n:]
	}
	return k.writeSegments(small)
}

func (k *keeper) writeSegments(jobs []*writeJob) error {
	for len(jobs) > 0 {
		if k.room() <= 0 {
			return errNoRoom
		}
		w, err := k.segments.Create()
		if err != nil {
			return err
		}
		n := k.fill(w, jobs)
		if err := w.Finish(); err != nil {
			return err
		}
		for _, job := range jobs[:n] {
			job.finish()
		}
		k.paged += w.Size
		jobs = jobs[n:]
	}
	return nil
}

// fill writes jobs until the segment is full, and returns how many.
func (k *keeper) fill(w *segment.Writer, jobs []*writeJob) (n int) {
	buf := buffer.Bytes.Get(2 * writeSize)
	for ; n < len(jobs) && w.Size+int64(len(buf)) < k.config.FileSize; n++ {
		buf = jobs[n].encode(buf, w)
		if len(buf) >= writeSize {
			w.Append(buf)
			buf = buf[:0]
		}
	}
	w.Append(buf)
	buffer.Bytes.Put(buf)
	return n
}

// encode appends the block to buf, which is about to be appended to w.
func (job *writeJob) encode(buf []byte, w *segment.Writer) []byte {
	q := job.q
	err := q.load(job.blockRef, indexAndData)
	q.mu.Lock()
	defer q.unlock()
	switch offset := w.Size + int64(len(buf)); {
	case !job.valid():
	case err != nil: // so it has an extent, and can stay there
		q.store.complain("cannot read messages to compact them", err)
		job.written = job.extent
	default:
		buf, job.written = appendBlock(buf, q.id, job.block)
		job.written.Segment, job.written.Offset = w.ID, offset
		// Many sparse blocks fit one segment, and would not fit memory.
		if job.evict && job.clean() {
			q.pageOut(job.block)
		}
	}
	return buf
}

func (q *Queue) pageOut(b *block) {
	b.keepUpcoming()
	b.unload()
	q.account(b)
}

func (job *writeJob) finish() {
	q := job.q
	q.mu.Lock()
	defer q.unlock()
	if !job.valid() {
		q.store.garbage.Add(job.written.size())
		return
	}
	// Slots without data describe the old extent.
	if job.extent, job.upcoming = job.written, nil; job.evict || job.data == nil {
		job.unload()
		q.account(job.block)
	}
}
