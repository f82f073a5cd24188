package vhost

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/queue"
)

// Definitions are all that a broker knows besides messages, or some of that.
// The names of their fields, and of those below, are part of the stored format.
type Definitions struct {
	Users            []auth.User            `cbor:",omitempty"`
	VHosts           []VHostDef             `cbor:",omitempty"`
	Permissions      []auth.Permission      `cbor:",omitempty"`
	TopicPermissions []auth.TopicPermission `cbor:",omitempty"`
	Limits           []Limit                `cbor:",omitempty"`
	Parameters       []Parameter            `cbor:",omitempty"`
	Policies         []Policy               `cbor:",omitempty"`
	Exchanges        []ExchangeDef          `cbor:",omitempty"`
	Queues           []QueueDef             `cbor:",omitempty"`
	Bindings         []BindingDef           `cbor:",omitempty"`
}

// VHostDef defines a vhost.
type VHostDef struct {
	Name             string
	Description      string
	Tags             []string
	DefaultQueueType QueueType // "" for classic
	Protected        bool      // from deletion
}

// The names of limits.
const (
	MaxConnections = "max-connections" // of a vhost or a user
	MaxQueues      = "max-queues"      // of a vhost
	MaxChannels    = "max-channels"    // of a user
)

// Limit bounds a vhost or a user, whichever is named. A negative value does not.
type Limit struct {
	VHost, User string
	Name        string
	Value       int64
}

// Parameter is a value that operators and their tools keep in the broker. A
// global one has no component and no vhost.
type Parameter struct {
	Component, VHost, Name string
	Value                  json.RawMessage
}

// ExchangeDef defines an exchange.
type ExchangeDef struct {
	VHost, Name string
	Type        string
	Durable     bool        `cbor:",omitempty"`
	AutoDelete  bool        `cbor:",omitempty"`
	Internal    bool        `cbor:",omitempty"`
	Arguments   field.Table `cbor:",omitempty"`
	// Delays is the queue behind a delayed exchange. The broker assigns it.
	Delays queue.ID `cbor:",omitempty"`
}

// QueueType chooses a queue's defaults and what is reported of it.
type QueueType string

// The types of queue.
const (
	Classic QueueType = "classic"
	Quorum  QueueType = "quorum"
)

// QueueDef defines a queue.
type QueueDef struct {
	VHost, Name string
	Durable     bool        `cbor:",omitempty"`
	AutoDelete  bool        `cbor:",omitempty"`
	Exclusive   bool        `cbor:",omitempty"`
	Arguments   field.Table `cbor:",omitempty"`
	// Kafka is set only in what [Broker.Export] returns and [Broker.Put] is given.
	Kafka *KafkaSettings `cbor:",omitempty"`
	// The broker assigns these.
	Type  QueueType
	ID    queue.ID
	Owner queue.OriginID `cbor:",omitempty"` // of an exclusive queue, if its connection is relayed
}

// stored reports whether the queue outlives a restart.
func (d *QueueDef) stored() bool { return d.Durable && !d.Exclusive }

// BindingDef defines a binding.
type BindingDef struct {
	VHost       string
	Source      string
	Destination string
	ToExchange  bool        `cbor:",omitempty"`
	Key         string      `cbor:",omitempty"`
	Arguments   field.Table `cbor:",omitempty"`
	// transient is set by the broker if either end does not outlive a restart.
	transient bool
}

// change is the one command by which definitions change. It states outcomes,
// and has been checked, so that applying it cannot fail. Of what it deletes only
// the names count, and all that hangs on a deleted thing goes with it.
type change struct {
	Delete Definitions `cbor:",omitempty"`
	Put    Definitions `cbor:",omitempty"`
	Uses   []queueUse  `cbor:",omitempty"`
	Topics topicChange `cbor:",omitempty"`

	// These matter only while the change is made, and are not stored.
	guard queue.Guard // on the queues that are deleted
	ready *int64      // receives how many messages they had
	owner *Session    // of an exclusive queue that is put
	then  func()      // runs once it is applied, before any other
}

// stored returns the definitions that outlive a restart.
func (d Definitions) stored() Definitions {
	d.Exchanges = slices.DeleteFunc(slices.Clone(d.Exchanges), func(x ExchangeDef) bool { return !x.Durable })
	d.Queues = slices.DeleteFunc(slices.Clone(d.Queues), func(q QueueDef) bool { return !q.stored() })
	d.Bindings = slices.DeleteFunc(slices.Clone(d.Bindings), func(b BindingDef) bool { return b.transient })
	return d
}

// encode returns what the journal needs of the change, or nil if nothing. A
// cluster needs all of it, so that its clients do not notice a change of leader.
func (c change) encode(transientToo bool) ([]byte, error) {
	if !transientToo {
		c.Delete, c.Put = c.Delete.stored(), c.Put.stored()
	}
	data, err := cbor.Marshal(c)
	if emptyMap := len(data) == 1; emptyMap {
		return nil, err
	}
	return data, err
}

// DecodeDefinitions reads definitions in CBOR, as another node has encoded them.
func DecodeDefinitions(data []byte) (d Definitions, err error) {
	err = decoder.Unmarshal(data, &d)
	return d, err
}

// AMQP names are any bytes, and the options are valid.
var decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecMode()
