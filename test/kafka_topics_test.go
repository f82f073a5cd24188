package test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// configs returns a topic's configs, with " set" after those that are.
func (k *kafkaClient) configs(topic string) map[string]string {
	k.t.Helper()
	described, err := k.admin.DescribeTopicConfigs(k.ctx, topic)
	must(k.t, err)
	must(k.t, described[0].Err)
	configs := map[string]string{}
	for _, c := range described[0].Configs {
		if configs[c.Key] = c.MaybeValue(); c.Source == kmsg.ConfigSourceDynamicTopicConfig {
			configs[c.Key] += " set"
		}
	}
	return configs
}

func (k *kafkaClient) alter(topic string, edits ...kadm.AlterConfig) error {
	k.t.Helper()
	resp, err := k.admin.AlterTopicConfigs(k.ctx, edits, topic)
	must(k.t, err)
	return resp[0].Err
}

func (k *kafkaClient) grow(topic string, to int) error {
	resp, err := k.admin.UpdatePartitions(k.ctx, to, topic)
	return errors.Join(err, resp.Error())
}

func (k *kafkaClient) queueNames() (names []string) {
	for _, q := range k.embedded.Broker().VHost("/").Queues() {
		names = append(names, q.Def().Name)
	}
	return names
}

func (k *kafkaClient) wantPartitions(topic string, want int) (id [16]byte) {
	k.t.Helper()
	described, err := k.describe(topic)
	must(k.t, err)
	equal(k.t, "partitions of "+topic, len(described.Partitions), want)
	return described.TopicID
}

func TestKafkaTopicIsCreatedGrownAndDeleted(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1, "retention.bytes=5000000")
	k.create("wide", 2)
	k.put("orders", "early")
	id := k.wantPartitions("orders", 1)

	must(t, k.grow("orders", 3))
	wantError(t, "shrinking", k.grow("orders", 2), kerr.InvalidPartitions)
	wantError(t, "growing nothing", k.grow("missing", 2), kerr.UnknownTopicOrPartition)
	k.embedded.Restart()
	k = k.with()
	equal(t, "the id after growing and a restart", k.wantPartitions("orders", 3), id)
	equal(t, "topics", k.topicNames(), []string{"orders", "wide"})
	equal(t, "queues", k.queueNames(), []string{"orders", "orders-1", "orders-2", "wide-0", "wide-1"})
	equal(t, "a new partition's limit", k.embedded.Broker().VHost("/").Queue("orders-2").StreamSettings().MaxBytes, 5_000_000)
	equal(t, "partition 0", valuesOf(k.replay("orders", 1)), []string{"early"})
	must(t, k.commit("billing", "orders", 0, 1))

	byID := &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}}
	must(t, kerr.ErrorForCode(askKafka[*kmsg.DeleteTopicsResponse](k.socket(), byID).Topics[0].ErrorCode))
	equal(t, "queues after the deletion", k.queueNames(), []string{"wide-0", "wide-1"})
	k.connect().wantGone(findExchange("orders"))

	k.create("orders", 1)
	equal(t, "the id is reused", k.wantPartitions("orders", 1) == id, false)
	equal(t, "deleting by the old id", askKafka[*kmsg.DeleteTopicsResponse](k.socket(), byID).Topics[0].ErrorCode, kerr.UnknownTopicID.Code)
	equal(t, "inherited configs", k.configs("orders")["retention.bytes"], "-1")
	equal(t, "inherited offsets", k.committed("billing", "orders"), map[int32]int64{})
	k.with().wantEnd("orders", 0)
}

