package queue

import (
	"cmp"
	"slices"
)

const (
	// What a consumer may be assigned ahead of pulling, and so what one that has
	// stalled keeps from the others.
	maxAssigned      = 4096
	maxAssignedBytes = 512 << 10
)

// tier is the consumers of one priority. Those that may have room stand in line.
type tier struct {
	priority   int64
	members    int
	head, tail *Consumer
}

func (q *Queue) tier(priority int64) *tier {
	at, ok := slices.BinarySearchFunc(q.tiers, priority, func(t *tier, p int64) int { return cmp.Compare(p, t.priority) })
	if !ok {
		q.tiers = slices.Insert(q.tiers, at, &tier{priority: priority})
	}
	q.tiers[at].members++
	return q.tiers[at]
}

func (q *Queue) leaveTier(c *Consumer) {
	if c.inLine {
		c.stepOut()
	}
	if c.tier.members--; c.tier.members == 0 {
		q.tiers = slices.DeleteFunc(q.tiers, func(t *tier) bool { return t == c.tier })
	}
}

// offer puts c at the end of its line, unless it is there already. The consumers
// of a stream take no turns.
func (q *Queue) offer(c *Consumer) {
	if c.feed != nil {
		c.feed.offerRest()
		return
	}
	if c.inLine || c.ended {
		return
	}
	if c.inLine, c.previous, c.next = true, c.tier.tail, nil; c.tier.head == nil {
		c.tier.head = c
	} else {
		c.tier.tail.next = c
	}
	c.tier.tail = c
}

func (c *Consumer) room() int {
	if c.paused || c.assignedBytes >= maxAssignedBytes {
		return 0
	}
	if c.Prefetch > 0 {
		return min(maxAssigned-c.assignedCount, c.Prefetch-c.unacked)
	}
	return maxAssigned - c.assignedCount
}

// nextConsumer returns whose turn it is, or nil if nobody has room.
func (q *Queue) nextConsumer() *Consumer {
	if q.settings.SingleActive {
		if c := q.elect(); c != nil && c.room() > 0 {
			return c
		}
		return nil
	}
	for _, t := range q.tiers {
		for ; t.head != nil; t.head.stepOut() {
			if t.head.room() > 0 {
				return t.head
			}
		}
	}
	return nil
}

// stepOut takes c out of its line.
func (c *Consumer) stepOut() {
	if c.inLine = false; c.previous == nil {
		c.tier.head = c.next
	} else {
		c.previous.next = c.next
	}
	if c.next == nil {
		c.tier.tail = c.previous
	} else {
		c.next.previous = c.previous
	}
}

// elect returns the single active consumer, or nil during a handover: on a
// quorum queue it yields to a higher priority once it has settled everything.
func (q *Queue) elect() *Consumer {
	if len(q.consumers) == 0 || q.postponed {
		return nil
	}
	if !q.settings.Quorum {
		q.active = q.consumers[0]
	} else if q.active == nil || q.active.tier != q.tiers[0] {
		if q.active != nil && q.active.unacked+q.active.assignedCount > 0 {
			return nil
		}
		q.active = q.consumers[slices.IndexFunc(q.consumers, func(c *Consumer) bool { return c.tier == q.tiers[0] })]
	}
	return q.active
}

// dispatch assigns ready messages to consumers, in turns of one message. Those
// that expire by the given time die instead.
func (q *Queue) dispatch(now int64) {
	for q.ready > 0 {
		c := q.nextConsumer()
		if c == nil {
			return
		}
		b, i := q.front(now)
		if b == nil || b.slots == nil {
			return
		}
		turn := 1
		if alone := c.next == nil || q.settings.SingleActive; alone && (len(q.lanes) == 1 || !q.settings.twoToOne()) {
			turn = c.room()
		}
		served := q.assign(c, b, i, turn)
		if !q.settings.SingleActive {
			c.stepOut()
			if served {
				q.offer(c)
			}
		} else if !served {
			return
		}
	}
}

// assign gives c up to limit consecutive ready messages from i on.
func (q *Queue) assign(c *Consumer, b *block, i, limit int) bool {
	n, bytes := 0, c.assignedBytes
	for ; n < limit && i+n < b.count && b.ready.has(i+n) && bytes < maxAssignedBytes; n++ {
		bytes += b.size(i + n)
	}
	if n = c.Window.take(n); n == 0 {
		return false
	}
	before := q.readyBytes
	q.hand(b, i, i+n)
	b.unsent += n
	c.assignedCount += n
	c.assignedBytes += before - q.readyBytes
	if !c.NoAck {
		c.unacked += n
	}
	if last := len(c.assigned) - 1; last >= c.pulled && c.assigned[last].b == b && c.assigned[last].to == i {
		c.assigned[last].to += n
	} else {
		c.assigned = append(c.assigned, assignment{b, i, i + n})
	}
	c.wake()
	return true
}

// hand takes ready messages out of line for delivery.
func (q *Queue) hand(b *block, from, to int) {
	for i := from; i < to; i++ {
		q.withhold(b, i)
	}
	b.lane.handed = max(b.lane.handed, b.seq(to))
	q.pace.note(false, to-from, q.ready)
	if b.lane.id > 0 {
		q.urgentRun = min(q.urgentRun+1, 2)
	} else {
		q.urgentRun = 0
	}
}

// front returns the next message to deliver, or nil if none is ready. If its
// index is not in memory, that has been asked for, and it may yet have expired.
func (q *Queue) front(now int64) (*block, int) {
	for q.ready > 0 {
		l := q.lanes[slices.IndexFunc(q.lanes, func(l *lane) bool { return l.ready > 0 })]
		if ordinary := q.lanes[len(q.lanes)-1]; q.urgentRun == 2 && q.settings.twoToOne() && ordinary.ready > 0 {
			l = ordinary
		}
		b, i := l.front()
		q.readAhead(b, indexAndData)
		if b.slots == nil {
			q.want(b, indexAndData)
		} else if b.due != 0 && b.due <= now {
			q.fire(b, now)
			continue
		}
		return b, i
	}
	return nil, 0
}
