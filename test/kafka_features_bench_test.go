package test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/server/servertest"
	"github.com/warren/warren/vhost"
)

// BenchmarkFeaturesOfKafka times each feature through franz-go, at a small size and a
// large one, on a broker of its own. Run it with -benchtime 200ms. The client shares
// the broker's process and cores. TMPDIR chooses the disk.
func BenchmarkFeaturesOfKafka(b *testing.B) {
	for _, f := range []struct {
		name  string
		sizes []int
		run   func(k *kafkaBench, size int)
	}{
		{"round-trip/partitions", []int{1, 100, 1000}, (*kafkaBench).roundTrip},
		{"produce/bytes", []int{10, 900_000}, (*kafkaBench).produceSized},
		{"consume/bytes", []int{10, 900_000}, (*kafkaBench).consumeSized},
		{"produce/partitions", []int{1, 100, 1000}, (*kafkaBench).produceSpread},
		{"consume/partitions", []int{1, 100, 1000}, (*kafkaBench).consumeSpread},
		{"produce-gzip/records", []int{10, 10_000}, produceCompressed(kgo.GzipCompression())},
		{"produce-snappy/records", []int{10, 10_000}, produceCompressed(kgo.SnappyCompression())},
		{"produce-lz4/records", []int{10, 10_000}, produceCompressed(kgo.Lz4Compression())},
		{"produce-zstd/records", []int{10, 10_000}, produceCompressed(kgo.ZstdCompression())},
		{"metadata/topics", []int{500, 5000}, (*kafkaBench).metadata},
		{"create-delete/partitions", []int{1, 100, 1000}, (*kafkaBench).createWide},
		{"create-delete/topics", []int{10, 100}, (*kafkaBench).createMany},
		{"create-list-delete/beside-topics", []int{500, 5000}, (*kafkaBench).createBeside},
		{"seek-by-time/records", []int{20_000, 200_000}, (*kafkaBench).seekByTime},
		{"commit-offsets/partitions", []int{1, 100, 1000}, (*kafkaBench).commitOffsets},
		{"fetch-offsets/partitions", []int{1, 100, 1000}, (*kafkaBench).fetchOffsets},
		{"first-join/partitions", []int{1, 1000}, (*kafkaBench).firstJoin},
		{"rebalance/members", []int{5, 50}, (*kafkaBench).rebalance},
		{"list-groups/groups", []int{500, 5000}, (*kafkaBench).listGroups},
		{"kafka-to-amqp/bytes", []int{10, 900_000}, (*kafkaBench).kafkaToAMQP},
		{"amqp-to-kafka/bytes", []int{10, 900_000}, (*kafkaBench).amqpToKafka},
	} {
		for _, size := range f.sizes {
			b.Run(fmt.Sprint(f.name, "=", size), func(b *testing.B) {
				k := &kafkaBench{B: b, ctx: b.Context(), broker: servertest.New(b)}
				k.admin = kadm.NewClient(k.client())
				f.run(k, size)
			})
		}
	}
}

const benchTopic = "bench"

type kafkaBench struct {
	*testing.B
	ctx    context.Context
	broker *servertest.Broker
	admin  *kadm.Client
}

func (k *kafkaBench) client(options ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(k.broker.KafkaAddr), kgo.DefaultProduceTopic(benchTopic), byPartition,
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, options...)...)
	must(k, err)
	k.Cleanup(cl.Close)
	return cl
}

func (k *kafkaBench) create(partitions int, topics ...string) {
	created, err := k.admin.CreateTopics(k.ctx, int32(partitions), -1, nil, topics...)
	must(k, errors.Join(err, created.Error()))
}

func (k *kafkaBench) delete(topics ...string) {
	deleted, err := k.admin.DeleteTopics(k.ctx, topics...)
	must(k, errors.Join(err, deleted.Error()))
}

// benchValues returns text that compresses about as well as JSON does.
func benchValues(count, size int) (values [][]byte) {
	var text strings.Builder
	for i := 0; text.Len() < count*size; i++ {
		fmt.Fprintf(&text, `{"order":%d,"state":"paid","cents":%d}`, i, i*7919%100_003)
	}
	for all := []byte(text.String()); len(values) < count; all = all[size:] {
		values = append(values, all[:size])
	}
	return values
}

// valuesOfSize returns 20,000 values, or fewer if they would pass 18 MB.
func valuesOfSize(size int) [][]byte { return benchValues(min(20_000, 18_000_000/size), size) }

