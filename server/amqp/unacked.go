package amqp

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

const spanSize = 64

// source is where deliveries came from.
type source struct {
	queue    *vhost.Queue
	consumer *queue.Consumer // nil for basic.get
}

// span is up to spanSize deliveries whose tags are consecutive and whose messages
// are evenly spaced, as they are when consumers take turns.
type span struct {
	source
	tag      uint64 // the first
	seq      queue.Seq
	stride   queue.Seq
	count    uint64
	open     uint64 // a bit for each that is unacknowledged
	deadline int64  // Unix milliseconds, or 0
}

// runs yields the messages that are open.
func (s span) runs(yield func(queue.Run) bool) {
	for open := s.open; open != 0; {
		start := bits.TrailingZeros64(open)
		count := 1
		if s.stride == 1 {
			count = bits.TrailingZeros64(^(open >> start))
		}
		if !yield(queue.Run{First: s.seq + s.stride*queue.Seq(start), Count: count}) {
			return
		}
		open &= math.MaxUint64 << (start + count)
	}
}

// unacked maps a channel's delivery tags to messages. Its memory follows the
// deliveries that are open, however old the oldest is.
type unacked struct {
	spans  []span // by rising tag
	first  int    // those before are closed
	closed int    // spans with nothing open, anywhere
	count  int
}

// add notes a delivery whose tag is above all others. It joins the last span if
// that leaves it until due at least; a new span lasts until deadline.
func (u *unacked) add(from source, tag uint64, seq queue.Seq, due, deadline int64) {
	u.count++
	if len(u.spans) > 0 {
		s := &u.spans[len(u.spans)-1]
		if s.count == 1 {
			s.stride = seq - s.seq
		}
		if s.open != 0 && s.count < spanSize && s.tag+s.count == tag && s.seq+s.stride*queue.Seq(s.count) == seq && s.source == from && s.deadline >= due {
			s.open |= 1 << s.count
			s.count++
			return
		}
	}
	u.spans = append(u.spans, span{from, tag, seq, 1, 1, 1, deadline})
}

// search returns the position of the first span that ends after tag.
func (u *unacked) search(tag uint64) int {
	rest := u.spans[u.first:]
	if len(rest) == 0 || tag < rest[0].tag+rest[0].count {
		return u.first
	}
	return u.first + sort.Search(len(rest), func(i int) bool { return tag < rest[i].tag+rest[i].count })
}

// firstMissing returns the first tag from first to last that is not open, if any.
func (u *unacked) firstMissing(first, last uint64) (uint64, bool) {
	for _, s := range u.spans[u.search(first):] {
		if first < s.tag || first > last {
			break
		}
		first += uint64(bits.TrailingZeros64(^(s.open >> (first - s.tag))))
	}
	return first, first <= last
}

// take closes the open tags from first to last, and passes them to visit.
func (u *unacked) take(first, last uint64, visit func(span)) {
	for i := u.search(first); i < len(u.spans) && u.spans[i].tag <= last; i++ {
		s := &u.spans[i]
		taken := *s
		taken.open &= math.MaxUint64 << (max(first, s.tag) - s.tag)
		taken.open &= math.MaxUint64 >> (spanSize - 1 - min(last-s.tag, spanSize-1))
		if taken.open == 0 {
			continue
		}
		u.count -= bits.OnesCount64(taken.open)
		if s.open &^= taken.open; s.open == 0 {
			u.closed++
		}
		visit(taken)
	}
	for u.first < len(u.spans) && u.spans[u.first].open == 0 {
		u.first++
	}
	if u.closed > len(u.spans)/2 {
		u.compact()
	}
}

func (u *unacked) compact() {
	u.spans, u.first, u.closed = slices.DeleteFunc(u.spans, func(s span) bool { return s.open == 0 }), 0, 0
}

// restore opens again what take has passed on.
func (u *unacked) restore(taken []span) {
	if len(taken) == 0 {
		return
	}
	all := slices.Concat(u.spans, taken)
	slices.SortStableFunc(all, func(a, b span) int { return cmp.Compare(a.tag, b.tag) })
	u.spans, u.count = all[:0], 0
	for _, s := range all {
		u.count += bits.OnesCount64(s.open)
		if last := len(u.spans) - 1; last >= 0 && u.spans[last].tag == s.tag {
			// They are one span, at different lengths.
			merged, open := &u.spans[last], u.spans[last].open|s.open
			if s.count > merged.count {
				*merged = s
			}
			merged.open = open
		} else {
			u.spans = append(u.spans, s)
		}
	}
	u.compact()
}

func (u *unacked) postpone(milliseconds int64) {
	for i := range u.spans {
		if u.spans[i].deadline != 0 {
			u.spans[i].deadline += milliseconds
		}
	}
}

// earliest returns the open span with the first deadline, if any has one.
func (u *unacked) earliest() (first span, ok bool) {
	for _, s := range u.spans[u.first:] {
		if s.open != 0 && s.deadline != 0 && (!ok || s.deadline < first.deadline) {
			first, ok = s, true
		}
	}
	return first, ok
}
