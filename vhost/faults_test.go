package vhost

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/vfs/memfs"
	"github.com/warren/warren/queue"
)

var orders = durableQueue("orders", `{}`)

func upTo(n int) (ids []int) {
	for id := range n {
		ids = append(ids, id)
	}
	return ids
}

func (n *node) expect(t *testing.T, name string, want []int) {
	t.Helper()
	if got := n.drain(t, name); !slices.Equal(got, want) {
		t.Fatalf("%s has %d messages, want %d:\n%v\n%v", name, len(got), len(want), got, want)
	}
}

// crash ends the broker with no chance to tidy up.
func (n *node) crash(dir *memfs.FS) *memfs.FS {
	dir.Stop()
	_ = n.stop()
	return dir.AfterKill()
}

func contents(t *testing.T, dir vfs.FS, prefix string) map[string][]byte {
	t.Helper()
	names, err := dir.List()
	must(t, err)
	files := map[string][]byte{}
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			files[name], err = vfs.ReadFile(dir, name)
			must(t, err)
		}
	}
	return files
}

// spoil flips a bit of the given bytes in the files that hold them.
func spoil(t *testing.T, dir vfs.FS, prefix string, target []byte) (spoiled string) {
	t.Helper()
	for name, data := range contents(t, dir, prefix) {
		if at := bytes.Index(data, target); at >= 0 {
			data[at] ^= 4
			must(t, vfs.WriteFile(dir, name, data))
			spoiled = name
		}
	}
	if spoiled == "" {
		t.Fatalf("no file %s* holds %.20q", prefix, target)
	}
	return spoiled
}

func (n *node) expectDamageIn(t *testing.T, file string) {
	t.Helper()
	if damage := n.Store().Damage(); !slices.ContainsFunc(damage, func(d vfs.Damage) bool { return d.File == file }) {
		t.Fatalf("damage to %s is not named: %v", file, damage)
	}
}

func TestFailedWriteOrSyncNeverTurnsIntoAConfirm(t *testing.T) {
	for _, failing := range []memfs.Op{memfs.Write, memfs.Sync} {
		t.Run(string(failing), func(t *testing.T) {
			dir := memfs.New()
			n := mustOpen(t, smallFiles(dir), orders)
			must(t, n.publish("orders", 0, 3, 10))
			failed := false
			dir.SetHook(func(op memfs.Op, _ string) error {
				if op == failing && !failed { // and the disk works again afterwards
					failed = true
					return syscall.EIO
				}
				return nil
			})
			for id := 3; id < 6; id++ {
				if err := n.publish("orders", id, 1, 10); !errors.Is(err, syscall.EIO) {
					t.Fatalf("publish %d: %v, want the disk's error", id, err)
				}
			}
			if err := n.stop(); !errors.Is(err, syscall.EIO) {
				t.Fatalf("close: %v, want the disk's error", err)
			}
			n = mustOpen(t, smallFiles(dir.AfterPowerCut(rand.New(rand.NewPCG(1, 1)))))
			defer n.mustStop(t)
			if got := n.drain(t, "orders"); !slices.Equal(got, upTo(3)) && !slices.Equal(got, upTo(4)) {
				t.Fatalf("recovered %v", got)
			}
		})
	}
}

func TestFailingSegmentsBlockPublishersAndLoseNothing(t *testing.T) {
	for _, failing := range []memfs.Op{memfs.Create, memfs.Write, memfs.Sync} {
		synctest.Test(t, func(t *testing.T) {
			dir := memfs.New()
			n := mustOpen(t, smallFiles(dir), orders)
			dir.SetHook(func(op memfs.Op, name string) error {
				if op == failing && strings.HasPrefix(name, "segment-") {
					return syscall.EIO
				}
				return nil
			})
			must(t, n.publish("orders", 0, 500, 500))
			time.Sleep(10 * time.Second)
			if !n.Store().Alarms().Disk {
				t.Errorf("no alarm while %s fails", failing)
			}
			dir.SetHook(nil)
			time.Sleep(10 * time.Second)
			if n.Store().Alarms().Disk {
				t.Errorf("the alarm stays after %s works again", failing)
			}
			n = mustOpen(t, smallFiles(n.crash(dir)))
			defer n.mustStop(t)
			n.expect(t, "orders", upTo(500))
		})
	}
}

func TestFailedReadIsRetriedAndIsNoDamage(t *testing.T) {
	dir := memfs.New()
	n := mustOpen(t, smallFiles(dir), orders)
	must(t, errors.Join(n.publish("orders", 0, 50, 500), n.stop()))
	n = mustOpen(t, smallFiles(dir))
	defer n.mustStop(t)
	dir.SetHook(func(op memfs.Op, name string) error {
		if op == memfs.Open && strings.HasPrefix(name, "segment-") {
			return syscall.EMFILE
		}
		return nil
	})
	if _, _, _, err := n.Get("orders", true); !errors.Is(err, syscall.EMFILE) {
		t.Fatalf("get: %v, want the disk's error", err)
	}
	dir.SetHook(nil)
	n.expect(t, "orders", upTo(50))
}

