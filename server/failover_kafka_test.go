package server

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestKafkaClientsFollowTheLeader(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	connect := func(options ...kgo.Opt) *kgo.Client {
		seed := kgo.SeedBrokers(s.node((old + 1) % 3).server.Addr(Kafka).String())
		client, err := kgo.NewClient(append(options, seed, kgo.MetadataMinAge(50*time.Millisecond), kgo.DefaultProduceTopic("orders"))...)
		check(t, err)
		t.Cleanup(client.Close)
		return client
	}
	producer := connect(kgo.ProducerLinger(0))
	admin := kadm.NewClient(producer)
	if _, err := admin.CreateTopic(ctx, 1, 4, nil, "orders"); !errors.Is(err, kerr.InvalidReplicationFactor) {
		t.Errorf("four replicas: %v", err)
	}
	if _, err := admin.CreateTopic(ctx, 1, 3, map[string]*string{"min.insync.replicas": new("3")}, "orders"); !errors.Is(err, kerr.InvalidConfig) {
		t.Errorf("three in sync: %v", err)
	}
	_, err := admin.CreateTopic(ctx, 1, 3, map[string]*string{"min.insync.replicas": new("2")}, "orders")
	check(t, err)
	awaitMetadata := func(leader, running int) {
		t.Helper()
		s.await("true metadata", func() bool {
			metadata, err := admin.Metadata(ctx, "orders")
			p := metadata.Topics["orders"].Partitions[0]
			return err == nil && len(metadata.Brokers) == running && p.Leader == int32(leader+1) && len(p.Replicas) == 3 && len(p.ISR) == running
		})
	}
	awaitMetadata(old, 3)
	var committed kadm.Offsets
	committed.AddOffset("orders", 0, 0, -1)
	check(t, admin.CommitAllOffsets(ctx, "group", committed))

	const records = 2000
	produced := make(chan error, records)
	for i := range records {
		producer.Produce(ctx, kgo.StringRecord(fmt.Sprint(i)), func(_ *kgo.Record, err error) { produced <- err })
		if i == records/2 {
			check(t, receive(t, produced))
			s.kill(old)
		}
	}
	for range records - 1 {
		check(t, receive(t, produced))
	}
	awaitMetadata(s.leader(), 2)
	ends, err := admin.ListEndOffsets(ctx, "orders")
	if check(t, err); ends["orders"][0].Offset != records {
		t.Fatalf("the partition ends at %d", ends["orders"][0].Offset)
	}
	// Only the offset that was committed before has the group start at the first record.
	consumer := connect(kgo.ConsumerGroup("group"), kgo.ConsumeTopics("orders"), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
	for next := 0; next < records; {
		for _, r := range consumer.PollFetches(ctx).Records() {
			if string(r.Value) != fmt.Sprint(next) {
				t.Fatalf("record %d is %q", next, r.Value)
			}
			next++
		}
		check(t, ctx.Err())
	}
}
