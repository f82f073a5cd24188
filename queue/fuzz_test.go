package queue

import (
	"bytes"
	"slices"
	"testing"

	"github.com/warren/warren/internal/message"
)

func sample(id byte) message.Message {
	return message.New(&message.Envelope{Key: []byte("key"), Properties: message.NoProperties()}, bytes.Repeat([]byte{id}, 20))
}

// Whatever is written over a block in a segment, a message is right or missing.
func FuzzExtent(f *testing.F) {
	q := NewStore(Config{}).Queue(1, false)
	var b *block
	for id := range 5 {
		b, _ = q.enqueue(Seq(id), sample(byte(id)), false, false, 0)
	}
	encoded, e := appendBlock(nil, q.id, b)
	f.Add(uint16(0), uint16(0), []byte{})
	f.Add(uint16(120), uint16(30), []byte("junk"))
	f.Fuzz(func(t *testing.T, at, cut uint16, junk []byte) {
		changed := slices.Clone(encoded)
		copy(changed[int(at)%len(changed):], junk)
		changed = changed[:len(changed)-int(cut)%len(changed)]
		split := min(len(changed), e.indexSize())
		slots, _, _ := parseIndex(changed[:split], e, q.id, 0)
		for id, s := range slots {
			m := checked(changed[split:], 0, s)
			if intact := bytes.Equal(changed, encoded); (m != nil || intact) && !bytes.Equal(m, sample(byte(id))) {
				t.Fatalf("message %d reads as %x", id, m)
			}
		}
	})
}

// Whatever records an entry holds, replaying them leaves totals that add up.
func FuzzRecords(f *testing.F) {
	var records []byte
	for _, r := range []record{
		{op: opQueue, n: 1}, {op: opEnqueue}, {op: opEnqueue, seq: 2, time: 5}, {op: opEnqueue, seq: 3}, {op: opMark, seq: 9},
		{op: opRequeue, seq: 2, n: 1, time: 7}, {op: opDoom, seq: 3, n: 1}, {op: opRemove, n: 1}, {op: opQueue, n: 2}, {op: opDrop}, {op: opDefine},
	} {
		records = r.appendTo(records)
	}
	f.Add(slices.Concat(le.AppendUint32(nil, uint32(len(records))), records, []byte(sample(1))))
	f.Fuzz(func(t *testing.T, payload []byte) {
		s := NewStore(Config{QueueMemory: 1 << 40, Memory: 1 << 40})
		s.definitions = noDefinitions{}
		if (&replayer{Store: s}).Apply(1, payload) != nil {
			return
		}
		for _, q := range s.allQueues() {
			if err := q.recount(); err != nil {
				t.Fatal(err)
			}
			if stats := q.Stats(); stats.Unacked != 0 || stats.Delayed < 0 || stats.ReadyBytes > stats.Bytes {
				t.Fatalf("stats are %+v", stats)
			}
		}
	})
}
