package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/vhost"
)

func (c *conn) createTopics(req *kmsg.CreateTopicsRequest, resp *kmsg.CreateTopicsResponse) {
	view := c.server.config.Cluster()
	for t := range whileAlive(c, distinct(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })) {
		result := kmsg.NewCreateTopicsResponseTopic()
		spec, err := newTopic(&t, &view)
		var made *vhost.Topic
		if spec.DryRun = req.ValidateOnly; err == nil {
			made, err = c.session.CreateTopic(spec)
		}
		result.Topic = t.Topic
		if result.ErrorCode, result.ErrorMessage = explain(err); err == nil {
			result.NumPartitions, result.ReplicationFactor = int32(spec.Partitions), int16(len(view.Replicas))
		}
		if made != nil {
			result.TopicID = made.ID
			for _, config := range topicConfigs(made, &view) {
				result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: config.Name, Value: config.Value, Source: int8(config.Source)})
			}
		}
		resp.Topics = append(resp.Topics, result)
	}
}

// newTopic takes of an assignment of replicas only its size, since every node holds every partition.
func newTopic(t *kmsg.CreateTopicsRequestTopic, view *View) (vhost.NewTopic, error) {
	spec := vhost.NewTopic{Name: t.Topic, Partitions: int(t.NumPartitions), Configs: map[string]string{}}
	if t.NumPartitions == -1 {
		spec.Partitions = max(1, len(t.ReplicaAssignment))
	}
	err := view.checkReplicas(int(t.ReplicationFactor))
	if len(t.ReplicaAssignment) > 0 && len(t.ReplicaAssignment) != spec.Partitions {
		err = faultf(kerr.InvalidReplicaAssignment, "there are %d partitions, and replicas for %d", spec.Partitions, len(t.ReplicaAssignment))
	}
	for _, a := range t.ReplicaAssignment {
		err = cmp.Or(err, view.checkReplicas(len(a.Replicas)))
	}
	for _, config := range t.Configs {
		err = cmp.Or(err, view.setConfig(spec.Configs, config.Name, config.Value))
	}
	return spec, err
}

func (c *conn) createPartitions(req *kmsg.CreatePartitionsRequest, resp *kmsg.CreatePartitionsResponse) {
	view := c.server.config.Cluster()
	for t := range whileAlive(c, distinct(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })) {
		var err error
		for _, a := range t.Assignment {
			err = cmp.Or(err, view.checkReplicas(len(a.Replicas)))
		}
		if err == nil {
			err = c.session.GrowTopic(t.Topic, int(t.Count), req.ValidateOnly)
		}
		result := kmsg.CreatePartitionsResponseTopic{Topic: t.Topic}
		result.ErrorCode, result.ErrorMessage = explain(err)
		resp.Topics = append(resp.Topics, result)
	}
}

func (c *conn) deleteTopics(req *kmsg.DeleteTopicsRequest, resp *kmsg.DeleteTopicsResponse) {
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	finder := topicFinder{session: c.session}
	for asked := range whileAlive(c, req.Topics) {
		result := kmsg.DeleteTopicsResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		t, err := finder.find(topicRef{orEmpty(asked.Topic), asked.TopicID})
		if err == nil {
			result.Topic, result.TopicID, err = &t.Name, t.ID, c.session.DeleteTopic(t)
		}
		result.ErrorCode, result.ErrorMessage = explain(err)
		resp.Topics = append(resp.Topics, result)
	}
}
