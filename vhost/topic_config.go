package vhost

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/queue/stream"
)

// MinInSync is the config whose default and limit depend on the cluster.
const MinInSync = "min.insync.replicas"

const (
	cleanupPolicy = "cleanup.policy"
	week          = int64(7 * 24 * time.Hour / time.Millisecond)
	// maxConfigLength bounds a value.
	maxConfigLength = 100
)

// KafkaSettings are what Kafka clients have set on a stream. The map is never changed in place.
type KafkaSettings struct {
	Weekly bool              `cbor:",omitempty"` // it has Kafka's default retention
	Values map[string]string `cbor:",omitempty"` // topic configs, by Kafka's names
}

// TopicConfig is the value in effect of one of a topic's configs.
type TopicConfig struct {
	Name, Value string
	Set         bool // on the topic, and not by default, an argument or a policy
}

// topicOption is a config that a topic can have.
type topicOption struct {
	expected string
	// apply reports whether the value is valid.
	apply func(s *stream.Settings, value string) bool
	// show is nil if the config steers nothing. It is then listed as it was set, or
	// else as usual unless that is empty.
	show  func(s *stream.Settings) string
	usual string
}

func amount(low, high int64, of func(*stream.Settings) *int64) topicOption {
	return topicOption{
		expected: number("", "", low, high).expected,
		apply: func(s *stream.Settings, value string) bool {
			n, err := strconv.ParseInt(value, 10, 64)
			*of(s) = n
			return err == nil && low <= n && n <= high
		},
		show: func(s *stream.Settings) string { return strconv.FormatInt(*of(s), 10) },
	}
}

func (o topicOption) usually(value string) topicOption {
	o.usual = value
	return o
}

func anyAmount(low int64) topicOption {
	o := amount(low, math.MaxInt64, func(*stream.Settings) *int64 { return new(int64) })
	o.show = nil
	return o
}

func anyOf(choices ...string) topicOption {
	return topicOption{
		expected: "one of " + strings.Join(choices, ", "),
		apply:    func(_ *stream.Settings, value string) bool { return slices.Contains(choices, value) },
	}
}

var topicOptions = map[string]topicOption{
	"retention.ms":          amount(-1, math.MaxInt64, func(s *stream.Settings) *int64 { return &s.MaxAge }),
	"retention.bytes":       amount(-1, math.MaxInt64, func(s *stream.Settings) *int64 { return &s.MaxBytes }),
	"segment.bytes":         amount(1<<10, math.MaxInt32, func(s *stream.Settings) *int64 { return &s.SegmentBytes }),
	"segment.ms":            amount(1, math.MaxInt64, func(s *stream.Settings) *int64 { return &s.SegmentAge }),
	"delete.retention.ms":   amount(0, math.MaxInt64, func(s *stream.Settings) *int64 { return &s.TombstoneAge }),
	"min.compaction.lag.ms": amount(0, math.MaxInt64, func(s *stream.Settings) *int64 { return &s.CompactionLag }),
	"max.message.bytes":     amount(0, math.MaxInt32, func(s *stream.Settings) *int64 { return &s.MaxBatch }),
	cleanupPolicy:           {expected: "delete, compact, or both with a comma between", apply: applyCleanup, show: showCleanup},
	"message.timestamp.type": {
		expected: "CreateTime or LogAppendTime",
		apply: func(s *stream.Settings, value string) bool {
			s.AppendTime = value == "LogAppendTime"
			return s.AppendTime || value == "CreateTime"
		},
		show: func(s *stream.Settings) string {
			if s.AppendTime {
				return "LogAppendTime"
			}
			return "CreateTime"
		},
	},

	// Tools set these as a habit. They ask for no more than a stream does anyway,
	// or tune a mechanism that it does not have.
	MinInSync:                        anyAmount(1).usually("1"),
	"compression.type":               anyOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd").usually("producer"),
	"flush.messages":                 anyAmount(1),
	"flush.ms":                       anyAmount(0),
	"file.delete.delay.ms":           anyAmount(0),
	"index.interval.bytes":           anyAmount(0),
	"segment.index.bytes":            anyAmount(4),
	"segment.jitter.ms":              anyAmount(0),
	"preallocate":                    anyOf("true", "false"),
	"unclean.leader.election.enable": anyOf("true", "false"),
	"min.cleanable.dirty.ratio": {expected: "a number from 0 to 1", apply: func(_ *stream.Settings, value string) bool {
		ratio, err := strconv.ParseFloat(value, 64)
		return err == nil && 0 <= ratio && ratio <= 1
	}},
}