func TestFullDiskBlocksThenDrainsAfterAKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := memfs.New()
		dir.SetCapacity(2 << 20)
		n := mustOpen(t, smallFiles(dir), orders)
		time.Sleep(2 * time.Second)
		count := 0
		for ; !n.Store().Alarms().Disk; count += 10 {
			must(t, n.publish("orders", count, 10, 500))
			synctest.Wait()
		}
		dir = n.crash(dir)
		dir.SetCapacity(dir.Used()) // something else has taken the rest
		n = mustOpen(t, smallFiles(dir))
		defer n.mustStop(t)
		if !n.Store().Alarms().Disk {
			t.Fatal("no alarm on a full disk")
		}
		for id := range count {
			_, d, _, err := n.Get("orders", true)
			must(t, err)
			if got, _ := idOf(d.Message); got != id {
				t.Fatalf("got %d, want %d", got, id)
			}
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Minute)
		if err := n.Store().Err(); err != nil || n.Store().Alarms().Disk {
			t.Fatalf("after the drain: alarms %+v, error %v", n.Store().Alarms(), err)
		}
	})
}

func TestDiskIsGivenBackAroundAnOldUnackedMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := memfs.New()
		n := mustOpen(t, smallFiles(dir), orders)
		must(t, n.publish("orders", 0, 4000, 1000))
		_, _, _, err := n.Get("orders", false)
		must(t, err)
		n.expect(t, "orders", upTo(4000)[1:])
		time.Sleep(time.Minute)
		if used := dir.Used(); used > 100<<10 {
			names, _ := dir.List()
			t.Errorf("%d bytes are in use for one message, in %v", used, names)
		}
		n = mustOpen(t, smallFiles(n.crash(dir)))
		defer n.mustStop(t)
		n.expect(t, "orders", upTo(1))
	})
}

func TestDamageCostsOnlyTheMessagesInIt(t *testing.T) {
	for name, tc := range map[string]struct {
		prefix string
		clean  bool
	}{"journal": {"journal-", false}, "segment": {"segment-", true}} {
		synctest.Test(t, func(t *testing.T) {
			dir := memfs.New()
			n := mustOpen(t, smallFiles(dir), orders)
			for id := range 12 {
				must(t, n.publish("orders", id, 1, 100))
			}
			if tc.clean {
				must(t, n.stop())
			} else {
				dir = n.crash(dir)
			}
			file := spoil(t, dir, tc.prefix, body(5, 100))
			before := contents(t, dir, "")
			if report, err := Check(smallFiles(dir)); err != nil || len(report.Damage) != 1 || report.Damage[0].File != file {
				t.Errorf("%s: check found %+v, %v", name, report, err)
			}
			if !maps.EqualFunc(before, contents(t, dir, ""), bytes.Equal) {
				t.Errorf("%s: check changed the directory", name)
			}

			n = mustOpen(t, smallFiles(dir))
			n.expect(t, "orders", slices.Delete(upTo(12), 5, 6))
			n.expectDamageIn(t, file)
			must(t, n.stop())
			if kept := contents(t, dir, vfs.DamagedPrefix); !bytes.Equal(kept[vfs.DamagedPrefix+file], before[file]) {
				t.Errorf("%s: the damaged file was not kept", name)
			}
		})
	}
}

func TestTruncatedOrMissingFilesAreNamed(t *testing.T) {
	for _, prefix := range []string{"journal-", "segment-"} {
		for _, quarters := range []int{0, 1} {
			synctest.Test(t, func(t *testing.T) {
				dir := memfs.New()
				n := mustOpen(t, smallFiles(dir), orders)
				for id := range 10 {
					must(t, n.publish("orders", id, 1, 1000))
				}
				if prefix == "segment-" {
					must(t, n.stop())
				} else {
					dir = n.crash(dir)
				}
				files := contents(t, dir, prefix)
				file := slices.Max(slices.Collect(maps.Keys(files)))
				must(t, vfs.WriteFile(dir, file, files[file][:len(files[file])*quarters/4]))

				n = mustOpen(t, smallFiles(dir))
				defer n.mustStop(t)
				if got := n.drain(t, "orders"); len(got) == 10 || quarters > 0 && len(got) == 0 || !slices.Equal(got, upTo(len(got))) {
					t.Errorf("%s cut to %d quarters left %v", file, quarters, got)
				}
				n.expectDamageIn(t, file)
			})
		}
	}
}

