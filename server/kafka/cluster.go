package kafka

import (
	"cmp"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// View is the cluster as clients are told of it. Every node holds every
// partition, and an acknowledgement means that a majority has the records.
type View struct {
	Brokers []Broker
	// Leader leads every partition and coordinates every group. It is among Brokers.
	Leader int32
	// Epoch rises when the leader changes.
	Epoch            int32
	Replicas, InSync []int32
}

// Broker is a node, and where clients dial it with TLS and without. What is left
// zero is taken from the address by which the asking client has come.
type Broker struct {
	ID            int32
	Host, TLSHost string
	Port, TLSPort int32
}

// Alone returns the [Config.Cluster] of a single node.
func Alone(self Broker) func() View {
	ids := []int32{self.ID}
	view := View{Brokers: []Broker{self}, Leader: self.ID, Replicas: ids, InSync: ids}
	return func() View { return view }
}

func (v *View) leader() Broker {
	if at := slices.IndexFunc(v.Brokers, func(b Broker) bool { return b.ID == v.Leader }); at >= 0 {
		return v.Brokers[at]
	}
	return Broker{ID: v.Leader}
}

// checkReplicas accepts what the cluster gives or exceeds. -1 asks for the default.
func (v *View) checkReplicas(factor int) error {
	if factor != -1 && (factor < 1 || factor > len(v.Replicas)) {
		return faultf(kerr.InvalidReplicationFactor, "the replication factor is %d, and can be from 1 to %d: "+
			"that is the number of nodes, each of which holds every partition", factor, len(v.Replicas))
	}
	return nil
}

func (v *View) majority() int { return len(v.Replicas)/2 + 1 }

// address returns where this connection's client is to dial a node.
func (c *conn) address(b Broker) (host string, port int32) {
	if host, port = b.Host, b.Port; c.tls {
		host, port = cmp.Or(b.TLSHost, c.serverName), b.TLSPort
	}
	if local, ok := c.socket.LocalAddr().(*net.TCPAddr); ok {
		return cmp.Or(host, local.IP.String()), cmp.Or(port, int32(local.Port))
	}
	return host, port
}
