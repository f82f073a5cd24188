package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/queue/stream"
)

// firstBatchVersion is the first version of Produce that carries record batches.
const firstBatchVersion = 3

var errTooManyEntries = fmt.Errorf("it names more than %d topics, partitions and tags", maxEntries)

// produce acknowledges only what is durable, whether acks is 1 or all.
func (c *conn) produce(r *request) error {
	if countEntries(r) > maxEntries {
		return r.malformed(errTooManyEntries)
	}
	if err := r.decode(); err != nil {
		return err
	}
	req := r.message.(*kmsg.ProduceRequest)
	resp := req.ResponseKind().(*kmsg.ProduceResponse)
	refusal := c.admitProduce(req)
	var answer pending
	var failure error
	for _, t := range req.Topics {
		topic := kmsg.ProduceResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			result := kmsg.NewProduceResponseTopicPartition()
			result.Partition, result.BaseOffset = p.Partition, -1
			if at, err := c.append(t.Topic, &p, refusal); err != nil {
				result.ErrorCode, result.ErrorMessage = explain(err)
				if failure = err; errors.Is(err, stream.ErrProducers) {
					c.farewell = err // or its next batch could get in ahead of the retry
				}
			} else {
				result.BaseOffset, result.LogStartOffset, result.LogAppendTime = at.Offset, at.Start, at.Time
				records, _ := stream.Count(p.Records)
				answer.index, answer.records = max(answer.index, at.Index), answer.records+records
			}
			topic.Partitions = append(topic.Partitions, result)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	c.describe(func() { c.about.Traffic.Published += answer.records })
	if req.Acks != 0 {
		answer.frame = r.encode(resp)
		c.answerAt(answer)
	} else if failure != nil { // a close is all that such a client can be told
		return fmt.Errorf("a Produce with acks=0 was refused: %w", failure)
	}
	c.server.broker.Store().Journal().Throttle()
	return nil
}

func (c *conn) append(topic string, p *kmsg.ProduceRequestTopicPartition, refusal error) (queue.Appended, error) {
	q, err := c.session.Partition(topic, p.Partition, auth.Write)
	if err = cmp.Or(refusal, err); err != nil {
		return queue.Appended{}, err
	}
	return q.Append(p.Records)
}

// admitProduce returns what refuses all of a request.
func (c *conn) admitProduce(req *kmsg.ProduceRequest) error {
	switch {
	case req.Version < firstBatchVersion:
		return faultf(kerr.UnsupportedVersion, "the message format of Kafka before 0.11 is not supported: use a newer client, or raise its version setting")
	case req.TransactionID != nil && *req.TransactionID != "":
		return errTransactions
	case req.Acks < -1 || req.Acks > 1:
		return kerr.InvalidRequiredAcks
	case c.server.broker.Store().Alarms().Reason() == "":
		return nil
	}
	ctx := c.heard
	if req.Acks != 0 { // the answer has to come before the client gives up on it
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, min(millis(req.TimeoutMillis)/2, maxAlarmWait))
		defer cancel()
	}
	// The requests behind a refused one must not overtake its retry.
	c.farewell = c.outwaitAlarm(ctx)
	return c.farewell
}

func (c *conn) outwaitAlarm(ctx context.Context) error {
	c.describe(func() { c.about.Blocked = true })
	defer c.describe(func() { c.about.Blocked = false })
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for {
		reason := c.server.broker.Store().Alarms().Reason()
		if reason == "" {
			return nil
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return faultf(kerr.KafkaStorageError, "the broker is %s, and takes no records until that is over", reason)
		}
	}
}

// countEntries returns how many topics, partitions and tags a Produce claims, as far
// as the limit. Decoding allocates for each, many times the bytes that it takes.
func countEntries(r *request) (entries int) {
	b := kbin.Reader{Src: r.body}
	count, text, blob, skipTags := b.ArrayLen, func() int32 { return int32(b.Int16()) }, b.Int32, func() {}
	if r.message.IsFlexible() {
		compact := func() int32 { return int32(b.Uvarint()) - 1 }
		count, text, blob = b.CompactArrayLen, compact, compact
		skipTags = func() {
			tags := b
			entries += int(min(tags.Uvarint(), maxEntries+1))
			kmsg.SkipTags(&b)
		}
	}
	skip := func(length int32) { b.Span(max(0, int(length))) }
	if r.version >= firstBatchVersion {
		skip(text()) // the transactional id
	}
	skip(2 + 4) // acks and the timeout
	topics := max(0, int(count()))
	for entries += topics; topics > 0 && entries <= maxEntries; topics-- {
		skip(text())
		partitions := max(0, int(count()))
		for entries += partitions; partitions > 0 && entries <= maxEntries; partitions-- {
			skip(4)
			skip(blob())
			skipTags()
		}
		skipTags()
	}
	skipTags()
	return entries
}

// initProducerID gives a producer that asks for a new epoch a new id instead, as Kafka does.
func (c *conn) initProducerID(req *kmsg.InitProducerIDRequest, resp *kmsg.InitProducerIDResponse) {
	if orEmpty(req.TransactionalID) != "" {
		resp.ErrorCode, resp.ProducerEpoch = codeOf(errTransactions), -1
	} else if id, err := c.server.broker.NewProducerID(); err != nil {
		c.end(err)
	} else {
		resp.ProducerID = id
	}
}
