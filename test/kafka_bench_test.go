package test

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/warren/warren/server/servertest"
)

const (
	benchRecord  = 1 << 10
	benchVolume  = 1 << 30
	benchRecords = benchVolume / benchRecord
	benchChunk   = 1 << 20 // what the baselines move at a time: the size of a batch
)

// BenchmarkKafka produces 1 GiB of 1 KiB records with acks=all and replays them,
// beside what the disk and loopback do with no broker. Run it with -benchtime 1x.
// The client shares the broker's process and cores. TMPDIR chooses the disk.
func BenchmarkKafka(b *testing.B) {
	var disk, produce, relay, replay time.Duration
	timed := func(total *time.Duration, run func() error) {
		start := time.Now()
		if err := run(); err != nil {
			b.Fatal(err)
		}
		*total += time.Since(start)
	}
	for range b.N {
		dir := b.TempDir()
		timed(&disk, func() error { return writeSynced(filepath.Join(dir, "baseline")) })
		timed(&relay, relayOverLoopback)
		broker := servertest.New(b)
		timed(&produce, func() error { return produceAll(b, broker.KafkaAddr) })
		timed(&replay, func() error { return replayAll(b, broker.KafkaAddr) })
	}
	for unit, took := range map[string]time.Duration{"disk-MB/s": disk, "produce-MB/s": produce, "relay-MB/s": relay, "replay-MB/s": replay} {
		b.ReportMetric(float64(b.N)*benchVolume/1e6/took.Seconds(), unit)
	}
	b.ReportMetric(disk.Seconds()/produce.Seconds(), "produce/disk")
	b.ReportMetric(relay.Seconds()/replay.Seconds(), "replay/relay")
	b.ReportMetric(0, "ns/op")
}

func randomChunk() []byte {
	chunk := make([]byte, benchChunk)
	_, _ = rand.Read(chunk) // it never fails
	return chunk
}

// writeSynced appends to a file, and syncs after each chunk.
func writeSynced(path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	chunk := randomChunk()
	for left := benchVolume; left > 0 && err == nil; left -= len(chunk) {
		err = errors.Join(errorOf(f.Write(chunk)), f.Sync())
	}
	return errors.Join(err, f.Close())
}

// relayOverLoopback sends bytes through a relay that copies them from one socket to another.
func relayOverLoopback() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	var ends [4]net.Conn // the sender, the relay's two, the receiver
	for _, pair := range [][2]int{{0, 1}, {3, 2}} {
		if ends[pair[0]], err = net.Dial("tcp", listener.Addr().String()); err != nil {
			return err
		}
		defer ends[pair[0]].Close()
		if ends[pair[1]], err = listener.Accept(); err != nil {
			return err
		}
		defer ends[pair[1]].Close()
	}
	// The wrappers rule out splice: a broker has to bring the bytes into memory.
	pump := func(to io.Writer, from io.Reader) (int64, error) {
		return io.CopyBuffer(struct{ io.Writer }{to}, io.LimitReader(from, benchVolume), make([]byte, benchChunk))
	}
	go func() { // a failure here or in the relay shows as a short count
		defer ends[0].Close()
		for chunk, left := randomChunk(), benchVolume; left > 0 && errorOf(ends[0].Write(chunk)) == nil; {
			left -= len(chunk)
		}
	}()
	go func() {
		defer ends[2].Close()
		_, _ = pump(ends[2], ends[1])
	}()
	if n, err := pump(io.Discard, ends[3]); n < benchVolume {
		return errors.Join(io.ErrUnexpectedEOF, err)
	}
	return nil
}

func produceAll(b *testing.B, addr string) error {
	cl, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DefaultProduceTopic("bench"), kgo.AllowAutoTopicCreation(),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer cl.Close()
	var failure atomic.Pointer[error]
	done := func(_ *kgo.Record, err error) {
		if err != nil {
			failure.Store(new(err))
		}
	}
	chunk := randomChunk()
	for i := range benchRecords {
		cl.Produce(b.Context(), &kgo.Record{Value: chunk[i*benchRecord%benchChunk:][:benchRecord]}, done)
	}
	if err := cl.Flush(b.Context()); err != nil || failure.Load() == nil {
		return err
	}
	return *failure.Load()
}

func replayAll(b *testing.B, addr string) error {
	cl, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.ConsumeTopics("bench"))
	if err != nil {
		return err
	}
	defer cl.Close()
	for left := benchRecords; left > 0; {
		fetches := cl.PollFetches(b.Context())
		if err := fetches.Err(); err != nil {
			return err
		}
		left -= fetches.NumRecords()
	}
	return nil
}
