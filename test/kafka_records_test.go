package test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/queue/stream"
)

func TestKafkaProducesWithEveryAcksAndCompression(t *testing.T) {
	k := setupKafka(t)
	values := numbers(200)
	for i := range values {
		values[i] += strings.Repeat(" compressible", 20)
	}
	for name, options := range map[string][]kgo.Opt{
		"acks-0": {kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()},
		"acks-1": {kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()},
		"none":   {kgo.ProducerBatchCompression(kgo.NoCompression())},
		"gzip":   {kgo.ProducerBatchCompression(kgo.GzipCompression())},
		"snappy": {kgo.ProducerBatchCompression(kgo.SnappyCompression())},
		"lz4":    {kgo.ProducerBatchCompression(kgo.Lz4Compression())},
		"zstd":   {kgo.ProducerBatchCompression(kgo.ZstdCompression())},
	} {
		k.create(name, 1)
		k.with(options...).put(name, values...)
		equal(t, name, valuesOf(k.replay(name, len(values))), values)
	}
}

func TestKafkaKeepsRecordsWholeAcrossARestart(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1)
	sent := []*kgo.Record{
		{Key: []byte("k"), Value: pattern(900_000), Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "a"}}},
		{Key: []byte("gone")},
		{Value: []byte{}},
	}
	for i, r := range sent {
		r.Topic, r.Timestamp = "orders", time.Now().Add(time.Duration(i)*time.Second).Truncate(time.Millisecond)
	}
	k.with(kgo.ProducerBatchCompression(kgo.NoCompression())).send(sent...)
	k.embedded.Restart()
	for i, got := range k.replay("orders", len(sent)) {
		want := sent[i]
		equal(t, "record", []any{got.Offset, got.Key, got.Value, got.Timestamp.UnixMilli()}, []any{int64(i), want.Key, want.Value, want.Timestamp.UnixMilli()})
		equal(t, "headers", fmt.Sprint(got.Headers), fmt.Sprint(want.Headers))
	}
}

func TestKafkaFetchesLongAndShortRunsOfManyPartitions(t *testing.T) {
	k := setupKafka(t)
	k.create("mixed", 6)
	producer := k.with(byPartition, kgo.ProducerBatchCompression(kgo.NoCompression()))
	sizes := []int{10, 400_000, 20_000, 0, 900_000, 7}
	for partition, size := range sizes {
		producer.send(&kgo.Record{Topic: "mixed", Partition: int32(partition), Value: pattern(size)})
	}
	for _, r := range k.replay("mixed", len(sizes)) {
		equal(t, "the value is whole", bytes.Equal(r.Value, pattern(sizes[r.Partition])), true)
	}
}

func TestKafkaRetryOfAnIdempotentProducerIsStoredOnceAcrossACrash(t *testing.T) {
	warrenOnly(t, "runs the binary")
	t.Parallel()
	dir, addr := t.TempDir(), freeAddr(t)
	withKafka := func(cmd *exec.Cmd) { cmd.Args = append(cmd.Args, "--kafka-addr", addr) }
	p := serve(t, dir, withKafka)
	k := p.dialKafka(addr)
	k.create("orders", 1, "retention.ms=123456789")
	newID := func(s *kafkaSocket) int64 {
		return askKafka[*kmsg.InitProducerIDResponse](s, kmsg.NewPtrInitProducerIDRequest()).ProducerID
	}
	s := k.socket()
	id := newID(s)
	stored := func(what string, epoch int16, sequence int32, want int64) {
		t.Helper()
		offset, err := s.produce("orders", recordBatch(what, fromProducer(id, epoch, sequence)))
		must(t, err)
		equal(t, what, offset, want)
	}
	stored("first", 0, 0, 0)
	stored("second", 0, 1, 1)
	stored("first again", 0, 0, 0)
	must(t, k.commit("billing", "orders", 0, 2))
	last := newID(s)

	must(t, p.cmd.Process.Kill())
	p.exitCode()
	serve(t, dir, withKafka)
	k = k.with()
	s = k.socket()
	stored("second again", 0, 1, 1)
	wantError(t, "a gap", errorOf(s.produce("orders", recordBatch("x", fromProducer(id, 0, 5)))), kerr.OutOfOrderSequenceNumber)
	stored("third", 1, 0, 2)
	wantError(t, "an old epoch", errorOf(s.produce("orders", recordBatch("x", fromProducer(id, 0, 2)))), kerr.InvalidProducerEpoch)
	equal(t, "values", valuesOf(k.replay("orders", 3)), []string{"first", "second", "third"})
	equal(t, "producer ids rise", id < last && last < newID(s), true)
	equal(t, "offsets", k.committed("billing", "orders"), map[int32]int64{0: 2})
	equal(t, "retention", k.configs("orders")["retention.ms"], "123456789 set")
}

