package test

import (
	"net/http"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/warren/warren/server/servertest"
)

// clusterOnly marks a test of what only a cluster does.
func clusterOnly(t *testing.T) {
	t.Helper()
	if !clustered || externalURL != "" {
		t.Skip("needs WARREN_TEST_CLUSTER")
	}
}

// changeLeader restarts the leader, and waits for the cluster to be whole again.
func (b *broker) changeLeader() {
	b.t.Helper()
	c := b.embedded.cluster
	c.Leader().Restart()
	eventually(b.t, "all nodes to be ready", func() bool { return allReady(c) })
}

func allReady(c *servertest.Cluster) bool {
	return !slices.ContainsFunc(c.Nodes, func(n *node) bool { return n.Ready() != nil })
}

func TestFailoverClosesOnlyBlockedConnectionsAndTheLeadersOwn(t *testing.T) {
	clusterOnly(t)
	blocked := setup(t)
	idle, ofLeader, queue := blocked.connect(), blocked.connect(), blocked.queue()
	notices := blocked.conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	blocked.embedded.Broker().Store().SetMemoryAlarm(true)
	eventually(t, "connection.blocked", func() bool {
		blocked.do(send("", queue, 0, text("parked")))
		return len(notices) > 0
	})
	blocked.changeLeader()
	blocked.wantClose(amqp.ConnectionForced, "blocked")
	ofLeader.wantClose(amqp.ConnectionForced)
	idle.put(queue, "m")
}

func TestFailoverEndsSignIns(t *testing.T) {
	clusterOnly(t)
	m := setupManager(t)
	user := m.newUser("management", "")
	browser, _ := user.browser()
	browser.want(http.StatusOK, "GET whoami", "")
	m.changeLeader()
	browser.want(http.StatusUnauthorized, "GET whoami", "")
	user.want(http.StatusOK, "GET whoami", "")
}

func TestFailoverKeepsKafkaRecordsAndOffsets(t *testing.T) {
	clusterOnly(t)
	k := setupKafka(t)
	k.create("orders", 1)
	reader, values := k.with(kgo.ConsumeTopics("orders")), numbers(20)
	k.put("orders", values[:10]...)
	must(t, k.commit("billing", "orders", 0, 7))
	before := reader.take(10)
	k.changeLeader()
	k.put("orders", values[10:]...)
	equal(t, "values", valuesOf(append(before, reader.take(10)...)), values)
	equal(t, "offsets", k.committed("billing", "orders"), map[int32]int64{0: 7})
}
