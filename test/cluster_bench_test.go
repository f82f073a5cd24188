//go:build unix

package test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// BenchmarkClusterFailover reports the time from the loss of the leader to the confirm of
// a message that is published just after it, on a connection that a follower already has.
func BenchmarkClusterFailover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"kill": syscall.SIGKILL, "freeze": syscall.SIGSTOP} {
		b.Run(name, func(b *testing.B) {
			f := newFleet(b, nil)
			f.startAll()
			tr := f.startTraffic()
			var gaps []time.Duration
			for b.Loop() {
				leader, ch := tr.leader(), tr.follower().channel()
				must(b, errors.Join(declareQueue("probe", durable, nil)(ch), confirmSelect(ch)))
				gaps = append(gaps, tr.timeFailover(leader, signal, ch))
				if signal == syscall.SIGSTOP {
					leader.signal(syscall.SIGCONT)
				} else {
					<-leader.exited
					leader.start()
				}
				tr.awaitReady()
				tr.flow(tr.members...)
			}
			slices.Sort(gaps)
			b.ReportMetric(0, "ns/op") // which would count the recovery too
			b.ReportMetric(gaps[len(gaps)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(gaps[len(gaps)-1].Seconds()*1000, "worst-ms")
		})
	}
}

func (f *fleet) timeFailover(leader *member, signal syscall.Signal, ch *amqp.Channel) time.Duration {
	_, term := f.latest()
	began := time.Now()
	leader.signal(signal)
	// A signal takes a moment, in which the old leader may still confirm.
	for now := term; now == term; _, now = f.latest() {
		confirm, err := ch.PublishWithDeferredConfirm("", "probe", false, false, persistent("m"))
		must(f.t, err)
		equal(f.t, "confirmed", confirm.Wait(), true)
	}
	return time.Since(began)
}

// BenchmarkClusterUnderFullLoad reports the elections while clients on every node publish
// and consume messages of 1 KiB as fast as they can. Give it a -benchtime such as 60s.
func BenchmarkClusterUnderFullLoad(b *testing.B) {
	f := newFleet(b, nil)
	f.startAll()
	f.leader()
	_, before := f.latest()
	ctx, cancel := context.WithCancel(b.Context())
	var clients sync.WaitGroup
	var confirmed atomic.Int64
	for _, m := range f.members {
		in, out := m.channel(), m.channel()
		must(b, errors.Join(declareQueue(m.name, durable, nil)(in), confirmSelect(in), prefetch(1000, 0)(out)))
		deliveries, err := out.Consume(m.name, "", false, false, false, false, nil)
		must(b, err)
		go func() { // until the node is killed
			for d := range deliveries {
				_ = d.Ack(false)
			}
		}()
		clients.Go(func() { saturate(ctx, in, m.name, &confirmed) })
	}
	for b.Loop() {
		time.Sleep(100 * time.Millisecond)
	}
	b.ReportMetric(float64(confirmed.Load())/b.Elapsed().Seconds(), "confirms/s")
	cancel()
	clients.Wait()
	_, after := f.latest()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(after-before), "elections")
}

func saturate(ctx context.Context, ch *amqp.Channel, queue string, confirmed *atomic.Int64) {
	window, msg := make(chan *amqp.DeferredConfirmation, 1000), amqp.Publishing{Body: pattern(1 << 10), DeliveryMode: amqp.Persistent}
	for ctx.Err() == nil {
		if len(window) == cap(window) && (<-window).Wait() {
			confirmed.Add(1)
		}
		confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, msg)
		if err != nil { // an election, which is counted, ends the connections to the leader
			return
		}
		window <- confirm
	}
}
