package perf

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/server/servertest"
)

// testBroker is a new Warren, or the broker that WARREN_TEST_AMQP_URL names.
func testBroker(t *testing.T) Target {
	t.Helper()
	url := os.Getenv("WARREN_TEST_AMQP_URL")
	if url == "" {
		url = servertest.New(t).URL
	}
	target, err := ParseTarget(url)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func briefly(target Target, w Workload) Plan {
	return Plan{Targets: []Target{target}, Workloads: []Workload{w}, Runs: 1, Duration: 30 * time.Millisecond, Patience: 20 * time.Second}
}

// runBriefly tries longer runs while the machine is too busy for a short one.
func runBriefly(t *testing.T, plan Plan) (*Report, error) {
	for ; ; plan.Duration *= 4 {
		report, err := Run(t.Context(), plan)
		if err == nil || !strings.Contains(err.Error(), errTooShort.Error()) || plan.Duration > 5*time.Second {
			return report, err
		}
	}
}

func scaledDown(w Workload) Workload {
	for _, n := range []*int{&w.Queues, &w.Producers, &w.Channels} {
		*n = min(*n, 4)
	}
	for _, n := range []*int{&w.Count, &w.Bindings, &w.Keys, &w.Subscriptions} {
		*n = min(*n, 20)
	}
	if w.InFlight != 1 {
		w.InFlight = 20
	}
	w.Size = min(w.Size, 2*maxFrame)
	return w
}

func TestEveryWorkloadRuns(t *testing.T) {
	broker := testBroker(t)
	for _, w := range Catalog() {
		t.Run(w.Name, func(t *testing.T) {
			plan := briefly(broker, scaledDown(w))
			plan.Relay = true
			report, err := runBriefly(t, plan)
			if err != nil {
				t.Fatal(err)
			}
			result := report.Results[0]
			if len(result.Problems) > 0 && os.Getenv("WARREN_TEST_AMQP_URL") != "" {
				t.Skip(result.Problems)
			}
			if len(result.Problems) > 0 || result.Metrics[0].Values[broker.Name].Median <= 0 {
				t.Errorf("got %+v", result)
			}
			if _, relayed := result.Metrics[0].Values[RelayName]; relayed != w.relayable() {
				t.Errorf("measured the relay: %v", relayed)
			}
		})
	}
}

func TestFaultyBrokerFailsTheRun(t *testing.T) {
	broker := testBroker(t)
	for name, tc := range map[string]struct {
		copies, consumers int
		want              string
	}{
		"faithful":             {1, 1, ""},
		"loss":                 {0, 1, "lost or reordered: message 1 of producer 0"},
		"repeat":               {2, 1, "repeated or reordered: message 0 of producer 0"},
		"loss, many consumers": {0, 2, "lost: 1 of"},
	} {
		t.Run(name, func(t *testing.T) {
			var once sync.Once
			faulty := proxy(t, broker, func(m wire.Method, frames []byte) []byte {
				if m.ID() == wire.IDBasicDeliver {
					once.Do(func() { frames = slices.Repeat(frames, tc.copies) })
				}
				return frames
			})
			plan := briefly(faulty, Workload{AutoAck: true, InFlight: 20, Consumers: tc.consumers})
			if tc.consumers > 1 {
				plan.Patience = time.Second
			}
			_, err := runBriefly(t, plan)
			wantError(t, err, tc.want)
		})
	}
}

func TestInterruptLeavesNoQueues(t *testing.T) {
	broker := testBroker(t)
	ctx, interrupt := context.WithCancel(t.Context())
	declared := make(chan string, 3)
	plan := briefly(proxy(t, broker, func(m wire.Method, frames []byte) []byte {
		switch m := m.(type) {
		case *wire.QueueDeclareOk:
			declared <- m.Queue
		case *wire.BasicDeliver:
			interrupt()
		}
		return frames
	}), Workload{Queues: cap(declared), InFlight: 20})
	plan.Duration = time.Minute
	if _, err := Run(ctx, plan); err == nil || err.Error() != "interrupted" {
		t.Fatalf("got %v", err)
	}
	for range cap(declared) {
		c, err := dial(t.Context(), &broker, 1)
		if err != nil {
			t.Fatal(err)
		}
		_, err = c.call(1, &wire.QueueDeclare{Queue: <-declared, Passive: true})
		if r, ok := errors.AsType[*refusal](err); !ok || r.Code != wire.NotFound {
			t.Errorf("looking for the queue gave %v", err)
		}
		_ = c.Close()
	}
}

func TestRefusedArgumentIsUnsupported(t *testing.T) {
	report, err := Run(t.Context(), briefly(testBroker(t), Workload{QueueArgs: field.Table{}.Append("x-message-ttl", field.Int(-1))}))
	if err != nil {
		t.Fatal(err)
	}
	if problems := report.Results[0].Problems; len(problems) != 1 || !problems[0].Unsupported {
		t.Errorf("got %+v", problems)
	}
}

func TestWrongPasswordIsNotShown(t *testing.T) {
	broker := testBroker(t)
	broker.password = "mistyped"
	_, err := Run(t.Context(), briefly(broker, Custom()))
	if wantError(t, err, "403"); err != nil && strings.Contains(err.Error(), broker.password) {
		t.Error(err)
	}
}

func TestImpossibleLoadsAreRefused(t *testing.T) {
	for want, w := range map[string]Workload{
		"size must be from 16":          {Size: 15},
		"producers must be from 1":      {Producers: -1},
		"in-flight must be at least 20": {Exchange: fanout, Queues: 20, InFlight: 19},
		"no confirms":                   {Tx: 1, Confirm: 1},
		"over 2 GiB":                    {Size: 8 << 20, Queues: 1000},
	} {
		_, err := w.resolved()
		wantError(t, err, want)
	}
}

func TestProcessIsMeasured(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	if got := residentBytes(os.Getpid()); got < 1<<20 {
		t.Errorf("resident memory is %d", got)
	}
	for start, before := time.Now(), cpuTime(os.Getpid()); cpuTime(os.Getpid()) == before; {
		if time.Since(start) > time.Minute {
			t.Fatal("CPU time stands still")
		}
	}
}

func TestReceivingAllocatesNothing(t *testing.T) {
	w, _ := Custom().resolved()
	f := &flow{trial: &trial{Workload: w}}
	p := f.newPeer(newConn(nil))
	p.subscribe(f.newSubscription("q", 0, None))
	frames := (&wire.BasicDeliver{ConsumerTag: []byte("0")}).Append(nil, 1)
	frames = wire.AppendContent(frames, 1, noProperties, make([]byte, w.Size), maxFrame)
	allocs := testing.AllocsPerRun(100, func() {
		be.PutUint64(frames[len(frames)-1-w.Size:], p.received.count)
		p.unread, p.out = frames, p.out[:0]
		if err := p.handleUnread(); err != nil {
			t.Fatal(err)
		}
	})
	if allocs != 0 || p.received.count != 101 {
		t.Errorf("%v allocations for each of %d messages", allocs, p.received.count)
	}
}
