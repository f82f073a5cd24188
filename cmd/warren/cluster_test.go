package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/server/servertest"
)

// awaits runs a command until its output, or its error, has the text.
func (s shell) awaits(line, text string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		_, stdout, stderr := s.run(line)
		if output := strings.Join(strings.Fields(stdout+stderr), " "); strings.Contains(output, text) {
			return
		} else if time.Now().After(deadline) {
			s.t.Fatalf("%s: no %q in %s", line, text, output)
		}
	}
}

func stop(t *testing.T, b *servertest.Broker) {
	t.Helper()
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestASingleNodeSaysThatItIsInNoCluster(t *testing.T) {
	t.Parallel()
	_, sh := startBroker(t)
	sh.shows("warren cluster", "is a single node")
	sh.fails(1, "not in a cluster", "warren cluster add n2=127.0.0.1:1")
	sh.fails(1, "not in a cluster", "warren cluster remove n2")
	sh.shows("rabbitmqctl cluster_status --formatter json", `"running_nodes": [`)
	sh.ok("rabbitmq-diagnostics check_if_node_is_quorum_critical")
	sh.fails(1, "is in use", "warren cluster leave --yes")
}

func TestNodesAreAddedAndRemovedThroughAFollower(t *testing.T) {
	t.Parallel()
	c := servertest.NewCluster(t, 3)
	sh := signIn(t, c.Followers()[0].HTTPURL, "guest", "guest")
	sh.awaits("warren cluster status", "1 node can be spared")
	sh.shows("warren cluster status", "leader ok", "follower ok")

	addr := servertest.FreeAddr(t)
	sh.fails(2, "NAME=HOST:PORT", "warren cluster add n4")
	sh.fails(1, "is not HOST:PORT", "warren cluster add n4=nowhere")
	sh.fails(1, "there is a member n1", "warren cluster add n1="+addr)
	sh.ok("warren cluster add n4=" + addr)
	sh.shows("warren cluster status", "n4 "+addr+" invited not started")
	sh.ok("warren cluster remove n4")
	sh.fails(1, `there is no node "n4"`, "warren cluster remove n4")

	old := decoded[model.Cluster](sh, "warren cluster status").Leader
	sh.ok("warren cluster remove " + old)
	sh.awaits("warren cluster status", "no node can be spared")
	now := decoded[model.Cluster](sh, "warren cluster status")
	if len(now.Nodes) != 2 || slices.ContainsFunc(now.Nodes, func(n model.Node) bool { return n.Name == old }) {
		t.Errorf("after the removal of the leader %s: %+v", old, now)
	}
}

func TestTheLastNodeSaysWhyItDoesNotServeAndLeaves(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(shortTempDir(t), "n1")
	c := servertest.NewCluster(t, 3, func(c *server.Config) { c.DataDir = dir })
	sh := shell{t: t, flags: []string{"--data-dir", dir}}
	sh.ok("warren queues declare orders")
	sh.ok("warren publish orders kept")
	stop(t, c.Nodes[2])
	sh.awaits("warren cluster status", "follower down")
	sh.shows("warren status", "n3: follower, down", "Node n3 does not answer")
	sh.shows("rabbitmqctl cluster_status", "Disk Nodes\n\nn1\nn2\nn3\n\nRunning Nodes\n\nn1\nn2\n\n", "Alarms\n\n(none)")
	sh.fails(exitUnavailable, "without node n1", "rabbitmq-diagnostics check_if_node_is_quorum_critical")
	sh.fails(1, "no majority", "warren cluster remove n2")
	stop(t, c.Nodes[1])
	sh.awaits("warren cluster status", "cannot serve this now: node n1 has no majority: it reaches 1 of 3 nodes")
	sh.ok("rabbitmqctl ping")
	sh.fails(exitUnavailable, "has no majority", "rabbitmq-diagnostics check_running")
	stop(t, c.Nodes[0])

	sh.fails(1, "nothing was changed", "warren cluster leave")
	sh.piping("no\n").fails(1, "nothing was changed", "warren cluster leave")
	if code, stdout, stderr := sh.piping("Yes\r\n").run("warren cluster leave"); code != 0 || !strings.Contains(stdout, "is now a single node's") {
		t.Fatalf("leave: exit %d, %s%s", code, stdout, stderr)
	}
	_, sh = startBrokerIn(t, dir)
	sh.shows("warren peek orders", "kept")
}
