package test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/vhost"
)

func (k *kafkaClient) member(group, topic string, options ...kgo.Opt) *kafkaClient {
	k.t.Helper()
	return k.with(append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())...)
}

// wantShares waits until a group is stable, and its members have that many partitions.
func (k *kafkaClient) wantShares(group string, want ...int) (g vhost.Group) {
	k.t.Helper()
	eventually(k.t, "the group to share out its partitions", func() bool {
		g, _ = k.embedded.Broker().VHost("/").Group(group)
		shares := make([]int, len(g.Members))
		for i, m := range g.Members {
			for _, partitions := range m.Assigned {
				shares[i] += len(partitions)
			}
		}
		return g.State == vhost.GroupStable && slices.Equal(shares, want)
	})
	return g
}

func (k *kafkaClient) groupNames(states ...string) []string {
	k.t.Helper()
	listed, err := k.admin.ListGroups(k.ctx, states...)
	must(k.t, err)
	return listed.Groups()
}

func TestKafkaGroupRebalances(t *testing.T) {
	t.Parallel()
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			k := setupKafka(t)
			k.create("orders", 4)
			producer := k.with(byPartition)
			fill := func(value string) {
				for partition := range int32(4) {
					producer.send(recordsFor("orders", partition, value)...)
				}
			}
			wantEach := func(member *kafkaClient, n int, value string) {
				t.Helper()
				records := member.take(n)
				equal(t, "values", valuesOf(records), slices.Repeat([]string{value}, n))
				must(t, member.CommitRecords(k.ctx, records...))
			}
			first := k.member("billing", "orders", kgo.Balancers(balancer), kgo.FetchMaxWait(soon))
			fill("alone")
			wantEach(first, 4, "alone")

			second := k.member("billing", "orders", kgo.Balancers(balancer))
			equal(t, "protocol", k.wantShares("billing", 2, 2).Protocol, balancer.ProtocolName())
			fill("shared")
			wantEach(second, 2, "shared")
			wantEach(first, 2, "shared")

			second.Close()
			k.wantShares("billing", 4)
			fill("alone again")
			wantEach(first, 4, "alone again")
		})
	}
}

func TestKafkaGroupTakesUpNewPartitions(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1)
	k.member("billing", "orders", kgo.MetadataMaxAge(soon))
	k.wantShares("billing", 1)
	must(t, k.grow("orders", 3))
	k.wantShares("billing", 3)
}

func TestKafkaStaticMemberRestartsWithNoRebalance(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 2)
	start := func(instance string) *kafkaClient {
		return k.member("billing", "orders", kgo.InstanceID(instance), kgo.Balancers(kgo.RangeBalancer()))
	}
	start("a")
	k.wantShares("billing", 2)
	old := start("b")
	before := k.wantShares("billing", 1, 1)

	k.with(byPartition).send(recordsFor("orders", before.Members[1].Assigned["orders"][0], "m")...)
	old.take(1)
	old.Close()
	equal(t, "what the new process gets", valuesOf(start("b").take(1)), []string{"m"})
	equal(t, "generation", k.wantShares("billing", 1, 1).Generation, before.Generation)
	beat := &kmsg.HeartbeatRequest{Version: 4, Group: "billing", Generation: before.Generation, MemberID: before.Members[1].ID, InstanceID: new("b")}
	equal(t, "the old process", askKafka[*kmsg.HeartbeatResponse](k.socket(), beat).ErrorCode, kerr.FencedInstanceID.Code)
}

func TestKafkaGroupCarriesOnAfterARestart(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1)
	k.put("orders", "a", "b")
	member := k.member("billing", "orders")
	must(t, member.CommitRecords(k.ctx, member.take(2)...))
	k.embedded.Restart()
	k.wantShares("billing", 1)
	member.Close()
	k.put("orders", "c")
	equal(t, "the next record", valuesOf(k.member("billing", "orders").take(1)), []string{"c"})
}

