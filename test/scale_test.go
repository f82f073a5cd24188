package test

import (
	"bytes"
	"flag"
	"io"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var backlog = flag.Int("backlog", 0, "how many messages the tests of memory at depth use; they do not run with 0")

const heapLimit = 64_000_000

func setupScale(t *testing.T) {
	t.Helper()
	warrenOnly(t, "measures this process")
	if *backlog == 0 {
		t.Skip("needs -backlog, such as 10000000")
	}
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// watchHeap returns a function that reports the highest live heap so far, which
// the test's own few buffers are part of.
func watchHeap(t *testing.T) func(what string, limit uint64) {
	var peak atomic.Uint64
	runtime.GC()
	go func() {
		for ticks := time.Tick(5 * time.Millisecond); t.Context().Err() == nil; <-ticks {
			peak.Store(max(peak.Load(), liveHeap()))
		}
	}()
	return func(what string, limit uint64) {
		t.Helper()
		runtime.GC()
		highest := max(peak.Swap(0), liveHeap())
		t.Logf("%s: %.1f MB of live heap, %.1f MB at the peak", what, float64(liveHeap())/1e6, float64(highest)/1e6)
		if highest > limit {
			t.Errorf("%s took more than %d MB", what, limit/1e6)
		}
	}
}

// flood publishes count persistent messages of 256 bytes, and returns once they are on disk.
func (b *broker) flood(exchange, key string, count int, headers func() []byte) {
	const chunk, deliveryMode, withHeaders = 1000, 1 << 12, 1 << 13
	r, body := b.raw(), frame(frameBody, 1, bytes.Repeat([]byte{'.'}, 256))
	must(b.t, r.socket.SetDeadline(time.Time{}))
	publish := method(1, basicPublish, u16(0), shortString(exchange), shortString(key), u8(0))
	var out []byte
	for i := range count {
		properties := slices.Concat(u16(deliveryMode|withHeaders), sized(headers()), u8(2))
		if out = append(append(append(out, publish...), contentHeader(1, 256, properties)...), body...); i%chunk == 0 || i == count-1 {
			r.write(out)
			out = out[:0]
		}
	}
	r.write(closeFrame(1, channelClose))
	r.expect(1, channelCloseOk)
}

func noHeaders() []byte { return nil }

func TestMemoryDoesNotFollowDepth(t *testing.T) {
	setupScale(t)
	c, report := newBroker(t).connect(), watchHeap(t)
	queue := c.queue()
	c.flood("", queue, *backlog, noHeaders)
	report("a backlog", heapLimit)

	r := c.raw()
	must(t, r.socket.SetDeadline(time.Time{}))
	r.write(consumeFrame(1, queue, "tag", 0))
	eventually(t, "deliveries", func() bool { return c.inspect(queue).Messages < *backlog })
	report("a consumer that does not read", heapLimit)

	go func() { _, _ = io.Copy(io.Discard, r.in) }()
	c.awaitProgress("deliveries", func() int { return c.inspect(queue).Messages })
	report("a consumer that never acknowledges", heapLimit+6*uint64(*backlog))
}

// awaitProgress waits for as long as left keeps falling, until it is 0.
func (c *client) awaitProgress(what string, left func() int) {
	c.t.Helper()
	for before := left(); before > 0; before = left() {
		eventually(c.t, what, func() bool { return left() < before })
	}
}

func TestMemoryDoesNotFollowPendingDelays(t *testing.T) {
	setupScale(t)
	c, report, random := newBroker(t).connect(), watchHeap(t), rand.New(rand.NewPCG(1, 1))
	exchange := c.exchange("x-delayed-message", amqp.Table{"x-delayed-type": "fanout"})
	c.flood(exchange, "", *backlog/2, func() []byte { return field("x-delay", 'I', u32(3_600_000+random.Uint32N(3_600_000))) })
	equal(t, "pending", c.embedded.Broker().VHost("/").Exchange(exchange).Stats().Delayed, int64(*backlog/2))
	report("pending delays", 100e6)
}

func TestRestartWithABacklog(t *testing.T) {
	setupScale(t)
	p := serve(t, t.TempDir())
	queue := p.connect().queue()
	p.flood("", queue, *backlog, noHeaders)
	start := time.Now()
	c := p.crash().connect()
	c.get(queue, strings.Repeat(".", 256))
	t.Logf("from kill -9 to the first message: %v", time.Since(start))
	c.wantReady(queue, *backlog-1)
}
