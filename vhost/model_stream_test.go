package vhost

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"testing/synctest"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/queue/stream"
)

// The model has a stream that retention trims, and one that is compacted.
const (
	trimmed, compacted = "trimmed", "compacted"
	retainedBytes      = 6000
	modelGroup         = "readers"
	inFlight           = 5 // batches of an idempotent producer
)

var modelStreams = []string{trimmed, compacted}

// entry is a record that was written to a stream. Its place in the list is its offset.
type entry struct {
	id        int
	key       string
	tombstone bool
	written   event
}

// sentBatch is one that the idempotent producer may send again.
type sentBatch struct {
	data    []byte
	entries []entry
	offset  int64
}

// mark is a number that was set, of which the last that is sure or a later one survives.
type mark struct {
	value int64
	set   event
}

type marks []*mark

func (ms marks) allows(value int64) bool {
	for _, m := range slices.Backward(ms) {
		if m.value == value || m.set.sure {
			return m.value == value
		}
	}
	return false
}

type logModel struct {
	entries  []*entry
	sent     []sentBatch
	sequence uint32
	starts   marks // that have been seen; retention may have gone further
	asked    int64 // the highest start that was asked for
	commits  marks
}

func newLogModels() map[string]*logModel {
	logs := map[string]*logModel{}
	for _, name := range modelStreams {
		logs[name] = &logModel{commits: marks{{-1, event{sure: true}}}}
	}
	return logs
}

func (l *logModel) events() (all []*event) {
	for _, e := range l.entries {
		all = append(all, &e.written)
	}
	for _, m := range slices.Concat(l.starts, l.commits) {
		all = append(all, &m.set)
	}
	return all
}

// declareStreams makes those that no earlier life has made.
func (m *model) declareStreams() error {
	for i, configs := range []map[string]string{
		{"retention.bytes": strconv.Itoa(retainedBytes), "retention.ms": "-1", "segment.bytes": "1500"},
		{"cleanup.policy": "compact", "delete.retention.ms": "5000", "segment.bytes": "1024"},
	} {
		name := modelStreams[i]
		if m.vhost.Queue(name) != nil {
			continue
		} else if len(m.logs[name].entries) > 0 {
			return violation("the stream %s is gone", name)
		}
		if _, err := m.CreateTopic(NewTopic{Name: name, Partitions: 1, Configs: configs}); err != nil {
			return err
		}
	}
	return nil
}

func (m *model) streamStep() error {
	name := pick(m.random, modelStreams...)
	l, q := m.logs[name], m.vhost.Queue(name)
	switch roll := m.random.IntN(20); {
	case roll < 11:
		return m.produce(l, q)
	case roll < 15:
		return m.replay(l, q)
	case roll < 19:
		offset := m.random.Int64N(1000)
		err := m.CommitOffsets(modelGroup, []Commit{{Stream: q, Offset: offset}})
		l.commits = append(l.commits, &mark{offset, event{asked: true, index: m.Store().Fence()}})
		if err != nil {
			l.commits[len(l.commits)-1].set = eventAfter(err)
		}
		return err
	}
	bounds := q.Bounds()
	before := bounds.Start + m.random.Int64N(1+(bounds.End-bounds.Start)/4)
	_, err := q.Trim(before)
	l.starts, l.asked = append(l.starts, &mark{before, eventAfter(err)}), max(l.asked, before)
	return err
}

func (m *model) newEntry() entry {
	m.lastID++
	return entry{id: m.lastID, key: strconv.Itoa(m.random.IntN(8)), tombstone: m.random.IntN(6) == 0}
}

func (e *entry) value() []byte {
	if e.tombstone {
		return nil
	}
	return body(e.id, 10+e.id%7*40)
}

// addRecord adds a publish to a stream, and returns its entry.
func (m *model) addRecord(batch *queue.Batch) (*entry, error) {
	name, e := pick(m.random, modelStreams...), new(m.newEntry())
	m.logs[name].entries = append(m.logs[name].entries, e)
	headers := field.Table(nil).Append("x-kafka-key", field.String(e.key)).Append("x-kafka-null", field.Bool(e.tombstone))
	return e, m.add(batch, "", name, message.NoProperties().With(message.Headers, headers), e.value())
}

