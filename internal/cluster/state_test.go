package cluster

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/vfs/memfs"
)

const fileSize = 4 * vfs.Alignment

func nothing(string) bool { return false }

func stopAfter(dir *memfs.FS, steps int) {
	dir.SetHook(func(memfs.Op, string) error {
		if steps--; steps < 0 {
			return memfs.ErrStop
		}
		return nil
	})
}

// A founder that took itself for damaged would wait for a cluster that nobody founds.
func TestPowerCutsWhileBecomingAMemberLeaveNoDamage(t *testing.T) {
	for seed := range uint64(2000) {
		dir, random := memfs.New(), rand.New(rand.NewPCG(seed, 0))
		for life := range 4 {
			w, err := openWAL(dir, fileSize, nothing)
			if err != nil {
				t.Fatalf("seed %d, life %d: %v", seed, life, err)
			} else if w != nil {
				break
			}
			stopAfter(dir, random.IntN(24))
			n := &Node{config: Config{FS: dir, FileSize: fileSize}}
			if err := n.become(&state{Cluster: 1, ID: 1}, nothing); err != nil && !errors.Is(err, memfs.ErrStop) {
				t.Fatal(err)
			}
			dir = dir.AfterPowerCut(random)
		}
	}
}

// stoppedMember returns the directory of a member that has written to its journal.
func stoppedMember(t *testing.T) *memfs.FS {
	dir := memfs.New()
	if err := (&state{Cluster: 1, ID: 1, Base: position{1, 1, 1}}).create(dir, fileSize); err != nil {
		t.Fatal(err)
	}
	w, err := openWAL(dir, fileSize, nothing)
	if err == nil {
		err = errors.Join(w.journal.Start(w.Next), w.journal.Sync(w.append(nil)), w.journal.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestPowerCutWhileLeavingLeavesAMemberOrASingleNode(t *testing.T) {
	for seed := range uint64(16) {
		for steps, done := 0, false; !done; steps++ {
			dir := stoppedMember(t)
			stopAfter(dir, steps)
			_, err := Leave(dir, fileSize, nothing)
			if done = err == nil; steps > 100 {
				t.Fatal(err)
			}
			dir = dir.AfterPowerCut(rand.New(rand.NewPCG(seed, uint64(steps))))
			names, _ := dir.List()
			w, err := openWAL(dir, fileSize, nothing)
			member := w != nil && IsMember(names)
			single := w == nil && !IsMember(names) && slices.ContainsFunc(names, journal.IsFile)
			if err != nil || !single && (done || !member) {
				t.Fatalf("seed %d, after %d steps: %v; %v", seed, steps, names, err)
			}
		}
	}
}
