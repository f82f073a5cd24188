package queue

import (
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/queue/stream"
)

// retained is what a queue that is a stream has in place of lanes. The queue's
// lock guards it, and orders the changes to its log.
type retained struct {
	log      *stream.Log // never changes
	settings *stream.Settings
	arrival  int64 // of the latest AMQP message, which no later one precedes
}

// retain makes q a stream, before any client can know of it.
func (q *Queue) retain() *retained {
	if q.stream == nil {
		q.stream = &retained{log: q.store.streamFiles.NewLog(), settings: new(stream.Defaults())}
		q.store.mu.Lock()
		defer q.store.mu.Unlock()
		q.store.streams[q.id] = q
	}
	return q.stream
}

// IsStream reports whether q keeps its messages after they are read. Only then
// may the other methods of this file be called.
func (q *Queue) IsStream() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stream != nil
}

// accountTail brings the queue's memory up to date with that of its log.
func (q *Queue) accountTail() {
	if q.resident = 0; !q.deleted {
		q.resident = q.stream.log.Usage().Memory
	}
}

// addBatch adds a batch that will be at a position after the entry's records.
func (q *Queue) addBatch(b stream.Batch, position int) {
	q.stream.log.Add(b)
	q.log.add(q.id, record{opAppend, Seq(b.Base()), uint64(position), q.stream.arrival})
	q.count().Published += uint64(b.End() - b.Base())
	q.lastSize = int32(len(b))
	q.accountTail()
}

// trimLog drops the records below an offset.
func (q *Queue) trimLog(before int64) {
	q.log.add(q.id, record{op: opTrim, seq: Seq(before)})
	q.store.noteGarbage(q.stream.log.Trim(before))
}

func (q *Queue) replayStream(r record, blob []byte) error {
	s := q.retain()
	if r.op == opTrim {
		q.trimLog(int64(r.seq))
		return nil
	}
	b, ok := stream.First(blob[min(r.n, uint64(len(blob))):])
	if !ok || b.Base() != int64(r.seq) {
		return errBadRecord
	}
	s.log.Replay(b)
	s.arrival = r.time
	q.accountTail()
	return nil
}

func (s *retained) admits(it *item) bool { return !it.excess && s.settings.Admits(it.Message) }

// appendMessage adds a message to the batch that the commit is making for a stream.
func (c *commit) appendMessage(p *part, it *item) {
	q, s := p.q, p.q.stream
	if !c.moving && !s.admits(it) {
		it.refused, c.Receipt.Refused = true, true
		q.count().Refused++
		return
	}
	if c.encoder == nil {
		c.encoder = stream.NewEncoder(s.settings, len(p.steps))
	}
	s.arrival = max(s.arrival, it.Message.Time())
	if c.encoder.Add(it.Message, s.arrival); c.encoder.Full() {
		c.finishBatch(q)
	}
}

func (c *commit) finishBatch(q *Queue) {
	if c.encoder.Size() > 0 {
		b := c.encoder.Finish()
		q.addBatch(b, c.blobSize)
		c.messages, c.blobSize = append(c.messages, b), c.blobSize+len(b)
	}
}

// vetAppends stops a move at the first message that a stream would refuse.
func (c *commit) vetAppends(p *part) {
	for _, s := range p.steps {
		if it := &c.items[s.items-1]; int(s.items) <= c.limit && s.kind == published && !it.skipped && !p.q.stream.admits(it) {
			c.limit, c.full = int(s.items)-1, p.q
		}
	}
}

// Appended says where a batch went.
type Appended struct {
	Offset int64         // of its first record
	Start  int64         // of the stream
	Time   int64         // that the broker gave it, or -1
	Index  journal.Index // it is safe once this is durable
}

// Append checks and stores one batch as a Kafka producer sent it, or answers as
// before if it is an idempotent producer's repeat. It does not keep data, and
// waits only if the disk is far behind.
func (q *Queue) Append(data []byte) (Appended, error) {
	q.mu.Lock()
	settings := q.stream.settings
	q.mu.Unlock()
	b, err := stream.Accept(data, settings, time.Now().UnixMilli())
	if err != nil {
		return Appended{}, err
	}
	q.mu.Lock()
	a, err := q.appendAccepted(b)
	pressed := q.resident > 2*q.share()
	q.unlock()
	if err == nil {
		q.store.throttle(pressed, true)
	}
	return a, err
}

