//go:build unix

package test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestClusterReplacesItsLeaderWithANewNode(t *testing.T) {
	tr := setupFleet(t).startTraffic()
	old, follower := tr.leader(), tr.follower()
	added := tr.newMember()
	tr.warren("cluster", "add", added.name+"="+added.clusterAddr, "--data-dir", follower.dir)
	added.start()
	added.awaitReady()
	tr.warren("cluster", "remove", old.name, "--data-dir", added.dir)
	tr.leader(old)
	equal(t, "it logs its removal", strings.Contains(old.log(), "has been removed"), true)
	old.stop()
	if status := tr.warren("cluster", "status", "--data-dir", follower.dir); strings.Contains(status, old.clusterAddr) || !strings.Contains(status, added.clusterAddr) {
		t.Errorf("%s is to have replaced %s:\n%s", added.name, old.name, status)
	}

	// A majority now takes the new node.
	follower.kill()
	tr.flow(tr.except(old, follower, added)...)
	tr.finish()
	tr.wantKept(added, tr.confirmedSoFar())
}

// logEnd returns the term and the index of a node that is stopped.
func (m *member) logEnd() []uint64 {
	var report struct{ Term, Index uint64 }
	must(m.t, json.Unmarshal([]byte(m.warren("check", "--json", m.dir)), &report))
	return []uint64{report.Term, report.Index}
}

func TestClusterIsFoundedAnewFromItsLastNode(t *testing.T) {
	tr := setupFleet(t).startTraffic()
	behind := tr.follower()
	behind.kill()
	tr.flow(tr.except(behind)...)
	survivor := tr.leader()
	tr.except(survivor, behind)[0].wipe()
	survivor.stop()
	if ahead, other := survivor.logEnd(), behind.logEnd(); slices.Compare(ahead, other) <= 0 {
		t.Errorf("warren check has the leader at %v, and a node that it left behind at %v", ahead, other)
	}
	must(t, os.RemoveAll(behind.dir))
	tr.warren("cluster", "leave", "--yes", "--data-dir", survivor.dir)
	tr.warren("check", survivor.dir)
	tr.startAll()
	tr.flow(tr.members...)
	tr.finish()
	tr.wantKept(tr.except(survivor)[0], tr.confirmedSoFar())
}

func TestClusterChangesItsMembersDuringAPartition(t *testing.T) {
	tr := setupFleet(t).startTraffic()
	old, rest := tr.leader(), tr.except(tr.leader())
	added := tr.newMember()
	tr.network.isolate(old)
	if output, err := tr.command("cluster", "add", "never=127.0.0.1:1", "--data-dir", old.dir).CombinedOutput(); err == nil {
		t.Errorf("a minority has added a node: %s", output)
	}
	tr.flow(rest...)
	tr.warren("cluster", "add", added.name+"="+added.clusterAddr, "--data-dir", rest[0].dir)
	added.start()
	added.awaitReady()
	tr.warren("cluster", "remove", old.name, "--data-dir", added.dir)
	tr.network.heal()
	tr.flow(rest...)
	if status := tr.warren("cluster", "status", "--data-dir", added.dir); strings.Contains(status, "never") || strings.Contains(status, old.clusterAddr) {
		t.Errorf("the minority has had its way:\n%s", status)
	}
	tr.finish()
	tr.wantKept(added, tr.confirmedSoFar())
}
