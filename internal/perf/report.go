package perf

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// Report holds all that was measured. It is also the shape of the JSON output.
type Report struct {
	Machine         string   `json:"machine"` // that ran the generator
	Runs            int      `json:"runs"`
	WarmupSeconds   float64  `json:"warmup_seconds"`
	DurationSeconds float64  `json:"duration_seconds"`
	Targets         []string `json:"targets"`
	Relay           bool     `json:"relay"` // the last target is the relay
	Results         []Result `json:"results"`
}

// Result is the outcome of one workload on all targets.
type Result struct {
	Workload string    `json:"workload"`
	About    string    `json:"about,omitempty"`
	InFlight int       `json:"in_flight,omitempty"`
	Metrics  []Metric  `json:"metrics,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
}

// Measure says what a figure means. A workload's own rate has no name.
type Measure struct {
	Name           string `json:"name,omitempty"`
	Unit           string `json:"unit"`
	HigherIsBetter bool   `json:"higher_is_better"`
}

// Metric is one measure, by target.
type Metric struct {
	Measure
	Values map[string]Value `json:"values"`
}

// Value is a figure from each run, and their median.
type Value struct {
	Median float64   `json:"median"`
	Runs   []float64 `json:"runs"`
}

// Problem says why a target has no figures for a workload.
type Problem struct {
	Target      string `json:"target"`
	Unsupported bool   `json:"unsupported"` // else it failed
	Message     string `json:"message"`
}

func newReport(p *Plan) *Report {
	r := &Report{
		Machine: fmt.Sprintf("%s/%s, %d CPUs", runtime.GOOS, runtime.GOARCH, runtime.NumCPU()),
		Runs:    p.Runs, WarmupSeconds: p.Warmup.Seconds(), DurationSeconds: p.Duration.Seconds(), Relay: p.Relay,
	}
	for _, t := range p.Targets {
		r.Targets = append(r.Targets, t.Name)
	}
	return r
}

func (r *Report) failures() error {
	var failed []error
	for _, result := range r.Results {
		for _, p := range result.Problems {
			if !p.Unsupported {
				failed = append(failed, fmt.Errorf("%s failed on %s: %s", result.Workload, p.Target, p.Message))
			}
		}
	}
	return errors.Join(failed...)
}

func (r *Result) add(target string, samples []sample) {
	for _, s := range samples {
		i := slices.IndexFunc(r.Metrics, func(m Metric) bool { return m.Measure == s.Measure })
		if i < 0 {
			i, r.Metrics = len(r.Metrics), append(r.Metrics, Metric{s.Measure, map[string]Value{}})
		}
		v := r.Metrics[i].Values[target]
		v.Runs = append(v.Runs, s.value)
		v.Median = median(v.Runs)
		r.Metrics[i].Values[target] = v
	}
}

// fail also withdraws the target's earlier runs of the workload.
func (r *Result) fail(target string, err error) {
	r.Problems = append(r.Problems, Problem{target, errors.Is(err, errUnsupported), err.Error()})
	r.Metrics = slices.DeleteFunc(r.Metrics, func(m Metric) bool {
		delete(m.Values, target)
		return len(m.Values) == 0
	})
}

func (r *Result) problem(target string) *Problem {
	if i := slices.IndexFunc(r.Problems, func(p Problem) bool { return p.Target == target }); i >= 0 {
		return &r.Problems[i]
	}
	return nil
}

// label names a metric of this result for a reader.
func (r *Result) label(m Metric) string { return strings.TrimSpace(r.Workload + " " + m.Name) }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
