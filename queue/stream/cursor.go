package stream

import (
	"errors"

	"github.com/warren/warren/internal/buffer"
)

// maxHeld bounds the batches that all paused cursors keep. One that finds no room
// reads its batch again, which is slower, but depends on no other reader.
const maxHeld = 256 << 20

// cursor walks the records of a log. If retention overtakes it, it goes on at the start.
type cursor struct {
	log      *Log
	offset   int64 // no record below it is wanted
	readSize int

	data, rest []byte // pooled, and its batches that have not been opened
	records    Records
	inflating  bool  // it has a place in the channel of that name
	held       int64 // as counted in Dir.held
}

// load reads more batches, and reports whether there were any.
func (c *cursor) load() (bool, error) {
	for {
		bounds := c.log.Bounds()
		if c.offset = max(c.offset, bounds.Start); c.offset >= bounds.End {
			c.release()
			return false, nil
		}
		data, err := c.log.Read(c.data[:0], c.offset, c.readSize, true)
		if cap(data) != cap(c.data) {
			buffer.Bytes.Put(c.data)
		}
		if c.data, c.rest = data, data; !errors.Is(err, ErrOutOfRange) {
			return err == nil, err
		}
	}
}

// next reads a record of the loaded batches, valid until the next call. It passes
// over the batches whose records are all older than since.
func (c *cursor) next(r *Record, since int64) (bool, error) {
	for {
		for c.records.Next(r) {
			if r.Offset >= c.offset {
				c.offset = r.Offset + 1
				return true, nil
			}
		}
		if c.records.batch != nil {
			c.offset = max(c.offset, c.records.batch.End())
			c.records.Close()
			c.stopInflating()
		}
		b, more := First(c.rest)
		if !more {
			return false, nil
		}
		if b.maxTime() < since {
			c.records.batch = b
		} else if err := c.open(b); err != nil {
			return false, err
		}
		c.rest = c.rest[len(b):]
	}
}

func (c *cursor) open(b Batch) (err error) {
	if b.codec() != uncompressed {
		inflating <- struct{}{}
		c.inflating = true
	}
	if c.records, err = b.Records(); err != nil {
		c.records = Records{}
		c.stopInflating()
	}
	return err
}

func (c *cursor) stopInflating() {
	if c.inflating {
		<-inflating
		c.inflating = false
	}
}

// pause precedes a wait of any length.
func (c *cursor) pause() {
	size := int64(cap(c.data) + cap(c.records.inflated))
	growth := size - c.held
	if c.held = size; growth != 0 && c.log.dir.held.Add(growth) > maxHeld {
		c.release()
	}
	c.stopInflating()
}

// release gives back the memory. The cursor keeps its place.
func (c *cursor) release() {
	c.records.Close()
	buffer.Bytes.Put(c.data)
	c.stopInflating()
	if c.held > 0 {
		c.log.dir.held.Add(-c.held)
	}
	c.data, c.rest, c.held = nil, nil, 0
}

// walk visits records from one offset to another, until visit returns false.
func (l *Log) walk(from, to, since int64, visit func(*Record) bool) error {
	c := cursor{log: l, offset: from, readSize: markInterval}
	defer c.release()
	for r := new(Record); c.offset < to; {
		found, err := c.next(r, since)
		if found {
			if r.Offset >= to || !visit(r) {
				return nil
			}
			continue
		}
		if err == nil && c.offset < to {
			found, err = c.load()
		}
		if !found {
			return err
		}
	}
	return nil
}
