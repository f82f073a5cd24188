package queue

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/vfs/memfs"
)

// onTime reports whether something took its wait, give or take the rounding.
func onTime(start, end time.Time, wait time.Duration) bool {
	late := end.Sub(start) - wait
	return 0 <= late && late <= time.Millisecond
}

func TestShorterTTLWins(t *testing.T) {
	for name, tc := range map[string]struct {
		queue, message Limit
		want           time.Duration
	}{
		"queue is shorter":   {LimitOf(2000), LimitOf(60_000), 2 * time.Second},
		"message is shorter": {LimitOf(60_000), LimitOf(1000), time.Second},
		"message alone":      {Limit{}, LimitOf(3000), 3 * time.Second},
		"zero":               {LimitOf(0), Limit{}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, Settings{TTL: tc.queue})
			defer b.close()
			var batch Batch
			b.add(&batch, 1, 4, Publish{TTL: tc.message})
			start := time.Now()
			batch.Commit()
			time.Sleep(time.Minute)
			if deaths := b.takeDeaths(); len(deaths) != 1 || !onTime(start, deaths[0].at, tc.want) {
				t.Errorf("%s: deaths %v, want one after %v", name, deaths, tc.want)
			}
		})
	}
}

func TestPagedOutMessagesExpireOnTimeAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Settings{})
		defer func() { b.close() }()
		random, start := rand.New(rand.NewPCG(1, 2)), time.Now()
		ttls := make([]int64, 3000)
		for id := range ttls {
			var batch Batch
			ttls[id] = 1000 + random.Int64N(5000)
			b.add(&batch, id, 200, Publish{TTL: LimitOf(ttls[id]), Persistent: true})
			batch.Commit()
		}
		synctest.Wait()
		if memory := b.q.Stats().Memory; memory > 100<<10 {
			t.Fatalf("%d bytes are still in memory", memory)
		}
		time.Sleep(3 * time.Second)
		b.restart(true)
		reads := 0
		b.dir.SetHook(func(op memfs.Op, _ string) error {
			if op == memfs.Read {
				reads++
			}
			return nil
		})
		time.Sleep(4 * time.Second)
		b.dir.SetHook(nil)
		if due := len(ttls) * 3 / 5; reads > due*5/4 {
			t.Errorf("%d reads for about %d scattered deadlines", reads, due)
		}
		deaths := b.takeDeaths()
		if len(deaths) != len(ttls) {
			t.Fatalf("%d of %d expired", len(deaths), len(ttls))
		}
		for _, d := range deaths {
			if ttl := time.Duration(ttls[d.id]) * time.Millisecond; !onTime(start, d.at, ttl) {
				t.Fatalf("%d expired after %v, want %v", d.id, d.at.Sub(start), ttl)
			}
		}
	})
}

func TestOverdueDelaysAreReleasedInOrderOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Settings{Delays: true})
		defer func() { b.close() }()
		random := rand.New(rand.NewPCG(3, 4))
		delays := make([]int64, 2000)
		for id := range delays {
			var batch Batch
			delays[id] = 1000 + random.Int64N(50)
			b.add(&batch, id, 200, Publish{Delay: delays[id]})
			batch.Commit()
		}
		b.close()
		time.Sleep(time.Hour)
		b.open()
		deaths := b.takeDeaths()
		if len(deaths) != len(delays) {
			t.Fatalf("%d of %d were released", len(deaths), len(delays))
		}
		for i := 1; i < len(deaths); i++ {
			if a, b := deaths[i-1].id, deaths[i].id; delays[a] > delays[b] || delays[a] == delays[b] && a > b {
				t.Fatalf("%d (%d ms) came before %d (%d ms)", a, delays[a], b, delays[b])
			}
		}
	})
}

func TestRetriesBackOffUpToTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Settings{Retry: Retry{Returned: true, Min: 1000, Max: 2500}, DeliveryLimit: LimitOf(4)})
		defer func() { b.close() }()
		var batch Batch
		b.add(&batch, 1, 4, Publish{Persistent: true})
		batch.Commit()
		for attempt, wait := range []time.Duration{1000, 2000, 2500, 2500, 0} {
			d, _, err := b.q.Get(false)
			if err != nil || d.Message == nil || int(d.Returns) != attempt {
				t.Fatalf("attempt %d: %+v, %v", attempt, d, err)
			}
			b.settle(d.Seq, Returned)
			b.restart(attempt%2 == 0)
			time.Sleep(wait*time.Millisecond - time.Millisecond)
			if ready := b.q.Stats().Ready; ready != 0 {
				t.Fatalf("attempt %d: ready too soon", attempt)
			}
			time.Sleep(2 * time.Millisecond)
			synctest.Wait()
		}
		if deaths := b.takeDeaths(); len(deaths) != 1 || deaths[0].why != DeliveryLimit {
			t.Errorf("deaths: %v", deaths)
		}
	})
}

func TestSalvageEndsTheWaitForARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Settings{Retry: Retry{Returned: true, Min: 60_000}})
		defer func() { b.close() }()
		var batch Batch
		b.add(&batch, 1, 4, Publish{Persistent: true})
		batch.Commit()
		d, _, err := b.q.Get(false)
		b.must(err)
		b.settle(d.Seq, Returned)
		b.settings = Settings{Salvage: true}
		b.restart(true)
		if stats := b.q.Stats(); stats.Ready != 1 || stats.Delayed != 0 {
			t.Errorf("stats are %+v", stats)
		}
	})
}

func TestSalvagedMessagesDoNotExpireToMakeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, Settings{TTL: LimitOf(1000)})
		defer func() { b.close() }()
		var batch Batch
		b.add(&batch, 1, 4, Publish{})
		b.add(&batch, 2, 4, Publish{})
		batch.Commit()
		b.q.Configure(Settings{Salvage: true, MaxLength: LimitOf(1), Overflow: RejectPublish})
		time.Sleep(time.Minute)

		c, err := b.q.Subscribe(Subscription{Prefetch: 1, Waiter: idle{}})
		b.must(err)
		batch.Reset()
		c.Pull(1, func(*Delivery) int { return 1 })
		batch.Settle(b.q, c, Run{0, 1}, Acked) // so that the consumer has room when the full queue is asked
		b.add(&batch, 3, 4, Publish{})
		batch.Commit()
		if stats := b.q.Stats(); stats.Discarded[Expired] > 0 || stats.Ready+stats.Unacked != 2 {
			t.Errorf("stats are %+v", stats)
		}
	})
}

type idle struct{}

func (idle) Wake() {}
