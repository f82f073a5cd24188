package stream

import (
	"errors"
	"math"
)

const anyTime = math.MinInt64

// OffsetAt returns the first record whose time is the given one or later, and
// that time. Both are -1 if there is none.
func (l *Log) OffsetAt(time int64) (offset, at int64, err error) {
	offset, at = -1, noTime
	for from := int64(0); offset < 0 && err == nil; {
		s, found := l.reaching(from, time)
		if !found {
			break
		}
		var skipped int64
		if skipped, err = l.skipOlder(s, time); errors.Is(err, errReplaced) {
			err = nil
		}
		if err == nil {
			err = l.walk(max(from, s.Base, skipped), s.End, time, func(r *Record) bool {
				if r.Time >= time {
					offset, at = r.Offset, r.Time
				}
				return offset < 0
			})
		}
		from = s.End
	}
	return offset, at, err
}

// reaching returns the first segment from an offset on that has so late a time.
// A batch of the tail stands in as a segment with no file.
func (l *Log) reaching(from, time int64) (segment, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settle()
	from = max(from, l.start)
	for _, s := range l.segments[l.search(from):] {
		if s.MaxTime >= time {
			return s, true
		}
	}
	for _, p := range l.tail[:l.durable] {
		if p.End() > from && p.maxTime() >= time {
			return segment{Base: p.Base(), End: p.End()}, true
		}
	}
	return segment{}, false
}

// skipOlder returns an offset below which the index knows all of s to be older.
func (l *Log) skipOlder(s segment, time int64) (int64, error) {
	if s.Size < markInterval {
		return 0, nil
	}
	src, err := l.openSource(s)
	if err != nil {
		return 0, err
	}
	defer src.close()
	from, err := src.seek(func(m mark) bool { return m.MaxTime >= time })
	return from.Offset, err
}

// Newest returns the first record with the largest time, as [Log.OffsetAt] does.
func (l *Log) Newest() (offset, at int64, err error) {
	// Of a segment or a batch that the start divides, only the records can tell.
	newest, divided := int64(noTime), int64(0)
	l.mu.Lock()
	l.settle()
	note := func(base, end, time int64) {
		if base >= l.start {
			newest = max(newest, time)
		} else if end > l.start {
			divided = end
		}
	}
	for _, s := range l.segments {
		note(s.Base, s.End, s.MaxTime)
	}
	for _, p := range l.tail[:l.durable] {
		note(p.Base(), p.End(), p.maxTime())
	}
	l.mu.Unlock()
	err = l.walk(0, divided, newest, func(r *Record) bool {
		newest = max(newest, r.Time)
		return true
	})
	if err != nil {
		return -1, noTime, err
	}
	return l.OffsetAt(newest)
}
