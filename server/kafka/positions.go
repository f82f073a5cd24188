package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/auth"
)

// What ListOffsets can ask for in place of a time.
const (
	latest   = -1
	earliest = -2
	newest   = -3
)

func (c *conn) listOffsets(req *kmsg.ListOffsetsRequest, resp *kmsg.ListOffsetsResponse) {
	for _, t := range req.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for p := range whileAlive(c, t.Partitions) {
			result := kmsg.NewListOffsetsResponseTopicPartition()
			offset, at, err := c.locate(t.Topic, p.Partition, p.Timestamp)
			if result.Partition, result.ErrorCode = p.Partition, codeOf(err); err == nil {
				result.Offset, result.Timestamp = offset, at
			}
			topic.Partitions = append(topic.Partitions, result)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func (c *conn) locate(topic string, partition int32, time int64) (offset, at int64, err error) {
	q, err := c.session.Partition(topic, partition, auth.Read)
	switch {
	case err != nil:
		return -1, -1, err
	case time == latest:
		return q.Bounds().End, -1, nil
	case time == earliest:
		return q.Bounds().Start, -1, nil
	case time == newest:
		return q.Newest()
	case time < 0:
		return -1, -1, kerr.UnsupportedVersion
	}
	return q.OffsetAt(time)
}

// offsetForLeaderEpoch tells each client that its epoch lasts to the end, since no
// leader ever takes back a record that could be read.
func (c *conn) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest, resp *kmsg.OffsetForLeaderEpochResponse) {
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			end, _, err := c.locate(t.Topic, p.Partition, latest)
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: p.Partition, ErrorCode: codeOf(err), LeaderEpoch: p.LeaderEpoch, EndOffset: end,
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func (c *conn) deleteRecords(req *kmsg.DeleteRecordsRequest, resp *kmsg.DeleteRecordsResponse) {
	for _, t := range req.Topics {
		topic := kmsg.DeleteRecordsResponseTopic{Topic: t.Topic}
		for p := range whileAlive(c, t.Partitions) {
			result := kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: -1}
			start, err := c.trim(t.Topic, p.Partition, p.Offset)
			if result.ErrorCode = codeOf(err); err == nil {
				result.LowWatermark = start
			}
			topic.Partitions = append(topic.Partitions, result)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func (c *conn) trim(topic string, partition int32, before int64) (start int64, err error) {
	q, err := c.session.Partition(topic, partition, auth.Configure)
	if err != nil {
		return 0, err
	}
	end := q.Bounds().End
	if before == latest {
		before = end
	}
	if before < 0 || before > end {
		return 0, kerr.OffsetOutOfRange
	}
	return q.Trim(before)
}
