package amqp

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/warren/warren/internal/perf"
	"github.com/warren/warren/internal/vfs"
)

// slowDisk takes as long over each sync as a cloud volume does.
type slowDisk struct{ vfs.FS }

type slowFile struct{ vfs.File }

func (d slowDisk) Open(name string) (vfs.File, error) {
	f, err := d.FS.Open(name)
	return slowFile{f}, err
}

func (f slowFile) Sync() error {
	const syncTime = 2 * time.Millisecond
	defer func(start time.Time) { time.Sleep(syncTime - time.Since(start)) }(time.Now())
	return f.File.Sync()
}

func BenchmarkConfirmsOnASlowDisk(b *testing.B) {
	for _, inFlight := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(inFlight, " in flight"), func(b *testing.B) {
			s := newServerOn(b, func(dir vfs.FS) vfs.FS { return slowDisk{dir} })
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			check(b, err)
			defer listener.Close()
			go func() {
				for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
					go s.ServeConn(socket)
				}
			}()
			target, err := perf.ParseTarget("slow=amqp://u:p@" + listener.Addr().String())
			check(b, err)
			workloads, err := perf.Select([]string{"persistent"})
			check(b, err)
			workloads[0].Confirm = inFlight
			report, err := perf.Run(b.Context(), perf.Plan{
				Targets: []perf.Target{target}, Workloads: workloads, Runs: 3, Warmup: time.Second / 2, Duration: time.Second, Patience: time.Minute,
			})
			check(b, err)
			if problems := report.Results[0].Problems; problems != nil {
				b.Fatal(problems)
			}
			b.ReportMetric(report.Results[0].Metrics[0].Values["slow"].Median, "msg/s")
		})
	}
}
