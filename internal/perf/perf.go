// Package perf is a load generator for any AMQP 0-9-1 broker.
//
// It touches only queues and exchanges that it declares under random names, and
// deletes them afterwards. A figure is reported only for a run in which every
// message arrived once, and in the order that AMQP promises.
//
// It shares the machine with what it measures, so it allocates nothing for a
// message: frames are encoded once and patched, and parsed where they were read.
package perf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Plan says what to measure.
type Plan struct {
	Targets   []Target
	Workloads []Workload
	Relay     bool // also measure a plain TCP relay, as the ceiling
	Runs      int
	Warmup    time.Duration
	Duration  time.Duration
	// Patience is how long a broker may make no progress at the end of a run
	// before the messages it still owes count as lost.
	Patience time.Duration
	// Progress, if set, is called a few times a second, by one goroutine at a time.
	Progress func(Status)
}

// Status describes the run in progress.
type Status struct {
	Workload, Target string
	Run              int     // from 1
	Rate             float64 // messages received or operations done each second, of late
}

// Run measures each workload on each target. The targets take turns, so that
// a change in the machine's speed touches all alike. A workload that fails is
// noted in the report. After an interrupt, the report has what was measured.
func Run(ctx context.Context, plan Plan) (*Report, error) {
	if err := plan.prepare(ctx); err != nil {
		return nil, err
	}
	report := newReport(&plan)
	for _, w := range plan.Workloads {
		if ctx.Err() != nil {
			break
		}
		report.Results = append(report.Results, plan.measure(ctx, w))
	}
	if ctx.Err() != nil {
		return report, errors.Join(errors.New("interrupted"), report.failures())
	}
	return report, report.failures()
}

// prepare checks all that it can before any load starts.
func (p *Plan) prepare(ctx context.Context) (err error) {
	if p.Runs < 1 || p.Duration <= 0 || p.Patience <= 0 || p.Warmup < 0 {
		return errors.New("runs, duration and patience must be positive, and the warm-up not negative")
	}
	p.Workloads, p.Targets = slices.Clone(p.Workloads), slices.Clone(p.Targets)
	for i, w := range p.Workloads {
		if p.Workloads[i], err = w.resolved(); err != nil {
			return fmt.Errorf("workload %s: %w", w.Name, err)
		}
	}
	if p.Relay {
		p.Targets = append(p.Targets, Target{Name: RelayName, relay: true})
	}
	for i, t := range p.Targets {
		if slices.ContainsFunc(p.Targets[:i], func(earlier Target) bool { return earlier.Name == t.Name }) {
			return fmt.Errorf("two targets are named %q; tell them apart with NAME=URL", t.Name)
		}
		if err := t.check(ctx); err != nil {
			return fmt.Errorf("%s: %w", t.Name, err)
		}
	}
	return nil
}

func (t *Target) check(ctx context.Context) error {
	if t.relay {
		return nil
	}
	if t.PID != 0 && residentBytes(t.PID) == 0 {
		return fmt.Errorf("cannot read /proc/%d; --pid needs a broker that runs on this Linux machine", t.PID)
	}
	c, err := dial(ctx, t, 0)
	if err != nil {
		return fmt.Errorf("%w: check that a broker serves AMQP there, and the URL's scheme, user, password and vhost", err)
	}
	c.hangUp()
	return nil
}

func (p *Plan) measure(ctx context.Context, w Workload) Result {
	result := Result{Workload: w.Name, About: w.About}
	if w.Kind == Flow {
		result.InFlight = w.InFlight
	}
	for run := range p.Runs {
		for _, target := range p.Targets {
			if ctx.Err() != nil || result.problem(target.Name) != nil || target.relay && !w.relayable() {
				continue
			}
			// Only a first run can be weighed: later ones reuse the memory it freed.
			t := &trial{Workload: w, target: &target, warmup: p.Warmup, duration: p.Duration, patience: p.Patience, weigh: run == 0}
			stop := p.watch(t, Status{Workload: w.Name, Target: target.Name, Run: run + 1})
			samples, err := t.run(ctx)
			stop()
			if err == nil {
				result.add(target.Name, samples)
			} else if !errors.Is(err, context.Cause(ctx)) && !errors.Is(err, context.Canceled) {
				result.fail(target.Name, err)
			}
		}
	}
	return result
}

// watch reports a trial's progress until stop is called.
func (p *Plan) watch(t *trial, status Status) (stop func()) {
	if p.Progress == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			p.Progress(status)
			from, count := time.Now(), t.done.Load()
			select {
			case <-stopped:
				return
			case <-time.After(250 * time.Millisecond):
				status.Rate = float64(t.done.Load()-count) / time.Since(from).Seconds()
			}
		}
	})
	return func() { close(stopped); watcher.Wait() }
}
