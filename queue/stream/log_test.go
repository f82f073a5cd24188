package stream

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/vfs/memfs"
)

func (r *rig) produce(id int64, epoch uint16, sequence int32, count int) (offset int64, err error) {
	b := build(r, uncompressed, make([]Record, count)...)
	b.setInt64(atProducer, id)
	be.PutUint16(b[atEpoch:], epoch)
	b.setInt32(atSequence, sequence)
	earlier, repeated, err := r.Vet(b.finish())
	if err != nil || repeated {
		return earlier.Offset, err
	}
	return r.add(b).Base(), nil
}

func TestIdempotentProducers(t *testing.T) {
	r := newRig(t, func(*Settings) {})
	for i, step := range []struct {
		epoch    uint16
		sequence int32
		count    int
		offset   int64
		err      error
	}{
		{1, math.MaxInt32 - 2, 2, 0, nil}, // an unknown producer starts anywhere
		{1, math.MaxInt32, 2, 2, nil},
		{1, 1, 1, 4, nil}, // wrapped
		{1, 3, 1, 0, ErrSequence},
		{1, 1, 2, 0, ErrSequence},
		{1, 2, 1, 5, nil}, {1, 3, 1, 6, nil},
		{1, math.MaxInt32 - 2, 2, 0, nil}, // the oldest of five
		{1, 4, 1, 7, nil},
		{1, math.MaxInt32 - 2, 2, 0, ErrSequence},
		{1, 3, 1, 6, nil},
		{0, 5, 1, 0, ErrEpoch},
		{2, 5, 1, 0, ErrSequence},
		{2, 0, 1, 8, nil},
		{2, 4, 1, 0, ErrSequence},
	} {
		if offset, err := r.produce(9, step.epoch, step.sequence, step.count); offset != step.offset || !errors.Is(err, step.err) {
			t.Fatalf("step %d: offset %d and %v, want %+v", i, offset, err, step)
		}
		state := r.checkpoint(1)
		r.boot(r.settings, r.dir.Last())
		r.Restore(state)
	}
}

func TestProducersAreBounded(t *testing.T) {
	r := newRig(t, func(*Settings) {})
	for id := range int64(maxProducers + 10) {
		_, err := r.produce(id, 0, 0, 1)
		must(t, err)
	}
	if len(r.producers) != maxProducers || r.producers[9] != nil || r.producers[10] == nil {
		t.Fatalf("%d producers are remembered", len(r.producers))
	}
	r.checkpoint(1)
	_, err := r.produce(10, 0, 1, 1)
	must(t, err)
	if state := r.checkpoint(2 + producerAge); len(state.Producers) != 1 {
		t.Fatalf("%d producers are remembered after a day, in which one wrote", len(state.Producers))
	}
}

type counter struct{ atomic.Int32 }

func (c *counter) Wake() { c.Add(1) }

func TestAwaitWakesOnceForWhatIsDurable(t *testing.T) {
	r := newRig(t, func(*Settings) {})
	var early, late, ahead, cancelled, past counter
	expect := func(want ...int32) {
		t.Helper()
		if got := []int32{early.Load(), late.Load(), ahead.Load(), cancelled.Load(), past.Load()}; !slices.Equal(got, want) {
			t.Fatalf("woken %v, want %v", got, want)
		}
	}
	r.Await(0, &early)
	r.Await(2, &ahead)
	r.Await(0, &cancelled)()
	r.add(build(t, uncompressed, pair...))
	r.Await(1, &late)
	expect(0, 0, 0, 0, 0)
	if _, err := r.Read(nil, 1, 1000, true); !errors.Is(err, ErrOutOfRange) {
		t.Fatalf("a read of what is not durable: %v", err)
	}
	r.sync()
	r.Await(1, &past)
	expect(1, 1, 0, 0, 1)
	r.Close()
	expect(1, 1, 1, 0, 1)
}

// filled returns a log with a closed segment that has an index, and an open one.
func filled(t *testing.T) (r *rig, records []Record) {
	r = newRig(t, func(s *Settings) { s.SegmentBytes = 600 << 10 })
	for i := range int64(200) {
		records = append(records, Record{Offset: i, Time: i, Value: bytes.Repeat([]byte{byte(i)}, 4000)})
		r.add(build(t, uncompressed, records[i]))
	}
	r.checkpoint(1)
	return r, records
}

func (r *rig) rewriteFile(id FileID, change func([]byte) []byte) {
	data, err := vfs.ReadFile(r.fs, id.String())
	must(r, err)
	must(r, vfs.WriteFile(r.fs, id.String(), change(data)))
}

