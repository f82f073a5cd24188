package vhost

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/vfs/memfs"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/queue/stream"
)

var events = durableQueue("events", `{"x-queue-type": "stream", "x-stream-max-segment-size-bytes": 20000}`)

// append publishes messages of 500 bytes, ten to a batch.
func (n *node) append(t *testing.T, name string, first, count int) {
	t.Helper()
	for id := first; id < first+count; id += 10 {
		must(t, n.publish(name, id, 10, 500))
	}
}

func (n *node) expectRecords(t *testing.T, name string, want []int) {
	t.Helper()
	entries, err := browse(n.vhost.Queue(name))
	must(t, err)
	var got []int
	for _, e := range entries {
		id, err := idOf(e.Message)
		must(t, err)
		got = append(got, id)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s has %d records, want %d:\n%v\n%v", name, len(got), len(want), got, want)
	}
}

func TestStartReadsNoFileOfAStream(t *testing.T) {
	dir := memfs.New()
	n := mustOpen(t, smallFiles(dir), events)
	n.append(t, "events", 0, 500)
	n.mustStop(t)
	dir.SetHook(func(op memfs.Op, name string) error {
		if strings.HasPrefix(name, stream.FilePrefix) {
			t.Errorf("%s %s", op, name)
		}
		return nil
	})
	n = mustOpen(t, smallFiles(dir))
	defer n.mustStop(t)
	if stats := n.vhost.Queue("events").Stats(); stats.Ready != 500 || stats.Memory != 0 {
		t.Errorf("after a start: %+v", stats)
	}
	dir.SetHook(nil)
	n.expectRecords(t, "events", upTo(500))
}

func TestStreamsStayWithinTheMemoryBudgetAndGiveBackTheirDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, streams := memfs.New(), make([]QueueDef, 40)
		for i := range streams {
			streams[i] = durableQueue(strconv.Itoa(i), `{"x-queue-type": "stream"}`)
		}
		config := smallFiles(dir)
		n := mustOpen(t, config, streams...)
		defer n.mustStop(t)
		for id := 0; id < 30; id += 10 {
			for _, def := range streams {
				n.append(t, def.Name, id, 10)
				if synctest.Wait(); n.Store().Usage().Memory > config.Memory {
					t.Fatalf("%d bytes are in memory", n.Store().Usage().Memory)
				}
			}
		}
		for _, def := range streams {
			n.expectRecords(t, def.Name, upTo(30))
			if _, err := n.DeleteQueue(def.Name, queue.Guard{IfEmpty: true}); !errors.Is(err, ErrInvalid) {
				t.Fatalf("delete if empty: %v", err)
			}
			if records, err := n.DeleteQueue(def.Name, queue.Guard{}); records != 30 || err != nil {
				t.Fatalf("deleted %d records: %v", records, err)
			}
		}
		time.Sleep(time.Minute)
		if files := contents(t, dir, stream.FilePrefix); len(files) > 0 || n.Store().Usage().Memory != 0 {
			t.Fatalf("%d files and %d bytes of memory are left", len(files), n.Store().Usage().Memory)
		}
	})
}

func TestStreamFillsTheDiskUntilRetentionFreesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := memfs.New()
		dir.SetCapacity(2 << 20)
		n := mustOpen(t, smallFiles(dir), events)
		defer n.mustStop(t)
		count := 0
		for ; !n.Store().Alarms().Disk; count += 10 {
			n.append(t, "events", count, 10)
			synctest.Wait()
		}
		time.Sleep(time.Hour)
		n.expectRecords(t, "events", upTo(count))
		must(t, n.Put(Definitions{Policies: []Policy{{VHost: "/", Name: "p", ApplyTo: "streams", Definition: args(`{"max-age": "30m"}`)}}}))
		time.Sleep(time.Minute)
		if b := n.vhost.Queue("events").Bounds(); n.Store().Alarms().Disk || b.Start != int64(count) || b.Bytes+int64(b.Segments) != 0 {
			t.Fatalf("alarms %+v with %+v", n.Store().Alarms(), b)
		}
	})
}

