package queue

import (
	"cmp"
	"encoding/binary"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/vfs/memfs"
)

type noDefinitions struct{}

func (noDefinitions) Apply([]byte) error { return nil }

func (noDefinitions) Snapshot(cut func()) ([]byte, error) {
	cut()
	return nil, nil
}

// bench is one durable queue on a store that pages early.
type bench struct {
	t        rapid.TB
	dir      *memfs.FS
	settings Settings
	store    *Store
	q        *Queue

	mu     sync.Mutex
	deaths []death
}

type death struct {
	id  int
	why Reason
	at  time.Time
}

func newBench(t rapid.TB, settings Settings) *bench {
	b := &bench{t: t, dir: memfs.New(), settings: settings}
	b.settings.Forwarder = b
	b.open()
	return b
}

func (b *bench) must(err error) {
	if err != nil {
		b.t.Helper()
		b.t.Fatal(err)
	}
}

func (b *bench) open() {
	b.store = NewStore(Config{FS: b.dir, Logger: slog.New(slog.DiscardHandler), FileSize: 32 << 10, QueueMemory: 8 << 10})
	b.must(b.store.Recover(noDefinitions{}))
	b.q = b.store.Queue(1, true)
	b.q.Configure(b.settings)
	b.must(b.store.Start())
}

func (b *bench) close() { b.must(b.store.Close()) }

func (b *bench) restart(crash bool) {
	synctest.Wait()
	if crash {
		b.must(b.store.journal.Sync(b.store.journal.Next() - 1))
		b.dir.Stop()
	}
	b.close()
	b.dir = b.dir.AfterKill()
	b.open()
}

func (b *bench) Forward(_ *Batch, m message.Message, why Reason) (Publish, []*Queue, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.deaths = append(b.deaths, death{idOf(m), why, time.Now()})
	return Publish{}, nil, false
}

func (b *bench) takeDeaths() []death {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	deaths := b.deaths
	b.deaths = nil
	return deaths
}

func idOf(m message.Message) int { return int(binary.BigEndian.Uint32(m.Body())) }

func (b *bench) add(batch *Batch, id, size int, p Publish) {
	body := make([]byte, size)
	binary.BigEndian.PutUint32(body, uint32(id))
	p.Message = batch.NewMessage(&message.Envelope{Properties: message.NoProperties()}, body)
	batch.Add(&p, []*Queue{b.q})
}

func (b *bench) settle(seq Seq, outcome Outcome) {
	var batch Batch
	batch.Settle(b.q, nil, Run{seq, 1}, outcome)
	batch.Commit()
}

// modelled is a message as the simple model has it.
type modelled struct {
	id, size         int
	priority         uint8
	persistent       bool
	expires, retryAt int64
	returns          uint32
	delivered, out   bool
	seq              Seq
}

func (m *modelled) ready() bool { return !m.out && m.retryAt == 0 }

// machine runs a queue beside a list that is kept in order of delivery.
type machine struct {
	*bench
	list   []*modelled
	dead   map[int]Reason
	lastID int
}

func (m *machine) kill(victim *modelled, why Reason) {
	m.dead[victim.id] = why
	m.drop(func(other *modelled) bool { return other == victim })
}

func (m *machine) drop(chosen func(*modelled) bool) { m.list = slices.DeleteFunc(m.list, chosen) }

func (m *machine) filter(keep func(*modelled) bool) []*modelled {
	return slices.DeleteFunc(slices.Clone(m.list), func(e *modelled) bool { return !keep(e) })
}

func (m *machine) advance() {
	now := time.Now().UnixMilli()
	for _, e := range slices.Clone(m.list) {
		if e.retryAt <= now {
			e.retryAt = 0
		}
		if !e.out && e.expires != 0 && e.expires <= now {
			m.kill(e, Expired)
		}
	}
	for ready := m.filter((*modelled).ready); m.settings.MaxLength.exceededBy(int64(len(ready))); ready = m.filter((*modelled).ready) {
		m.kill(slices.MinFunc(ready, func(a, b *modelled) int { return cmp.Compare(a.priority, b.priority) }), MaxLength)
	}
}

func (m *machine) publish(t *rapid.T) {
	var batch Batch
	for range rapid.IntRange(1, 12).Draw(t, "count") {
		m.lastID++
		p := Publish{Priority: rapid.Uint8Range(0, 3).Draw(t, "priority"), Persistent: rapid.IntRange(0, 4).Draw(t, "mode") > 0}
		// With a length limit as well, which of the two strikes a paged-out message
		// first depends on the disk.
		if !m.settings.MaxLength.Set && rapid.Bool().Draw(t, "expires") {
			p.TTL = LimitOf(rapid.Int64Range(0, 300).Draw(t, "ttl"))
		}
		e := &modelled{id: m.lastID, size: rapid.SampledFrom([]int{4, 100, 3000}).Draw(t, "size"), persistent: p.Persistent}
		if e.priority = min(p.Priority, m.settings.MaxPriority); p.TTL.Set {
			e.expires = deadline(time.Now().UnixMilli(), p.TTL.Value)
		}
		m.add(&batch, e.id, e.size, p)
		m.list = append(m.list, e)
	}
	batch.Commit()
	slices.SortStableFunc(m.list, func(a, b *modelled) int { return cmp.Compare(b.priority, a.priority) })
}

