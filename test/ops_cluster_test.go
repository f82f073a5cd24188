package test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/server/servertest"
)

func managerOfNode(t *testing.T, n *servertest.Broker) *manager {
	m := &manager{broker: &broker{t: t, url: n.URL}, base: n.HTTPURL, user: "guest", password: "guest", vhost: "/"}
	m.web = &http.Client{Timeout: patience, Transport: new(http.Transport)}
	t.Cleanup(m.web.CloseIdleConnections)
	return m
}

func (m *manager) awaitWords(path, words string) {
	m.t.Helper()
	eventually(m.t, words+" at "+path, func() bool { return strings.Contains(string(m.send(http.MethodGet, path, "").body), words) })
}

func nameIn(c *servertest.Cluster, n *servertest.Broker) string {
	return fmt.Sprint("n", slices.Index(c.Nodes, n)+1)
}

func TestAPIDescribesTheClusterFromAFollower(t *testing.T) {
	singleOnly(t, "it makes its own cluster")
	t.Parallel()
	c := servertest.NewCluster(t, 3, func(c *server.Config) { c.MetricsAddr = "127.0.0.1:0" })
	followers := c.Followers()
	leader, asked, lost := nameIn(c, c.Leader()), nameIn(c, followers[0]), nameIn(c, followers[1])
	m := managerOfNode(t, followers[0])
	m.awaitWords("warren/cluster", `"spare":1`)
	m.want(http.StatusOK, "GET health/checks/node-is-quorum-critical", "")
	equal(t, "findings", len(ask[[]model.Attention](m, "GET warren/attention", "")), 0)
	m.declare("q")
	m.connect().consume("q", 0, nil)
	for _, list := range []string{"connections", "channels", "consumers"} {
		m.want(http.StatusOK, "GET "+list, "", `"node":"`+asked+`"`)
	}
	m.want(http.StatusOK, "GET nodes/"+asked, "", `"role":"follower"`, `"sockets_used":1`)
	must(t, m.dialKafka(followers[1].KafkaAddr).Ping(t.Context()))
	m.want(http.StatusOK, "GET connections?name=kgo", "", `"node":"`+lost+`"`)
	m.want(http.StatusOK, "GET /metrics", "", "warren_cluster_nodes 3", `warren_node_leader{node="`+leader+`"} 1`, "rabbitmq_queues 1")

	// On the metrics listeners, each series of the cluster comes from one node.
	var scrapes string
	for _, n := range c.Nodes {
		scraper := managerOfNode(t, n)
		scraper.base = "http://" + n.Addr(server.Metrics).String()
		scrapes += string(scraper.want(http.StatusOK, "GET /metrics", "", `rabbitmq_node="`+nameIn(c, n)+`"`).body)
	}
	equal(t, "series of queues", strings.Count(scrapes, "\nrabbitmq_queues "), 1)
	equal(t, "series of disks", strings.Count(scrapes, "\nrabbitmq_disk_space_available_bytes "), 3)

	must(t, followers[1].Close())
	m.awaitWords("warren/attention", "Node "+lost+" does not answer the leader. The loss of another")
	m.want(http.StatusOK, "GET nodes/"+lost, "", `"running":false`, `"condition":"down"`)
	m.want(http.StatusServiceUnavailable, "GET health/checks/node-is-quorum-critical", "", "without node "+asked)
	m.want(http.StatusOK, "GET /metrics", "", `warren_node_up{node="`+lost+`"} 0`, "warren_cluster_spare_nodes 0")
	q := ask[model.Queue](m, "GET queues/$V/q", "")
	equal(t, "the queue's leader", q.Leader, leader)
	equal(t, "members", slices.Sorted(slices.Values(q.Members)), []string{"n1", "n2", "n3"})
	equal(t, "online", slices.Sorted(slices.Values(q.Online)), slices.Sorted(slices.Values([]string{leader, asked})))
}

func TestAPINamesTheNodeThatHasAnAlarm(t *testing.T) {
	singleOnly(t, "it makes its own cluster")
	t.Parallel()
	started := 0
	c := servertest.NewCluster(t, 3, func(c *server.Config) {
		if started++; started == 3 {
			c.DiskFreeLimit = math.MaxInt64 / 4
		}
	})
	sound, short := managerOfNode(t, c.Leader()), managerOfNode(t, c.Nodes[2])
	sound.awaitWords("warren/attention", "Node n3 is low on disk.")
	sound.awaitWords("overview", `"alarms":["disk"]`)
	sound.want(http.StatusServiceUnavailable, "GET health/checks/alarms", "", `"alarms":[{"node":"n3","resource":"disk"}]`)
	short.want(http.StatusServiceUnavailable, "GET health/checks/local-alarms", "", "low on disk")
	for _, n := range c.Nodes[:2] {
		managerOfNode(t, n).with("Warren-Node", "n3").want(http.StatusOK, "GET health/checks/local-alarms", "")
	}
}
