package perf

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/wire"
)

// dialers is how many connections are opened or closed at a time.
const dialers = 16

// inParallel calls job with each number below n.
func inParallel(n int, job func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range dialers {
		workers.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				job(i - 1)
			}
		})
	}
	workers.Wait()
}

func (t *trial) openConnections() ([]sample, error) {
	conns := make([]*conn, t.Count)
	defer inParallel(t.Count, func(i int) {
		if conns[i] != nil {
			conns[i].hangUp()
		}
	})
	return t.measureGrowth("conn", func() error {
		inParallel(t.Count, func(i int) {
			var err error
			if conns[i], err = dial(t.ctx, t.target, 1); err != nil {
				t.fail(err)
			}
			t.done.Add(1)
		})
		return context.Cause(t.ctx)
	})
}

func (t *trial) declareQueues() ([]sample, error) {
	if err := t.do(t.durableExchange("direct")); err != nil {
		return nil, err
	}
	return t.measureGrowth("queue", func() error {
		for q := range t.Count {
			name := t.queueName(q)
			if err := t.do(t.durableQueue(name, t.QueueArgs), &wire.QueueBind{Queue: name, Exchange: t.exchangeName(), Key: name}); err != nil {
				return err
			}
			t.done.Add(1)
		}
		return nil
	})
}

// measureGrowth times create, and weighs the things it made once they are idle.
func (t *trial) measureGrowth(thing string, create func() error) ([]sample, error) {
	before, from := residentBytes(t.target.PID), t.read(&t.done)
	if err := create(); err != nil {
		return nil, err
	}
	samples, err := t.read(&t.done).since(from, "", thing)
	if err != nil || !t.weigh || before == 0 {
		return samples, err
	}
	err = t.sleep(t.warmup)
	if grown := residentBytes(t.target.PID) - before; grown > 0 {
		samples = append(samples, sample{Measure{Name: "memory", Unit: "KiB/" + thing}, float64(grown) / 1024 / float64(t.Count)})
	}
	return samples, err
}

func (t *trial) churnQueues() ([]sample, error) {
	return t.repeat(func(i int) error {
		name := t.queueName(i)
		return t.do(&wire.QueueDeclare{Queue: name, Exclusive: true, Arguments: t.QueueArgs}, &wire.QueueDelete{Queue: name})
	})
}

func (t *trial) churnBindings() ([]sample, error) {
	queue, exchange := t.queueName(0), t.exchangeName()
	if err := t.do(t.durableExchange(topic), t.durableQueue(queue, t.QueueArgs)); err != nil {
		return nil, err
	}
	return t.repeat(func(i int) error {
		key := "orders.*." + strconv.Itoa(i)
		return t.do(&wire.QueueBind{Queue: queue, Exchange: exchange, Key: key}, &wire.QueueUnbind{Queue: queue, Exchange: exchange, Key: key})
	})
}

// repeat calls cycle through the warm-up and the duration, and times the latter.
func (t *trial) repeat(cycle func(i int) error) ([]sample, error) {
	var from reading
	for _, span := range []time.Duration{t.warmup, t.duration} {
		for from = t.read(&t.done); time.Since(from.at) < span; t.done.Add(1) {
			if err := cycle(int(t.done.Load())); err != nil {
				return nil, err
			}
		}
	}
	return t.read(&t.done).since(from, "", "cycle")
}
