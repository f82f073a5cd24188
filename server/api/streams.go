package api

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// topic is a stream with its partitions.
type topic struct {
	*vhost.Topic
	vhost string
	kafka bool
}

func (t topic) name() string { return t.Name }

// unlisted stands for a stream that is in no topic, such as one with a name that Kafka forbids.
func unlisted(q *vhost.Queue) topic {
	return topic{Topic: &vhost.Topic{Name: queueName(q), Partitions: []*vhost.Queue{q}}, vhost: q.Def().VHost}
}

func topicsOf(v *vhost.VHost) []topic {
	listed := map[*vhost.Queue]bool{}
	all := mapped(v.Topics(), func(t *vhost.Topic) topic {
		for _, q := range t.Partitions {
			listed[q] = true
		}
		return topic{t, v.Name(), true}
	})
	queues, _ := v.Contents()
	for _, q := range queues {
		if q.IsStream() && !listed[q] {
			all = append(all, unlisted(q))
		}
	}
	slices.SortStableFunc(all, func(a, b topic) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// topic returns the stream of the path.
func (c *call) topic() (topic, error) {
	if t := c.vhost.Topic(c.param("name")); t != nil {
		return topic{t, c.vhost.Name(), true}, nil
	}
	if q := c.vhost.Queue(c.param("name")); q != nil && q.IsStream() {
		whole, _, _ := q.Partition()
		if t := c.vhost.Topic(whole); t != nil && slices.Contains(t.Partitions, q) {
			return topic{}, badRequest("'%s' is one partition of the stream '%s': name that, or treat this as a queue", queueName(q), whole)
		}
		return unlisted(q), nil
	}
	return topic{}, errNotFound
}

// partitions leaves out those whose stream has been deleted.
func (t topic) partitions() (all []model.Partition) {
	for n, q := range t.Partitions {
		if q != nil {
			all = append(all, viewPartition(q, t.Name, int32(n)))
		}
	}
	return all
}

func viewPartition(q *vhost.Queue, stream string, number int32) model.Partition {
	bounds := q.Bounds()
	return model.Partition{
		Stream: stream, Partition: number, Queue: queueName(q), FirstOffset: bounds.Start, NextOffset: bounds.End,
		Messages: q.Stats().Ready, Bytes: bounds.Bytes, Segments: bounds.Segments,
	}
}

func retention(q *vhost.Queue) model.Retention {
	s := q.StreamSettings()
	if !s.Delete {
		s.MaxAge, s.MaxBytes = -1, -1
	}
	return model.Retention{MaxAgeMS: s.MaxAge, MaxBytes: s.MaxBytes, Compact: s.Compact}
}

func viewStream(t topic, _ window) model.Stream {
	view := model.Stream{Name: t.Name, VHost: t.vhost, Kafka: t.kafka, Partitions: len(t.Partitions), Retention: model.Retention{MaxAgeMS: -1, MaxBytes: -1}}
	if at := slices.IndexFunc(t.Partitions, func(q *vhost.Queue) bool { return q != nil }); at >= 0 {
		view.Retention = retention(t.Partitions[at])
	}
	for _, p := range t.partitions() {
		view.Messages += p.Messages
		view.Bytes += p.Bytes
	}
	return view
}

func listStreams(c *call) error {
	topics := slices.Concat(mapped(c.vhosts(c.sees), topicsOf)...)
	return listing[topic, model.Stream]{sources: topics, name: topic.name, view: viewStream}.reply(c)
}

func getStream(c *call) error {
	t, err := c.topic()
	if err != nil {
		return err
	}
	view := viewStream(t, window{})
	view.Configs = map[string]string{}
	for _, config := range t.Configs() {
		view.Configs[config.Name] = config.Value
	}
	return reply(c, view)
}

func listPartitions(c *call) error {
	t, err := c.topic()
	if err != nil {
		return err
	}
	return list(c, t.partitions())
}

func putStream(c *call) error {
	s, given, err := sessionAndBody[model.NewStream](c)
	if err == nil {
		partitions := int(*cmp.Or(given.Partitions, new(model.Int(1))))
		_, err = s.CreateTopic(vhost.NewTopic{Name: c.param("name"), Partitions: partitions, Configs: given.Configs})
	}
	return c.stored(true, err)
}

func deleteStream(c *call) error {
	if c.flag("if-empty") || c.flag("if-unused") {
		return badRequest("a stream is deleted with no condition: leave out if-empty and if-unused, and look at its messages first")
	}
	s, refused := c.session()
	t, err := c.topic()
	if err = cmp.Or(refused, err); err != nil {
		return err
	} else if !t.kafka {
		return deleteQueue(c)
	}
	return c.done(s.DeleteTopic(t.Topic))
}

// firstPlace is where a peek starts that has no cursor.
func (c *call) firstPlace(q *vhost.Queue) (queue.Seq, error) {
	name, target := "offset", vhost.ToOffset
	if c.query.Get("time") != "" {
		name, target = "time", func(at int64) vhost.Target { return vhost.ToTime(time.UnixMilli(at)) }
	}
	text := c.query.Get(name)
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case text == "":
		return queue.Start, nil
	case !q.IsStream():
		return 0, badRequest("%s: only a stream can be read from an offset or a time", name)
	case name == "time" && c.query.Get("offset") != "":
		return 0, badRequest("offset: give either that, or a time")
	case err != nil || n < 0:
		return 0, badRequest("%s: expected a whole number from 0 to %d, got '%s'", name, int64(math.MaxInt64), text)
	}
	offset, err := target(n)(q)
	return queue.Seq(offset), err
}
