package server

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/vfs/memfs"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the cluster's fault tests")
	seeds     = flag.Uint64("seeds", 1, "how many seeds the cluster's fault tests run with")
)

var faults = map[string]func(w *workload){
	"killing any node": func(w *workload) {
		for _, victim := range []func() int{func() int { return w.leader() }, w.follower, func() int { return w.leader() }} {
			i := victim()
			w.kill(i)
			w.flow(200)
			w.start(i)
			w.awaitWhole()
		}
	},
	"a leader that is cut off": func(w *workload) {
		old := w.leader()
		w.isolate(old)
		w.leader(old)
		w.flow(200)
	},
	"a leader that is not heard": func(w *workload) { cutOneWay(w, w.cut) },
	"a leader that hears nothing": func(w *workload) {
		cutOneWay(w, func(leader, other int) { w.cut(other, leader) })
	},
	"a follower that does not hear the leader": func(w *workload) {
		w.cut(w.leader(), w.follower())
		w.flow(1000)
	},
	"power loss on all nodes": func(w *workload) {
		for range 2 {
			for i := range w.size() {
				w.node(i).disk.Stop()
			}
			for i := range w.size() {
				w.cutPower(i)
			}
			w.startAll()
			w.flow(200)
		}
	},
	// What is confirmed meanwhile is on two disks, and then only the one that lost power has it.
	"power loss on one while another is cut off": func(w *workload) {
		leader, away := w.leader(), w.follower()
		w.isolate(away)
		w.flow(300)
		witness := 3 - leader - away
		w.cutPower(witness)
		w.kill(leader)
		w.start(witness)
		w.heal()
		w.flow(200)
		w.start(leader)
	},
	"a wiped disk": func(w *workload) {
		for _, i := range []int{w.follower(), w.leader()} {
			w.wipe(i)
			w.flow(100)
			w.start(i)
			w.awaitWhole()
		}
	},
	// The wiped node must not help the one that is behind to a majority.
	"a wiped disk while another is behind": func(w *workload) {
		leader, behind := w.leader(), w.follower()
		w.kill(behind)
		w.flow(300)
		wiped := 3 - leader - behind
		w.wipe(wiped)
		w.kill(leader)
		w.start(wiped)
		w.start(behind)
		w.await("the two to say why they do not serve", func() bool {
			return strings.Contains(w.node(behind).server.host.node.Trouble(), "no majority") &&
				strings.Contains(w.node(wiped).server.host.node.Trouble(), "no sound data")
		})
		w.start(leader)
	},
	"a damaged journal": func(w *workload) {
		i := w.follower()
		w.kill(i)
		damage(w.t, w.node(i).disk, "raft-journal-")
		w.start(i)
	},
	"damaged segments on the leader": func(w *workload) {
		w.flow(1000)
		leader := w.leader()
		ch := w.channel(leader)
		damage(w.t, w.node(leader).disk, "segment-")
		// Reading has the leader find out, unless its own housekeeping just has.
		if deliveries, err := ch.Consume("kept", "", false, false, false, false, nil); err == nil {
			for range deliveries {
				continue
			}
		}
		w.leader(leader)
	},
	"a follower so far behind that it needs the segments": func(w *workload) {
		i := w.follower()
		w.kill(i)
		w.await("the log to move on", func() bool {
			return slices.ContainsFunc(w.status().Nodes, func(n cluster.NodeStatus) bool { return n.NeedsRefill })
		})
		w.start(i)
	},
	"a change of membership during a partition": func(w *workload) {
		old := w.leader()
		w.isolate(old)
		w.dying.Go(func() {
			if err := w.node(old).server.host.node.Add(w.ctx, simPeer("never")); err == nil {
				w.t.Error("a minority has added a node")
			}
		})
		node := w.node(w.leader(old)).server.host.node
		check(w.t, node.Add(w.ctx, simPeer("n4")))
		w.mu.Lock()
		w.nodes = append(w.nodes, &simNode{name: "n4", disk: memfs.New()})
		w.mu.Unlock()
		w.start(3)
		w.await("n4 to vote", func() bool { return w.node(3).server.host.node.Trouble() == "" })
		check(w.t, node.Remove(w.ctx, w.node(old).name))
		w.flow(200)
	},
}

func cutOneWay(w *workload, cut func(leader, other int)) {
	old := w.leader()
	for other := range w.size() {
		cut(old, other)
	}
	w.leader(old)
	w.flow(200)
}

// damage overwrites a few bytes of each file of a kind.
func damage(t *testing.T, disk vfs.FS, prefix string) {
	names, err := disk.List()
	check(t, err)
	damaged := 0
	for _, name := range names {
		if f, err := disk.Open(name); err == nil && strings.HasPrefix(name, prefix) {
			_, err := f.WriteAt([]byte("not what was written"), 40)
			check(t, err)
			damaged++
		}
	}
	if damaged == 0 {
		t.Fatalf("there is no file %s*", prefix)
	}
}

func TestClusterKeepsWhatItConfirms(t *testing.T) {
	for name, fault := range faults {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprintf("%s/seed %d", name, seed), func(t *testing.T) {
				t.Parallel()
				w := simulate(t, seed, 3).startAll().load()
				w.flow(100 + w.random.Int64N(400))
				fault(w)
				w.verify()
			})
		}
	}
}

func TestFiveNodesSurviveTwoWipedDisks(t *testing.T) {
	t.Parallel()
	w := simulate(t, *firstSeed, 5).startAll().load()
	w.flow(200)
	lost := []int{w.leader(), w.follower()}
	for _, i := range lost {
		w.wipe(i)
	}
	w.flow(200)
	for _, i := range lost {
		w.start(i)
	}
	w.verify()
}