func listItems(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

func applyCleanup(s *stream.Settings, value string) bool {
	items := listItems(value)
	s.Delete, s.Compact = slices.Contains(items, "delete"), slices.Contains(items, "compact")
	return len(items) > 0 && !slices.ContainsFunc(items, func(item string) bool { return item != "delete" && item != "compact" })
}

func showCleanup(s *stream.Settings) string {
	switch {
	case s.Compact && s.Delete:
		return "compact,delete"
	case s.Compact:
		return "compact"
	}
	return "delete"
}

// EditListConfig adds items to a config that is a list, or takes them out.
func EditListConfig(configs map[string]string, name, items string, add bool) error {
	if name != cleanupPolicy {
		return refuse(ErrTopicConfig, "of a topic's configs only %s is a list, and %q is not", cleanupPolicy, name)
	}
	current, set := configs[name]
	if !set {
		current = "delete"
	}
	given := listItems(items)
	list := slices.DeleteFunc(listItems(current), func(item string) bool { return slices.Contains(given, item) })
	if add {
		list = append(list, given...)
	}
	configs[name] = strings.Join(list, ",")
	return nil
}

// checkTopicConfigs returns configs as they are stored.
func checkTopicConfigs(configs map[string]string) (map[string]string, error) {
	checked := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		o, known := topicOptions[name]
		value := strings.TrimSpace(configs[name])
		if !known {
			return nil, refuse(ErrTopicConfig, "the topic config %.100q is not supported: leave it out", name)
		}
		if len(value) > maxConfigLength || !o.apply(new(stream.Settings), value) {
			return nil, refuse(ErrTopicConfig, "invalid %s: expected %s, got %.100q", name, o.expected, value)
		}
		checked[name] = value
	}
	return checked, nil
}

// exported returns the queue's definition with its Kafka settings. The caller holds Broker.changing.
func (q *Queue) exported() QueueDef {
	def := q.def
	if settings, ok := q.vhost.topics.configs[q]; ok {
		def.Kafka = new(settings)
	}
	return def
}

// importKafkaSettings moves them from the definition of a new queue to the change.
func (c *change) importKafkaSettings(def *QueueDef) error {
	given := def.Kafka
	if given == nil {
		return nil
	}
	if def.Type != Stream {
		return refuse(ErrInvalid, "kafka: only a stream has these settings: remove them, or set %s to %s", queueType.argument, Stream)
	}
	values, err := checkTopicConfigs(given.Values)
	c.Topics.Configs = append(c.Topics.Configs, kafkaSettingsDef{def.VHost, def.Name, KafkaSettings{given.Weekly, values}})
	def.Kafka = nil
	return err
}

func (q *Queue) kafkaSettings() KafkaSettings {
	q.vhost.topics.mu.RLock()
	defer q.vhost.topics.mu.RUnlock()
	return q.vhost.topics.configs[q]
}

// overrideStream applies what makes a stream part of a topic. The caller holds Broker.changing.
func (q *Queue) overrideStream(s *stream.Settings) {
	if topic, _, shared := q.place(); shared {
		s.Exchange = topic
	}
	config := q.kafkaSettings()
	if config.Weekly && s.MaxAge < 0 {
		s.MaxAge = week
	}
	for name, value := range config.Values {
		if o, known := topicOptions[name]; known {
			o.apply(s, value)
		}
	}
	if len(config.Values) > 0 {
		q.capStream(s)
	}
}

// capStream keeps configs from lifting the limits of an operator policy.
func (q *Queue) capStream(s *stream.Settings) {
	lower := func(limit *int64, to int64) {
		if *limit < 0 || *limit > to {
			*limit = to
		}
	}
	name := q.vhost.applied(q.def.Name, Stream).OperatorPolicy
	for _, p := range q.vhost.policies {
		if !p.Operator || p.Name != name {
			continue
		}
		if age, ok := parseAge(p.Definition.Get(maxAge.key)); ok {
			lower(&s.MaxAge, age)
			s.Delete = true
		}
		if size, ok := p.Definition.Get(maxBytes.key).Int(); ok {
			lower(&s.MaxBytes, size)
			s.Delete = true
		}
	}
}

// Configs returns the configs of the topic's first stream, by name.
func (t *Topic) Configs() (all []TopicConfig) {
	q := t.first()
	if q == nil {
		return nil
	}
	settings, values := q.StreamSettings(), q.kafkaSettings().Values
	for _, name := range slices.Sorted(maps.Keys(topicOptions)) {
		value, set := values[name]
		o := topicOptions[name]
		if o.show != nil {
			value = o.show(&settings)
		}
		if value = cmp.Or(value, o.usual); value != "" {
			all = append(all, TopicConfig{name, value, set})
		}
	}
	return all
}
