package vhost

import (
	"slices"
	"sync"
	"time"
)

// topicChange is the part of a [change] that concerns what Kafka clients keep in
// the broker. Of that, only the configs are exported with [Definitions].
// The names of its fields, and of those below, are part of the stored format.
type topicChange struct {
	Configs []kafkaSettingsDef `cbor:",omitempty"`
	Pins    []pinDef           `cbor:",omitempty"`

	// These are the clients' progress. A change that has any of it has nothing else.
	Forget []groupDef `cbor:",omitempty"`
	Commit []groupDef `cbor:",omitempty"`
	// ProducerIDs is above every producer id that may have been handed out.
	ProducerIDs int64 `cbor:",omitempty"`
}

func (c *topicChange) isProgress() bool {
	return c.Forget != nil || c.Commit != nil || c.ProducerIDs > 0
}

type kafkaSettingsDef struct {
	VHost, Stream string
	Config        KafkaSettings
}

// pinDef is what a super stream was when it lost a stream, which its bindings no longer tell.
type pinDef struct {
	VHost, Exchange string
	ID              TopicID
	Partitions      int
}

// topicState is what a vhost keeps for Kafka clients. Each part goes with the
// stream or the exchange that it is of.
type topicState struct {
	// Writing the fields below takes Broker.changing and mu, which is a leaf.
	// Reading takes either.
	mu      sync.RWMutex
	known   map[string]*Topic // those looked up since streams last came or went
	configs map[*Queue]KafkaSettings
	offsets offsetTable

	// Broker.changing alone guards these.
	all  []*Topic // nil unless it is known
	pins map[*Exchange]pinDef
}

func (t *topicState) init() {
	t.known, t.configs, t.pins = map[string]*Topic{}, map[*Queue]KafkaSettings{}, map[*Exchange]pinDef{}
	t.offsets = offsetTable{byGroup: map[string]map[*Queue]position{}, byStream: map[*Queue]map[string]struct{}{}}
}

func (t *topicState) edit(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
}

func (t *topicState) remember(topic *Topic) { t.edit(func() { t.known[topic.Name] = topic }) }

func (t *topicState) forgetLookups() {
	t.edit(func() { t.known, t.all = map[string]*Topic{}, nil })
}

// releaseTopics drops what hangs on things that are about to be deleted. It
// returns the streams that lose their super stream.
func (b *Broker) releaseTopics(doomed *Definitions) (released []*Queue) {
	pinned := map[*Exchange]bool{}
	for _, def := range doomed.Queues {
		v, q := b.stream(def.VHost, def.Name)
		if q == nil {
			continue
		}
		for binding := range q.incoming {
			if _, ok := binding.partition(); ok && !pinned[binding.source] {
				t := v.topic(binding.def.Source)
				v.topics.pins[t.exchange], pinned[t.exchange] = pinDef{v.name, t.Name, t.ID, len(t.Partitions)}, true
			}
		}
		v.topics.edit(func() {
			delete(v.topics.configs, q)
			v.topics.offsets.dropStream(q)
		})
	}
	for _, def := range doomed.Exchanges {
		if v := b.vhosts[def.VHost]; v != nil && v.superStream(def.Name) != nil {
			released = slices.AppendSeq(released, v.topic(def.Name).streams)
			delete(v.topics.pins, v.exchanges[def.Name])
		}
	}
	for _, def := range doomed.VHosts {
		if v := b.vhosts[def.Name]; v != nil {
			v.topics.edit(func() { v.topics.all = nil; v.topics.init() })
		}
	}
	return released
}

// stream returns a nil queue unless there is such a stream. The caller holds changing.
func (b *Broker) stream(vhost, name string) (*VHost, *Queue) {
	if v := b.vhosts[vhost]; v != nil && v.queues[name] != nil && v.queues[name].def.Type == Stream {
		return v, v.queues[name]
	}
	return nil, nil
}

// applyTopics is the last step of a change. It adds to stale the streams whose
// settings the change bears on, and works those out anew.
func (b *Broker) applyTopics(c *change, stale []*Queue) {
	for _, def := range c.Topics.Configs {
		if v, q := b.stream(def.VHost, def.Stream); q != nil {
			v.topics.edit(func() { v.topics.configs[q] = def.Config })
			stale = append(stale, q)
		}
	}
	for _, def := range slices.Concat(c.Delete.Bindings, c.Put.Bindings) {
		if _, q := b.stream(def.VHost, def.Destination); q != nil && def.Arguments.Get(partitionArgument) != nil {
			stale = append(stale, q)
		}
	}
	for _, q := range stale {
		if q.vhost.queues[q.def.Name] == q {
			b.in(q.def.VHost, func(*VHost) { q.configure() })
		}
	}
	for _, def := range c.Topics.Pins {
		if v := b.vhosts[def.VHost]; v != nil && v.exchanges[def.Exchange] != nil {
			v.topics.pins[v.exchanges[def.Exchange]] = def
		}
	}
	b.applyOffsets(&c.Topics)
	if ids := c.Topics.ProducerIDs; ids > 0 {
		b.producerIDs = idRange{ids, ids}
	}
	reshaped := map[string]bool{}
	c.Delete.noteTopics(reshaped)
	c.Put.noteTopics(reshaped)
	for name := range reshaped {
		if v := b.vhosts[name]; v != nil {
			v.topics.forgetLookups()
		}
	}
}

// noteTopics adds the vhosts whose topics the definitions have a part in.
func (d *Definitions) noteTopics(vhosts map[string]bool) {
	for _, def := range d.Queues {
		if def.Type == Stream {
			vhosts[def.VHost] = true
		}
	}
	for _, def := range d.Exchanges {
		if def.isSuperStream() {
			vhosts[def.VHost] = true
		}
	}
	for _, def := range d.Bindings {
		if def.Arguments.Get(partitionArgument) != nil {
			vhosts[def.VHost] = true
		}
	}
}

// exportTopics returns all configs and pins. The caller holds changing.
func (b *Broker) exportTopics() (all topicChange) {
	for _, v := range b.vhosts {
		for q, config := range v.topics.configs {
			if v.queues[q.def.Name] == q {
				all.Configs = append(all.Configs, kafkaSettingsDef{v.name, q.def.Name, config})
			}
		}
		for _, pin := range v.topics.pins {
			all.Pins = append(all.Pins, pin)
		}
	}
	return all
}

// exportProgress returns all offsets, and how far producer ids have come. The caller holds changing.
func (b *Broker) exportProgress() topicChange {
	all := topicChange{ProducerIDs: b.producerIDs.end}
	for _, v := range b.vhosts {
		all.Commit = v.exportOffsets(all.Commit)
	}
	return all
}

// idRange is the producer ids that are reserved and not yet handed out.
type idRange struct{ next, end int64 }

// NewProducerID returns an id that no idempotent producer has had, once that is durable.
func (b *Broker) NewProducerID() (id int64, err error) {
	const reserved = 1000
	err = b.update(func(c *change) error {
		if id = b.producerIDs.next; id == b.producerIDs.end {
			// The clock keeps clear of ids from after the backup that a directory was restored from.
			id = max(id, time.Now().UnixMicro())
			c.Topics.ProducerIDs = id + reserved
		}
		c.then = func() { b.producerIDs.next = id + 1 }
		return nil
	})
	return id, err
}
