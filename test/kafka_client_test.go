package test

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/warren/warren/server"
)

// kafkaClient is a franz-go client of a test's broker.
type kafkaClient struct {
	*broker
	*kgo.Client
	admin *kadm.Client
	ctx   context.Context // ends when patience does
	addr  string
}

// setupKafka makes the test parallel and connects to its broker without SASL.
func setupKafka(t *testing.T, options ...func(*server.Config)) *kafkaClient {
	t.Helper()
	t.Parallel()
	b := embed(t, options...)
	return b.dialKafka(b.embedded.KafkaAddr)
}

func (b *broker) dialKafka(addr string, options ...kgo.Opt) *kafkaClient {
	b.t.Helper()
	cl, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addr), kgo.MetadataMinAge(10 * time.Millisecond), kgo.HeartbeatInterval(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
	}, options...)...)
	must(b.t, err)
	ctx, cancel := context.WithTimeout(b.t.Context(), patience)
	b.t.Cleanup(cancel)
	b.t.Cleanup(cl.Close)
	return &kafkaClient{b, cl, kadm.NewClient(cl), ctx, addr}
}

// with returns another client of the same broker.
func (k *kafkaClient) with(options ...kgo.Opt) *kafkaClient {
	k.t.Helper()
	return k.dialKafka(k.addr, options...)
}

func saslAs(user, password string) kgo.Opt {
	return kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism())
}

// byPartition has records go where their Partition says.
var byPartition = kgo.RecordPartitioner(kgo.ManualPartitioner())

// topicConfigs reads pairs of the form name=value.
func topicConfigs(pairs ...string) map[string]*string {
	configs := map[string]*string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		configs[name] = &value
	}
	return configs
}

func (k *kafkaClient) create(topic string, partitions int32, configs ...string) {
	k.t.Helper()
	must(k.t, errorOf(k.admin.CreateTopic(k.ctx, partitions, -1, topicConfigs(configs...), topic)))
}

