package kafka

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/vhost"
)

func (c *conn) offsetCommit(req *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse) {
	var commits []vhost.Commit
	for _, t := range req.Topics {
		topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			q, err := c.session.Partition(t.Topic, p.Partition, auth.Read)
			if err == nil && len(orEmpty(p.Metadata)) > vhost.MaxOffsetMetadata {
				err = kerr.OffsetMetadataTooLarge
			} else if err == nil {
				commits = append(commits, vhost.Commit{Stream: q, Offset: p.Offset, Metadata: orEmpty(p.Metadata)})
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: codeOf(err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	key, err := c.group(req.Group)
	if err == nil {
		err = c.server.groups.commit(key, req, func() error { return c.session.CommitOffsets(req.Group, commits) })
	}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			t.Partitions[i].ErrorCode = cmp.Or(t.Partitions[i].ErrorCode, groupCodeOf(err))
		}
	}
}

func (c *conn) offsetFetch(req *kmsg.OffsetFetchRequest, resp *kmsg.OffsetFetchResponse) {
	if req.Version >= 8 {
		for _, g := range distinct(req.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }) {
			resp.Groups = append(resp.Groups, c.committed(&g))
		}
		return
	}
	// The older versions say the same of one group, in types of their own.
	asked := kmsg.OffsetFetchRequestGroup{Group: req.Group}
	if req.Topics != nil {
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, t := range req.Topics {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	g := c.committed(&asked)
	resp.ErrorCode = g.ErrorCode
	for _, t := range g.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

// committed answers for the topics that are asked for, or for all if those are null.
func (c *conn) committed(asked *kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
	_, refusal := c.group(asked.Group)
	g := kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: codeOf(refusal)}
	if asked.Topics == nil && refusal == nil {
		asked.Topics = c.committedTopics(asked.Group)
	}
	type partition struct {
		topic string
		index int32
	}
	answered := map[partition]bool{} // each repeat would carry the metadata again
	for _, t := range asked.Topics {
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			if answered[partition{t.Topic, index}] {
				continue
			}
			answered[partition{t.Topic, index}] = true
			commit := vhost.Commit{Offset: -1}
			q, err := c.session.Partition(t.Topic, index, auth.Read)
			if !errors.Is(err, vhost.ErrForbidden) { // what does not exist has no offset
				err = refusal
			}
			if q != nil && err == nil {
				commit = q.Committed(asked.Group)
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: index, Offset: commit.Offset, LeaderEpoch: -1, Metadata: &commit.Metadata, ErrorCode: codeOf(err),
			})
		}
		g.Topics = append(g.Topics, topic)
	}
	return g
}

// committedTopics lists where a group has an offset that the user may read.
func (c *conn) committedTopics(group string) (topics []kmsg.OffsetFetchRequestGroupTopic) {
	for _, o := range c.session.VHost().Offsets(group) {
		if _, err := c.session.Partition(o.Topic, o.Partition, auth.Read); err != nil {
			continue
		}
		if len(topics) == 0 || topics[len(topics)-1].Topic != o.Topic {
			topics = append(topics, kmsg.OffsetFetchRequestGroupTopic{Topic: o.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, o.Partition)
	}
	return topics
}

func (c *conn) offsetDelete(req *kmsg.OffsetDeleteRequest, resp *kmsg.OffsetDeleteResponse) {
	// Every group waits while one is inspected, so the partitions are looked up first.
	readable := map[string][]*vhost.Queue{}
	for _, t := range req.Topics {
		topic := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			q, err := c.session.Partition(t.Topic, p.Partition, auth.Read)
			if err == nil {
				readable[t.Topic] = append(readable[t.Topic], q)
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: codeOf(err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	inUse, err := c.forgetIdle(req.Group, readable)
	if resp.ErrorCode = groupCodeOf(err); err != nil {
		resp.Topics = nil
	}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			t.Partitions[i].ErrorCode = cmp.Or(t.Partitions[i].ErrorCode, codeOf(inUse[t.Topic]))
		}
	}
}

// forgetIdle deletes a group's offsets in the streams of each topic, and returns a
// refusal for each topic that a member subscribes to.
func (c *conn) forgetIdle(group string, streams map[string][]*vhost.Queue) (inUse map[string]error, err error) {
	if _, err := c.session.Membership(group); err != nil {
		return nil, err
	}
	inUse = map[string]error{}
	return inUse, c.server.groups.Inspect(c.session.VHost(), group, func(g vhost.Membership) error {
		if g.ProtocolType != vhost.ConsumerProtocol { // there is no telling what its members read
			return kerr.NonEmptyGroup
		}
		for _, m := range g.Members {
			for _, topic := range m.Topics {
				if streams[topic] != nil {
					inUse[topic] = kerr.GroupSubscribedToTopic
					delete(streams, topic)
				}
			}
		}
		return c.session.ForgetOffsets(group, slices.Concat(slices.Collect(maps.Values(streams))...))
	})
}
