package api

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/server/api/model"
)

// clusterMember is a node among the others.
type clusterMember struct {
	*model.Node
	leads bool
}

func (c *collector) declareCluster() {
	type whole = model.Cluster
	c.whole.add("warren_cluster_nodes", "Nodes in the cluster.", func(w *whole) float64 { return float64(len(w.Nodes)) })
	c.whole.add("warren_cluster_spare_nodes", "How many more voters can be lost.", func(w *whole) float64 { return float64(w.Spare) })
	c.whole.add("warren_cluster_term", "The Raft term, which rises with each election.", func(w *whole) float64 { return float64(w.Term) })

	type seat = clusterMember
	c.members.labels = []string{"node"}
	c.members.add("warren_node_up", "1 if the leader hears from the node.", func(n *seat) float64 { return oneIf(n.Running) })
	c.members.add("warren_node_leader", "1 for the leader.", func(n *seat) float64 { return oneIf(n.leads) })
	c.members.add("warren_node_in_sync", "1 if the node votes and keeps up.", func(n *seat) float64 { return oneIf(confirms(*n.Node)) })
	c.members.add("warren_node_lag_entries", "Committed Raft entries that the node lacks.", func(n *seat) float64 { return float64(n.Lag) })
	c.members.add("warren_node_lag_bytes", "Their size, as far as the leader still has them.", func(n *seat) float64 { return float64(n.LagBytes) })
	c.members.add("warren_node_memory_used_bytes", "Memory in use on the node.", func(n *seat) float64 { return float64(n.MemUsed) })
	c.members.add("warren_node_disk_free_bytes", "Free disk space on the node.", func(n *seat) float64 { return float64(n.DiskFree) })
	c.members.add("warren_node_alarm", "1 under a memory or disk alarm.", func(n *seat) float64 { return oneIf(n.MemAlarm || n.DiskFreeAlarm) })
}

func (c *collector) collectCluster(out chan<- prometheus.Metric) {
	view := c.cluster()
	c.whole.collect(out, &view)
	for _, n := range view.Nodes {
		c.members.collect(out, &clusterMember{&n, n.Name == view.Leader}, n.Name)
	}
	c.collectNode(out, &view, c.config.NodeName)
}

func (c *collector) collectNode(out chan<- prometheus.Metric, view *model.Cluster, name string) {
	for _, n := range view.Nodes {
		if n.Name == name && n.Running {
			c.identity.collect(out, nil, n.Name, view.Name, "metrics")
			c.build.collect(out, nil, version.RabbitMQ, n.Version)
			c.node.collect(out, &n)
		}
	}
}

// followerCollector collects what is one follower's own.
type followerCollector struct {
	*collector
	name string
}

func (f followerCollector) Collect(out chan<- prometheus.Metric) {
	f.collectNode(out, new(f.cluster()), f.name)
}

// scrapeShare leaves to the leader all that is not a node's own, so that sums
// over the nodes are true, as they are with RabbitMQ's plugin.
func scrapeShare(c *call) error {
	if c.askedNode() == c.config.NodeName {
		return scrape(c)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(followerCollector{c.collector, c.askedNode()})
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(c.w, c.r)
	return nil
}
