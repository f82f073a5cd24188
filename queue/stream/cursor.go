package stream

import (
	"errors"

	"github.com/warren/warren/internal/buffer"
)

// cursor walks the records of a log. If retention overtakes it, it goes on at the start.
type cursor struct {
	log      *Log
	offset   int64 // no record below it is wanted
	readSize int

	data, rest []byte // pooled, and its batches that have not been opened
	records    Records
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
		}
		b, more := First(c.rest)
		if !more {
			return false, nil
		}
		var err error
		if b.maxTime() < since {
			c.records.batch = b
		} else if c.records, err = b.Records(); err != nil {
			c.records = Records{}
			return false, err
		}
		c.rest = c.rest[len(b):]
	}
}

// release gives back the memory. The cursor keeps its place.
func (c *cursor) release() {
	c.records.Close()
	buffer.Bytes.Put(c.data)
	c.data, c.rest = nil, nil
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
