package model

import "github.com/warren/warren/internal/field"

// QueueDefinition declares a queue.
type QueueDefinition struct {
	Name       string         `json:"name"`
	VHost      string         `json:"vhost,omitempty"`
	Durable    Bool           `json:"durable"`
	AutoDelete Bool           `json:"auto_delete"`
	Arguments  field.Table    `json:"arguments"`
	Kafka      *KafkaSettings `json:"kafka,omitempty"` // only in a file of definitions
}

// KafkaSettings are what Kafka clients have set on a stream.
type KafkaSettings struct {
	Weekly bool              `json:"default_retention"`
	Values map[string]string `json:"configs,omitempty"`
}

// Queue is a queue as it is now.
type Queue struct {
	QueueDefinition
	Type                      string      `json:"type"`
	Node                      string      `json:"node"`
	Leader                    string      `json:"leader,omitempty"` // these three are not for a single node's classic queues
	Members                   []string    `json:"members,omitempty"`
	Online                    []string    `json:"online,omitempty"`
	Partition                 *Partition  `json:"partition,omitempty"` // these two are for a stream
	Retention                 *Retention  `json:"retention,omitempty"`
	State                     string      `json:"state"`
	Exclusive                 bool        `json:"exclusive"`
	Owner                     *Peer       `json:"owner_pid_details,omitempty"`
	Policy                    string      `json:"policy,omitempty"`
	OperatorPolicy            string      `json:"operator_policy,omitempty"`
	EffectivePolicyDefinition field.Table `json:"effective_policy_definition"`
	DeadLetterExchange        *string     `json:"dead_letter_exchange,omitempty"`
	DeadLetterRoutingKey      *string     `json:"dead_letter_routing_key,omitempty"`

	Depth
	MessagesDelayed       int64      `json:"messages_delayed"`
	MessagesDeadLettering int64      `json:"messages_dead_lettering"`
	MessageBytes          int64      `json:"message_bytes"`
	MessageBytesReady     int64      `json:"message_bytes_ready"`
	Memory                int64      `json:"memory"`
	OldestMessageAgeMS    int64      `json:"oldest_message_age_ms"`
	Consumers             int        `json:"consumers"`
	ConsumerDetails       []Consumer `json:"consumer_details,omitzero"` // not in lists

	Discarded    Deaths      `json:"discarded"`
	DeadLettered Deaths      `json:"dead_lettered"`
	Refused      uint64      `json:"refused"`
	MessageStats *QueueStats `json:"message_stats,omitempty"` // nil only with disable_stats
}

// ExchangeDefinition declares an exchange.
type ExchangeDefinition struct {
	Name       string      `json:"name"`
	VHost      string      `json:"vhost,omitempty"`
	Type       string      `json:"type"`
	Durable    Bool        `json:"durable"`
	AutoDelete Bool        `json:"auto_delete"`
	Internal   Bool        `json:"internal"`
	Arguments  field.Table `json:"arguments"`
}

// Exchange is an exchange as it is now.
type Exchange struct {
	ExchangeDefinition
	Policy            string          `json:"policy,omitempty"`
	AlternateExchange *string         `json:"alternate_exchange,omitempty"`
	MessagesDelayed   int64           `json:"messages_delayed"`
	Unroutable        uint64          `json:"unroutable"`
	UnroutableKeys    []UnroutableKey `json:"unroutable_keys"`         // newest first
	MessageStats      *ExchangeStats  `json:"message_stats,omitempty"` // nil only with disable_stats
}

// UnroutableKey is a routing key that led to no queue.
type UnroutableKey struct {
	RoutingKey string `json:"routing_key"`
	At         int64  `json:"at"`
}

// The types of destination.
const (
	ToQueue    = "queue"
	ToExchange = "exchange"
)

// Binding leads from an exchange to a queue or another exchange.
type Binding struct {
	Source          string      `json:"source"`
	VHost           string      `json:"vhost,omitempty"`
	Destination     string      `json:"destination"`
	DestinationType string      `json:"destination_type"`
	RoutingKey      string      `json:"routing_key"`
	Arguments       field.Table `json:"arguments"`
	PropertiesKey   string      `json:"properties_key,omitempty"` // names it in a path
}

// Explain asks where a message would go.
type Explain struct {
	RoutingKey string      `json:"routing_key"`
	Headers    field.Table `json:"headers"`
}

// Explanation answers [Explain].
type Explanation struct {
	Queues   []string `json:"queues"`
	Hops     []Hop    `json:"hops"`
	DeadEnds []string `json:"dead_ends"` // exchanges that pass it nowhere
}

// Hop is one step of a route.
type Hop struct {
	Source          string      `json:"source"`
	Destination     string      `json:"destination"`
	DestinationType string      `json:"destination_type"`
	Via             string      `json:"via"` // binding, default or alternate
	RoutingKey      string      `json:"routing_key"`
	Arguments       field.Table `json:"arguments"`
}
