package test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/warren/warren/server/api/model"
)

// setupStreams returns a manager and a Kafka client of the vhost /.
func setupStreams(t *testing.T) (*manager, *kafkaClient) {
	t.Helper()
	warrenOnly(t, "streams and groups are under /api/warren/")
	m := setupManager(t)
	m.vhost = "/"
	return m, m.dialKafka(m.embedded.KafkaAddr, kgo.RecordPartitioner(kgo.ManualPartitioner()))
}

func TestAPIShowsStreamsAndTheirPartitions(t *testing.T) {
	m, k := setupStreams(t)
	m.want(http.StatusCreated, "PUT warren/streams/$V/trucks", `{"partitions":3,"configs":{"retention.bytes":"5000000"}}`)
	m.want(http.StatusBadRequest, "PUT warren/streams/$V/trucks", `{}`, "already exists")
	m.want(http.StatusBadRequest, "PUT warren/streams/$V/none", `{"partitions":0}`, "partitions")
	m.want(http.StatusBadRequest, "PUT warren/streams/$V/odd", `{"configs":{"retention.ms":"soon"}}`, "retention.ms")
	m.want(http.StatusCreated, "PUT queues/$V/audit%20log", `{"durable":true,"arguments":{"x-queue-type":"stream"}}`)
	m.declare("work")
	k.send(recordsFor("trucks", 1, "a", "b")...)

	streams := ask[[]model.Stream](m, "GET warren/streams", "")
	equal(t, "streams", len(streams), 2)
	equal(t, "one with a name that Kafka forbids", streams[0], model.Stream{Name: "audit log", VHost: "/", Partitions: 1, Retention: model.Retention{MaxAgeMS: -1, MaxBytes: -1}})
	trucks := ask[model.Stream](m, "GET warren/streams/$V/trucks", "")
	equal(t, "retention", trucks.Retention, model.Retention{MaxAgeMS: (7 * 24 * time.Hour).Milliseconds(), MaxBytes: 5000000})
	equal(t, "totals", fmt.Sprint(trucks.Kafka, trucks.Partitions, trucks.Messages, trucks.Bytes > 0), "true 3 2 true")
	equal(t, "a config", trucks.Configs["cleanup.policy"], "delete")
	m.want(http.StatusNotFound, "GET warren/streams/$V/work", "")

	m.want(http.StatusNoContent, "DELETE queues/$V/trucks-0", "")
	partitions := ask[[]model.Partition](m, "GET warren/streams/$V/trucks/partitions", "")
	equal(t, "partitions that are left", len(partitions), 2)
	want := model.Partition{Stream: "trucks", Partition: 1, Queue: "trucks-1", NextOffset: 2, Messages: 2, Bytes: trucks.Bytes, Segments: 1}
	equal(t, "the partition", partitions[0], want)
	equal(t, "its queue", *ask[model.Queue](m, "GET queues/$V/trucks-1", "").Partition, want)
	m.want(http.StatusOK, "GET /metrics", "", `warren_stream_next_offset{queue="trucks-1",vhost="/"} 2`)
	m.want(http.StatusOK, "GET connections", "", `"protocol":"Kafka"`, `"user_provided_name":"kgo"`)

	m.want(http.StatusBadRequest, "DELETE queues/$V/trucks-1/contents", "", "not supported by stream queues")
	m.want(http.StatusBadRequest, "POST warren/queues/$V/trucks-1/move", `{"all":true,"delete":true}`, "not supported by stream queues")
	m.newUser("management", "^work$").want(http.StatusUnauthorized, "DELETE warren/streams/$V/trucks", "")
	m.want(http.StatusNoContent, "DELETE warren/streams/$V/trucks", "")
	m.want(http.StatusNoContent, "DELETE warren/streams/$V/audit%20log", "")
	equal(t, "queues", m.queueNames(""), []string{"work"})
}

// fillByTheSecond gives a new stream the records 0 to 4, a second apart, and returns the first's time.
func (k *kafkaClient) fillByTheSecond(topic string) int64 {
	k.t.Helper()
	k.create(topic, 1)
	start, records := time.Now().Add(-time.Hour), recordsFor(topic, 0, numbers(5)...)
	for i, r := range records {
		r.Timestamp = start.Add(time.Duration(i) * time.Second)
	}
	k.send(records...)
	return start.UnixMilli()
}