func (k *kafkaBench) send(cl *kgo.Client, partitions int, values [][]byte) {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Partition: int32(i % partitions), Value: value}
	}
	must(k, cl.ProduceSync(k.ctx, records...).FirstErr())
}

func (k *kafkaBench) take(cl *kgo.Client, count int) {
	for count > 0 {
		fetches := cl.PollFetches(k.ctx)
		must(k, fetches.Err())
		count -= fetches.NumRecords()
	}
}

// moving times something that moves the values.
func (k *kafkaBench) moving(values [][]byte, move func()) {
	k.SetBytes(int64(len(values) * len(values[0])))
	for k.Loop() {
		move()
	}
	k.ReportMetric(float64(k.N*len(values))/k.Elapsed().Seconds(), "records/s")
}

// roundTrip is from producing a lone record to its arrival at a consumer of all partitions.
func (k *kafkaBench) roundTrip(partitions int) {
	k.create(partitions, benchTopic)
	producer, consumer, lone := k.client(), k.client(kgo.ConsumeTopics(benchTopic)), benchValues(1, 100)
	trip := func() {
		k.send(producer, 1, lone)
		k.take(consumer, 1)
	}
	for trip(); k.Loop(); {
		trip()
	}
}

func (k *kafkaBench) produce(partitions int, values [][]byte, options ...kgo.Opt) {
	k.create(partitions, benchTopic)
	producer := k.client(options...)
	k.send(producer, partitions, values)
	k.moving(values, func() { k.send(producer, partitions, values) })
}

func (k *kafkaBench) produceSized(size int) { k.produce(1, valuesOfSize(size)) }

func (k *kafkaBench) produceSpread(partitions int) { k.produce(partitions, valuesOfSize(100)) }

func produceCompressed(codec kgo.CompressionCodec) func(*kafkaBench, int) {
	return func(k *kafkaBench, count int) {
		k.produce(1, benchValues(count, 200), kgo.ProducerBatchCompression(codec))
	}
}

// replay has a new client read all that the topic holds.
func (k *kafkaBench) replay(values [][]byte) {
	k.moving(values, func() {
		// It may ask for only those partitions that it has drained, and then waits this long.
		consumer := k.client(kgo.ConsumeTopics(benchTopic), kgo.FetchMaxWait(20*time.Millisecond))
		defer consumer.Close()
		k.take(consumer, len(values))
	})
}

func (k *kafkaBench) filled(partitions int, values [][]byte) [][]byte {
	k.create(partitions, benchTopic)
	k.send(k.client(), partitions, values)
	return values
}

func (k *kafkaBench) consumeSized(size int) { k.replay(k.filled(1, valuesOfSize(size))) }

func (k *kafkaBench) consumeSpread(partitions int) { k.replay(k.filled(partitions, valuesOfSize(100))) }

// haveTopics makes them in one change, which is quicker than a client can.
func (k *kafkaBench) haveTopics(count int) {
	var d vhost.Definitions
	for _, name := range numbers(count) {
		d.Queues = append(d.Queues, vhost.QueueDef{VHost: "/", Name: "idle" + name, Durable: true})
	}
	k.broker.Broker().SetDefaultQueueType(vhost.Stream)
	must(k, k.broker.Broker().Put(d))
}

// listTopics asks the broker, and not the client's cache.
func (k *kafkaBench) listTopics(cl *kgo.Client, want int) {
	resp, err := new(kmsg.MetadataRequest).RequestWith(k.ctx, cl.SeedBrokers()[0])
	must(k, err)
	equal(k, "topics", len(resp.Topics), want)
}

func (k *kafkaBench) metadata(topics int) {
	k.haveTopics(topics)
	for cl := k.client(); k.Loop(); {
		k.listTopics(cl, topics)
	}
}

func (k *kafkaBench) createWide(partitions int) {
	for k.Loop() {
		k.create(partitions, benchTopic)
		k.delete(benchTopic)
	}
}

func (k *kafkaBench) createMany(topics int) {
	for names := numbers(topics); k.Loop(); {
		k.create(1, names...)
		k.delete(names...)
	}
}

func (k *kafkaBench) createBeside(topics int) {
	k.haveTopics(topics)
	for cl := k.client(); k.Loop(); {
		k.create(1, benchTopic)
		k.listTopics(cl, topics+1)
		k.delete(benchTopic)
	}
}

