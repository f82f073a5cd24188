package stream

import "slices"

// RollDue reports whether the tail fills a segment, or the open one is old enough.
// It is to be called regularly, since that age counts from its first call.
func (l *Log) RollDue(now int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := l.tailSize
	if open := l.open(); open != nil {
		size += open.Size
	}
	if size == 0 {
		l.openedAt = 0
	} else if l.openedAt == 0 {
		l.openedAt = now
	}
	return size >= l.segmentLimit() || l.overdue(now)
}

func (l *Log) overdue(now int64) bool {
	return l.openedAt != 0 && exceeds(now-l.openedAt+1, l.settings.SegmentAge)
}

// Roll writes out the tail, and closes the segments that are full or old enough.
// Retention and compaction take only closed ones.
func (l *Log) Roll(now int64) error {
	l.mu.Lock()
	l.settle()
	end, overdue := l.end, l.overdue(now)
	l.mu.Unlock()
	return l.flush(end, now, overdue)
}

func exceeds(n, limit int64) bool { return limit >= 0 && n > limit }

// Expired returns the start that retention asks for, if that is a new one.
func (l *Log) Expired(now int64) (start int64, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &l.settings
	if !s.Delete || s.MaxAge < 0 && s.MaxBytes < 0 {
		return l.start, false
	}
	start, left := l.start, l.kept.bytes
	for i := l.search(l.start); i < len(l.segments) && l.segments[i].ClosedAt != 0; i++ {
		closed := &l.segments[i]
		if left -= closed.Size; !exceeds(now-closed.newest(), s.MaxAge) && !exceeds(left+1, s.MaxBytes) {
			return start, start > l.start
		}
		start = closed.End
	}
	if l.settle(); l.restExpired(now) {
		start = l.end
	}
	return start, start > l.start
}

// restExpired reports whether all that no closed segment has is too old.
func (l *Log) restExpired(now int64) bool {
	tooOld := func(time int64) bool { return time >= 0 && exceeds(now-time, l.settings.MaxAge) }
	if open := l.open(); open != nil && open.End > l.start && !tooOld(open.MaxTime) {
		return false
	}
	for _, p := range slices.Backward(l.tail) {
		if p.End() > l.start && !tooOld(p.maxTime()) {
			return false
		}
	}
	return true
}