func TestKafkaRefusesTopicsThatCannotBe(t *testing.T) {
	k := setupKafka(t)
	k.create("taken", 2)
	k.connect().do(declareQueue("work", durable, nil), declareQueue("jobs-1", durable, nil), declareExchange("events", "topic", durable, nil))
	k.define(vhost.Definitions{Limits: []vhost.Limit{{VHost: "/", Name: vhost.MaxQueues, Value: 10}}})
	for _, tc := range []struct {
		name       string
		partitions int32
		replicas   int16
		config     string
		want       error
		words      string
	}{
		{"taken", 1, 1, "", kerr.TopicAlreadyExists, "topic 'taken'"},
		{"taken-0", 1, 1, "", kerr.TopicAlreadyExists, "queue 'taken-0'"},
		{"work", 2, 1, "", kerr.TopicAlreadyExists, "queue 'work'"},
		{"jobs", 2, 1, "", kerr.TopicAlreadyExists, "queue 'jobs-1'"},
		{"events", 2, 1, "", kerr.TopicAlreadyExists, "exchange 'events'"},
		{"a b", 1, 1, "", kerr.InvalidTopicException, "a-z"},
		{"..", 1, 1, "", kerr.InvalidTopicException, "a-z"},
		{strings.Repeat("n", 250), 1, 1, "", kerr.InvalidTopicException, "249"},
		{"amq.mine", 1, 1, "", kerr.InvalidTopicException, "reserved"},
		{"new", 0, 1, "", kerr.InvalidPartitions, "1 to 10000"},
		{"new", 10_001, 1, "", kerr.InvalidPartitions, "1 to 10000"},
		{"new", 7, 1, "", kerr.PolicyViolation, "queue limit"},
		{"new", 1, int16(nodeCount() + 1), "", kerr.InvalidReplicationFactor, "number of nodes"},
		{"new", 1, 1, "min.insync.replicas=" + strconv.Itoa(majority()+1), kerr.InvalidConfig, "majority"},
		{"new", 1, 1, "retention.ms=soon", kerr.InvalidConfig, "whole number"},
		{"new", 1, 1, "cleanup.policy=shred", kerr.InvalidConfig, "compact"},
		{"new", 1, 1, "retension.ms=5", kerr.InvalidConfig, "retension.ms"},
	} {
		resp, err := k.admin.CreateTopic(k.ctx, tc.partitions, tc.replicas, topicConfigs(strings.Fields(tc.config)...), tc.name)
		wantError(t, tc.words, err, tc.want)
		wantWords(t, resp.ErrMessage, tc.words)
	}
	validated, err := k.admin.ValidateCreateTopics(k.ctx, 3, 1, nil, "checked")
	must(t, errors.Join(err, validated.Error()))
	equal(t, "queues", k.queueNames(), []string{"jobs-1", "taken-0", "taken-1", "work"})
}

func TestKafkaCreatesATopicForAClientThatAsks(t *testing.T) {
	k := setupKafka(t)
	wantError(t, "without asking", errorOf(k.describe("orders")), kerr.UnknownTopicOrPartition)
	eager := k.with(kgo.AllowAutoTopicCreation())
	eager.put("orders", "first")
	k.wantPartitions("orders", 1)
	equal(t, "retention", k.configs("orders")["retention.ms"], "604800000")

	k.connect().do(declareQueue("work", durable, nil))
	wantError(t, "the name of a queue", eager.ProduceSync(k.ctx, recordsFor("work", 0, "m")...).FirstErr(), kerr.InvalidTopicException)
}

func TestKafkaDescribesAndAltersConfigs(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 2, "segment.bytes= 1048576 ")
	want := map[string]string{
		"cleanup.policy": "delete", "retention.ms": "604800000", "retention.bytes": "-1", "segment.bytes": "1048576 set", "segment.ms": "604800000",
		"max.message.bytes": "1048588", "min.insync.replicas": strconv.Itoa(majority()), "compression.type": "producer", "message.timestamp.type": "CreateTime",
		"delete.retention.ms": "86400000", "min.compaction.lag.ms": "0",
	}
	equal(t, "configs", k.configs("orders"), want)

	must(t, k.alter("orders",
		kadm.AlterConfig{Name: "retention.ms", Value: new("-1")}, kadm.AlterConfig{Name: "max.message.bytes", Value: new("100")},
		kadm.AlterConfig{Op: kadm.AppendConfig, Name: "cleanup.policy", Value: new("compact")}, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: "segment.bytes"}))
	wantError(t, "one bad value of two", k.alter("orders",
		kadm.AlterConfig{Name: "retention.ms", Value: new("5")}, kadm.AlterConfig{Name: "segment.ms", Value: new("0")}), kerr.InvalidConfig)
	k.embedded.Restart()
	k = k.with(byPartition)
	want["retention.ms"], want["max.message.bytes"], want["cleanup.policy"], want["segment.bytes"] = "-1 set", "100 set", "compact,delete set", "1073741824"
	equal(t, "altered configs", k.configs("orders"), want)
	large := &kgo.Record{Topic: "orders", Partition: 1, Key: []byte("k"), Value: pattern(200)}
	wantError(t, "the limit of another partition", k.ProduceSync(k.ctx, large).FirstErr(), kerr.MessageTooLarge)

	replaced, err := k.admin.AlterTopicConfigsState(k.ctx, []kadm.AlterConfig{{Name: "segment.ms", Value: new("5000")}}, "orders")
	must(t, errors.Join(err, replaced[0].Err))
	got := k.configs("orders")
	equal(t, "replaced configs", []string{got["segment.ms"], got["retention.ms"]}, []string{"5000 set", "604800000"})

	nodes, err := k.admin.BrokerMetadata(k.ctx)
	must(t, err)
	brokers, err := k.admin.DescribeBrokerConfigs(k.ctx, nodes.Brokers[0].NodeID)
	must(t, errors.Join(err, brokers[0].Err))
	equal(t, "a broker's first config", brokers[0].Configs[0].Key, "auto.create.topics.enable")
}