func TestAPIBrowsesAStreamFromAnOffsetOrATime(t *testing.T) {
	m, k := setupStreams(t)
	start := k.fillByTheSecond("log")
	for query, want := range map[string]string{
		"": "[0 1 2 3 4]", "offset=3": "[3 4]", "offset=9223372036854775807": "[]",
		fmt.Sprint("time=", start+1500): "[2 3 4]", fmt.Sprint("time=", start+5000): "[]",
	} {
		var offsets []int64
		for _, item := range ask[model.PeekPage](m, "GET warren/queues/$V/log/messages?"+query, "").Items {
			offsets = append(offsets, *item.Offset)
		}
		equal(t, query, fmt.Sprint(offsets), want)
	}
	next := ask[model.PeekPage](m, "GET warren/queues/$V/log/messages?offset=1&limit=2", "").Next
	m.want(http.StatusOK, "GET warren/queues/$V/log/messages?offset=1&limit=1&cursor="+next, "", `"offset":3`)
	for _, query := range []string{"offset=-1", "time=noon", "offset=1&time=1"} {
		m.want(http.StatusBadRequest, "GET warren/queues/$V/log/messages?"+query, "")
	}
	m.declare("work")
	m.want(http.StatusBadRequest, "GET warren/queues/$V/work/messages?offset=0", "", "only a stream")
}

func TestAPIShowsResetsAndDeletesAGroup(t *testing.T) {
	m, k := setupStreams(t)
	start := k.fillByTheSecond("log")
	k.create("other", 1)
	must(t, k.commit("billing", "log", 0, 2))
	consumer := k.member("billing", "log", kgo.ClientID("biller"))
	k.wantShares("billing", 1)

	g := ask[model.Group](m, "GET warren/groups/$V/billing", "")
	equal(t, "the group", fmt.Sprint(g.State, g.Streams, g.Members, g.Lag), "Stable[log] 1 3")
	member := g.MemberDetails[0]
	equal(t, "its member", fmt.Sprint(member.ClientID, member.Partitions, member.Lag), "biller1 3")
	m.want(http.StatusOK, "GET warren/groups/$V/billing/offsets", "", `"offset":2,"next_offset":5,"lag":3`, member.ID)
	m.want(http.StatusOK, "GET warren/streams/$V/log/groups", "", `"name":"billing"`)
	equal(t, "readers of another stream", len(ask[[]model.Group](m, "GET warren/streams/$V/other/groups", "")), 0)
	m.want(http.StatusOK, "GET /metrics", "", `warren_group_lag{group="billing",queue="log",stream="log",vhost="/"} 3`, `warren_group_members{group="billing",vhost="/"} 1`)
	m.want(http.StatusBadRequest, "POST warren/groups/$V/billing/reset", `{"to":"earliest"}`, "stop its consumers")
	m.want(http.StatusBadRequest, "DELETE warren/groups/$V/billing", "", "stop its consumers")
	consumer.Close()

	stranger := m.newUser("management", "^other$")
	equal(t, "groups of a user who may not read the stream", len(ask[[]model.Group](stranger, "GET warren/groups", "")), 0)
	for _, request := range []string{"GET warren/groups/$V/billing", "GET warren/groups/$V/billing/offsets", "DELETE warren/groups/$V/billing", "POST warren/groups/$V/billing/reset"} {
		stranger.want(http.StatusUnauthorized, request, `{"to":"latest"}`)
	}
	for _, body := range []string{`{}`, `{"to":"middle"}`, `{"offset":-2}`, `{"to":"latest","offset":1}`, `{"to":"latest","stream":"log","partitions":[]}`} {
		m.want(http.StatusBadRequest, "POST warren/groups/$V/billing/reset", body)
	}
	equal(t, "the offset after refusals", k.committed("billing", "log")[0], 2)
	for body, want := range map[string]int64{`{"to":"earliest"}`: 0, `{"to":"latest"}`: 5, `{"offset":1}`: 1, fmt.Sprintf(`{"time":%d}`, start+2500): 3} {
		m.want(http.StatusNoContent, "POST warren/groups/$V/billing/reset", body)
		equal(t, body, k.committed("billing", "log")[0], want)
	}
	m.want(http.StatusNoContent, "DELETE warren/groups/$V/billing", "")
	m.want(http.StatusNotFound, "GET warren/groups/$V/billing", "")
}
