package test

import (
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func headersOfRecord(r *kgo.Record) map[string]string {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	return headers
}

func (k *kafkaClient) replayOverAMQP(queue string) *consumer {
	c := k.connect()
	c.do(prefetch(100, 0))
	return c.consume(queue, 0, amqp.Table{"x-stream-offset": "first"})
}

func TestKafkaGroupReplaysWhatAMQPPublished(t *testing.T) {
	k := setupKafka(t)
	c := k.connect()
	c.do(declareQueue("orders", durable, amqp.Table{"x-queue-type": "stream"}), bind("amq.topic", "order.#", "orders", nil))
	c.publish("amq.topic", "order.paid", amqp.Publishing{Body: []byte("42"), ContentType: "text/plain", Headers: amqp.Table{"tries": int32(3)}})
	k.embedded.Restart()

	k = k.with()
	equal(t, "topics", k.topicNames(), []string{"orders"})
	equal(t, "retention", k.configs("orders")["retention.ms"], "-1")
	reader := k.with(kgo.ConsumerGroup("audit"), kgo.ConsumeTopics("orders"))
	r := reader.take(1)[0]
	headers := headersOfRecord(r)
	equal(t, "record", []string{string(r.Key), string(r.Value), headers["tries"], headers["amqp.content-type"], headers["amqp.exchange"]},
		[]string{"order.paid", "42", "3", "text/plain", "amq.topic"})

	k.connect().put("orders", "live")
	r = reader.take(1)[0]
	equal(t, "a live record", []any{r.Offset, r.Key, string(r.Value)}, []any{int64(1), []byte(nil), "live"})
}

func TestKafkaRecordsReachAMQPConsumers(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 2)
	live := k.replayOverAMQP("orders-1")
	producer := k.with(byPartition, kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	producer.send(&kgo.Record{Topic: "orders", Partition: 1, Key: []byte("eu"), Value: []byte("42"), Headers: []kgo.RecordHeader{
		{Key: "source", Value: []byte("shop")}, {Key: "amqp.content-type", Value: []byte("text/plain")},
	}}, &kgo.Record{Topic: "orders", Partition: 1, Key: []byte("eu")})

	d := live.want("42")
	equal(t, "delivery", []any{d.RoutingKey, d.ContentType, d.Headers["source"], d.Headers["x-stream-offset"]}, []any{"eu", "text/plain", "shop", int64(0)})
	equal[any](t, "a tombstone", live.want("").Headers["x-kafka-null"], true)
	k.embedded.Restart()
	k.replayOverAMQP("orders-1").want("42", "")
}

func TestKafkaProducerCannotForgeAnAMQPMessage(t *testing.T) {
	k := setupKafka(t)
	k.create("from", 1)
	k.create("to", 1)
	k.connect().publish("", "from", amqp.Publishing{Body: []byte("m"), UserId: "guest"})
	original := k.replay("from", 1)[0]
	k.send(&kgo.Record{Topic: "to", Value: original.Value, Headers: original.Headers})
	equal(t, "the original's user", k.replayOverAMQP("from").want("m").UserId, "guest")
	equal(t, "the copy's user", k.replayOverAMQP("to").want("m").UserId, "")
}

func TestKafkaTopicIsASuperStreamAndTheReverse(t *testing.T) {
	k := setupKafka(t)
	c := k.connect()
	k.create("made", 3)
	c.do(declareExchange("declared", "direct", durable, amqp.Table{"x-super-stream": true}))
	for i := range 3 {
		name := "declared-" + strconv.Itoa(i)
		c.do(declareQueue(name, durable, amqp.Table{"x-queue-type": "stream"}))
		c.do(bind("declared", strconv.Itoa(i), name, amqp.Table{"x-stream-partition-order": i}))
		k.wantPartitions("declared", i+1)
	}
	c.do(declareQueue("not a topic's name", durable, amqp.Table{"x-queue-type": "stream"}))
	c.do(declareQueue("made-0", durable, amqp.Table{"x-queue-type": "stream"})) // as an application of RabbitMQ's would
	equal(t, "topics", k.topicNames(), []string{"declared", "made"})
	wantError(t, "a partition as a topic", errorOf(k.describe("made-1")), kerr.UnknownTopicOrPartition)
	for _, topic := range []string{"made", "declared"} {
		c.publish(topic, "2", text("m"))
		r := k.replay(topic, 1)[0]
		equal(t, topic, []any{r.Partition, r.Key}, []any{int32(2), []byte(nil)})
	}
	c.do(deleteExchange("declared", 0))
	equal(t, "topics without the exchange", k.topicNames(), []string{"declared-0", "declared-1", "declared-2", "made"})
}
