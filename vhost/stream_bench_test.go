package vhost

import (
	"errors"
	"flag"
	"log/slog"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/queue/stream"
)

var (
	partitionCount = flag.Int("partitions", 5000, "how many streams BenchmarkManyPartitions fills")
	streamGB       = flag.Int64("stream-gb", 10, "how large BenchmarkLargeStream makes its stream")
)

// The benchmarks write to TMPDIR, and are run with -benchtime 1x.

func BenchmarkManyPartitions(b *testing.B) { benchmarkStreams(b, *partitionCount, 16, 1e9) }
func BenchmarkLargeStream(b *testing.B)    { benchmarkStreams(b, 1, 256, *streamGB*1e9) }

// abandoned is a directory whose process can be as good as killed: it makes no
// more files, and so no last checkpoint.
type abandoned struct {
	vfs.FS
	killed atomic.Bool
}

func (a *abandoned) Create(name string) (vfs.File, error) {
	if a.killed.Load() {
		return nil, os.ErrClosed
	}
	return a.FS.Create(name)
}

// peaks are the most that the process has been seen to use.
type peaks struct {
	heap        uint64
	descriptors int
}

func (p *peaks) watch(stop <-chan struct{}) {
	for {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		open, _ := os.ReadDir("/proc/self/fd") // none where there is no such directory
		p.heap, p.descriptors = max(p.heap, memory.HeapInuse), max(p.descriptors, len(open))
		select {
		case <-stop:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// benchmarkStreams writes batches of 1 KiB records to the streams in turn, restarts
// after a kill, reads everything, and restarts after a clean stop.
func benchmarkStreams(b *testing.B, count, batchRecords int, total int64) {
	need := func(err error) {
		if b.Helper(); err != nil {
			b.Fatal(err)
		}
	}
	dir, err := vfs.OpenDir(b.TempDir())
	need(err)
	defer dir.Close()
	var (
		n       *node
		fs      *abandoned
		streams = make([]QueueDef, count)
		used    peaks
		w       stream.Builder
	)
	for i := range streams {
		streams[i] = durableQueue(strconv.Itoa(i), `{"x-queue-type": "stream"}`)
	}
	start := func() float64 {
		began := time.Now()
		fs = &abandoned{FS: dir}
		n, err = open(queue.Config{FS: fs, Logger: slog.New(slog.DiscardHandler)}, Definitions{Queues: streams})
		need(err)
		return float64(time.Since(began).Milliseconds())
	}
	for range batchRecords {
		w.Add(&stream.Record{Time: 1, Value: make([]byte, 1024)})
	}
	batch, stop, stopped := w.Finish(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		used.watch(stop)
	}()

	start()
	began, batches := time.Now(), total/int64(len(batch))
	var last queue.Appended
	for i := range batches {
		last, err = n.vhost.Queue(streams[i%int64(count)].Name).Append(batch)
		need(err)
	}
	need(n.Store().Journal().Sync(last.Index))
	b.ReportMetric(float64(total)/1e6/time.Since(began).Seconds(), "write-MB/s")
	fs.killed.Store(true)
	need(n.stop())
	b.ReportMetric(start(), "ms/start-after-kill")

	began = time.Now()
	read, err := readStreams(n)
	if need(err); read != batches*int64(len(batch)) {
		b.Fatalf("read %d bytes of %d", read, batches*int64(len(batch)))
	}
	b.ReportMetric(float64(total)/1e6/time.Since(began).Seconds(), "read-MB/s")
	need(n.stop())
	b.ReportMetric(start(), "ms/start")
	need(n.stop())
	close(stop)
	<-stopped
	b.ReportMetric(float64(used.heap>>20), "peak-heap-MiB")
	b.ReportMetric(float64(used.descriptors), "peak-descriptors")
}

func readStreams(n *node) (size int64, err error) {
	var data []byte
	for _, q := range n.vhost.Queues() {
		for offset := int64(0); offset < q.Bounds().End; size += int64(len(data)) {
			if data, err = q.Read(data[:0], offset, 1<<20, true); err != nil || len(data) == 0 {
				return size, errors.Join(err, errors.New("a read gave nothing"))
			}
			for rest := data; len(rest) > 0; {
				batch, _ := stream.First(rest)
				offset, rest = batch.End(), rest[len(batch):]
			}
		}
	}
	return size, nil
}