// kafkaBatch returns entries as an idempotent producer sends them.
func kafkaBatch(entries []entry, sequence uint32) []byte {
	var w stream.Builder
	for _, e := range entries {
		w.Add(&stream.Record{Time: 1, Key: []byte(e.key), Value: e.value()})
	}
	const atCRC, atAttributes, atProducer, atSequence = 17, 21, 43, 53
	data := w.Finish()
	clear(data[atProducer:atSequence])
	binary.BigEndian.PutUint32(data[atSequence:], sequence)
	binary.BigEndian.PutUint32(data[atCRC:], crc32.Checksum(data[atAttributes:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

func (m *model) produce(l *logModel, q *Queue) error {
	// A producer sends no more while the batch that it would forget is unanswered.
	if len(l.sent) == inFlight {
		if err := m.Store().Journal().Sync(l.entries[l.sent[0].offset].written.index); err != nil {
			return err
		}
		l.sent = l.sent[1:]
	}
	batch := sentBatch{offset: int64(len(l.entries))}
	for range 1 + m.random.IntN(4) {
		batch.entries = append(batch.entries, m.newEntry())
	}
	batch.data = kafkaBatch(batch.entries, l.sequence)
	l.sent, l.sequence = append(l.sent, batch), l.sequence+uint32(len(batch.entries))
	if err := l.send(q, &l.sent[len(l.sent)-1]); err != nil || m.random.IntN(4) > 0 {
		return err
	}
	return l.send(q, &l.sent[m.random.IntN(len(l.sent))])
}

// send has the batch stored at the end of the stream, unless it is there already.
func (l *logModel) send(q *Queue, b *sentBatch) error {
	a, err := q.Append(b.data)
	if end := int64(len(l.entries)); b.offset < 0 || b.offset == end {
		b.offset = end
		for _, e := range b.entries {
			l.entries = append(l.entries, &e)
		}
	}
	if err != nil || a.Offset != b.offset {
		return violation("%s stored a batch at %d, want %d (%v)", q.def.Name, a.Offset, b.offset, err)
	}
	for _, e := range l.entries[b.offset:][:len(b.entries)] {
		if !e.written.sure {
			e.written = event{asked: true, index: a.Index}
		}
	}
	return nil
}

func (l *logModel) check(q *Queue, d *queue.Delivery) (*entry, error) {
	key, _ := d.Message.Properties().Headers().Get("x-kafka-key").Text()
	if int(d.Seq) < len(l.entries) {
		if e := l.entries[d.Seq]; key == e.key && bytes.Equal(d.Message.Body(), e.value()) {
			return e, nil
		}
	}
	return nil, violation("%s has a record at %d that was never written there: %.40x", q.def.Name, d.Seq, d.Message.Body())
}

// replay consumes from near the end. Whatever a reader has seen has to survive.
func (m *model) replay(l *logModel, q *Queue) (err error) {
	from := field.Table(nil).Append("x-stream-offset", field.Int(int64(len(l.entries)-m.random.IntN(20))))
	c, err := m.Consume(q.def.Name, queue.Subscription{Prefetch: 100, Waiter: nobody{}}, from)
	if err != nil {
		return err
	}
	defer c.Cancel()
	synctest.Wait()
	c.Pull(1<<20, func(d *queue.Delivery) int {
		e, failure := l.check(q, d)
		if err = errors.Join(err, failure); e != nil {
			e.written.sure = true
		}
		return len(d.Message)
	})
	start := q.Bounds().Start
	l.starts = append(l.starts, &mark{start, event{asked: true, index: m.Store().Journal().Next() - 1}})
	return err
}

// surveyStream returns the offsets that a stream has.
func (m *model) surveyStream(name string) (present map[int64]bool, err error) {
	q := m.vhost.Queue(name)
	found, err := browse(q)
	present = map[int64]bool{}
	for i := 0; i < len(found) && err == nil; i++ {
		if present[int64(found[i].Seq)] {
			return nil, violation("%s has %d twice", name, found[i].Seq)
		}
		present[int64(found[i].Seq)] = true
		_, err = m.logs[name].check(q, &found[i].Delivery)
	}
	return present, err
}

// verifyStream checks a recovered stream, then makes the model say what was found.
func (m *model) verifyStream(name string, present map[int64]bool) error {
	l, q := m.logs[name], m.vhost.Queue(name)
	b, committed := q.Bounds(), q.Committed(modelGroup).Offset
	switch {
	case b.End > int64(len(l.entries)) || slices.ContainsFunc(l.entries[b.End:], func(e *entry) bool { return e.written.sure }):
		return violation("%s ends at %d, of %d that were written", name, b.End, len(l.entries))
	case slices.ContainsFunc(l.starts, func(s *mark) bool { return s.set.sure && s.value > b.Start }):
		return violation("%s starts at %d again", name, b.Start)
	case b.Start > l.asked && (name == compacted || b.Bytes < retainedBytes):
		return violation("%s starts at %d with only %d bytes", name, b.Start, b.Bytes)
	case !l.commits.allows(committed):
		return violation("the offset %d in %s was never committed, or has been replaced", committed, name)
	}
	for _, e := range l.entries[:b.End] {
		e.written = event{asked: true, sure: true}
	}
	l.entries, l.starts, l.commits = l.entries[:b.End], marks{{b.Start, event{sure: true}}}, marks{{committed, event{sure: true}}}
	for i := range l.sent {
		if l.sent[i].offset >= b.End {
			l.sent[i].offset = -1
		}
	}
	if err := l.verifyRecords(b.Start, present, name == compacted); err != nil {
		return violation("%s: %v", name, err)
	}
	return nil
}

// verifyRecords checks that only compaction has left any out, and that it has
// changed no key's last value.
func (l *logModel) verifyRecords(start int64, present map[int64]bool, compacted bool) error {
	superseded, deleted := map[string]bool{}, map[string]bool{}
	for offset := int64(len(l.entries)) - 1; offset >= start; offset-- {
		e := l.entries[offset]
		switch {
		case present[offset] && deleted[e.key]:
			return fmt.Errorf("record %d has outlived its tombstone", offset)
		case !present[offset] && (!compacted || !superseded[e.key] && !e.tombstone):
			return fmt.Errorf("record %d is lost", offset)
		}
		deleted[e.key] = deleted[e.key] || !superseded[e.key] && !present[offset]
		superseded[e.key] = true
	}
	return nil
}

// retryProducers sends again what was in flight. Only what was lost may be stored.
func (m *model) retryProducers() error {
	for _, name := range modelStreams {
		for l, i := m.logs[name], 0; i < len(l.sent); i++ {
			if err := l.send(m.vhost.Queue(name), &l.sent[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