func TestFailedSyncOfAStreamStopsTheStoreAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := memfs.New()
		n := mustOpen(t, smallFiles(dir), events)
		failed := false
		dir.SetHook(func(op memfs.Op, name string) error {
			switch {
			case op != memfs.Sync || !strings.HasPrefix(name, stream.FilePrefix):
				return nil
			case failed: // the kernel has dropped the pages, and says so only once
				return memfs.ErrSkip
			}
			failed = true
			return syscall.EIO
		})
		n.append(t, "events", 0, 100)
		if time.Sleep(time.Minute); !errors.Is(n.Store().Err(), syscall.EIO) {
			t.Fatalf("the store goes on: %v", n.Store().Err())
		}
		n.mustStop(t)
		n = mustOpen(t, smallFiles(dir.AfterPowerCut(rand.New(rand.NewPCG(1, 1)))))
		defer n.mustStop(t)
		n.expectRecords(t, "events", upTo(100))
	})
}

func TestBackupHasTheStreams(t *testing.T) {
	n := mustOpen(t, smallFiles(memfs.New()), events)
	defer n.mustStop(t)
	n.append(t, "events", 0, 310)
	_, err := n.vhost.Queue("events").Trim(55)
	must(t, err)
	var archive bytes.Buffer
	must(t, n.Store().Backup(&archive))
	restored := mustOpen(t, smallFiles(unpack(t, &archive)))
	defer restored.mustStop(t)
	restored.append(t, "events", 310, 100)
	restored.expectRecords(t, "events", upTo(410)[55:])
}

// slowWriter does something before each write.
type slowWriter struct {
	bytes.Buffer
	meanwhile func()
}

func (w *slowWriter) Write(p []byte) (int, error) {
	w.meanwhile()
	return w.Buffer.Write(p)
}

func TestBackupIsWholeWhileAStreamIsCompacted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := mustOpen(t, smallFiles(memfs.New()))
		defer n.mustStop(t)
		_, err := n.CreateTopic(NewTopic{Name: "table", Partitions: 1, Configs: map[string]string{"cleanup.policy": "compact", "segment.bytes": "1024"}})
		must(t, errors.Join(err, n.Bind(BindingDef{Source: "amq.fanout", Destination: "table"})))
		const keys = 10
		next := 0
		overwrite := func() {
			for range keys {
				var b queue.Batch
				must(t, n.add(&b, "amq.fanout", strconv.Itoa(next%keys), persistent(), body(next, 1024)))
				must(t, n.Store().Journal().Sync(b.Commit().Published))
				next++
			}
			time.Sleep(10 * time.Second)
		}
		overwrite()
		overwrite()
		archive := slowWriter{meanwhile: overwrite}
		must(t, n.Store().Backup(&archive))
		n.expectRecords(t, "table", upTo(next)[next-keys:])
		restored := mustOpen(t, smallFiles(unpack(t, &archive)))
		defer restored.mustStop(t)
		restored.expectRecords(t, "table", upTo(2 * keys)[keys:])
	})
}

func TestCopiesForManyStreamsAreCountedAndBounded(t *testing.T) {
	dying := durableQueue("dying", `{"x-message-ttl": 0, "x-dead-letter-exchange": "amq.fanout"}`)
	synctest.Test(t, func(t *testing.T) {
		streams := make([]QueueDef, 300)
		for i := range streams {
			streams[i] = durableQueue(strconv.Itoa(i), `{"x-queue-type": "stream"}`)
		}
		n := mustOpen(t, queue.Config{FS: memfs.New(), FileSize: 1 << 20}, append(streams, dying)...)
		defer n.mustStop(t)
		for _, def := range streams {
			must(t, n.Bind(BindingDef{Source: "amq.fanout", Destination: def.Name}))
		}
		var b queue.Batch
		if must(t, n.add(&b, "amq.fanout", "", persistent(), body(0, 10<<10))); b.Size() < len(streams)*10<<10 {
			t.Errorf("the batch counts %d bytes", b.Size())
		}
		must(t, n.add(&b, "amq.fanout", "", persistent(), body(1, 1<<20)))
		if must(t, n.Store().Journal().Sync(b.Commit().Published)); b.Refused(0) || !b.Refused(1) {
			t.Fatalf("refused the small one: %v; the large one: %v", b.Refused(0), b.Refused(1))
		}
		must(t, n.publish("dying", 2, 1, 1<<20))
		time.Sleep(time.Second)
		if stats := n.vhost.Queue("dying").Stats(); stats.Dying != 1 {
			t.Errorf("the dead letter does not wait: %+v", stats)
		}
		n.expectRecords(t, "0", upTo(1))
	})
}