func TestKafkaRefusesBadBatchesAndStoresNothing(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1)
	k.create("compacted", 1, "cleanup.policy=compact")
	var mebibyte bytes.Buffer
	zipper := gzip.NewWriter(&mebibyte)
	must(t, errors.Join(errorOf(zipper.Write(make([]byte, 1<<20))), zipper.Close()))
	inflating := bytes.Repeat(mebibyte.Bytes(), stream.MaxInflated>>20+1)
	flipped := recordBatch("value")
	flipped[len(flipped)-2] ^= 1

	s := k.socket()
	for what, tc := range map[string]struct {
		batch []byte
		want  error
	}{
		"a flipped bit":    {flipped, kerr.CorruptMessage},
		"cut short":        {recordBatch("value")[:65], kerr.CorruptMessage},
		"no batch":         {nil, kerr.CorruptMessage},
		"two batches":      {append(recordBatch("a"), recordBatch("b")...), kerr.InvalidRecord},
		"a wrong count":    {recordBatch("a", func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 2, 1 }), kerr.InvalidRecord},
		"too large":        {recordBatch(string(pattern(2 << 20))), kerr.MessageTooLarge},
		"inflates too far": {recordBatch("", func(b *kmsg.RecordBatch) { b.Attributes, b.Records = 1, inflating }), kerr.MessageTooLarge},
		"an unknown codec": {recordBatch("a", func(b *kmsg.RecordBatch) { b.Attributes = 7 }), kerr.UnsupportedCompressionType},
	} {
		wantError(t, what, errorOf(s.produce("orders", tc.batch)), tc.want)
	}
	wantError(t, "no key", errorOf(s.produce("compacted", recordBatch("a"))), kerr.InvalidRecord)
	wantError(t, "no topic", errorOf(s.produce("missing", recordBatch("a"))), kerr.UnknownTopicOrPartition)
	for want, edit := range map[*kerr.Error]func(*kmsg.ProduceRequest){
		kerr.InvalidRequiredAcks:                func(r *kmsg.ProduceRequest) { r.Acks = 2 },
		kerr.UnsupportedVersion:                 func(r *kmsg.ProduceRequest) { r.Version = 2 },
		kerr.TransactionalIDAuthorizationFailed: func(r *kmsg.ProduceRequest) { r.TransactionID = new("tx") },
		kerr.UnknownTopicOrPartition:            func(r *kmsg.ProduceRequest) { r.Topics[0].Partitions[0].Partition = -1 },
	} {
		req := produceRequest("orders", recordBatch("a"))
		edit(req)
		equal(t, want.Message, askKafka[*kmsg.ProduceResponse](s, req).Topics[0].Partitions[0].ErrorCode, want.Code)
	}

	unanswered := produceRequest("orders", flipped)
	unanswered.Acks = 0
	s.write(unanswered)
	s.wantClosed()
	k.wantEnd("orders", 0)
}

func TestKafkaTransactionsAreRefusedAtOnce(t *testing.T) {
	k := setupKafka(t)
	wantError(t, "a transactional producer", k.with(kgo.TransactionalID("tx")).BeginTransaction(), kerr.TransactionalIDAuthorizationFailed)
	resp := askKafka[*kmsg.FindCoordinatorResponse](k.socket(), &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: "tx"})
	wantWords(t, *resp.ErrorMessage, "does not support Kafka transactions")
}

func TestKafkaFetchWaitsForRecordsAndKeepsAnswersInOrder(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1)
	s, start := k.socket(), time.Now()
	p, err := s.fetch(fetchRequest("orders", 0, soon))
	must(t, err)
	notBefore(t, "an empty answer", start, soon)
	equal(t, "no records, but not null", p.RecordBatches, []byte{})

	waiting := fetchRequest("orders", 0, never)
	waiting.MinBytes = 1000
	s.write(waiting)
	s.write(&kmsg.ApiVersionsRequest{})
	k.put("orders", "small")
	k.with(kgo.ProducerBatchCompression(kgo.NoCompression())).put("orders", string(pattern(1000)))
	p, err = s.readFetch(waiting)
	must(t, err)
	equal(t, "offsets", []int64{p.LogStartOffset, p.LastStableOffset, p.HighWatermark}, []int64{0, 2, 2})
	s.read(&kmsg.ApiVersionsResponse{})

	waiting = fetchRequest("orders", 2, never)
	s.write(waiting)
	must(t, errorOf(k.admin.DeleteTopic(k.ctx, "orders")))
	wantError(t, "a fetch from a topic that goes", errorOf(s.readFetch(waiting)), kerr.UnknownTopicOrPartition)
}

func TestKafkaFetchOfEveryVersionHasTheFirstBatchWhole(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1)
	s, batch := k.socket(), recordBatch(string(pattern(50_000)))
	for range 2 {
		must(t, errorOf(s.produce("orders", batch)))
	}
	for version := int16(4); version <= 12; version++ {
		req := fetchRequest("orders", 0, never)
		req.Version, req.MaxBytes = version, 10
		p, err := s.fetch(req)
		must(t, err)
		const fromMagic = 16 // what precedes it is the broker's to set
		equal(t, "one batch", bytes.Equal(p.RecordBatches[fromMagic:], batch[fromMagic:]), true)
		equal(t, "no other replica is preferred", p.PreferredReadReplica, -1)
	}
	for _, offset := range []int64{-1, 3} {
		wantError(t, "outside the log", errorOf(s.fetch(fetchRequest("orders", offset, never))), kerr.OffsetOutOfRange)
	}
}

