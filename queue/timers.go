package queue

import (
	"cmp"
	"container/heap"
	"slices"
	"time"
)

// Expiry, delay and retry all mean "at this time". A block knows when its next
// timer is due, and the queue keeps its blocks in a heap by that. The deadlines
// themselves are in each block's index, and page out with it.

// maxWait keeps deadlines, and the durations until them, from overflowing.
const maxWait = int64(200 * 365 * 24 * time.Hour / time.Millisecond)

// deadline returns the first whole millisecond at which wait is surely over.
func deadline(now, wait int64) int64 {
	if wait == 0 {
		return now
	}
	return now + min(wait, maxWait) + 1
}

// now spares a queue without timers the cost of the clock.
func (q *Queue) now() int64 {
	if len(q.timers) == 0 {
		return 0
	}
	return time.Now().UnixMilli()
}

// expiry returns a message's deadline, or 0 if it has none or that is paged out.
func (q *Queue) expiry(b *block, i int) int64 {
	if b.slots == nil || q.settings.Salvage {
		return 0
	}
	return b.slots[i].expires
}

// schedule has b looked at no later than at, unless that is 0.
func (q *Queue) schedule(b *block, at int64) {
	switch {
	case at == 0, q.settings.Salvage:
	case b.due == 0:
		b.due = at
		heap.Push(&q.timers, b)
	case at < b.due:
		b.due = at
		heap.Fix(&q.timers, b.heapIndex)
	}
}

func (q *Queue) unschedule(b *block) {
	if b.due != 0 {
		heap.Remove(&q.timers, b.heapIndex)
		b.due = 0
	}
}

// runTimers fires what is due, in order of time across blocks.
func (q *Queue) runTimers(now int64) {
	for len(q.timers) > 0 && q.timers[0].due <= now {
		b := q.timers[0]
		until := now
		for _, rival := range q.timers[1:min(3, len(q.timers))] {
			if rival.first < b.first { // on a tie the earlier message goes first
				until = min(until, rival.due-1)
			} else {
				until = min(until, rival.due)
			}
		}
		if b.slots != nil {
			q.fire(b, until)
		} else if !q.fireUpcoming(b, until) {
			q.want(b, indexOnly) // the worker advances the queue when it has it
			break
		}
	}
	q.dispatch(now) // retries that have come due
	if len(q.timers) > 0 && q.timers[0].due > now {
		q.wakeAt(q.timers[0].due, now)
	}
}

// fire handles the timers of b up to the given time, and schedules the rest.
// The index has to be in memory, and b may be gone afterwards.
func (q *Queue) fire(b *block, until int64) {
	var (
		scratch [blockMessages]uint16
		expired = scratch[:0]
		next    int64
	)
	due := func(at int64) bool {
		if at > until && (next == 0 || at < next) {
			next = at
		}
		return at != 0 && at <= until
	}
	for _, r := range b.returns {
		if i := int(r.Index); r.RetryAt != 0 && (due(b.slots[i].expires) || due(r.RetryAt)) {
			q.withhold(b, i)
			q.makeReady(b, i)
		}
	}
	if b.earliest != 0 {
		for i := range b.ready.all {
			if due(b.slots[i].expires) {
				expired = append(expired, uint16(i))
			}
		}
	}
	q.unschedule(b)
	q.schedule(b, next)
	slices.SortStableFunc(expired, func(i, j uint16) int { return cmp.Compare(b.slots[i].expires, b.slots[j].expires) })
	for _, i := range expired {
		q.kill(b, int(i), Expired)
	}
}

// upcoming is one of the next messages of a block to expire. With deadlines
// scattered over more blocks than fit memory, each would otherwise cost the
// reading of a whole index.
type upcoming struct {
	slot
	index int
}

const maxUpcoming = 64

// keepUpcoming notes the next deadlines of a block whose index was read for its
// timers, and is about to be paged out.
func (b *block) keepUpcoming() {
	waitsForRetry := slices.ContainsFunc(b.returns, func(r returned) bool { return r.RetryAt != 0 })
	if b.data != nil || b.slots == nil || b.due == 0 || waitsForRetry {
		return
	}
	all := make([]upcoming, 0, blockMessages)
	for i := range b.ready.all {
		if b.slots[i].expires != 0 {
			all = append(all, upcoming{b.slots[i], i})
		}
	}
	slices.SortFunc(all, func(x, y upcoming) int { return cmp.Or(cmp.Compare(x.expires, y.expires), x.index-y.index) })
	b.upcoming = append([]upcoming(nil), all[:min(len(all), maxUpcoming)]...)
}

// fireUpcoming is fire for a block whose index is paged out. It reports false if
// the upcoming deadlines do not reach beyond what is due.
func (q *Queue) fireUpcoming(b *block, until int64) bool {
	next := slices.IndexFunc(b.upcoming, func(u upcoming) bool { return u.expires > until })
	if next < 0 {
		return false
	}
	due := b.upcoming[:next]
	q.unschedule(b)
	q.schedule(b, b.upcoming[next].expires)
	for _, u := range due {
		if b.ready.has(u.index) {
			q.kill(b, u.index, Expired)
		}
	}
	return true
}

// wakeAt has the queue advanced, and its worker run, no later than at.
func (q *Queue) wakeAt(at, now int64) {
	if q.timerAt != 0 && q.timerAt <= at {
		return
	}
	q.timerAt = at
	if wait := time.Duration(at-now) * time.Millisecond; q.timer == nil {
		q.timer = time.AfterFunc(wait, q.onTimer)
	} else {
		q.timer.Reset(wait)
	}
}

func (q *Queue) onTimer() {
	q.mu.Lock()
	defer q.unlock()
	q.timerAt = 0
	q.advance()
	if len(q.held) > 0 || len(q.wanted) > 0 {
		q.startWorker()
	}
}

func (q *Queue) stopTimer() {
	if q.timer != nil {
		q.timer.Stop()
	}
}

type blockHeap []*block

func (h blockHeap) Len() int { return len(h) }

func (h blockHeap) Less(i, j int) bool {
	return h[i].due < h[j].due || h[i].due == h[j].due && h[i].first < h[j].first
}

func (h blockHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *blockHeap) Push(x any) {
	b := x.(*block)
	b.heapIndex, *h = len(*h), append(*h, b)
}

func (h *blockHeap) Pop() any {
	last := len(*h) - 1
	b := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return b
}