func TestCheckFindsDamageInAStreamAndChangesNothing(t *testing.T) {
	dir := memfs.New()
	n := mustOpen(t, smallFiles(dir), events)
	n.append(t, "events", 0, 100)
	n.mustStop(t)
	roomy := smallFiles(dir)
	roomy.Memory, roomy.QueueMemory = 1<<20, 1<<20 // so that the check has more to replay than it may hold
	n = mustOpen(t, roomy)
	n.append(t, "events", 100, 100)
	dir = n.crash(dir)
	file := spoil(t, dir, stream.FilePrefix, body(15, 500))
	before := contents(t, dir, "")
	report, err := Check(smallFiles(dir))
	if must(t, err); report.Messages != 200 || len(report.Damage) != 1 || report.Damage[0].File != file {
		t.Errorf("report: %+v", report)
	}
	if !maps.EqualFunc(before, contents(t, dir, ""), bytes.Equal) {
		t.Error("the check changed a file")
	}
	n = mustOpen(t, smallFiles(dir))
	defer n.mustStop(t)
	n.expectRecords(t, "events", slices.Delete(upTo(200), 10, 20))
	n.expectDamageIn(t, file)
}

func TestStreamWhoseDefinitionIsLostIsKept(t *testing.T) {
	dir := memfs.New()
	n := mustOpen(t, smallFiles(dir))
	_, _, err := n.DeclareQueue(events)
	must(t, err)
	n.append(t, "events", 0, 20)
	dir = n.crash(dir)
	spoil(t, dir, "journal-", []byte(segmentSize.argument))
	n = mustOpen(t, smallFiles(dir))
	defer n.mustStop(t)
	n.enter(t, lostAndFound)
	if queues := n.vhost.Queues(); len(queues) != 1 || queues[0].def.Type != Stream {
		t.Fatalf("%d queues were found", len(queues))
	}
	n.expectRecords(t, n.vhost.Queues()[0].def.Name, upTo(20))
}

func TestMovesGoIntoAStreamButNotOut(t *testing.T) {
	n := mustOpen(t, smallFiles(memfs.New()), events, orders)
	defer n.mustStop(t)
	n.append(t, "orders", 0, 50)
	if moved, err := n.Move(n.vhost.Queue("orders"), nil, Destination{Queue: "events"}); moved.Moved != 50 || err != nil {
		t.Fatalf("moved %+v: %v", moved, err)
	}
	if _, err := n.Move(n.vhost.Queue("events"), nil, Destination{Queue: "orders"}); !errors.Is(err, ErrInvalid) {
		t.Fatalf("a move out of a stream: %v", err)
	}
	n.expectRecords(t, "events", upTo(50))
	n.expect(t, "orders", nil)
}

func TestCompactedStreamRefusesAMessageWithoutAKeyAndLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expiring := durableQueue("expiring", `{"x-message-ttl": 5, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "table"}`)
		n := mustOpen(t, smallFiles(memfs.New()), orders, expiring)
		defer n.mustStop(t)
		_, err := n.CreateTopic(NewTopic{Name: "table", Partitions: 1, Configs: map[string]string{"cleanup.policy": "compact"}})
		must(t, errors.Join(err, n.Bind(BindingDef{Source: "amq.direct", Destination: "table", Key: "key"})))
		var b queue.Batch
		must(t, errors.Join(n.add(&b, "", "table", persistent(), body(9, 10)), n.add(&b, "amq.direct", "key", persistent(), body(0, 10))))
		if must(t, n.Store().Journal().Sync(b.Commit().Published)); !b.Refused(0) || b.Refused(1) {
			t.Errorf("refused without a key: %v; with one: %v", b.Refused(0), b.Refused(1))
		}
		must(t, errors.Join(n.publish("orders", 5, 1, 10), n.publish("expiring", 1, 1, 10)))
		if _, err := n.Move(n.vhost.Queue("orders"), nil, Destination{Queue: "table"}); err == nil || !strings.Contains(err.Error(), "no key") {
			t.Errorf("move: %v", err)
		}
		n.expect(t, "orders", []int{5})
		time.Sleep(time.Second)
		n.expectRecords(t, "table", upTo(1))
		must(t, n.ConfigureTopic("table", false, func(configs map[string]string) error {
			clear(configs)
			return nil
		}))
		time.Sleep(time.Second)
		n.expectRecords(t, "table", upTo(2))
	})
}
