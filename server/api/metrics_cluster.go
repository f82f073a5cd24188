package api

import (
	"bufio"

	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/server/api/model"
)

// scrapeShare leaves to the leader all that is not a node's own, so that sums
// over the nodes are true, as they are with RabbitMQ's plugin.
func scrapeShare(c *call) error {
	if c.askedNode() == c.config.NodeName {
		return scrape(c)
	}
	return c.replyMetrics(func(out *bufio.Writer) { writeNodeMetrics(out, c.cluster(), c.askedNode()) })
}

var nodeMetrics = metricSet[model.Node]{
	{"rabbitmq_erlang_uptime_seconds", "Time since the node started.", func(n *model.Node) float64 { return float64(n.Uptime) / 1000 }},
	{"rabbitmq_process_resident_memory_bytes", "Memory in use.", func(n *model.Node) float64 { return float64(n.MemUsed) }},
	{"rabbitmq_resident_memory_limit_bytes", "Memory that the node keeps under by blocking publishers.", func(n *model.Node) float64 { return float64(n.MemLimit) }},
	{"rabbitmq_disk_space_available_bytes", "Free disk space.", func(n *model.Node) float64 { return float64(n.DiskFree) }},
	{"rabbitmq_disk_space_available_limit_bytes", "Free space below which publishers are blocked.", func(n *model.Node) float64 { return float64(n.DiskFreeLimit) }},
	{"rabbitmq_alarms_memory_used_watermark", "1 under the memory alarm.", func(n *model.Node) float64 { return oneIf(n.MemAlarm) }},
	{"rabbitmq_alarms_free_disk_space_watermark", "1 under the disk alarm.", func(n *model.Node) float64 { return oneIf(n.DiskFreeAlarm) }},
	{"warren_damaged_places", "Places in stored data that were found damaged.", func(n *model.Node) float64 { return float64(len(n.Damage)) }},
}

// writeInfo writes a metric that says all in its labels.
func writeInfo(out *bufio.Writer, name, help, labels string) {
	metricSet[struct{}]{{name, help, func(*struct{}) float64 { return 1 }}}.write(out, labelled[struct{}]{labels: labels})
}

// writeNodeMetrics writes what is one node's own, if it runs.
func writeNodeMetrics(out *bufio.Writer, view model.Cluster, name string) {
	for _, n := range view.Nodes {
		if n.Name == name && n.Running {
			writeInfo(out, "rabbitmq_identity_info", "The names of the node and its cluster.",
				labels("rabbitmq_cluster", view.Name, "rabbitmq_endpoint", "metrics", "rabbitmq_node", n.Name))
			writeInfo(out, "rabbitmq_build_info", "The version of Warren, and that of RabbitMQ which it follows.",
				labels("rabbitmq_version", version.RabbitMQ, "warren_version", n.Version))
			nodeMetrics.write(out, labelled[model.Node]{thing: n})
		}
	}
}

var clusterMetrics = metricSet[model.Cluster]{
	{"warren_cluster_nodes", "Nodes in the cluster.", func(c *model.Cluster) float64 { return float64(len(c.Nodes)) }},
	{"warren_cluster_spare_nodes", "How many more voters can be lost.", func(c *model.Cluster) float64 { return float64(c.Spare) }},
	{"warren_cluster_term", "The Raft term, which rises with each election.", func(c *model.Cluster) float64 { return float64(c.Term) }},
}

// clusterMember is a node among the others.
type clusterMember struct {
	model.Node
	leads bool
}

var memberMetrics = metricSet[clusterMember]{
	{"warren_node_up", "1 if the leader hears from the node.", func(n *clusterMember) float64 { return oneIf(n.Running) }},
	{"warren_node_leader", "1 for the leader.", func(n *clusterMember) float64 { return oneIf(n.leads) }},
	{"warren_node_in_sync", "1 if the node votes and keeps up.", func(n *clusterMember) float64 { return oneIf(confirms(n.Node)) }},
	{"warren_node_lag_entries", "Committed Raft entries that the node lacks.", func(n *clusterMember) float64 { return float64(n.Lag) }},
	{"warren_node_lag_bytes", "Their size, as far as the leader still has them.", func(n *clusterMember) float64 { return float64(n.LagBytes) }},
	{"warren_node_memory_used_bytes", "Memory in use on the node.", func(n *clusterMember) float64 { return float64(n.MemUsed) }},
	{"warren_node_disk_free_bytes", "Free disk space on the node.", func(n *clusterMember) float64 { return float64(n.DiskFree) }},
	{"warren_node_alarm", "1 under a memory or disk alarm.", func(n *clusterMember) float64 { return oneIf(n.MemAlarm || n.DiskFreeAlarm) }},
}

func writeClusterMetrics(out *bufio.Writer, view model.Cluster) {
	clusterMetrics.write(out, labelled[model.Cluster]{thing: view})
	memberMetrics.write(out, mapped(view.Nodes, func(n model.Node) labelled[clusterMember] {
		return labelled[clusterMember]{labels("node", n.Name), clusterMember{n, n.Name == view.Leader}}
	})...)
}
