package model

import (
	"encoding/json"

	"github.com/warren/warren/internal/field"
)

// Credentials open a session.
type Credentials struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// WhoAmI is the user of a request.
type WhoAmI struct {
	Name string `json:"name"`
	Tags Tags   `json:"tags"`
}

// User is an account.
type User struct {
	Name             string `json:"name"`
	Password         string `json:"password,omitempty"` // only as input
	PasswordHash     string `json:"password_hash"`      // in base64
	HashingAlgorithm string `json:"hashing_algorithm"`
	Tags             Tags   `json:"tags"`
	Limits           Limits `json:"limits"`
}

// UserNames is the body of users/bulk-delete.
type UserNames struct {
	Users []string `json:"users"`
}

// Permission admits a user to a vhost.
type Permission struct {
	User      string `json:"user"`
	VHost     string `json:"vhost"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// TopicPermission limits a user's routing keys on a topic exchange.
type TopicPermission struct {
	User     string `json:"user"`
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

// VHostMetadata is what an administrator sets on a vhost.
type VHostMetadata struct {
	Description      string `json:"description"`
	Tags             Tags   `json:"tags"`
	DefaultQueueType string `json:"default_queue_type,omitempty"`
	Protected        Bool   `json:"protected_from_deletion"`
}

// VHostDefinition defines a vhost. It says the same twice, as RabbitMQ does.
type VHostDefinition struct {
	Name string `json:"name"`
	VHostMetadata
	Metadata VHostMetadata `json:"metadata"`
}

// VHost is a vhost with its totals.
type VHost struct {
	VHostDefinition
	Tracing      bool              `json:"tracing"`
	ClusterState map[string]string `json:"cluster_state"` // by node
	Depth
	MessageStats MessageStats `json:"message_stats"`
}

// LimitSet is the limits of a vhost or a user, whichever is named.
type LimitSet struct {
	VHost string `json:"vhost,omitempty"`
	User  string `json:"user,omitempty"`
	Value Limits `json:"value"`
}

// LimitValue sets one limit. A negative value is no limit.
type LimitValue struct {
	Value Int `json:"value"`
}

// Policy is a policy or an operator policy.
type Policy struct {
	VHost      string      `json:"vhost,omitempty"`
	Name       string      `json:"name,omitempty"`
	Pattern    string      `json:"pattern"`
	ApplyTo    string      `json:"apply-to"`
	Priority   Int         `json:"priority"`
	Definition field.Table `json:"definition"`
}

// PolicyPreview is what a [Policy]'s pattern and apply-to match.
type PolicyPreview struct {
	Queues        []string `json:"queues"`    // the first 50
	Exchanges     []string `json:"exchanges"` // the first 50
	QueueCount    int      `json:"queue_count"`
	ExchangeCount int      `json:"exchange_count"`
}

// Parameter is a runtime parameter. A global one has no component and no vhost.
type Parameter struct {
	Component string          `json:"component,omitempty"`
	VHost     string          `json:"vhost,omitempty"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

// Definitions are an export. That of one vhost has no users, vhosts, permissions
// or global parameters, and its entries name no vhost.
type Definitions struct {
	RabbitVersion    string               `json:"rabbit_version"`
	RabbitMQVersion  string               `json:"rabbitmq_version"`
	ProductName      string               `json:"product_name"`
	ProductVersion   string               `json:"product_version"`
	Users            []User               `json:"users,omitzero"`
	VHosts           []VHostDefinition    `json:"vhosts,omitzero"`
	Permissions      []Permission         `json:"permissions,omitzero"`
	TopicPermissions []TopicPermission    `json:"topic_permissions,omitzero"`
	GlobalParameters []Parameter          `json:"global_parameters,omitzero"`
	Parameters       []Parameter          `json:"parameters"`
	Policies         []Policy             `json:"policies"`
	Queues           []QueueDefinition    `json:"queues"`
	Exchanges        []ExchangeDefinition `json:"exchanges"`
	Bindings         []Binding            `json:"bindings"`
}
