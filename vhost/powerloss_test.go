package vhost

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warren/warren/internal/vfs/memfs"
)

var (
	seeds     = flag.Int("seeds", 200, "how many seeds the power-loss test runs")
	firstSeed = flag.Int("seed", 1, "the first of them")
)

func TestPowerLoss(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if err := survive(t, seed, nil); err != nil {
			t.Fatalf("-seed %d -seeds 1: %v", seed, err)
		}
	}
}

// The power-loss test is worth only what it can catch, so take out each sync in turn.
func TestPowerLossCatchesEachMissingSync(t *testing.T) {
	t.Parallel()
	sites := map[string]bool{}
	for seed := range 20 {
		must(t, survive(t, seed, func(site string) bool {
			sites[site] = true
			return false
		}))
	}
	// The copy of a torn write is for a person to look at. Nothing depends on it. And so few
	// lives end in a clean stop that the sync of its marker has a test in package journal.
	maps.DeleteFunc(sites, func(site string, _ bool) bool {
		return strings.Contains(site, "Torn") || strings.Contains(site, "unmark")
	})
	if len(sites) != 11 {
		t.Errorf("found %d places that sync, want 11: %v", len(sites), slices.Sorted(maps.Keys(sites)))
	}
	for _, missing := range slices.Sorted(maps.Keys(sites)) {
		var err error
		seed := 0
		for ; err == nil && seed < 3000; seed++ {
			err = survive(t, seed, func(site string) bool { return site == missing })
		}
		if err == nil {
			t.Errorf("nothing was lost without the sync in %s", missing)
		}
		t.Logf("without the sync in %s, after %d seeds: %v", missing, seed, err)
	}
}

// syncSite names the place outside the file system that is syncing.
func syncSite() string {
	callers := make([]uintptr, 16)
	for frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)]); ; {
		if frame, _ := frames.Next(); !strings.Contains(frame.Function, "/vfs") {
			return fmt.Sprintf("%s:%d", frame.Function[strings.LastIndex(frame.Function, "/")+1:], frame.Line)
		}
	}
}

// survive runs random work through several lives of a broker, each of which ends
// at a random call to the disk, and checks each recovery against the model.
func survive(t *testing.T, seed int, skipSync func(site string) bool) (err error) {
	synctest.Test(t, func(*testing.T) {
		random, dir := rand.New(rand.NewPCG(uint64(seed), 0)), memfs.New()
		m := newModel(random)
		for life := 0; life < 6 && err == nil; life++ {
			last := life == 5
			dir.SetHook(stopAtRandom(random, last, skipSync))
			if err = m.live(dir, last); err != nil {
				err = fmt.Errorf("life %d: %w", life, err)
			}
			if random.IntN(3) == 0 {
				dir = dir.AfterKill()
			} else {
				dir = dir.AfterPowerCut(random)
			}
		}
	})
	return err
}

// stopAtRandom stops the machine at the nth call of some kind, so that the rare
// kinds, and the calls of recovery, have their share.
func stopAtRandom(random *rand.Rand, never bool, skipSync func(string) bool) memfs.Hook {
	kinds := []memfs.Op{"", "", memfs.Write, memfs.Write, memfs.Sync, memfs.SyncDir, memfs.Rename, memfs.Remove, memfs.Create}
	kind, left, after := kinds[random.IntN(len(kinds))], random.IntN(1<<random.IntN(8)), random.IntN(1+random.IntN(5))
	return func(op memfs.Op, _ string) error {
		if left < 0 {
			if after--; after < 0 && !never {
				return memfs.ErrStop
			}
		} else if kind == "" || kind == op {
			left--
		}
		if (op == memfs.Sync || op == memfs.SyncDir) && skipSync != nil && skipSync(syncSite()) {
			return memfs.ErrSkip
		}
		return nil
	}
}

// live is one life of the broker. Once the machine has stopped, errors are due.
func (m *model) live(dir *memfs.FS, last bool) error {
	n, err := open(smallFiles(dir), topology)
	if err == nil {
		m.node = n
		if err = m.declareStreams(); err == nil {
			err = m.verify(dir)
		}
		for i := 0; i < 150 && err == nil && !last && !dir.Stopped(); i++ {
			err = m.step()
		}
		if m.random.IntN(4) > 0 {
			dir.Stop()
		}
		err = errors.Join(err, m.end(n.stop()))
	}
	if errors.Is(err, errViolation) || !dir.Stopped() {
		return err
	}
	return nil
}