func TestDamagedCheckpointRemovesNoQueue(t *testing.T) {
	dir := memfs.New()
	n := mustOpen(t, smallFiles(dir), orders)
	must(t, errors.Join(n.publish("orders", 0, 5, 10), n.stop()))
	spoil(t, dir, "checkpoint-a", []byte("orders"))
	n = mustOpen(t, smallFiles(dir))
	n.expectDamageIn(t, "checkpoint-a")
	if ready := n.vhost.Queue("orders").Stats().Ready; ready != 5 {
		t.Errorf("the second copy restored %d messages", ready)
	}
	must(t, n.stop())

	spoil(t, dir, "checkpoint-", []byte("orders"))
	expectRefusal(t, dir, "restore the directory from a backup")
}

func TestMessagesOutliveTheirDamagedDefinition(t *testing.T) {
	synctest.Test(t, messagesOutliveTheirDamagedDefinition)
}

func messagesOutliveTheirDamagedDefinition(t *testing.T) {
	dir := memfs.New()
	n := mustOpen(t, smallFiles(dir))
	_, _, err := n.DeclareQueue(durableQueue("orders", `{"x-message-ttl": 1000, "x-dead-letter-exchange": "amq.direct"}`))
	must(t, errors.Join(err, n.publish("orders", 0, 5, 10)))
	dir = n.crash(dir)
	spoil(t, dir, "journal-", []byte("Name\x66orders"))

	time.Sleep(time.Minute) // they are overdue, and nobody knows where they should go
	n = mustOpen(t, smallFiles(dir))
	defer n.mustStop(t)
	n.enter(t, lostAndFound)
	n.expect(t, n.vhost.Queues()[0].def.Name, upTo(5))
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := memfs.New()
	must(t, mustOpen(t, smallFiles(dir), orders).stop())
	must(t, vfs.WriteFile(dir, queue.FormatName, []byte("2\n")))
	expectRefusal(t, dir, "it has format 2")
}

func expectRefusal(t *testing.T, dir vfs.FS, text string) {
	t.Helper()
	before := contents(t, dir, "")
	if _, err := open(smallFiles(dir), Definitions{}); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("open: %v, want %q", err, text)
	}
	if !maps.EqualFunc(before, contents(t, dir, ""), bytes.Equal) {
		t.Error("the directory was changed")
	}
}

func unpack(t *testing.T, archive io.Reader) *memfs.FS {
	t.Helper()
	dir := memfs.New()
	for files := tar.NewReader(archive); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		must(t, err)
		data, err := io.ReadAll(files)
		must(t, errors.Join(err, vfs.WriteFile(dir, header.Name, data)))
	}
}

func TestBackupIsWholeWhileTheQueueIsDrained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := mustOpen(t, smallFiles(memfs.New()), orders)
		defer n.mustStop(t)
		must(t, n.publish("orders", 0, 1000, 500))
		r, w := io.Pipe()
		go func() { w.CloseWithError(n.Store().Backup(w)) }()
		synctest.Wait() // it has its instant, and waits for a reader
		must(t, n.publish("orders", 1000, 1000, 500))
		n.expect(t, "orders", upTo(2000))
		time.Sleep(time.Minute)

		restored := mustOpen(t, smallFiles(unpack(t, r)))
		defer restored.mustStop(t)
		restored.expect(t, "orders", upTo(1000))
		if damage := restored.Store().Damage(); len(damage) > 0 {
			t.Errorf("the backup is damaged: %v", damage)
		}
	})
}

func TestDiskThatOthersFillCanBeDrained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := memfs.New()
		config := smallFiles(dir)
		config.FileSize, config.QueueMemory, config.Memory = 128<<10, 1<<20, 1<<20
		n := mustOpen(t, config, orders)
		defer n.mustStop(t)
		for first := 0; first < 500; first += 20 { // all in memory and in the journal
			must(t, n.publish("orders", first, 20, 1000))
			synctest.Wait()
		}
		dir.SetCapacity(dir.Used())
		time.Sleep(2 * time.Second)
		for range 500 {
			q, d, _, err := n.Get("orders", false)
			must(t, err)
			var b queue.Batch
			b.Settle(q.Queue, nil, queue.Run{First: d.Seq, Count: 1}, queue.Acked)
			must(t, n.Store().Journal().Sync(b.Commit().All))
			synctest.Wait()
		}
		n.expect(t, "orders", nil)
	})
}

