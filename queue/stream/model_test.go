package stream

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

var seeds = flag.Int("seeds", 20, "how many seeds the model test runs")

// model is what a log should hold, as a plain list.
type model struct {
	*rig
	random *rand.Rand
	now    int64
	large  bool // values are, so that segments have an index

	written       []Record // by offset
	from, synced  int64
	deletedAt     map[int64]int64 // when each tombstone was written
	state         []byte
	lastFile      FileID
	journal       []func(*Log) // since the state
	syncedEntries int
}

func TestLogAgainstAModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &model{random: rand.New(rand.NewPCG(uint64(seed), 0)), now: 1e6, large: seed%10 >= 8, deletedAt: map[int64]int64{}}
			m.rig = newRig(t, func(s *Settings) {
				s.SegmentBytes, s.SegmentAge, s.Compact, s.TombstoneAge = 1<<m.random.IntN(13), 3000, seed%2 == 1, 2000
				if m.large {
					s.SegmentBytes, s.SegmentAge = 1<<20, -1
				} else if seed%3 == 0 {
					s.MaxBytes, s.MaxAge = 5000, 8000
				}
			})
			for range 200 {
				m.step()
			}
			m.checkRead(m.from)
			if m.settings.Compact {
				m.checkFullCompaction()
			}
			if must(t, m.Verify()); len(m.damage) > 0 {
				t.Fatalf("damage: %v", m.damage)
			}
			if m.save(); len(m.dir.Files()) != len(m.segments) {
				t.Fatalf("%d files for %d segments", len(m.dir.Files()), len(m.segments))
			}
		})
	}
}

func (m *model) step() {
	switch roll := m.random.IntN(100); {
	case roll < 50:
		m.append()
	case roll < 60:
		m.syncAll()
	case roll < 66:
		must(m, m.Flush(m.now))
	case roll < 76:
		m.tend()
	case roll < 78:
		m.trim(m.from + m.random.Int64N(1+(m.synced-m.from)/3))
	case roll < 82:
		m.save()
	case roll < 85:
		m.cutPower()
	case roll < 93:
		m.checkRead(m.from + m.random.Int64N(1+m.synced-m.from))
	default:
		m.checkTimes()
	}
	if b := m.Bounds(); b.Start != m.from || b.End != m.synced {
		m.Fatalf("bounds %+v, want %d to %d", b, m.from, m.synced)
	}
}

func (m *model) append() {
	records := make([]Record, 1+m.random.IntN(6))
	for i := range records {
		r := &records[i]
		r.Offset, r.Time, r.Key = int64(len(m.written)+i), m.now-m.random.Int64N(1500), fmt.Append(nil, m.random.IntN(12))
		if m.random.IntN(6) == 0 {
			m.deletedAt[r.Offset] = m.now
		} else if r.Value = fmt.Append(nil, m.random.Uint64()); m.large {
			r.Value = bytes.Repeat(r.Value, m.random.IntN(1500))
		}
		if m.random.IntN(4) == 0 {
			r.Headers = headersOf("trace", fmt.Sprint(r.Offset))
		}
	}
	c := codec(m.random.IntN(5))
	if m.large || m.random.IntN(2) == 0 {
		c = uncompressed
	}
	b, err := Accept(build(m, c, records...), &m.settings, m.now)
	must(m, err)
	entry := m.add(b)
	m.written, m.journal = append(m.written, records...), append(m.journal, func(l *Log) { l.Replay(entry) })
}

func (m *model) syncAll() {
	m.sync()
	m.synced, m.syncedEntries = int64(len(m.written)), len(m.journal)
}

func (m *model) trim(before int64) {
	m.Trim(before)
	m.from, m.journal = before, append(m.journal, func(l *Log) { l.Trim(before) })
	m.syncAll()
}

func (m *model) tend() {
	if m.now += m.random.Int64N(1500); m.RollDue(m.now) {
		must(m, m.Roll(m.now))
	}
	if start, due := m.Expired(m.now); due {
		m.checkExpiry(start)
		m.trim(start)
	}
	m.cleaning.maxKeys = 3 + m.random.IntN(20)
	m.compact(m.now)
}

