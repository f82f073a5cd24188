package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/warren/warren/queue/stream"
	"github.com/warren/warren/vhost"
)

// ledger writes to a compacted topic and to one with retention, and remembers what was confirmed.
type ledger struct {
	*simulation
	values []string          // by offset, which is the same in both topics
	table  map[string]string // the keys that are not deleted
}

func (s *simulation) ledger() *ledger {
	session, err := s.node(s.leader()).server.Broker().Session(vhost.Operator, "/")
	check(s.t, err)
	for name, configs := range map[string]map[string]string{
		"table":  {"segment.bytes": "4096", "cleanup.policy": "compact", "delete.retention.ms": "0"},
		"recent": {"segment.bytes": "4096", "retention.bytes": "10000"},
	} {
		_, err := session.CreateTopic(vhost.NewTopic{Name: name, Partitions: 1, Configs: configs})
		check(s.t, err)
	}
	return &ledger{simulation: s, table: map[string]string{}}
}

// write sends 200 records to each topic, and calls midway while some are in flight.
func (l *ledger) write(through int, midway func()) {
	client, err := kgo.NewClient(kgo.SeedBrokers(l.node(through).server.Addr(Kafka).String()),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.ProducerBatchMaxBytes(2048), kgo.ProducerBatchCompression(kgo.NoCompression()))
	check(l.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	const count = 200
	confirmed := make(chan error, 2*count)
	for i := range count {
		offset := int64(len(l.values))
		key, value := fmt.Sprint(l.random.IntN(30)), []byte(fmt.Sprintf("%0200d", offset))
		if l.table[key] = string(value); l.random.IntN(4) == 0 {
			value = nil
			delete(l.table, key)
		}
		l.values = append(l.values, string(value))
		for _, topic := range []string{"table", "recent"} {
			client.Produce(ctx, &kgo.Record{Topic: topic, Key: []byte(key), Value: value}, func(r *kgo.Record, err error) {
				if err == nil && r.Offset != offset {
					err = fmt.Errorf("record %d of %s was confirmed at %d", offset, topic, r.Offset)
				}
				confirmed <- err
			})
		}
		if i == count/2 {
			check(l.t, receive(l.t, confirmed))
			midway()
		}
	}
	for range 2*count - 1 {
		check(l.t, receive(l.t, confirmed))
	}
}

// replay checks every record of a node's copy, and returns their number and the table that they come to.
func (l *ledger) replay(q *vhost.Queue) (records int64, table map[string]string, err error) {
	table = map[string]string{}
	data, err := q.Read(nil, q.Bounds().Start, 1<<20, true)
	for len(data) > 0 && err == nil {
		batch, _ := stream.First(data)
		all, _ := batch.Records() // they are not compressed
		for r := new(stream.Record); all.Next(r); records++ {
			if table[string(r.Key)] = string(r.Value); r.Value == nil {
				delete(table, string(r.Key))
			}
			if string(r.Value) != l.values[r.Offset] {
				l.t.Fatalf("offset %d has %q", r.Offset, strings.TrimLeft(string(r.Value), "0"))
			}
		}
		data = data[len(batch):]
	}
	return records, table, err
}

// awaitAgreement waits until every node has applied retention and has compacted by itself.
func (l *ledger) awaitAgreement() {
	l.t.Helper()
	l.awaitWhole()
	end := int64(len(l.values))
	l.await("the copies to be trimmed and compacted", func() bool {
		var starts []int64
		for i := range l.size() {
			replica := l.node(i).server.host.replica.Load()
			if replica == nil || replica.VHost("/") == nil {
				return false
			}
			compacted, recent := replica.VHost("/").Queue("table"), replica.VHost("/").Queue("recent")
			if compacted == nil || recent == nil || compacted.Bounds().End != end || recent.Bounds().End != end {
				return false
			}
			kept, table, err := l.replay(compacted)
			if check(l.t, err); !maps.Equal(table, l.table) {
				l.t.Fatalf("node %d has the keys %v, want %v", i, slices.Sorted(maps.Keys(table)), slices.Sorted(maps.Keys(l.table)))
			}
			records, _, err := l.replay(recent)
			if !errors.Is(err, stream.ErrOutOfRange) { // retention has just moved on
				check(l.t, err)
			}
			bounds := recent.Bounds()
			if kept > 100 || records != end-bounds.Start || bounds.Bytes < 10000 || bounds.Bytes > 20000 {
				return false
			}
			starts = append(starts, bounds.Start)
		}
		return slices.Min(starts) == slices.Max(starts)
	})
}

func TestStreamsAgreeThroughARefillAndFailovers(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	l, first := s.ledger(), s.leader()
	behind, other := (first+1)%3, (first+2)%3
	l.write(first, func() {})
	l.awaitAgreement()

	l.write(first, func() { s.cutPower(behind) })
	s.outrun(s.confirming(first, "filler"))
	l.write(first, func() { s.start(behind) })
	l.awaitAgreement()

	// Only the node that was refilled has this write, so it is elected.
	s.cutPower(other)
	l.write(behind, func() {})
	l.write(behind, func() {
		s.cutPower(first)
		s.start(other)
	})
	if s.leader() != behind {
		t.Errorf("node %d leads", s.leader())
	}
	s.start(first)
	l.awaitAgreement()

	for i := range 3 {
		s.cutPower(i)
	}
	s.startAll()
	l.write(other, func() {})
	l.awaitAgreement()
}