func (q *Queue) appendAccepted(b stream.Batch) (Appended, error) {
	log, j := q.stream.log, q.store.journal
	stored, repeated, err := log.Vet(b)
	if q.deleted {
		err = ErrDeleted
	}
	if err != nil || repeated {
		buffer.Bytes.Put(b)
		// The first may still be on its way to the disk.
		return Appended{stored.Offset, log.Bounds().Start, stored.Time, j.Next() - 1}, err
	}
	q.addBatch(b, 0)
	stored = b.Stored()
	index := q.flushWith(b)
	log.Logged(index)
	return Appended{stored.Offset, log.Bounds().Start, stored.Time, index}, nil
}

// Bounds returns what the stream holds.
func (q *Queue) Bounds() stream.Bounds { return q.stream.log.Bounds() }

// Read is [stream.Log.Read].
func (q *Queue) Read(dst []byte, offset int64, limit int, atLeastOne bool) ([]byte, error) {
	dst, err := q.stream.log.Read(dst, offset, limit, atLeastOne)
	return dst, explainClosed(err)
}

func explainClosed(err error) error {
	if errors.Is(err, stream.ErrClosed) {
		return ErrDeleted
	}
	return err
}

// Await wakes w once, when the stream's end is beyond offset or it is deleted.
func (q *Queue) Await(offset int64, w journal.Waiter) (cancel func()) {
	return q.stream.log.Await(offset, w)
}

// OffsetAt is [stream.Log.OffsetAt].
func (q *Queue) OffsetAt(time int64) (offset, at int64, err error) {
	offset, at, err = q.stream.log.OffsetAt(time)
	return offset, at, explainClosed(err)
}

// Newest is [stream.Log.Newest].
func (q *Queue) Newest() (offset, at int64, err error) {
	offset, at, err = q.stream.log.Newest()
	return offset, at, explainClosed(err)
}

// Latest returns the offset of the stream's last batch and the one after it, once
// that is durable. Until then another leader could give them to later messages.
func (q *Queue) Latest() (batch, next int64, err error) {
	q.mu.Lock()
	u, index := q.stream.log.Usage(), q.store.journal.Next()-1
	q.mu.Unlock()
	if u.Next > q.Bounds().End {
		err = q.store.journal.Sync(index)
	}
	return u.LastBatch, u.Next, err
}

// Trim drops the records below an offset, and returns the stream's start once
// that is durable.
func (q *Queue) Trim(before int64) (start int64, err error) {
	q.mu.Lock()
	bounds := q.Bounds()
	if q.deleted {
		err = ErrDeleted
	} else if before < 0 || before > bounds.End {
		err = fmt.Errorf("%w: %d is not from 0 to %d", stream.ErrOutOfRange, before, bounds.End)
	}
	if err != nil {
		q.unlock()
		return bounds.Start, err
	}
	start = max(before, bounds.Start)
	q.trimLog(start)
	index := q.flush()
	q.unlock()
	return start, q.store.journal.Sync(index)
}

func (q *Queue) streamStats() Stats {
	s := Stats{Memory: q.resident, Consumers: len(q.consumers)}
	if u := q.stream.log.Usage(); !q.deleted {
		s.Ready, s.ReadyBytes, s.Bytes = u.Records, u.Bytes, u.Bytes
	}
	if q.counters != nil {
		s.Counters = *q.counters
	}
	return s
}

// browseSize is about how many bytes of messages one call of [Queue.Browse] reads.
const browseSize = 256 << 10

func (q *Queue) browseStream(from Seq, limit int) (entries []Entry, next Seq, err error) {
	if from >= Start {
		from = 0
	}
	reader := q.stream.log.NewReader(stream.Reading{Offset: int64(from)}, browseSize)
	defer reader.Release()
	for atEnd := false; len(entries) == 0 && !atEnd && err == nil; {
		var rest stream.Messages // which the entries keep
		for rest, atEnd, err = reader.Read(); len(rest) > 0 && len(entries) < max(limit, 1); {
			var (
				offset int64
				e      Entry
			)
			offset, e.Message, rest = rest.Cut()
			e.Seq, from = Seq(offset), Seq(offset+1)
			entries = append(entries, e)
		}
	}
	return entries, from, explainClosed(err)
}