// checkExpiry checks that each record below start is too old, or has enough bytes after it.
func (m *model) checkExpiry(start int64) {
	for _, r := range m.readFrom(m.from, 1<<20) {
		if r.Offset >= start || exceeds(m.now-r.Time, m.settings.MaxAge) {
			continue
		}
		after := m.tailSize
		for _, s := range m.segments[m.search(r.Offset)+1:] {
			after += s.Size
		}
		if !exceeds(after+1, m.settings.MaxBytes) {
			m.Fatalf("retention takes record %d, which is young and has %d bytes after it", r.Offset, after)
		}
	}
}

func (m *model) save() {
	var err error
	m.state, err = cbor.Marshal(m.checkpoint(m.now))
	must(m, err)
	m.lastFile, m.journal = m.dir.Last(), nil
	m.syncAll()
}

func (m *model) cutPower() {
	m.fs, m.waiters, m.saved = m.fs.AfterPowerCut(m.random), nil, m.logged
	if m.boot(m.settings, m.lastFile); m.state != nil {
		state := new(State)
		must(m, cbor.Unmarshal(m.state, state))
		m.Restore(state)
	}
	m.journal, m.written = m.journal[:m.syncedEntries], m.written[:m.synced]
	for _, entry := range m.journal {
		entry(m.log)
	}
}

// checkRead checks that only compaction leaves records out, and only those that it may.
func (m *model) checkRead(from int64) []Record {
	got := m.readFrom(from, 1<<(4+m.random.IntN(17)))
	rest, lastPresent := got, map[string]int64{}
	for _, r := range got {
		lastPresent[string(r.Key)] = r.Offset + 1
	}
	for i, want := range m.written[from:m.synced] {
		if len(rest) > 0 && rest[0].Offset == want.Offset {
			if !same(rest[0], want) {
				m.Fatalf("got %.200v, want %.200v", rest[0], want)
			}
			rest = rest[1:]
			continue
		}
		superseded := slices.ContainsFunc(m.written[from+int64(i)+1:m.synced], func(r Record) bool { return bytes.Equal(r.Key, want.Key) })
		spent := want.Value == nil && m.now-m.deletedAt[want.Offset] > m.settings.TombstoneAge
		if !m.settings.Compact || !superseded && !spent {
			m.Fatalf("record %d is missing", want.Offset)
		}
		if last := lastPresent[string(want.Key)]; !superseded && last > 0 {
			m.Fatalf("the tombstone %d is gone, and record %d of its key is not", want.Offset, last-1)
		}
	}
	if len(rest) > 0 {
		m.Fatalf("record %d is repeated or not durable", rest[0].Offset)
	}
	return got
}

func (m *model) checkTimes() {
	kept, time := m.checkRead(m.from), m.now-m.random.Int64N(10_000)
	first := func(time int64) [2]int64 {
		if at := slices.IndexFunc(kept, func(r Record) bool { return r.Time >= time }); at >= 0 {
			return [2]int64{kept[at].Offset, kept[at].Time}
		}
		return [2]int64{-1, -1}
	}
	offset, at, err := m.OffsetAt(time)
	if must(m, err); [2]int64{offset, at} != first(time) {
		m.Fatalf("at time %d: offset %d of time %d, want %v", time, offset, at, first(time))
	}
	var newest int64
	for _, r := range kept {
		newest = max(newest, r.Time)
	}
	offset, at, err = m.Newest()
	if must(m, err); [2]int64{offset, at} != first(newest) {
		m.Fatalf("newest: offset %d of time %d, want %v", offset, at, first(newest))
	}
	if records := m.Usage().Records; !m.settings.Compact && records != int64(len(m.written))-m.from {
		m.Fatalf("it counts %d records from %d to %d", records, m.from, len(m.written))
	}
}

// checkFullCompaction checks that in the end each key is there once, and no tombstone.
func (m *model) checkFullCompaction() {
	m.syncAll()
	must(m, m.flush(m.synced, m.now, true))
	m.cleaning.maxKeys = 0
	must(m, m.Compact(m.Context(), Compaction{Now: m.now, Freed: func(int64) {}}))
	m.now += m.settings.TombstoneAge + 1
	m.compact(m.now)
	seen := map[string]bool{}
	for _, r := range m.checkRead(m.from) {
		if seen[string(r.Key)] || r.Value == nil {
			m.Fatalf("compaction left record %d", r.Offset)
		}
		seen[string(r.Key)] = true
	}
}
