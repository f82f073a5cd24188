package stream

import (
	"errors"
	"sort"

	"github.com/warren/warren/internal/buffer"
)

// collector gathers the batches of one read.
type collector struct {
	dst     []byte
	offset  int64 // of the next record that is wanted
	room    int
	needOne bool
	taken   int
	full    bool
}

func (c *collector) admits(size int) bool {
	c.full = size > c.room && (c.taken > 0 || !c.needOne)
	return !c.full
}

// spare returns the size bytes that follow dst. The memory that it outgrows is
// not recycled, since that is the caller's.
func (c *collector) spare(size int) []byte {
	if len(c.dst)+size > cap(c.dst) {
		c.dst = append(buffer.Bytes.Get(max(len(c.dst)+size, 2*len(c.dst))), c.dst...)
	}
	return c.dst[len(c.dst) : len(c.dst)+size]
}

func (c *collector) take(b Batch) {
	c.offset, c.room, c.taken = b.End(), c.room-len(b), c.taken+1
	place := Batch(c.spare(len(b)))
	copy(place, b)
	place.unseal()
	c.dst = c.dst[:len(c.dst)+len(b)]
}

// search returns the position of the first segment that ends beyond offset.
func (l *Log) search(offset int64) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].End > offset })
}

// Read appends whole, checked, durable batches, from the one that has offset or
// else the next, up to limit bytes. With atLeastOne the first may be larger. It
// waits for the disk, but not for new records. If none is left from offset to the
// end, it appends a batch without records that spans them.
func (l *Log) Read(dst []byte, offset int64, limit int, atLeastOne bool) ([]byte, error) {
	c := collector{dst: dst, offset: offset, room: limit, needOne: atLeastOne}
	for !c.full {
		l.mu.Lock()
		l.settle()
		if start, end := l.start, l.end; c.offset < start || c.offset > end {
			if l.mu.Unlock(); c.taken > 0 {
				break
			}
			return dst, refuse(ErrOutOfRange, "%d is not from %d to %d", offset, start, end)
		} else if l.closed {
			l.mu.Unlock()
			return dst, ErrClosed
		}
		at := l.search(c.offset)
		if at == len(l.segments) {
			l.readTail(&c, offset)
			l.mu.Unlock()
			break
		}
		s := l.segments[at]
		l.mu.Unlock()
		if err := l.readSegment(&c, s); err != nil && !errors.Is(err, errReplaced) {
			return dst, err
		}
	}
	return c.dst, nil
}

func (l *Log) readTail(c *collector, asked int64) {
	durable := l.tail[:l.durable]
	for _, p := range durable[sort.Search(len(durable), func(i int) bool { return durable[i].End() > c.offset }):] {
		if !c.admits(len(p.Batch)) {
			return
		}
		c.take(p.Batch)
	}
	if c.taken == 0 && asked < l.end && c.admits(headerSize) {
		c.dst = appendGap(c.dst, asked, l.end)
	}
}

func (l *Log) readSegment(c *collector, s segment) error {
	if !c.admits(headerSize) {
		return nil
	}
	src, err := l.openSource(s)
	if err != nil {
		return err
	}
	defer src.close()
	var hinted bool
	if src.position, hinted = l.hinted(s.File, c.offset); !hinted && c.offset > s.Base {
		if _, err := src.seek(func(m mark) bool { return m.Offset > c.offset }); err != nil {
			return err
		}
	}
	asked := c.offset
	if err := src.read(c); err != nil {
		return err
	}
	if l.hint(asked, hint{s.File, c.offset, src.position}); src.done() {
		c.offset = s.End
	}
	return nil
}

// hints are where the last few readers stopped, so that they go on without a search.
type hints struct {
	places [8]hint
	turn   int
}

type hint struct {
	file             FileID
	offset, position int64
}

func (h *hints) find(file FileID, offset int64) *hint {
	for i := 0; h != nil && i < len(h.places); i++ {
		if place := &h.places[i]; place.file == file && place.offset == offset {
			return place
		}
	}
	return nil
}

func (l *Log) hinted(file FileID, offset int64) (position int64, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if place := l.hints.find(file, offset); place != nil {
		return place.position, true
	}
	return 0, false
}

// hint notes where a reader that came for an offset has stopped.
func (l *Log) hint(asked int64, stopped hint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hints == nil {
		l.hints = new(hints)
	}
	place := l.hints.find(stopped.file, asked)
	if place == nil {
		l.hints.turn++
		place = &l.hints.places[l.hints.turn%len(l.hints.places)]
	}
	*place = stopped
}
