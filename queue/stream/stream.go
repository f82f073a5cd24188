// Package stream is a retained log of Kafka record batches, and the mapping
// between its records and AMQP messages.
//
// A [Log] is segment files followed by a tail in memory. Its owner appends each
// batch to the journal, which is what makes it safe. The files are synced only
// for a checkpoint, which lists them.
//
// Invariants:
//   - A batch is read, or written to a file, only once the journal has it durable.
//     So an offset never changes its record.
//   - The bytes of a file that a checkpoint lists never change. Whatever lies
//     beyond them is never read after a restart.
//   - A file is removed only after a checkpoint that does not list it.
//   - No file stays open, and a log has no goroutine or timer.
//   - Nothing waits for the disk or decompresses under a log's lock.
//
// All logs of a [Dir] share its limits on producers and on what readers hold.
//
// Lock order: the owner's, Log.mu, then Dir.mu.
package stream

import (
	"errors"
	"fmt"
)

// Settings are in milliseconds and bytes. A limit of -1 is none.
type Settings struct {
	MaxAge, MaxBytes         int64 // of what is kept, with Delete
	SegmentBytes, SegmentAge int64 // at which a segment is closed
	Delete, Compact          bool  // how records may go
	// TombstoneAge is how long a null value stays once compaction has met it.
	// CompactionLag is how old a record has to be before that.
	TombstoneAge, CompactionLag int64
	MaxBatch                    int64 // of a Kafka producer's batch, as it was sent
	AppendTime                  bool  // the broker's clock replaces a producer's

	// Name is the queue's. Exchange is the one that makes it a partition of a
	// topic, if any: the routing keys of that one are no keys of records.
	Name, Exchange string
}

// Defaults returns the settings of a stream that keeps everything.
func Defaults() Settings {
	const day = 24 * 60 * 60 * 1000
	return Settings{
		MaxAge: -1, MaxBytes: -1, SegmentBytes: 1 << 30, SegmentAge: 7 * day, Delete: true, TombstoneAge: day, MaxBatch: 1<<20 + lengthEnd,
	}
}

// Bounds say what a stream holds.
type Bounds struct {
	Start    int64 // the first offset that is kept
	End      int64 // the offset after the last durable record
	Bytes    int64
	Segments int
}

// The kinds of refusal. Each comes wrapped, with a text that names the cause.
var (
	ErrCorrupt     = errors.New("corrupt record batch")
	ErrInvalid     = errors.New("invalid record batch")
	ErrTooLarge    = errors.New("record batch too large")
	ErrCompression = errors.New("unsupported compression")
	ErrSequence    = errors.New("sequence number out of order")
	ErrEpoch       = errors.New("old producer epoch")
	ErrProducers   = errors.New("too many idempotent producers")
	ErrOutOfRange  = errors.New("offset out of range")
)

// ErrClosed is returned to a reader of a log that has been deleted.
var ErrClosed = errors.New("the stream has been deleted")

func refuse(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}
