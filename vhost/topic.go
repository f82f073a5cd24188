package vhost

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/exchange"
)

// MaxPartitions is how many partitions a topic can have.
const MaxPartitions = 10_000

const (
	maxTopicName = 249
	// maxTopicStreams bounds the streams of a vhost that are made or configured as partitions.
	maxTopicStreams = 100_000

	superStreamArgument = "x-super-stream"
	partitionArgument   = "x-stream-partition-order"
)

// The narrower kinds of refusal that topics have.
var (
	ErrTopicName      = refuse(ErrInvalid, "invalid topic name")
	ErrNameTaken      = refuse(ErrInvalid, "the name is taken")
	ErrPartitionCount = refuse(ErrInvalid, "invalid number of partitions")
	ErrTopicConfig    = refuse(ErrInvalid, "invalid topic config")
)

// TopicID stays the same while a topic lasts, and is new when its name is used again.
type TopicID = [16]byte

// Topic is streams as Kafka clients see them, at one instant. It is a stream on
// its own, or a super stream: an exchange whose bindings number its partitions.
type Topic struct {
	Name string
	ID   TopicID
	// Partitions has nil where a stream has been deleted. The others keep their numbers.
	Partitions []*Queue

	exchange *Exchange // of a super stream
}

// IsSuperStream reports whether the topic has an exchange of its name.
func (t *Topic) IsSuperStream() bool { return t.exchange != nil }

// streams yields the partitions that are there.
func (t *Topic) streams(yield func(*Queue) bool) {
	for _, q := range t.Partitions {
		if q != nil && !yield(q) {
			return
		}
	}
}

// first returns the stream whose settings stand for the topic's, or nil if all are gone.
func (t *Topic) first() *Queue {
	for q := range t.streams {
		return q
	}
	return nil
}

func checkTopicName(name string) error {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	}
	if name == "" || name == "." || name == ".." || len(name) > maxTopicName || strings.ContainsFunc(name, illegal) {
		return refuse(ErrTopicName, "%.256q is not the name of a topic: that has 1 to %d of a-z, A-Z, 0-9, '.', '_' and '-', and is not '.' or '..'", name, maxTopicName)
	}
	return nil
}

func topicResource(vhost, name string) resource { return resource{"topic", name, vhost} }

func partitionName(topic string, partition int) string { return fmt.Sprint(topic, "-", partition) }

func (d *ExchangeDef) isSuperStream() bool {
	marked, _ := d.Arguments.Get(superStreamArgument).Bool()
	return marked && d.Durable && d.Type == exchange.Direct && checkTopicName(d.Name) == nil
}

// partition returns the number that a binding gives its stream, if it gives one.
func (b *binding) partition() (int, bool) {
	n, ok := b.def.Arguments.Get(partitionArgument).Int()
	return int(n), ok && 0 <= n && n < MaxPartitions && b.queue != nil && b.queue.def.Type == Stream && b.source.def.isSuperStream()
}

// place returns the topic and the partition that a stream is. Of several, it is
// the first by name. The caller holds VHost.mu or Broker.changing.
func (q *Queue) place() (topic string, partition int, shared bool) {
	topic = q.def.Name
	for b := range q.incoming {
		if n, ok := b.partition(); ok && (!shared || cmp.Or(cmp.Compare(b.def.Source, topic), cmp.Compare(n, partition)) < 0) {
			topic, partition, shared = b.def.Source, n, true
		}
	}
	return topic, partition, shared
}

// Partition returns the topic and the partition that a queue is, if it is one.
func (q *Queue) Partition() (topic string, partition int32, ok bool) {
	q.vhost.mu.RLock()
	defer q.vhost.mu.RUnlock()
	topic, n, _ := q.place()
	return topic, int32(n), q.def.Type == Stream && checkTopicName(topic) == nil
}

// Topic returns the topic of that name, or nil. It never shows part of a change.
func (v *VHost) Topic(name string) *Topic {
	v.topics.mu.RLock()
	t := v.topics.known[name]
	v.topics.mu.RUnlock()
	if t != nil {
		return t
	}
	v.broker.changing.Lock()
	defer v.broker.changing.Unlock()
	return v.topic(name)
}

// topic is [VHost.Topic] for a caller that holds Broker.changing.
func (v *VHost) topic(name string) *Topic {
	t := v.topics.known[name]
	if t != nil {
		return t
	}
	if t = v.superStream(name); t == nil {
		t = v.loneStream(name)
	}
	if t != nil {
		v.topics.remember(t)
	}
	return t
}

