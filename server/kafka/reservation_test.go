package kafka

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"
)

func largeRecord() *kgo.Record {
	value := make([]byte, 2*smallSize)
	_, _ = rand.Read(value) // it never fails
	return kgo.SliceRecord(value)
}

// exhaust waits until all of some memory is free, and takes it.
func (r *rig) exhaust(memory *semaphore.Weighted, size int) *reservation {
	all := &reservation{from: memory}
	equal(r.t, "all memory came back", all.await(r.ctx, size), true)
	return all
}

// awaitWaiter relies on nobody being let past one who waits.
func (r *rig) awaitWaiter(memory *semaphore.Weighted) {
	r.await("a connection to wait for memory", func() bool { return !memory.TryAcquire(0) })
}

func TestLargeRequestWaitsForMemoryAndSmallOnesDoNot(t *testing.T) {
	r := newRig(t, single)
	all := r.exhaust(r.produceMemory, maxProduceMemory)
	stored := make(chan error, 1)
	r.client(kgo.DefaultProduceTopic("orders")).Produce(r.ctx, largeRecord(), func(_ *kgo.Record, err error) { stored <- err })
	r.awaitWaiter(r.produceMemory)
	small := kgo.StringRecord("m")
	wantError(t, "a small record", r.client(kgo.DefaultProduceTopic("orders")).ProduceSync(r.ctx, small).FirstErr(), nil)
	equal(t, "its offset", small.Offset, 0)
	all.release()
	wantError(t, "the large record", <-stored, nil)
	r.exhaust(r.produceMemory, maxProduceMemory)
}

func TestMemoryOfRequestsComesBackWhenTheirConnectionEnds(t *testing.T) {
	r := newRig(t, single)
	large := &kmsg.SyncGroupRequest{Group: "g", GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberAssignment: make([]byte, 2*smallSize)}}}
	frame := kmsg.NewRequestFormatter().AppendRequest(nil, large, 2)
	for _, sent := range []int{len(frame) / 2, len(frame)} {
		socket := r.send(large) // whose answer is not read
		_, err := socket.Write(frame[:sent])
		wantError(t, "the request behind it", err, nil)
		equal(t, "all memory is free", r.requestMemory.TryAcquire(maxRequestMemory), false)
		wantError(t, "closing", socket.Close(), nil)
		r.exhaust(r.requestMemory, maxRequestMemory).release()
	}
}

func TestFetchWithoutMemoryGetsSmallBatchesAndWaitsForLargeOnes(t *testing.T) {
	r := newRig(t, single)
	producer := r.client(kgo.DefaultProduceTopic("orders"))
	for _, record := range []*kgo.Record{kgo.StringRecord("m"), largeRecord()} {
		wantError(t, "producing", producer.ProduceSync(r.ctx, record).FirstErr(), nil)
	}
	all := r.exhaust(r.fetchMemory, maxFetchMemory)
	consumer := r.client(kgo.ConsumeTopics("orders"), kgo.FetchMaxWait(time.Minute))
	equal(t, "records without memory", consumer.PollFetches(r.ctx).NumRecords(), 1)
	r.awaitWaiter(r.fetchMemory)
	all.release()
	equal(t, "records with it", consumer.PollFetches(r.ctx).NumRecords(), 1)
	r.exhaust(r.fetchMemory, maxFetchMemory)
}

func TestRequestThatWaitsDoesNotKeepItsMemory(t *testing.T) {
	r := newRig(t, single)
	idle := &kmsg.FetchRequest{Version: 4, MaxWaitMillis: 60_000, MinBytes: 1, MaxBytes: 1, Topics: []kmsg.FetchRequestTopic{
		{Topic: "orders", Partitions: make([]kmsg.FetchRequestTopicPartition, smallSize/8)},
	}}
	join := &kmsg.JoinGroupRequest{
		Version: 1, Group: "g", SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: make([]byte, 2*smallSize)}},
	}
	for _, req := range []kmsg.Request{idle, join} {
		_, err := r.send(req).Read(make([]byte, 1<<20))
		wantError(t, "an answer", err, nil)
	}
	r.send(join) // which waits for the first member to join again
	r.exhaust(r.requestMemory, maxRequestMemory)
}
