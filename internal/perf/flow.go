package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// flow is a trial that moves messages from producers to consumers.
type flow struct {
	*trial
	producers []*producer
	consumers []*peer
	peers     []*peer // of both kinds
	inFlight  *gate
	epoch     time.Time

	confirmed atomic.Int64
	stopped   atomic.Bool  // producers send no more
	sending   atomic.Int64 // producers that have not finished
	running   atomic.Int64 // workers that have not finished
	workers   sync.WaitGroup
}

func (f *flow) now() time.Duration { return time.Since(f.epoch) }

// moveMessages runs a workload of kind Flow or Backlog.
func (t *trial) moveMessages() ([]sample, error) {
	f := &flow{trial: t}
	defer f.abort()
	connect, measure := f.connect, f.measureSteady
	if t.target.relay {
		connect = f.connectRelay
	}
	if t.Kind == Backlog {
		measure = f.measureBacklog
	}
	if err := connect(); err != nil {
		return nil, err
	}
	f.epoch = time.Now()
	return measure()
}

func (f *flow) measureSteady() ([]sample, error) {
	f.inFlight = newGate(f.InFlight)
	f.listen(f.consumers...)
	f.publish(math.MaxInt)
	if err := f.sleep(f.warmup); err != nil {
		return nil, err
	}
	from := f.read(&f.done)
	if err := f.sleep(f.duration); err != nil {
		return nil, err
	}
	to := f.read(&f.done)
	f.stop()
	for _, step := range []func() error{f.awaitProducers, f.drain, f.close} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	samples, err := to.since(from, "", "msg")
	if err != nil || !f.timesLatency() {
		return samples, err
	}
	var all histogram
	for _, p := range f.peers {
		all.merge(p.latency)
	}
	if all.count == 0 {
		return nil, errTooShort
	}
	at := func(name string, q float64) sample {
		return sample{Measure{Name: name, Unit: "µs"}, float64(all.quantile(q)) / 1e3}
	}
	return append([]sample{at("p50", 0.5), at("p99", 0.99), at("p99.9", 0.999)}, samples...), nil
}

func (f *flow) measureBacklog() ([]sample, error) {
	empty := f.read(&f.confirmed)
	f.publish(f.Count)
	if err := f.awaitProducers(); err != nil {
		return nil, err
	}
	filled, full := f.read(&f.confirmed), f.read(&f.done)
	f.listen(f.consumers...)
	if err := f.drain(); err != nil {
		return nil, err
	}
	drained := f.read(&f.done)
	fill, fillErr := filled.since(empty, "fill", "msg")
	drain, drainErr := drained.since(full, "drain", "msg")
	return append(fill, drain...), cmp.Or(f.close(), fillErr, drainErr)
}

func (f *flow) listen(peers ...*peer) {
	for _, p := range peers {
		f.work(p.listen)
	}
}

// publish starts the producers, which share a number of messages among them.
func (f *flow) publish(messages int) {
	f.sending.Store(int64(len(f.producers)))
	for i, p := range f.producers {
		quota := messages / f.Producers
		if i < messages%f.Producers {
			quota++
		}
		f.listen(p.peer)
		f.work(func() error {
			defer f.sending.Add(-1)
			return p.publish(quota)
		})
	}
}

// work runs job on its own goroutine. An error ends the trial.
func (f *flow) work(job func() error) {
	f.running.Add(1)
	f.workers.Go(func() {
		defer f.running.Add(-1)
		if err := job(); err != nil && !errors.Is(err, errClosed) {
			f.fail(err)
		}
	})
}

func (f *flow) stop() {
	f.stopped.Store(true)
	f.inFlight.close()
	for _, p := range f.producers {
		p.window.close()
	}
}

// sent is the tally of what the producers have sent, once they have finished.
func (f *flow) sent(copies int) (sent tally) {
	for _, p := range f.producers {
		sent.merge(p.sent, copies)
	}
	return sent
}

func (f *flow) awaitProducers() error {
	if err := f.await("the broker stopped taking messages", func() bool { return f.sending.Load() == 0 }); err != nil {
		return err
	}
	sent := int64(f.sent(1).count)
	return f.await("the broker stopped confirming messages", func() bool { return f.Confirm+f.Tx == 0 || f.confirmed.Load() >= sent })
}

// drain waits for the messages that are on their way.
func (f *flow) drain() error {
	sent := f.sent(f.copies())
	err := f.await("", func() bool { return uint64(f.done.Load()) >= sent.count })
	if errors.Is(err, errStalled) {
		return (&tally{count: uint64(f.done.Load())}).verify(sent)
	}
	return err
}

// close ends the connections in good order, so that a late repeat is seen, and
// then compares what was received with what was sent.
func (f *flow) close() error {
	if f.target.relay {
		// The relay has no goodbye, and cannot repeat a message.
		f.abort()
	} else if err := f.sayGoodbye(); err != nil {
		return err
	}
	var received tally
	for _, p := range f.peers {
		received.merge(p.received, 1)
	}
	return received.verify(f.sent(f.copies()))
}

func (f *flow) sayGoodbye() error {
	for _, p := range f.peers {
		_ = p.SetWriteDeadline(time.Now().Add(f.patience)) // fails only if the write will too
		if _, err := p.Write(goodbye); err != nil {
			return err
		}
	}
	return f.await("the broker does not close connections", func() bool { return f.running.Load() == 0 })
}

// abort ends all that is still running.
func (f *flow) abort() {
	f.stop()
	for _, p := range f.peers {
		_ = p.Close()
	}
	f.workers.Wait()
}

var errStalled = errors.New("stalled")

// await waits for a condition, as long as messages or confirms keep arriving.
func (f *flow) await(complaint string, met func() bool) error {
	progress, movedAt := int64(-1), time.Time{}
	for !met() {
		if now := f.done.Load() + f.confirmed.Load(); now != progress {
			progress, movedAt = now, time.Now()
		} else if time.Since(movedAt) > f.patience {
			return fmt.Errorf("%w for %v: %s", errStalled, f.patience, complaint)
		}
		if err := f.sleep(pollInterval); err != nil {
			return err
		}
	}
	return context.Cause(f.ctx)
}