func TestKafkaConfigsWinOverAPolicyButNotOverAnOperators(t *testing.T) {
	k := setupKafka(t)
	k.create("plain", 1)
	k.create("own", 1, "retention.ms=-1")
	policy := func(operator bool, age string) vhost.Definitions {
		p := vhost.Policy{VHost: "/", Name: "age", Operator: operator, Pattern: ".*", ApplyTo: "streams"}
		must(t, p.Definition.UnmarshalJSON([]byte(`{"max-age": "`+age+`"}`)))
		return vhost.Definitions{Policies: []vhost.Policy{p}}
	}
	retention := func() []string { return []string{k.configs("plain")["retention.ms"], k.configs("own")["retention.ms"]} }
	k.define(policy(false, "30D"))
	equal(t, "under a policy", retention(), []string{"2592000000", "-1 set"})
	k.define(policy(true, "10D"))
	equal(t, "under an operator policy", retention(), []string{"864000000", "864000000 set"})
}

func TestKafkaPartitionWhoseStreamIsDeletedKeepsItsNumber(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 3)
	id := k.wantPartitions("orders", 3)
	k.connect().do(deleteQueue("orders-0", 0), deleteQueue("orders-2", 0))
	k.embedded.Restart()
	k = k.with()
	described, err := k.describe("orders")
	must(t, err)
	var codes []int16
	for _, p := range described.Partitions {
		codes = append(codes, p.ErrorCode)
	}
	equal(t, "codes", codes, []int16{kerr.LeaderNotAvailable.Code, 0, kerr.LeaderNotAvailable.Code})
	equal(t, "id", described.TopicID, id)
	wantError(t, "fetching from it", errorOf(k.socket().fetch(fetchRequest("orders", 0, 0))), kerr.UnknownTopicOrPartition)
	must(t, errorOf(k.admin.DeleteTopic(k.ctx, "orders")))
	k.create("orders", 2)
	k.wantPartitions("orders", 2)
}

func TestKafkaServesFiveThousandPartitions(t *testing.T) {
	const partitions = 5000
	k := setupKafka(t)
	k.create("wide", partitions)
	var records []*kgo.Record
	for n := int32(0); n < partitions; n += 10 {
		records = append(records, recordsFor("wide", n, "m")...)
	}
	k.with(byPartition).send(records...)
	k.embedded.Restart()
	seen := map[int32]bool{}
	for _, r := range k.replay("wide", len(records)) {
		seen[r.Partition] = true
	}
	equal(t, "partitions with a record", len(seen), len(records))
}

// Without its configs, a compacted topic would come back as one that the policy empties.
func TestKafkaTopicSurvivesExportAndImport(t *testing.T) {
	m := setupManager(t)
	warrenOnly(t, "speaks Kafka")
	in := func(vhost string) *kafkaClient {
		return m.dialKafka(m.embedded.KafkaAddr, saslAs(vhost+":guest", "guest"))
	}
	from, other := in(m.vhost), m.newVHost()
	m.want(201, "PUT /api/policies/"+m.vhost+"/short", `{"pattern": "^accounts", "definition": {"max-age": "1h"}}`)
	from.create("accounts", 3, "cleanup.policy=compact", "retention.ms=-1")
	from.create("plain", 1)
	file := toJSON(t, ask[model.Definitions](m, "GET /api/definitions/"+m.vhost, ""))

	m.want(400, "POST /api/definitions/"+other, strings.ReplaceAll(file, "compact", "tidy"), "accounts-0", "cleanup.policy")
	m.want(204, "POST /api/definitions/"+other, file)
	to := in(other)
	to.wantPartitions("accounts", 3)
	for _, topic := range []string{"accounts", "plain"} {
		equal(t, "the configs of "+topic, to.configs(topic), from.configs(topic))
	}

	must(t, to.alter("plain", kadm.AlterConfig{Name: "retention.ms", Value: new("-1")}))
	m.want(204, "POST /api/definitions/"+other, file)
	equal(t, "a config that was set since", to.configs("plain")["retention.ms"], "-1 set")
}