func TestJournalWaitsForADescriptor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := memfs.New()
		n := mustOpen(t, smallFiles(dir), orders)
		defer n.mustStop(t)
		until := time.Now().Add(time.Second)
		dir.SetHook(func(op memfs.Op, _ string) error {
			if (op == memfs.Open || op == memfs.Create) && time.Now().Before(until) {
				return syscall.EMFILE
			}
			return nil
		})
		for id := range 10 {
			must(t, n.publish("orders", id, 1, 10))
		}
		n.expect(t, "orders", upTo(10))
	})
}

func TestMissingJournalIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := memfs.New()
		n := mustOpen(t, smallFiles(dir), orders)
		must(t, n.publish("orders", 0, 100, 1000))
		time.Sleep(time.Minute)
		dir = n.crash(dir)
		for name := range contents(t, dir, "journal-") {
			must(t, dir.Remove(name))
		}
		n = mustOpen(t, smallFiles(dir))
		defer n.mustStop(t)
		n.expectDamageIn(t, "journal")
		n.expect(t, "orders", upTo(100))
	})
}

func TestMissingNewestJournalFileIsNamed(t *testing.T) {
	for name, messages := range map[string]int{"the only one since a clean stop": 1, "the last of several": 10} {
		synctest.Test(t, func(t *testing.T) {
			dir := memfs.New()
			must(t, mustOpen(t, smallFiles(dir), orders).stop())
			n := mustOpen(t, smallFiles(dir))
			for id := range messages {
				must(t, n.publish("orders", id, 1, 100))
			}
			dir = n.crash(dir)
			newest := slices.Max(slices.Collect(maps.Keys(contents(t, dir, "journal-"))))
			must(t, dir.Remove(newest))

			n = mustOpen(t, smallFiles(dir))
			n.expectDamageIn(t, newest)
			n = mustOpen(t, smallFiles(n.crash(dir)))
			defer n.mustStop(t)
			if damage := n.Store().Damage(); len(damage) > 0 {
				t.Errorf("%s: it is reported at each start: %v", name, damage)
			}
		})
	}
}

func TestDirectoryThatLostItsOnlyFileDoesNotPassForNew(t *testing.T) {
	dir := memfs.New()
	dir = mustOpen(t, smallFiles(dir), orders).crash(dir)
	for name := range contents(t, dir, "journal-") {
		must(t, dir.Remove(name))
	}
	expectRefusal(t, dir, "restore the directory from a backup")
}

func TestFilesDeletedUnderTheBrokerStopNothing(t *testing.T) {
	for _, prefix := range []string{"spare-", "journal-"} {
		synctest.Test(t, func(t *testing.T) {
			dir := memfs.New()
			n := mustOpen(t, smallFiles(dir), orders)
			defer n.mustStop(t)
			publish := func(first int) {
				for id := first; id < first+34; id++ { // a checkpoint's worth of files
					must(t, n.publish("orders", id, 1, 10))
					synctest.Wait()
				}
			}
			publish(0)
			deleted := contents(t, dir, prefix)
			for name := range deleted {
				must(t, dir.Remove(name))
			}
			publish(34)
			time.Sleep(time.Minute)
			if left := contents(t, dir, "journal-"); len(deleted) == 0 || len(left) != 1 {
				t.Errorf("%d of %s* were deleted, and %d journal files are left", len(deleted), prefix, len(left))
			}
			n.expect(t, "orders", upTo(68))
		})
	}
}

func TestWhatARestartFindsAfterAFailedSyncStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := memfs.New()
		n := mustOpen(t, smallFiles(dir), orders)
		dir.SetHook(func(op memfs.Op, _ string) error {
			if op == memfs.Sync {
				return syscall.EIO
			}
			return nil
		})
		if err := n.publish("orders", 0, 1, 10); !errors.Is(err, syscall.EIO) {
			t.Fatalf("publish: %v, want the disk's error", err)
		}
		dir = n.crash(dir)
		n = mustOpen(t, smallFiles(dir)) // which reads the message from the cache
		must(t, n.publish("orders", 1, 1, 10))
		n = mustOpen(t, smallFiles(n.crash(dir).AfterPowerCut(rand.New(rand.NewPCG(1, 1)))))
		defer n.mustStop(t)
		n.expect(t, "orders", upTo(2))
	})
}

func TestUnreadableCheckpointGivesWayToItsCopy(t *testing.T) {
	dir := memfs.New()
	n := mustOpen(t, smallFiles(dir), orders)
	must(t, errors.Join(n.publish("orders", 0, 5, 10), n.stop()))
	dir.SetHook(func(op memfs.Op, name string) error {
		if op == memfs.Read && name == "checkpoint-a" {
			return syscall.EIO
		}
		return nil
	})
	n = mustOpen(t, smallFiles(dir))
	defer n.mustStop(t)
	n.expectDamageIn(t, "checkpoint-a")
	n.expect(t, "orders", upTo(5))
}