func (m *machine) get(t *rapid.T) {
	d, _, err := m.q.Get(false)
	m.must(err)
	ready := m.filter((*modelled).ready)
	if (d.Message == nil) != (len(ready) == 0) {
		t.Fatalf("got a message: %v; %d are ready", d.Message != nil, len(ready))
	}
	if len(ready) == 0 {
		return
	}
	e := ready[0]
	if idOf(d.Message) != e.id || d.Returns != e.returns || e.delivered && !d.Redelivered {
		t.Fatalf("got %d, redelivered %v, %d returns; want %+v", idOf(d.Message), d.Redelivered, d.Returns, *e)
	}
	e.delivered, e.out, e.seq = true, true, d.Seq
}

func (m *machine) settleOne(t *rapid.T) {
	out := m.filter(func(e *modelled) bool { return e.out })
	if len(out) == 0 {
		t.Skip("nothing is out")
	}
	e := out[rapid.IntRange(0, len(out)-1).Draw(t, "which")]
	outcome, now := rapid.SampledFrom([]Outcome{Acked, Refused, Failed, Returned}).Draw(t, "outcome"), time.Now().UnixMilli()
	if e.expires != 0 && e.expires <= now && m.settings.DeliveryLimit.exceededBy(int64(e.returns)+1) {
		outcome = Acked // either reason would be right
	}
	m.settle(e.seq, outcome)
	e.out, e.returns = false, e.returns+1
	switch {
	case outcome == Acked:
		m.drop(func(other *modelled) bool { return other == e })
	case outcome == Refused:
		m.kill(e, Rejected)
	case m.settings.DeliveryLimit.exceededBy(int64(e.returns)):
		m.kill(e, DeliveryLimit)
	case outcome == Failed && m.settings.Retry.Failed:
		e.retryAt = deadline(now, min(20*int64(e.returns), 50))
	}
}

func (m *machine) sleep(t *rapid.T) {
	for range rapid.IntRange(1, 100).Draw(t, "milliseconds") {
		time.Sleep(time.Millisecond)
		m.advance()
	}
}

func (m *machine) purge(t *rapid.T) {
	got, err := m.q.Purge()
	before := len(m.list)
	if m.drop(func(e *modelled) bool { return !e.out }); err != nil || int(got) != before-len(m.list) {
		t.Fatalf("purged %d, want %d: %v", got, before-len(m.list), err)
	}
}

func (m *machine) reboot(t *rapid.T) {
	m.restart(rapid.Bool().Draw(t, "crash"))
	m.drop(func(e *modelled) bool { return !e.persistent })
	for _, e := range m.list {
		e.out = false
	}
}

func (m *machine) compare(t *rapid.T) {
	m.advance()
	for _, d := range m.takeDeaths() {
		if why, ok := m.dead[d.id]; !ok || why != d.why {
			t.Fatalf("%d died of %v; expected: %v of %v", d.id, d.why, ok, why)
		}
		delete(m.dead, d.id)
	}
	if len(m.dead) > 0 {
		t.Fatalf("these should have died: %v", m.dead)
	}
	var want Stats
	for _, e := range m.list {
		switch want.Bytes += int64(e.size); {
		case e.out:
			want.Unacked++
		case e.retryAt != 0:
			want.Delayed++
		default:
			want.Ready++
			want.ReadyBytes += int64(e.size)
		}
	}
	got := m.q.Stats()
	if got.Memory, got.Oldest, got.Counters = 0, (time.Time{}), (Counters{}); got != want {
		t.Fatalf("stats are %+v, want %+v", got, want)
	}
}

func TestQueueAgreesWithASimpleModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			settings := Settings{
				MaxPriority:   rapid.Uint8Range(0, 2).Draw(t, "max priority"),
				DeliveryLimit: LimitOf(rapid.Int64Range(0, 5).Draw(t, "delivery limit")),
			}
			if rapid.Bool().Draw(t, "limited") {
				settings.MaxLength = LimitOf(rapid.Int64Range(0, 40).Draw(t, "max length"))
			} else if rapid.Bool().Draw(t, "retries") {
				settings.Retry = Retry{Failed: true, Min: 20, Max: 50}
			}
			m := &machine{bench: newBench(t, settings), dead: map[int]Reason{}}
			defer func() { m.close() }()
			t.Repeat(map[string]func(*rapid.T){
				"publish": m.publish, "publish more": m.publish, "get": m.get, "get more": m.get, "settle": m.settleOne,
				"settle more": m.settleOne, "sleep": m.sleep, "purge": m.purge, "restart": m.reboot, "": m.compare,
			})
		})
	})
}
