package server_test

import (
	"testing"
	"time"

	"github.com/warren/warren/internal/perf"
	"github.com/warren/warren/server/servertest"
)

// BenchmarkWorkloads runs the load generator and a broker in one process, to
// profile them. Its CPU profile is also the one that guides the compiler.
func BenchmarkWorkloads(b *testing.B) {
	workloads, err := perf.Select([]string{"core", "stream", "many-queues", "fanout", "topic", "backlog", "features", "headers-exchange", "many-consumers", "rpc"})
	if err != nil {
		b.Fatal(err)
	}
	for _, w := range workloads {
		b.Run(w.Name, func(b *testing.B) {
			target, err := perf.ParseTarget("warren=" + servertest.New(b).URL)
			if err != nil {
				b.Fatal(err)
			}
			report, err := perf.Run(b.Context(), perf.Plan{
				Targets: []perf.Target{target}, Workloads: []perf.Workload{w}, Runs: 1, Duration: time.Second, Patience: time.Minute,
			})
			if err != nil || report.Results[0].Problems != nil {
				b.Fatal(err, report)
			}
			b.ReportMetric(report.Results[0].Metrics[0].Values["warren"].Median, "msg/s")
		})
	}
}