// describe asks the broker, and not the client's cache.
func (k *kafkaClient) describe(topic string) (kmsg.MetadataResponseTopic, error) {
	k.t.Helper()
	resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(k.ctx, k.SeedBrokers()[0])
	must(k.t, err)
	return resp.Topics[0], kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

func (k *kafkaClient) topicNames() (names []string) {
	k.t.Helper()
	resp, err := new(kmsg.MetadataRequest).RequestWith(k.ctx, k.SeedBrokers()[0])
	must(k.t, err)
	for _, t := range resp.Topics {
		names = append(names, *t.Topic)
	}
	return names
}

func (k *kafkaClient) send(records ...*kgo.Record) {
	k.t.Helper()
	must(k.t, k.ProduceSync(k.ctx, records...).FirstErr())
}

func recordsFor(topic string, partition int32, values ...string) (records []*kgo.Record) {
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	return records
}

func (k *kafkaClient) put(topic string, values ...string) {
	k.t.Helper()
	k.send(recordsFor(topic, 0, values...)...)
}

func (k *kafkaClient) take(n int) (records []*kgo.Record) {
	k.t.Helper()
	for len(records) < n {
		fetches := k.PollRecords(k.ctx, n-len(records))
		must(k.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// replay reads n records from the start, with a client of its own.
func (k *kafkaClient) replay(topic string, n int) []*kgo.Record {
	k.t.Helper()
	reader := k.with(kgo.ConsumeTopics(topic))
	defer reader.Close()
	return reader.take(n)
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

// offsetIn returns what a listing says of partition 0.
func (k *kafkaClient) offsetIn(listed kadm.ListedOffsets, err error) (offset int64) {
	k.t.Helper()
	must(k.t, errors.Join(err, listed.Error()))
	listed.Each(func(o kadm.ListedOffset) {
		if o.Partition == 0 {
			offset = o.Offset
		}
	})
	return offset
}

func (k *kafkaClient) wantEnd(topic string, want int64) {
	k.t.Helper()
	equal(k.t, "the end of "+topic, k.offsetIn(k.admin.ListEndOffsets(k.ctx, topic)), want)
}

func offsetsAt(topic string, partition int32, offset int64) (offsets kadm.Offsets) {
	offsets.AddOffset(topic, partition, offset, -1)
	return offsets
}

func (k *kafkaClient) commit(group, topic string, partition int32, offset int64) error {
	resp, err := k.admin.CommitOffsets(k.ctx, group, offsetsAt(topic, partition, offset))
	return errors.Join(err, resp.Error())
}

// committed returns a group's offsets in a topic, by partition.
func (k *kafkaClient) committed(group, topic string) map[int32]int64 {
	k.t.Helper()
	all, err := k.admin.FetchOffsets(k.ctx, group)
	must(k.t, errors.Join(err, all.Error()))
	offsets := map[int32]int64{}
	for partition, o := range all[topic] {
		offsets[partition] = o.At
	}
	return offsets
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q does not mention %q", text, word)
		}
	}
}

// kafkaSocket sends what no client would, and hides nothing of the answers.
type kafkaSocket struct {
	net.Conn
	t              *testing.T
	sent, received int32
}

func (k *kafkaClient) socket() *kafkaSocket {
	k.t.Helper()
	conn, err := new(net.Dialer).DialContext(k.ctx, "tcp", k.addr)
	must(k.t, err)
	must(k.t, conn.SetDeadline(time.Now().Add(patience)))
	k.t.Cleanup(func() { _ = conn.Close() })
	return &kafkaSocket{Conn: conn, t: k.t}
}

func (s *kafkaSocket) write(req kmsg.Request) {
	s.t.Helper()
	s.sent++
	must(s.t, errorOf(s.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, s.sent))))
}

// read takes the next answer, which has to be to the next request.
func (s *kafkaSocket) read(resp kmsg.Response) {
	s.t.Helper()
	var header struct{ Size, Correlation int32 }
	must(s.t, binary.Read(s, binary.BigEndian, &header))
	body := make([]byte, header.Size-4)
	must(s.t, errorOf(io.ReadFull(s, body)))
	s.received++
	equal(s.t, "correlation id", header.Correlation, s.received)
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	must(s.t, resp.ReadFrom(body))
}

func askKafka[Response kmsg.Response](s *kafkaSocket, req kmsg.Request) Response {
	s.t.Helper()
	s.write(req)
	resp := req.ResponseKind()
	s.read(resp)
	return resp.(Response)
}

func (s *kafkaSocket) wantClosed() {
	s.t.Helper()
	if n, err := s.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		s.t.Fatalf("the connection is still open: read %d bytes, %v", n, err)
	}
}

func produceRequest(topic string, batch []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

func (s *kafkaSocket) produce(topic string, batch []byte) (offset int64, err error) {
	s.t.Helper()
	p := askKafka[*kmsg.ProduceResponse](s, produceRequest(topic, batch)).Topics[0].Partitions[0]
	return p.BaseOffset, kerr.ErrorForCode(p.ErrorCode)
}

func fetchRequest(topic string, offset int64, wait time.Duration) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MaxWaitMillis, req.MinBytes = 12, int32(wait.Milliseconds()), 1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{{FetchOffset: offset, PartitionMaxBytes: 1 << 20}}}}
	return req
}

func (s *kafkaSocket) readFetch(req *kmsg.FetchRequest) (kmsg.FetchResponseTopicPartition, error) {
	s.t.Helper()
	resp := req.ResponseKind().(*kmsg.FetchResponse)
	s.read(resp)
	return resp.Topics[0].Partitions[0], kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func (s *kafkaSocket) fetch(req *kmsg.FetchRequest) (kmsg.FetchResponseTopicPartition, error) {
	s.t.Helper()
	s.write(req)
	return s.readFetch(req)
}

// recordBatch encodes a batch of one record, after the edits.
func recordBatch(value string, edits ...func(*kmsg.RecordBatch)) []byte {
	record := kmsg.Record{Value: []byte(value)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	b := kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil),
	}
	for _, edit := range edits {
		edit(&b)
	}
	const beforeLength, beforeAttributes = 12, 21
	b.Length = int32(len(b.AppendTo(nil)) - beforeLength)
	b.CRC = int32(crc32.Checksum(b.AppendTo(nil)[beforeAttributes:], crc32.MakeTable(crc32.Castagnoli)))
	return b.AppendTo(nil)
}

func fromProducer(id int64, epoch int16, sequence int32) func(*kmsg.RecordBatch) {
	return func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, epoch, sequence }
}
