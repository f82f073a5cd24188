package test

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/servertest"
	"github.com/warren/warren/vhost"
)

// clustered has three nodes stand in for each single one.
var clustered = os.Getenv("WARREN_TEST_CLUSTER") != ""

// nodeCount is the size of a test's broker.
func nodeCount() int {
	if clustered {
		return 3
	}
	return 1
}

func majority() int { return nodeCount()/2 + 1 }

// singleOnly marks a test that cannot apply to a cluster, or that would only repeat itself.
func singleOnly(t *testing.T, reason string) {
	t.Helper()
	if clustered {
		t.Skip("single node only: " + reason)
	}
}

type node = servertest.Broker

// deployment is Warren in this process: a single node, or a cluster with the addresses of a follower.
type deployment struct {
	*node
	cluster *servertest.Cluster
	dialed  atomic.Int64
}

func deploy(t *testing.T, options ...func(*server.Config)) *broker {
	t.Helper()
	d := new(deployment)
	switch {
	case !clustered:
		d.node = servertest.New(t, options...)
	case len(options) == 0:
		d.cluster = borrowCluster(t)
	default:
		d.cluster = servertest.NewCluster(t, nodeCount(), options...)
	}
	if clustered {
		d.node = d.cluster.Followers()[0]
	}
	return &broker{t: t, url: d.URL, embedded: d}
}

// Broker returns the one that serves.
func (d *deployment) Broker() *vhost.Broker {
	if d.cluster != nil {
		return d.cluster.Leader().Broker()
	}
	return d.node.Broker()
}

func (d *deployment) Restart() {
	if d.cluster != nil {
		d.cluster.Restart()
	} else {
		d.node.Restart()
	}
}

func (d *deployment) Close() error {
	if d.cluster != nil {
		d.cluster.Stop()
	}
	return d.node.Close()
}

// nextURL is for a new connection. In a cluster those go to each node in turn, the leader last.
func (b *broker) nextURL() string {
	d := b.embedded
	if d == nil || d.cluster == nil {
		return b.url
	}
	nodes := append(d.cluster.Followers(), d.cluster.Leader())
	next := nodes[int(d.dialed.Add(1)-1)%len(nodes)]
	return strings.Replace(b.url, d.AMQPAddr().String(), next.AMQPAddr().String(), 1)
}