func (v *VHost) loneStream(name string) *Topic {
	q := v.queues[name]
	if q == nil || q.def.Type != Stream || checkTopicName(name) != nil {
		return nil
	}
	if _, _, shared := q.place(); shared {
		return nil
	}
	return &Topic{Name: name, ID: topicID(name, q), Partitions: []*Queue{q}}
}

func (v *VHost) superStream(name string) *Topic {
	x := v.exchanges[name]
	if x == nil || !x.def.isSuperStream() {
		return nil
	}
	pin, pinned := v.topics.pins[x]
	t := &Topic{Name: name, ID: pin.ID, Partitions: make([]*Queue, pin.Partitions), exchange: x}
	for _, b := range x.outgoing {
		if n, ok := b.partition(); ok {
			t.Partitions = append(t.Partitions, make([]*Queue, max(0, n+1-len(t.Partitions)))...)
			// If two claim a number, the older has it.
			if rival := t.Partitions[n]; rival == nil || b.queue.def.ID < rival.def.ID {
				t.Partitions[n] = b.queue
			}
		}
	}
	if len(t.Partitions) == 0 {
		return nil
	}
	if !pinned {
		t.ID = topicID(name, t.first())
	}
	return t
}

// topicID needs no storing, since the id of a queue is never used again.
func topicID(name string, first *Queue) TopicID {
	sum := sha256.Sum256(fmt.Append(nil, name, " ", first.def.ID))
	return TopicID(sum[:])
}

// Topics returns all topics, by name. The caller must not change the slice.
func (v *VHost) Topics() []*Topic {
	v.broker.changing.Lock()
	defer v.broker.changing.Unlock()
	if v.topics.all != nil {
		return v.topics.all
	}
	all := []*Topic{}
	for name, x := range v.exchanges {
		if x.def.isSuperStream() && v.topic(name) != nil && v.topic(name).exchange == x {
			all = append(all, v.topic(name))
		}
	}
	for name, q := range v.queues {
		if q.def.Type == Stream && v.topic(name) != nil && v.topic(name).exchange == nil {
			all = append(all, v.topic(name))
		}
	}
	slices.SortFunc(all, func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) })
	v.topics.all = all
	return all
}

// knows reports whether the user has any right to that name.
func (s *Session) knows(name string) bool {
	allows := func(right auth.Right) bool { return s.broker.users.Allows(s.user, s.vhost.name, right, name) }
	return s.user == Operator || allows(auth.Read) || allows(auth.Write) || allows(auth.Configure)
}

// sees reports whether the user may know of a topic, or that there is none if t is nil.
func (s *Session) sees(name string, t *Topic) bool {
	if t == nil || t.first() == nil {
		return s.knows(name) || s.knows(partitionName(name, 0))
	}
	return slices.ContainsFunc(t.Partitions, func(q *Queue) bool { return q != nil && s.knows(q.def.Name) })
}

// visible passes on what a lookup has found, if the user may see that.
func (s *Session) visible(name string, t *Topic) (*Topic, error) {
	switch r := topicResource(s.vhost.name, name); {
	case t == nil && checkTopicName(name) != nil:
		return nil, checkTopicName(name)
	case !s.sees(name, t):
		return nil, refuse(ErrForbidden, "access to %v refused for user '%s'", r, s.user)
	case t == nil:
		return nil, r.notFound()
	}
	return t, nil
}

// Topic returns a topic. That takes any right to one of its streams.
func (s *Session) Topic(name string) (*Topic, error) { return s.visible(name, s.vhost.Topic(name)) }

// Topics returns the topics that the user may see, by name.
func (s *Session) Topics() []*Topic {
	return slices.DeleteFunc(slices.Clone(s.vhost.Topics()), func(t *Topic) bool { return !s.sees(t.Name, t) })
}

// Partition returns the stream of a partition, to which the user has some right.
func (s *Session) Partition(topic string, partition int32, right auth.Right) (*Queue, error) {
	t := s.vhost.Topic(topic)
	numbered := t != nil && 0 <= partition && int(partition) < len(t.Partitions)
	if numbered && t.Partitions[partition] != nil {
		q := t.Partitions[partition]
		if err := s.need(right, q.def.resource()); err != nil {
			return nil, err
		}
		return q, nil
	}
	if t != nil {
		// Only the first stream is tried, since a request can ask this 100,000 times.
		t = &Topic{Partitions: []*Queue{t.first()}}
	}
	r := topicResource(s.vhost.name, topic)
	if _, err := s.visible(topic, t); err != nil && (t == nil || !s.knows(partitionName(topic, int(partition)))) {
		return nil, err
	} else if numbered {
		return nil, refuse(ErrNotFound, "the stream of partition %d of %v has been deleted", partition, r)
	}
	return nil, refuse(ErrNotFound, "no partition %d of %v", partition, r)
}
