//go:build unix

package test

import (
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

func TestClusterIsFoundedAnewFromItsLastNode(t *testing.T) {
	tr := setupFleet(t).startTraffic()
	survivor := tr.leader()
	for _, lost := range tr.except(survivor) {
		lost.wipe()
	}
	survivor.stop()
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