func TestDamageCostsOneBatchAndIsNamed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for place := range headerSize + 3 { // every byte of a header, and the records
		r, records := filled(t)
		s := r.segments[random.IntN(2)]
		victim := []int64{0, s.Records - 1, random.Int64N(s.Records)}[place%3]
		position := victim * s.Size / s.Records
		r.rewriteFile(s.File, func(data []byte) []byte {
			data[position+int64(place)] ^= 1 << random.IntN(8)
			return data
		})
		want := slices.Delete(records, int(s.Base+victim), int(s.Base+victim+1))
		if got := r.readFrom(0, 1<<(8+place%13)); !slices.EqualFunc(got, want, same) {
			t.Fatalf("byte %d of batch %d: read %d records", place, s.Base+victim, len(got))
		}
		if len(r.damage) == 0 || r.damage[0].File != s.File.String() || r.damage[0].Offset != position {
			t.Fatalf("byte %d at %d: damage %v", place, position, r.damage)
		}
	}
}

func TestDamagedIndexIsRebuilt(t *testing.T) {
	r, records := filled(t)
	r.rewriteFile(r.segments[0].File, func(data []byte) []byte { return data[:len(data)-1] })
	if got := r.readFrom(140, 1<<20); !slices.EqualFunc(got, records[140:], same) || len(r.damage) != 1 || len(r.segments[0].Marks) != 2 {
		t.Fatalf("read %d records, with damage %v and marks %v", len(got), r.damage, r.segments[0].Marks)
	}
}

func TestLostFilesLeaveTheRestAndDamagedOnesAreSetAside(t *testing.T) {
	r, records := filled(t)
	first, second := r.segments[0], r.segments[1]
	r.rewriteFile(first.File, func(data []byte) []byte { return data[:10*first.Size/first.Records+100] })
	must(t, r.fs.Remove(second.File.String()))
	if got := r.readFrom(0, 1<<20); !slices.EqualFunc(got, records[:10], same) {
		t.Fatalf("read %d records", len(got))
	}
	r.add(build(t, uncompressed, pair...))
	r.checkpoint(1)
	if got := r.readFrom(10, 1<<20); len(got) != 2 || got[0].Offset != 200 {
		t.Fatalf("after a new batch, read %d records", len(got))
	}
	r.Trim(first.End)
	r.checkpoint(1)
	if _, err := r.fs.Open(vfs.DamagedPrefix + first.File.String()); err != nil {
		t.Fatal(err)
	}
}

func TestReplicaPassesOverNoDamage(t *testing.T) {
	r, _ := filled(t)
	elsewhere := errors.New("others have it")
	r.dir.damaged = func(vfs.Damage) error { return elsewhere }
	r.rewriteFile(r.segments[0].File, func(data []byte) []byte { return append(make([]byte, 100), data[100:]...) })
	if data, err := r.Read(nil, 0, 1<<20, true); len(data) > 0 || !errors.Is(err, elsewhere) {
		t.Fatalf("read %d bytes: %v", len(data), err)
	}
}

func TestFailedWriteIsRetriedAndFailedSyncIsFinal(t *testing.T) {
	r, records := filled(t)
	failing := memfs.Write
	r.fs.SetHook(func(op memfs.Op, _ string) error {
		if op == failing {
			return syscall.EIO
		}
		return nil
	})
	r.add(build(t, uncompressed, pair...))
	r.sync()
	if err := r.Flush(1); !errors.Is(err, syscall.EIO) {
		t.Fatalf("flush: %v", err)
	}
	failing = memfs.Sync
	listed := Listing{}
	must(t, r.Complete(r.Capture(1), listed, 1))
	for range 2 {
		if err := r.dir.Sync(listed); !errors.Is(err, syscall.EIO) {
			t.Fatalf("sync: %v", err)
		}
		failing = ""
	}
	if got := r.readFrom(0, 1<<20); len(got) != len(records)+2 || r.dir.Err() == nil {
		t.Fatalf("read %d records, with the error %v", len(got), r.dir.Err())
	}
}

func TestCompactionLagSparesYoungRecords(t *testing.T) {
	r := newRig(t, func(s *Settings) { s.SegmentBytes, s.Compact, s.CompactionLag = 1, true, 100 })
	for _, time := range []int64{10, 20, 150, 160} {
		r.add(build(t, uncompressed, Record{Time: time, Key: []byte("k"), Value: []byte("v")}))
	}
	r.checkpoint(200)
	r.compact(200)
	if got := r.readFrom(0, 1000); len(got) != 3 || got[0].Time != 20 {
		t.Fatalf("kept %v", got)
	}
}