func (k *kafkaBench) seekByTime(count int) {
	k.create(1, benchTopic)
	start, records := time.Now().Add(-time.Hour).UnixMilli(), make([]*kgo.Record, count)
	for i, value := range benchValues(count, 100) {
		records[i] = &kgo.Record{Value: value, Timestamp: time.UnixMilli(start + int64(i))}
	}
	must(k, k.client().ProduceSync(k.ctx, records...).FirstErr())
	for offset := int64(0); k.Loop(); offset = (offset + 7919) % int64(count) {
		found, err := k.admin.ListOffsetsAfterMilli(k.ctx, start+offset, benchTopic)
		must(k, err)
		equal(k, "offset", found[benchTopic][0].Offset, offset)
	}
}

func (k *kafkaBench) commit(group string, partitions int) {
	var offsets kadm.Offsets
	for p := range int32(partitions) {
		offsets.AddOffset(benchTopic, p, 1, -1)
	}
	must(k, k.admin.CommitAllOffsets(k.ctx, group, offsets))
}

func (k *kafkaBench) commitOffsets(partitions int) {
	for k.create(partitions, benchTopic); k.Loop(); {
		k.commit("g", partitions)
	}
}

func (k *kafkaBench) fetchOffsets(partitions int) {
	k.create(partitions, benchTopic)
	for k.commit("g", partitions); k.Loop(); {
		offsets, err := k.admin.FetchOffsets(k.ctx, "g")
		must(k, err)
		equal(k, "offsets", len(offsets[benchTopic]), partitions)
	}
}

// member joins the group, and returns a channel that tells when it has partitions.
func (k *kafkaBench) member() (*kgo.Client, <-chan struct{}) {
	assigned := make(chan struct{}, 1)
	return k.client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics(benchTopic), kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(20*time.Millisecond),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) {
			select {
			case assigned <- struct{}{}:
			default:
			}
		})), assigned
}

func (k *kafkaBench) joinAndLeave() {
	for k.Loop() {
		cl, assigned := k.member()
		receive(k, "partitions", assigned)
		cl.Close()
	}
}

// firstJoin includes the 0.3 s for which a new group waits for more members.
func (k *kafkaBench) firstJoin(partitions int) {
	k.create(partitions, benchTopic)
	k.joinAndLeave()
}

// rebalance has one more join a group, whose members hear of it within 20 ms.
func (k *kafkaBench) rebalance(members int) {
	k.create(2*members, benchTopic)
	assigned := make([]<-chan struct{}, members)
	for i := range assigned {
		_, assigned[i] = k.member()
	}
	for _, one := range assigned {
		receive(k, "partitions", one)
	}
	k.joinAndLeave()
}

func (k *kafkaBench) listGroups(groups int) {
	k.create(1, benchTopic)
	session, err := k.broker.Broker().Session(vhost.Operator, "/")
	must(k, err)
	for n := range groups { // with no wait for each one's sync
		must(k, session.CommitOffsets(strconv.Itoa(n), []vhost.Commit{{Stream: session.VHost().Queue(benchTopic)}}))
	}
	for k.Loop() {
		listed, err := k.admin.ListGroups(k.ctx)
		must(k, err)
		equal(k, "groups", len(listed), groups)
	}
}

func (k *kafkaBench) dialAMQP() *amqp.Connection {
	conn, err := amqp.Dial(k.broker.URL)
	must(k, err)
	k.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (k *kafkaBench) kafkaToAMQP(size int) {
	const credit = 1000
	values, conn := k.filled(1, valuesOfSize(size)), k.dialAMQP()
	k.moving(values, func() {
		ch, err := conn.Channel()
		must(k, err)
		must(k, ch.Qos(credit, 0, false))
		deliveries, err := ch.Consume(benchTopic, "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
		must(k, err)
		for i := range values {
			if d := <-deliveries; len(d.Body) != size {
				k.Fatalf("message %d has %d bytes", i, len(d.Body))
			} else if i%(credit/2) == 0 {
				must(k, d.Ack(true))
			}
		}
		must(k, ch.Close())
	})
}

func (k *kafkaBench) amqpToKafka(size int) {
	k.create(1, benchTopic)
	ch, err := k.dialAMQP().Channel()
	must(k, err)
	values := valuesOfSize(size)
	for _, value := range values {
		must(k, ch.PublishWithContext(k.ctx, "", benchTopic, false, false, amqp.Publishing{Body: value}))
	}
	eventually(k, "the messages to be stored", func() bool {
		return k.broker.Broker().VHost("/").Queue(benchTopic).Bounds().End == int64(len(values))
	})
	k.replay(values)
}
