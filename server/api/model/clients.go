package model

import "github.com/warren/warren/internal/field"

// Peer names a connection and its far end.
type Peer struct {
	Name     string `json:"name"`
	PeerHost string `json:"peer_host"`
	PeerPort int    `json:"peer_port"`
}

// Connection is a client's connection.
type Connection struct {
	Peer
	Host             string       `json:"host"`
	Port             int          `json:"port"`
	Node             string       `json:"node"`
	VHost            string       `json:"vhost"`
	User             string       `json:"user"`
	Type             string       `json:"type"`
	State            string       `json:"state"` // running or blocked
	Protocol         string       `json:"protocol"`
	AuthMechanism    string       `json:"auth_mechanism"`
	SSL              bool         `json:"ssl"`
	ConnectedAt      int64        `json:"connected_at"`
	Timeout          int          `json:"timeout"` // the heartbeat, in seconds
	FrameMax         int          `json:"frame_max"`
	ChannelMax       int          `json:"channel_max"`
	Channels         int          `json:"channels"`
	UserProvidedName string       `json:"user_provided_name,omitempty"`
	ClientProperties field.Table  `json:"client_properties"`
	RecvOct          int64        `json:"recv_oct"`
	RecvOctDetails   Details      `json:"recv_oct_details"`
	SendOct          int64        `json:"send_oct"`
	SendOctDetails   Details      `json:"send_oct_details"`
	MessageStats     MessageStats `json:"message_stats"`
}

// Channel is a channel of a connection.
type Channel struct {
	Name                string       `json:"name"`
	Number              int          `json:"number"`
	Node                string       `json:"node"`
	VHost               string       `json:"vhost"`
	User                string       `json:"user"`
	State               string       `json:"state"`
	Connection          Peer         `json:"connection_details"`
	Confirm             bool         `json:"confirm"`
	Transactional       bool         `json:"transactional"`
	PrefetchCount       int          `json:"prefetch_count"`
	GlobalPrefetchCount int          `json:"global_prefetch_count"`
	ConsumerCount       int          `json:"consumer_count"`
	MessagesUnacked     int          `json:"messages_unacknowledged"`
	MessagesUnconfirmed int          `json:"messages_unconfirmed"`
	MessagesUncommitted int          `json:"messages_uncommitted"`
	MessageStats        MessageStats `json:"message_stats"`
	ConsumerDetails     []Consumer   `json:"consumer_details,omitzero"` // not in lists
}

// Consumer is a subscription to a queue.
type Consumer struct {
	ConsumerTag     string          `json:"consumer_tag"`
	Queue           QueueName       `json:"queue"`
	Channel         ConsumerChannel `json:"channel_details"`
	AckRequired     bool            `json:"ack_required"`
	Exclusive       bool            `json:"exclusive"`
	Active          bool            `json:"active"`
	ActivityStatus  string          `json:"activity_status"` // up, single_active or waiting
	PrefetchCount   int             `json:"prefetch_count"`
	ConsumerTimeout int64           `json:"consumer_timeout"` // in milliseconds
	Arguments       field.Table     `json:"arguments"`
}

// QueueName names a queue.
type QueueName struct {
	Name  string `json:"name"`
	VHost string `json:"vhost"`
}

// ConsumerChannel names the channel of a consumer.
type ConsumerChannel struct {
	Peer                  // with the name of the channel
	Number         int    `json:"number"`
	ConnectionName string `json:"connection_name"`
	Node           string `json:"node"`
	User           string `json:"user"`
}
