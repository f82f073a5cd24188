package perf

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/wait"
	"github.com/warren/warren/internal/wire"
)

const pollInterval = time.Millisecond

var errTooShort = errors.New("nothing arrived while the rate was measured; try a longer --duration")

// trial is one run of one workload against one target.
type trial struct {
	Workload
	target                     *Target
	warmup, duration, patience time.Duration
	weigh                      bool // whether to measure memory

	ctx    context.Context
	fail   context.CancelCauseFunc
	prefix string
	admin  *conn
	undo   []wire.Method
	done   atomic.Int64 // messages received, or operations completed
}

// sample is one figure from one trial.
type sample struct {
	Measure
	value float64
}

func (t *trial) run(ctx context.Context) (samples []sample, err error) {
	t.ctx, t.fail = context.WithCancelCause(ctx)
	defer t.fail(nil)
	t.prefix = "warren-perf-" + strings.ToLower(rand.Text()[:10])
	if !t.target.relay {
		if t.admin, err = dial(ctx, t.target, 1); err != nil {
			return nil, err
		}
		defer t.admin.hangUp()
	}
	samples, err = map[Kind]func() ([]sample, error){
		Flow:         t.moveMessages,
		Backlog:      t.moveMessages,
		Connections:  t.openConnections,
		Declares:     t.declareQueues,
		QueueChurn:   t.churnQueues,
		BindingChurn: t.churnBindings,
	}[t.Kind]()
	if leftovers := t.cleanUp(); leftovers != nil {
		// This is a failure, whatever else happened.
		if err != nil {
			leftovers = fmt.Errorf("%s; %w", err.Error(), leftovers)
		}
		return nil, leftovers
	}
	return samples, err
}

// sleep returns early, with the cause, if the trial fails or is interrupted.
func (t *trial) sleep(d time.Duration) error {
	wait.Sleep(t.ctx, d)
	return context.Cause(t.ctx)
}

// reading is the state of the meters at one moment.
type reading struct {
	at                time.Time
	count             int64
	broker, generator time.Duration // CPU time, if the broker's process is known
}

func (t *trial) read(counter *atomic.Int64) reading {
	r := reading{at: time.Now(), count: counter.Load()}
	if t.target.PID != 0 {
		r.broker, r.generator = cpuTime(t.target.PID), cpuTime(os.Getpid())
	}
	return r
}

// since returns the rate of things between two readings, and their cost.
func (r reading) since(from reading, phase, thing string) ([]sample, error) {
	count := float64(r.count - from.count)
	if count == 0 {
		return nil, errTooShort
	}
	samples := []sample{{Measure{Name: phase, Unit: thing + "/s", HigherIsBetter: true}, count / r.at.Sub(from.at).Seconds()}}
	cost := func(name string, spent time.Duration) {
		if spent > 0 {
			samples = append(samples, sample{Measure{Name: strings.TrimSpace(phase + " " + name), Unit: "µs/" + thing}, float64(spent) / 1e3 / count})
		}
	}
	cost(brokerCPU, r.broker-from.broker)
	cost(generatorCPU, r.generator-from.generator)
	return samples, nil
}

const (
	brokerCPU    = "broker CPU"
	generatorCPU = "generator CPU"
)
