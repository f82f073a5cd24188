package vhost

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/exchange"
	"github.com/warren/warren/internal/field"
)

// NewTopic asks for a topic. Unless a config or a policy says otherwise, it keeps
// records for a week.
type NewTopic struct {
	Name       string
	Partitions int
	Configs    map[string]string // by Kafka's names
	DryRun     bool              // only check
}

// try is [Session.update], or with dryRun only its check.
func (s *Session) try(dryRun bool, plan func(*change) error) error {
	return s.update(func(c *change) error {
		if dryRun {
			c = new(change)
		}
		return plan(c)
	})
}

func checkPartitionCount(count int) error {
	if count < 1 || count > MaxPartitions {
		return refuse(ErrPartitionCount, "a topic has 1 to %d partitions, and not %d", MaxPartitions, count)
	}
	return nil
}

// CreateTopic makes a stream, or for more than one partition a super stream, in
// one change. A dry run returns no topic.
func (s *Session) CreateTopic(spec NewTopic) (made *Topic, err error) {
	configs, invalid := checkTopicConfigs(spec.Configs)
	if err := cmp.Or(checkTopicName(spec.Name), checkPartitionCount(spec.Partitions), invalid); err != nil {
		return nil, err
	}
	if strings.HasPrefix(spec.Name, reservedPrefix) { // a client would retry a lack of rights until it timed out
		return nil, refuse(ErrTopicName, "the prefix '%s' is reserved: choose another name than '%s'", reservedPrefix, spec.Name)
	}
	model := streamModel{field.Table(nil).Append(queueType.argument, field.String(Stream)), KafkaSettings{Weekly: true, Values: configs}}
	err = s.try(spec.DryRun, func(c *change) error {
		if t := s.vhost.topic(spec.Name); t != nil {
			_, hidden := s.visible(spec.Name, t)
			return cmp.Or(hidden, refuse(ErrNameTaken, "%v already exists", topicResource(s.vhost.name, spec.Name)))
		}
		c.then = func() { made = s.vhost.topic(spec.Name) }
		if spec.Partitions == 1 {
			return s.planStream(c, spec.Name, model)
		}
		return cmp.Or(s.planSuperStream(c, spec.Name), s.needFreeName(spec.Name), s.planPartitions(c, spec.Name, 0, spec.Partitions, model))
	})
	return made, err
}

// streamModel is what the new streams of a topic are like.
type streamModel struct {
	arguments field.Table
	config    KafkaSettings
}

func (s *Session) needFreeName(name string) error {
	if q := s.vhost.queues[name]; q != nil {
		return refuse(ErrNameTaken, "%v already exists, and topics share their names with queues: choose another", q.def.resource())
	}
	return nil
}

func (s *Session) planStream(c *change, name string, model streamModel) error {
	def := QueueDef{VHost: s.vhost.name, Name: name, Durable: true, Arguments: model.arguments}
	if err := cmp.Or(s.need(auth.Configure, def.resource()), checkNotReserved(def.resource()), s.needFreeName(name), def.check(Stream)); err != nil {
		return err
	}
	if len(s.vhost.topics.configs)+len(c.Topics.Configs) >= maxTopicStreams {
		return refuse(ErrInvalid, "the topics of vhost '%s' can have at most %d partitions in all: delete some, or use another vhost", def.VHost, maxTopicStreams)
	}
	c.Topics.Configs = append(c.Topics.Configs, kafkaSettingsDef{def.VHost, name, model.config})
	return s.broker.planQueue(c, def, len(s.vhost.queues)+len(c.Put.Queues))
}

func (s *Session) planSuperStream(c *change, name string) error {
	def := ExchangeDef{
		VHost: s.vhost.name, Name: name, Type: exchange.Direct, Durable: true,
		Arguments: field.Table(nil).Append(superStreamArgument, field.Bool(true)),
	}
	if err := cmp.Or(s.need(auth.Configure, def.resource()), checkNotReserved(def.resource())); err != nil {
		return err
	}
	if s.vhost.exchanges[name] != nil {
		return refuse(ErrNameTaken, "a topic of several partitions needs an exchange of its name, and %v already exists", def.resource())
	}
	s.broker.planExchange(c, def)
	return nil
}