func TestKafkaListsDescribesAndDeletesGroups(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1)
	k.create("refunds", 1)
	k.put("orders", numbers(5)...)
	must(t, errors.Join(k.commit("idle", "orders", 0, 1), k.commit("busy", "orders", 0, 2), k.commit("busy", "refunds", 0, 0)))
	member := k.member("busy", "orders", kgo.ClientID("worker"))
	g := k.wantShares("busy", 1)
	equal(t, "for the management API", []any{g.Lag, g.Offsets[0].Topic, g.Offsets[0].Member}, []any{int64(3), "orders", g.Members[0].ID})

	equal(t, "groups", k.groupNames(), []string{"busy", "idle"})
	equal(t, "empty groups", k.groupNames("empty"), []string{"idle"})
	lags, err := k.admin.Lag(k.ctx, "busy", "idle")
	must(t, errors.Join(err, lags.Error()))
	busy := lags["busy"]
	equal(t, "busy", []any{busy.State, busy.Members[0].ClientID, busy.Lag["orders"][0].Lag}, []any{"Stable", "worker", int64(3)})
	equal(t, "idle", []any{lags["idle"].State, lags["idle"].Lag.Total()}, []any{"Empty", int64(4)})

	wantError(t, "a stranger's commit", k.commit("busy", "orders", 0, 0), kerr.UnknownMemberID)
	wantError(t, "a commit to no partition", k.commit("idle", "orders", 1, 0), kerr.UnknownTopicOrPartition)
	wantError(t, "deleting a busy group", errorOf(k.admin.DeleteGroup(k.ctx, "busy")), kerr.NonEmptyGroup)
	wantError(t, "deleting no group", errorOf(k.admin.DeleteGroup(k.ctx, "missing")), kerr.GroupIDNotFound)
	forgotten, err := k.admin.DeleteOffsets(k.ctx, "busy", kadm.TopicsSet{"orders": {0: {}}, "refunds": {0: {}}})
	must(t, errors.Join(err, forgotten["refunds"][0]))
	wantError(t, "deleting an offset in use", forgotten["orders"][0], kerr.GroupSubscribedToTopic)
	must(t, errorOf(k.admin.DeleteGroup(k.ctx, "idle")))

	member.Close()
	k.embedded.Restart()
	k = k.with()
	equal(t, "groups after a restart", k.groupNames(), []string{"busy"})
	equal(t, "offsets", []map[int32]int64{k.committed("busy", "orders"), k.committed("busy", "refunds")}, []map[int32]int64{{0: 2}, {}})
}

func TestKafkaOffsetsInTheOldestVersions(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 2)
	s := k.socket()
	committed := askKafka[*kmsg.OffsetCommitResponse](s, &kmsg.OffsetCommitRequest{Version: 2, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 7, Metadata: new("note")}, {Partition: 1, Metadata: new(string(pattern(4097)))}}},
	}}).Topics[0].Partitions
	equal(t, "codes", []int16{committed[0].ErrorCode, committed[1].ErrorCode}, []int16{0, kerr.OffsetMetadataTooLarge.Code})
	var got []any
	req := &kmsg.OffsetFetchRequest{Version: 1, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0, 1, 9}}}}
	for _, p := range askKafka[*kmsg.OffsetFetchResponse](s, req).Topics[0].Partitions {
		must(t, kerr.ErrorForCode(p.ErrorCode))
		got = append(got, p.Offset, *p.Metadata)
	}
	equal(t, "offsets", got, []any{int64(7), "note", int64(-1), "", int64(-1), ""})
}

func TestKafkaGroupIsResetOnlyWhileIdle(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 2)
	base, records := time.Now(), recordsFor("orders", 0, numbers(5)...)
	for i, r := range records {
		r.Timestamp = base.Add(time.Duration(i) * time.Minute)
	}
	k.with(byPartition).send(records...)
	operator, err := k.embedded.Broker().Session(vhost.Operator, "/")
	must(t, err)
	wantError(t, "no group", operator.ResetGroup("billing", vhost.Reset{To: vhost.ToLatest()}), vhost.ErrNotFound)
	for _, tc := range []struct {
		reset vhost.Reset
		want  map[int32]int64
	}{
		{vhost.Reset{Topic: "orders", Partitions: []int32{0}, To: vhost.ToLatest()}, map[int32]int64{0: 5}},
		{vhost.Reset{To: vhost.ToEarliest()}, map[int32]int64{0: 0}},
		{vhost.Reset{To: vhost.ToTime(base.Add(never))}, map[int32]int64{0: 5}},
		{vhost.Reset{Topic: "orders", To: vhost.ToOffset(2)}, map[int32]int64{0: 2, 1: 0}},
		{vhost.Reset{To: vhost.ToTime(base.Add(150 * time.Second))}, map[int32]int64{0: 3, 1: 0}},
	} {
		must(t, operator.ResetGroup("billing", tc.reset))
		equal(t, "offsets", k.committed("billing", "orders"), tc.want)
	}
	equal(t, "the next record", valuesOf(k.member("billing", "orders").take(1)), []string{"3"})
	wantError(t, "with a member", operator.ResetGroup("billing", vhost.Reset{To: vhost.ToEarliest()}), vhost.ErrGroupInUse)
}
