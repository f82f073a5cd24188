package cluster

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/vfs/memfs"
)

// A founder that took itself for damaged would wait for a cluster that nobody founds.
func TestPowerCutsWhileBecomingAMemberLeaveNoDamage(t *testing.T) {
	const fileSize = 4 * vfs.Alignment
	nothing := func(string) bool { return false }
	for seed := range uint64(2000) {
		dir, random := memfs.New(), rand.New(rand.NewPCG(seed, 0))
		for life := range 4 {
			w, err := openWAL(dir, fileSize, nothing)
			if err != nil {
				t.Fatalf("seed %d, life %d: %v", seed, life, err)
			} else if w != nil {
				break
			}
			steps := random.IntN(24)
			dir.SetHook(func(memfs.Op, string) error {
				if steps--; steps < 0 {
					return memfs.ErrStop
				}
				return nil
			})
			n := &Node{config: Config{FS: dir, FileSize: fileSize}}
			if err := n.become(&state{Cluster: 1, ID: 1}, nothing); err != nil && !errors.Is(err, memfs.ErrStop) {
				t.Fatal(err)
			}
			dir = dir.AfterPowerCut(random)
		}
	}
}