func (s *Session) planPartitions(c *change, topic string, from, to int, model streamModel) error {
	for n := from; n < to; n++ {
		if err := s.planStream(c, partitionName(topic, n), model); err != nil {
			return err
		}
		s.planPartitionBinding(c, topic, partitionName(topic, n), n)
	}
	return nil
}

func (s *Session) planPartitionBinding(c *change, topic, stream string, n int) {
	c.Put.Bindings = append(c.Put.Bindings, BindingDef{
		VHost: s.vhost.name, Source: topic, Destination: stream, Key: strconv.Itoa(n),
		Arguments: field.Table(nil).Append(partitionArgument, field.Int(int64(n))),
	})
}

// configurable returns a topic, all of which the user may configure. The caller
// holds Broker.changing.
func (s *Session) configurable(name string) (*Topic, error) {
	t, err := s.visible(name, s.vhost.topic(name))
	if err != nil {
		return nil, err
	}
	if t.exchange != nil {
		err = s.need(auth.Configure, t.exchange.def.resource())
	}
	for q := range t.streams {
		err = cmp.Or(err, s.need(auth.Configure, q.def.resource()))
	}
	return t, err
}

// GrowTopic adds partitions like the first, up to count. A stream on its own
// becomes partition 0 of a super stream, and keeps its name.
func (s *Session) GrowTopic(name string, count int, dryRun bool) error {
	return s.try(dryRun, func(c *change) error {
		t, err := s.configurable(name)
		if err = cmp.Or(err, checkPartitionCount(count)); err != nil {
			return err
		}
		first := t.first()
		switch r := topicResource(s.vhost.name, name); {
		case count <= len(t.Partitions):
			return refuse(ErrPartitionCount, "%v has %d partitions, and can only get more", r, len(t.Partitions))
		case first == nil:
			return refuse(ErrPartitionCount, "every stream of %v has been deleted", r)
		case t.exchange == nil:
			err = s.planSuperStream(c, name)
			s.planPartitionBinding(c, name, name, 0)
		}
		model := streamModel{first.def.Arguments.With(queueType.argument, field.String(Stream)), s.vhost.topics.configs[first]}
		return cmp.Or(err, s.planPartitions(c, name, len(t.Partitions), count, model))
	})
}

// DeleteTopic deletes a topic's streams with their records and offsets, and its
// exchange. It spares a newer topic of the same name.
func (s *Session) DeleteTopic(doomed *Topic) error {
	return s.update(func(c *change) error {
		t, err := s.configurable(doomed.Name)
		if err != nil {
			return err
		}
		if t.ID != doomed.ID {
			return topicResource(s.vhost.name, t.Name).notFound()
		}
		r, gone := newRemoval(c), map[*Queue]bool{}
		if t.exchange != nil {
			r.exchange(t.exchange)
		}
		for q := range t.streams {
			if !gone[q] { // it may be bound under two numbers
				gone[q] = true
				r.queue(q)
			}
		}
		return nil
	})
}

// ConfigureTopic has edit change the configs that are set on a topic, and gives
// the result to all its streams.
func (s *Session) ConfigureTopic(name string, dryRun bool, edit func(configs map[string]string) error) error {
	return s.try(dryRun, func(c *change) error {
		t, err := s.configurable(name)
		if err != nil {
			return err
		}
		config, values := s.vhost.topics.configs[t.first()], map[string]string{}
		maps.Copy(values, config.Values)
		if err := edit(values); err != nil {
			return err
		}
		config.Values, err = checkTopicConfigs(values)
		for q := range t.streams {
			c.Topics.Configs = append(c.Topics.Configs, kafkaSettingsDef{q.def.VHost, q.def.Name, config})
		}
		return err
	})
}
