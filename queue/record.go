package queue

import (
	"encoding/binary"
	"errors"

	"github.com/warren/warren/internal/buffer"
)

// A journal entry is a 32-bit little-endian length, that many bytes of
// records, and then the messages or the definitions that the records refer to.
// A record is its op, then seq, n and time as unsigned varints.
type op uint8

const (
	opQueue   op = iota + 1 // the records that follow are about queue n
	opEnqueue               // message seq is at offset n, and expires at time
	opRemove                // n messages from seq are gone
	opRequeue               // seq has been returned n times, and waits until time
	opDoom                  // n messages from seq are dying, for the Reason time
	opMark                  // messages of this lane below seq may have been delivered
	opDrop                  // the queue is deleted
	opDefine                // what follows the records is a change to definitions
	opOrigin                // the [Origin] seq has reached position n, with doubt up to time; n is 0 when it ends
	opAppend                // the stream's batch of offset seq is at position n; its latest arrival was at time
	opTrim                  // the stream starts at offset seq
)

const maxRecordSize = 1 + 3*binary.MaxVarintLen64

var (
	le           = binary.LittleEndian
	errBadRecord = errors.New("malformed record")
)

type record struct {
	op   op
	seq  Seq
	n    uint64
	time int64
}

func (r record) appendTo(dst []byte) []byte {
	dst = binary.AppendUvarint(append(dst, byte(r.op)), uint64(r.seq))
	return binary.AppendUvarint(binary.AppendUvarint(dst, r.n), uint64(r.time))
}

// parseEntry calls visit for each record, with the bytes that follow them all.
func parseEntry(payload []byte, visit func(r record, blob []byte) error) error {
	if len(payload) < 4 || uint64(le.Uint32(payload)) > uint64(len(payload)-4) {
		return errBadRecord
	}
	split := 4 + int(le.Uint32(payload))
	for rest := payload[4:split]; len(rest) > 0; {
		var fields [3]uint64
		kind := op(rest[0])
		rest = rest[1:]
		for i := range fields {
			value, size := binary.Uvarint(rest)
			if size <= 0 {
				return errBadRecord
			}
			fields[i], rest = value, rest[size:]
		}
		if err := visit(record{kind, Seq(fields[0]), fields[1], int64(fields[2])}, payload[split:]); err != nil {
			return err
		}
	}
	return nil
}

// recorder gathers the records of one queue while its lock is held.
type recorder struct {
	buf []byte
	run record // the latest, while it can still grow
}

func (r *recorder) empty() bool { return r.buf == nil }

func (r *recorder) add(id ID, next record) {
	if r.buf == nil {
		r.buf = record{op: opQueue, n: uint64(id)}.appendTo(buffer.Bytes.Get(4096))
	}
	r.bytes()
	r.run = next
}

// addRun adds a record about one message, which joins its neighbour's if it can.
func (r *recorder) addRun(id ID, kind op, seq Seq, time int64) {
	if r.run.op == kind && r.run.seq+Seq(r.run.n) == seq && r.run.time == time {
		r.run.n++
		return
	}
	r.add(id, record{kind, seq, 1, time})
}

func (r *recorder) bytes() []byte {
	if r.run.op != 0 {
		r.buf, r.run = r.run.appendTo(buffer.Bytes.Grow(r.buf, maxRecordSize)), record{}
	}
	return r.buf
}

func (r *recorder) reset() {
	buffer.Bytes.Put(r.buf)
	*r = recorder{}
}
