package test

import (
	"crypto/rand"
	"log/slog"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server"
)

func startKafkaCluster(t *testing.T) (nodes []*server.Server) {
	secret, peers := rand.Text(), []server.Peer{{Name: "a", Addr: freeAddr(t)}, {Name: "b", Addr: freeAddr(t)}, {Name: "c", Addr: freeAddr(t)}}
	for _, p := range peers {
		node, err := server.Start(server.Config{
			DataDir: t.TempDir(), AMQPAddr: server.None, HTTPAddr: server.None, KafkaAddr: "127.0.0.1:0", PasswordHashing: auth.SHA256,
			Logger:  slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})).With("on", p.Name),
			Cluster: server.Cluster{NodeName: p.Name, Addr: p.Addr, Peers: peers, Secret: secret},
		})
		must(t, err)
		t.Cleanup(func() { must(t, node.Close()) })
		nodes = append(nodes, node)
	}
	return nodes
}

func TestKafkaClientsCarryOnWhenTheLeaderStops(t *testing.T) {
	warrenOnly(t, "runs a cluster")
	t.Parallel()
	nodes, leader := startKafkaCluster(t), -1
	eventually(t, "a leader", func() bool {
		leader = slices.IndexFunc(nodes, func(n *server.Server) bool { return n.Broker() != nil })
		return leader >= 0
	})
	b := &broker{t: t}
	k := b.dialKafka(nodes[(leader+1)%3].Addr(server.Kafka).String())
	must(t, errorOf(k.admin.CreateTopic(k.ctx, 1, 3, topicConfigs("min.insync.replicas=2"), "orders")))
	before, err := k.describe("orders")
	must(t, err)
	equal(t, "replicas", len(before.Partitions[0].Replicas), 3)
	m, err := k.admin.BrokerMetadata(k.ctx)
	must(t, err)
	equal(t, "brokers", len(m.Brokers), 3)

	values := numbers(20)
	k.put("orders", values[:10]...)
	member := k.member("billing", "orders")
	must(t, member.CommitRecords(k.ctx, member.take(4)...))
	member.Close()
	reader := k.with(kgo.ConsumeTopics("orders"))
	seen := reader.take(10)

	must(t, nodes[leader].Close())
	k.put("orders", values[10:]...)
	equal(t, "what a reader saw throughout", valuesOf(append(seen, reader.take(10)...)), values)
	equal(t, "where the group carries on", valuesOf(k.member("billing", "orders").take(16)), values[4:])
	after, err := k.with().describe("orders")
	must(t, err)
	was, is := before.Partitions[0], after.Partitions[0]
	equal(t, "a new leader and epoch, and the same topic", is.Leader != was.Leader && is.LeaderEpoch > was.LeaderEpoch && after.TopicID == before.TopicID, true)
	equal(t, "configs", k.configs("orders")["min.insync.replicas"], "2 set")
}
