package settings

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warren/warren/server"
)

type clusterSettings struct {
	NodeName      string `placeholder:"NAME" help:"This node's name among the peers."`
	ClusterAddr   string `placeholder:"HOST:PORT" help:"Where to listen for the other nodes; by default the port that the peers give for this one."`
	ClusterPeers  peers  `placeholder:"NAME=HOST:PORT,..." help:"The nodes, this one too. Without any, it is a single node."`
	ClusterSecret string `placeholder:"SECRET" help:"The same on each node, and 16 bytes or more. Others on the host can read a flag, so prefer the variable."`
}

func (c *clusterSettings) config() server.Cluster {
	// A secret from a file mostly ends in a line break, and may not on another node.
	return server.Cluster{NodeName: c.NodeName, Addr: c.ClusterAddr, Peers: c.ClusterPeers.list, Secret: strings.TrimSpace(c.ClusterSecret)}
}

// checkNotAlone refuses the keys by which RabbitMQ's nodes find each other, unless
// Warren has been told its peers. Each node would be a broker of its own, and
// consumers on one would never get what is published on another.
func (s *Settings) checkNotAlone(e entry) error {
	discovers := e.key == "cluster_formation.peer_discovery_backend" || matches("cluster_formation.classic_config.nodes.*", e.key)
	if discovers && s.Cluster.ClusterPeers.list == nil {
		return errors.New("not safe to ignore, since each node would start as a broker of its own: name the nodes with --cluster-peers, or for a single node remove the key")
	}
	return nil
}

type peers struct{ list []server.Peer }

func (p *peers) UnmarshalText(text []byte) error {
	for item := range strings.FieldsSeq(strings.ReplaceAll(string(text), ",", " ")) {
		name, addr, ok := strings.Cut(item, "=")
		if !ok {
			return fmt.Errorf("expected NAME=HOST:PORT, got %q", item)
		}
		p.list = append(p.list, server.Peer{Name: name, Addr: addr})
	}
	return nil
}
