package stream

import (
	"bytes"
	"slices"
	"sync"
	"testing"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/vfs/memfs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func clone(r *Record) Record {
	return Record{r.Offset, r.Time, bytes.Clone(r.Key), bytes.Clone(r.Value), Headers{r.Headers.count, bytes.Clone(r.Headers.data)}}
}

func same(a, b Record) bool {
	identical := func(x, y []byte) bool { return bytes.Equal(x, y) && (x == nil) == (y == nil) }
	return a.Offset == b.Offset && a.Time == b.Time && identical(a.Key, b.Key) && identical(a.Value, b.Value) && bytes.Equal(a.Headers.data, b.Headers.data)
}

// headersOf takes names and values in turn.
func headersOf(pairs ...string) (h Headers) {
	for pair := range slices.Chunk(pairs, 2) {
		h.Add([]byte(pair[0]), []byte(pair[1]))
	}
	return h
}

// build returns a batch as a producer would send it.
func build(t testing.TB, c codec, records ...Record) Batch {
	t.Helper()
	var w Builder
	for i := range records {
		w.Add(&records[i])
	}
	b := w.Finish()
	if c == uncompressed {
		return b
	}
	packed, err := c.compress(nil, b[headerSize:])
	must(t, err)
	return withPayload(b, c, packed)
}

func withPayload(b Batch, c codec, payload []byte) Batch {
	b = slices.Concat(b[:headerSize], payload)
	be.PutUint16(b[atAttributes:], uint16(c))
	return b.finish()
}

// recordsOf checks batches as a Kafka client would, and returns their records and their end.
func recordsOf(t testing.TB, data []byte) (all []Record, end int64) {
	t.Helper()
	for len(data) > 0 {
		b, whole := First(data)
		if !whole || !b.intact() || b.int32(atSeal) != 0 || b.Base() < end {
			t.Fatalf("a bad batch after offset %d: %.61x", end, data)
		}
		records, err := b.Records()
		must(t, err)
		before := len(all)
		for r := new(Record); records.Next(r); {
			if all = append(all, clone(r)); r.Time > b.maxTime() || r.Offset >= b.End() {
				t.Fatalf("record %d at %d lies outside its batch", r.Offset, r.Time)
			}
		}
		if records.bad || int64(len(all)-before) != b.count() {
			t.Fatalf("batch %d announces %d records and has %d", b.Base(), b.count(), len(all)-before)
		}
		data, end = data[len(b):], b.End()
	}
	return all, end
}

type log = Log // since a test has a method of that name

// rig is a log with the least of an owner: a journal that syncs when it is told to.
type rig struct {
	testing.TB
	*log
	fs *memfs.FS

	mu            sync.Mutex
	logged, saved journal.Index
	waiters       []journal.Waiter
	damage        []vfs.Damage
}

func newRig(t testing.TB, change func(*Settings)) *rig {
	r := &rig{TB: t, fs: memfs.New()}
	s := Defaults()
	change(&s)
	r.boot(s, 0)
	return r
}

func (r *rig) boot(s Settings, last FileID) {
	dir := NewDir(r.fs, r, func(d vfs.Damage) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.damage = append(r.damage, d)
		return nil
	})
	must(r, dir.Scan(last))
	r.log = dir.NewLog()
	r.Configure(s)
}

func (r *rig) Durable(index journal.Index) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return index <= r.saved
}

func (r *rig) Notify(index journal.Index, w journal.Waiter) {
	r.mu.Lock()
	durable := index <= r.saved
	if w != nil && !durable {
		r.waiters = append(r.waiters, w)
	}
	if r.mu.Unlock(); w != nil && durable {
		w.Wake()
	}
}

func (r *rig) sync() {
	r.mu.Lock()
	woken := r.waiters
	r.saved, r.waiters = r.logged, nil
	r.mu.Unlock()
	for _, w := range woken {
		w.Wake()
	}
}

// add returns the batch as the journal would have it.
func (r *rig) add(b Batch) Batch {
	r.Add(b)
	entry := bytes.Clone(b)
	r.mu.Lock()
	r.logged++
	index := r.logged
	r.mu.Unlock()
	r.Logged(index)
	return entry
}

func (r *rig) checkpoint(now int64) *State {
	files, listed := r.dir.Files(), Listing{}
	state := r.Capture(now)
	r.sync()
	must(r, r.Complete(state, listed, now))
	must(r, r.dir.Sync(listed))
	must(r, r.fs.SyncDir())
	must(r, r.dir.Sweep(files, listed))
	return state
}

func (r *rig) compact(now int64) {
	for r.CompactionDue(now) {
		must(r, r.Compact(r.Context(), Compaction{Now: now, Freed: func(int64) {}}))
	}
}

// readFrom fetches as a Kafka client does.
func (r *rig) readFrom(offset int64, limit int) (all []Record) {
	r.Helper()
	for offset < r.Bounds().End {
		const prefix = "kept"
		data, err := r.Read([]byte(prefix), offset, limit, true)
		must(r, err)
		records, end := recordsOf(r, data[len(prefix):])
		if first, _ := First(data[len(prefix):]); end <= offset || string(data[:len(prefix)]) != prefix || len(data)-len(prefix) > max(limit, len(first)) {
			r.Fatalf("a read of %d bytes at %d gave %d up to %d", limit, offset, len(data), end)
		}
		all = append(all, slices.DeleteFunc(records, func(r Record) bool { return r.Offset < offset })...)
		offset = end
	}
	return all
}