func TestKafkaFindsOffsetsByTimeAndDeletesRecords(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1)
	base, records := time.Now(), recordsFor("orders", 0, numbers(5)...)
	for i, second := range []time.Duration{0, 10, 20, 90, 40} {
		records[i].Timestamp = base.Add(second * time.Second)
	}
	k.send(records...)
	for second, want := range map[time.Duration]int64{-5: 0, 10: 1, 11: 2, 30: 3, 91: 5} {
		equal(t, fmt.Sprint("at ", second), k.offsetIn(k.admin.ListOffsetsAfterMilli(k.ctx, base.Add(second*time.Second).UnixMilli(), "orders")), want)
	}
	equal(t, "the newest", k.offsetIn(k.admin.ListMaxTimestampOffsets(k.ctx, "orders")), 3)

	trim := func(before int64) error {
		resp, err := k.admin.DeleteRecords(k.ctx, offsetsAt("orders", 0, before))
		return errors.Join(err, resp.Error())
	}
	wantError(t, "beyond the end", trim(6), kerr.OffsetOutOfRange)
	must(t, trim(2))
	k.embedded.Restart()
	k = k.with()
	equal(t, "the start", k.offsetIn(k.admin.ListStartOffsets(k.ctx, "orders")), 2)
	equal(t, "what is left", valuesOf(k.replay("orders", 3)), []string{"2", "3", "4"})
	must(t, trim(-1))
	equal(t, "the start once all is deleted", k.offsetIn(k.admin.ListStartOffsets(k.ctx, "orders")), 5)
	k.wantEnd("orders", 5)
}

func TestKafkaTopicCanStampItsOwnTime(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1, "message.timestamp.type=LogAppendTime")
	before := time.Now().Truncate(time.Millisecond)
	k.send(&kgo.Record{Topic: "orders", Timestamp: before.Add(-time.Hour)})
	equal(t, "the time is the producer's", k.replay("orders", 1)[0].Timestamp.Before(before), false)
}

func TestKafkaRetentionAndCompactionFollowTheConfigs(t *testing.T) {
	k := setupKafka(t)
	k.create("brief", 1, "retention.ms=100", "segment.ms=50")
	k.create("latest", 1, "cleanup.policy=compact", "segment.ms=50")
	k.put("brief", "old")
	for _, value := range []string{"stale", "fresh"} {
		k.send(&kgo.Record{Topic: "latest", Key: []byte("k"), Value: []byte(value)})
	}
	eventually(t, "retention", func() bool { return k.offsetIn(k.admin.ListStartOffsets(k.ctx, "brief")) == 1 })
	s := k.socket()
	eventually(t, "compaction", func() bool {
		p, err := s.fetch(fetchRequest("latest", 0, 0))
		must(t, err)
		return !bytes.Contains(p.RecordBatches, []byte("stale"))
	})
	kept := k.replay("latest", 1)[0]
	equal(t, "what is kept", fmt.Sprint(kept.Offset, " ", string(kept.Value)), "1 fresh")
}

func TestKafkaProducersWaitOutAnAlarm(t *testing.T) {
	singleOnly(t, "raises an alarm that a cluster would clear")
	k := setupKafka(t)
	k.create("orders", 1)
	k.put("orders", "before")
	store := k.embedded.Broker().Store()
	store.SetPeerAlarm(true) // which a single node never clears by itself

	impatient, req := k.socket(), produceRequest("orders", recordBatch("refused"))
	req.TimeoutMillis = 20
	p := askKafka[*kmsg.ProduceResponse](impatient, req).Topics[0].Partitions[0]
	equal(t, "code", p.ErrorCode, kerr.KafkaStorageError.Code)
	wantWords(t, *p.ErrorMessage, "low on disk")
	impatient.wantClosed()

	done := make(chan error, 1)
	k.Produce(k.ctx, &kgo.Record{Topic: "orders", Value: []byte("held")}, func(_ *kgo.Record, err error) { done <- err })
	eventually(t, "a blocked connection", func() bool {
		for _, c := range k.connections() {
			if c.Blocked {
				return true
			}
		}
		return false
	})
	equal(t, "read under the alarm", valuesOf(k.replay("orders", 1)), []string{"before"})
	k.wantEnd("orders", 1)
	store.SetPeerAlarm(false)
	must(t, receive(t, "the acknowledgement", done))
	equal(t, "values", valuesOf(k.replay("orders", 2)), []string{"before", "held"})
}

func TestKafkaFetchThatItsLimitsCutShortDoesNotWait(t *testing.T) {
	k := setupKafka(t)
	k.create("orders", 1)
	s, batch := k.socket(), recordBatch("m")
	for range 3 {
		must(t, errorOf(s.produce("orders", batch)))
	}
	req := fetchRequest("orders", 0, never)
	req.MinBytes = int32(2*len(batch) + 1) // whole batches cannot add up to it
	req.MaxBytes = req.MinBytes
	p, err := s.fetch(req)
	must(t, err)
	equal(t, "bytes", len(p.RecordBatches), 2*len(batch))
}