func TestMergingDoesNotPutOffRetention(t *testing.T) {
	const maxAge = 1000
	r := newRig(t, func(s *Settings) { s.Compact, s.MaxAge, s.SegmentAge = true, maxAge, 0 })
	for now := int64(10); now < 3*maxAge; now += 10 {
		r.add(build(t, uncompressed, Record{Time: now, Key: fmt.Append(nil, now), Value: []byte("v")}))
		r.sync()
		r.RollDue(now)
		must(t, r.Roll(now))
		if start, due := r.Expired(now); due {
			r.Trim(start)
		}
		r.checkpoint(now)
		r.compact(now)
		oldest, segments := r.readFrom(r.Bounds().Start, 1<<20)[0].Time, r.Bounds().Segments
		if now-oldest > maxAge*11/10 || oldest > max(now-maxAge, 10) || segments > 12 {
			t.Fatalf("at %d the oldest record is of %d, in %d segments", now, oldest, segments)
		}
	}
}

// One that grew past MaxInflated could never be read again.
func TestCompactionDoesNotGrowABatch(t *testing.T) {
	r := newRig(t, func(s *Settings) { s.SegmentBytes, s.Compact, s.AppendTime = 1, true, true })
	var records []Record
	for i := range 100 {
		records = append(records, Record{Key: fmt.Append(nil, i%99), Value: []byte("v")})
	}
	const now = 1_800_000_000_000
	b, err := Accept(build(t, uncompressed, records...), &r.settings, now)
	must(t, err)
	size := int64(len(r.add(b)))
	r.checkpoint(now)
	r.compact(now)
	if kept := r.readFrom(0, 1<<20); len(kept) != 99 || kept[0].Time != now || r.Bounds().Bytes >= size {
		t.Fatalf("%d records in %d bytes, after 100 in %d", len(kept), r.Bounds().Bytes, size)
	}
}

func TestReadersMissNothingWhileFilesAreReplaced(t *testing.T) {
	r := newRig(t, func(s *Settings) { s.SegmentBytes, s.Compact = 2000, true })
	var (
		readers sync.WaitGroup
		done    atomic.Bool
	)
	readers.Go(func() {
		for !done.Load() {
			r.compact(1)
		}
	})
	for range 2 {
		readers.Go(func() {
			for !done.Load() {
				end, unique := r.Bounds().End, int64(0)
				err := r.walk(0, end, anyTime, func(record *Record) bool {
					unique += 1 - record.Offset%2
					return true
				})
				if err != nil || unique != end/2 {
					t.Errorf("%d of the %d keys that are there once: %v", unique, end/2, err)
					return
				}
			}
		})
	}
	for i := range 1500 {
		r.add(build(t, uncompressed, Record{Key: fmt.Append(nil, i), Value: []byte("v")}, Record{Key: []byte("hot"), Value: []byte("v")}))
		if i%20 == 0 {
			r.checkpoint(1)
		}
	}
	done.Store(true)
	if readers.Wait(); len(r.damage) > 0 {
		t.Fatalf("damage: %v", r.damage)
	}
}

func TestProducersOfAllLogsAreBounded(t *testing.T) {
	r := newRig(t, func(*Settings) {})
	const others = maxAllProducers - 2
	r.dir.producers.Store(others)
	produce := func(id int64, sequence int32, want error) {
		t.Helper()
		if _, err := r.produce(id, 0, sequence, 1); !errors.Is(err, want) {
			t.Fatalf("producer %d: got %v, want %v", id, err, want)
		}
	}
	produce(1, 0, nil)
	produce(2, 0, nil)
	r.ThinProducers(1)
	produce(3, 0, ErrProducers)
	produce(2, 1, nil)
	r.ThinProducers(2 + crowdedAge)
	produce(3, 0, nil)
	produce(2, 5, ErrSequence) // it was not silent, and is remembered
	if r.Close(); r.dir.producers.Load() != others {
		t.Errorf("a deleted log still counts for %d", r.dir.producers.Load()-others)
	}
}

func TestReadersThatAreBehindHoldBoundedMemory(t *testing.T) {
	const records, room = 8, 3 << 20
	r := newRig(t, func(*Settings) {})
	r.add(build(t, zstdCodec, slices.Repeat([]Record{{Value: make([]byte, 100<<10)}}, records)...))
	r.sync()
	r.dir.held.Store(maxHeld - room)
	var readers [20]*Reader
	for i := range readers {
		readers[i] = r.NewReader(Reading{}, 4<<10)
	}
	for want := range int64(records) {
		held := 0
		for _, reader := range readers {
			messages, _, err := reader.Read()
			must(t, err)
			if offset, _, rest := messages.Cut(); offset != want || len(rest) > 0 {
				t.Fatalf("got offset %d and %d more bytes, want %d alone", offset, len(rest), want)
			}
			held += cap(reader.data) + cap(reader.records.inflated)
		}
		if held == 0 || held > room {
			t.Fatalf("the readers hold %d bytes, and have room for %d", held, room)
		}
	}
	for _, reader := range readers {
		reader.Release()
	}
	if left := r.dir.held.Load() - (maxHeld - room); left != 0 {
		t.Errorf("%d bytes are still counted", left)
	}
}
