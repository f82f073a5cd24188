package stream

import (
	"cmp"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/message"
)

// Filter selects records by their header x-stream-filter-value. The zero Filter selects all.
type Filter struct {
	Values     map[string]bool
	Unfiltered bool // those that have none pass too
}

func (f *Filter) passes(r *Record) bool {
	if f.Values == nil {
		return true
	}
	value := r.Headers.last(filterHeader)
	if value == nil {
		return f.Unfiltered
	}
	return f.Values[string(value)]
}

// Reading is what a reader asks for.
type Reading struct {
	Offset int64
	Filter Filter
	// MaxProperties is how many bytes of properties fit a frame. Those headers of a
	// Kafka producer's record that would not are left out. It is that of the
	// largest frame if it is 0.
	MaxProperties int
}

const largestProperties = 128<<10 - 20

// Reader reads a log as AMQP messages. One goroutine at a time may use it.
type Reader struct {
	cursor
	decoder
	filter Filter
	size   int
}

// NewReader returns a reader that makes about size bytes of messages at a time.
func (l *Log) NewReader(r Reading, size int) *Reader {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &Reader{
		cursor{log: l, offset: r.Offset, readSize: size},
		decoder{name: []byte(l.settings.Name), maxProperties: cmp.Or(r.MaxProperties, largestProperties)},
		r.Filter, size,
	}
}

// Offset returns the offset below which all has been read.
func (r *Reader) Offset() int64 { return r.cursor.offset }

// Release gives back the reader's memory. It keeps its place.
func (r *Reader) Release() { r.release() }

// Read returns the next messages, and whether it has reached the end. It reads the
// log at most once, so a filter may leave it with none before that.
func (r *Reader) Read() (out Messages, atEnd bool, err error) {
	defer r.pause()
	var record Record
	for loaded := false; len(out) < r.size; {
		found, err := r.next(&record, anyTime)
		switch {
		case err != nil:
			return out, false, err
		case !found && loaded:
			if atEnd = r.Offset() >= r.log.Bounds().End; atEnd {
				r.release()
			}
			return out, atEnd, nil
		case !found:
			if loaded, err = r.load(); !loaded {
				return out, err == nil, err
			}
		case r.filter.passes(&record):
			if out == nil {
				out = buffer.Bytes.Get(min(2*r.size, 2*cap(r.data)))
			}
			out = r.appendMessage(be.AppendUint64(buffer.Bytes.Grow(out, 8), uint64(record.Offset)), &record)
		}
	}
	return out, false, nil
}

// Messages are messages end to end, each after its offset, in pooled memory.
type Messages []byte

// Cut returns the first message of some, and the rest.
func (ms Messages) Cut() (offset int64, m message.Message, rest Messages) {
	m, _ = message.First(ms[8:])
	return int64(be.Uint64(ms)), m, ms[8+len(m):]
}
