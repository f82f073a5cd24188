package model

import (
	"encoding/json"
	"errors"
	"strconv"

	"github.com/warren/warren/internal/field"
)

// ShovelComponent is the component of the parameters that define shovels.
const ShovelComponent = "shovel"

// ShovelDefinition is the value of a shovel's parameter.
type ShovelDefinition struct {
	SrcProtocol      string      `json:"src-protocol,omitempty"`
	SrcURI           URIs        `json:"src-uri"`
	SrcQueue         string      `json:"src-queue,omitempty"`
	SrcQueueArgs     field.Table `json:"src-queue-args,omitzero"`
	SrcExchange      string      `json:"src-exchange,omitempty"`
	SrcExchangeKey   string      `json:"src-exchange-key,omitempty"`
	SrcConsumerArgs  field.Table `json:"src-consumer-args,omitzero"`
	SrcPredeclared   Bool        `json:"src-predeclared,omitempty"`
	SrcPrefetchCount Int         `json:"src-prefetch-count,omitempty"`
	SrcDeleteAfter   DeleteAfter `json:"src-delete-after,omitempty"`

	DestProtocol           string      `json:"dest-protocol,omitempty"`
	DestURI                URIs        `json:"dest-uri"`
	DestQueue              string      `json:"dest-queue,omitempty"`
	DestQueueArgs          field.Table `json:"dest-queue-args,omitzero"`
	DestExchange           *string     `json:"dest-exchange,omitempty"`
	DestExchangeKey        *string     `json:"dest-exchange-key,omitempty"`
	DestPredeclared        Bool        `json:"dest-predeclared,omitempty"`
	DestPublishProperties  *Properties `json:"dest-publish-properties,omitempty"`
	DestAddForwardHeaders  Bool        `json:"dest-add-forward-headers,omitempty"`
	DestAddTimestampHeader Bool        `json:"dest-add-timestamp-header,omitempty"`

	AckMode        string `json:"ack-mode,omitempty"`
	ReconnectDelay *Int   `json:"reconnect-delay,omitempty"` // in seconds

	// The names that four of the above had before RabbitMQ 3.7.
	PrefetchCount     Int         `json:"prefetch-count,omitempty"`
	DeleteAfter       DeleteAfter `json:"delete-after,omitempty"`
	PublishProperties *Properties `json:"publish-properties,omitempty"`
	AddForwardHeaders Bool        `json:"add-forward-headers,omitempty"`

	// RabbitMQ lacks these two.
	Paused Bool `json:"paused,omitempty"`
	// Owner is the user whose rights bound the shovel. One that an administrator has set needs none.
	Owner string `json:"owner,omitempty"`
}

// URIs may be given as one string.
type URIs []string

// UnmarshalJSON implements [json.Unmarshaler].
func (u *URIs) UnmarshalJSON(data []byte) error {
	if *u = make(URIs, 1); json.Unmarshal(data, &(*u)[0]) != nil && json.Unmarshal(data, (*[]string)(u)) != nil {
		return errors.New("expected a URI, or a list of them")
	}
	return nil
}

// DeleteAfter is "never", "queue-length" or a number of messages.
type DeleteAfter string

// The values of [DeleteAfter] that are no number.
const (
	Never       DeleteAfter = "never"
	QueueLength DeleteAfter = "queue-length"
)

// Count returns the number of messages, if it is one.
func (d DeleteAfter) Count() (int64, bool) {
	n, err := strconv.ParseInt(string(d), 10, 64)
	return n, err == nil && n >= 0
}

// UnmarshalJSON implements [json.Unmarshaler].
func (d *DeleteAfter) UnmarshalJSON(data []byte) error {
	*d = DeleteAfter(unquoted(data))
	if _, number := d.Count(); !number && *d != Never && *d != QueueLength {
		return errors.New("expected never, queue-length or a number of messages")
	}
	return nil
}

// The states of a shovel.
const (
	ShovelStarting   = "starting"
	ShovelRunning    = "running"
	ShovelPaused     = "paused"
	ShovelTerminated = "terminated" // and waiting to reconnect, unless its delay is 0
)

// Shovel is a shovel as it is now. Its URIs have no passwords.
type Shovel struct {
	Name      string `json:"name"`
	VHost     string `json:"vhost"`
	Type      string `json:"type"`
	Node      string `json:"node"`
	State     string `json:"state"`
	Timestamp string `json:"timestamp"` // of the state, in UTC
	Reason    string `json:"reason,omitempty"`
	// BlockedStatus is blocked while the destination refuses messages or has an alarm, and otherwise running.
	BlockedStatus string `json:"blocked_status"`
	Forwarded     int64  `json:"forwarded"`
	Unroutable    int64  `json:"unroutable"`
	Owner         string `json:"owner,omitempty"`

	SrcProtocol     string  `json:"src_protocol"`
	SrcURI          string  `json:"src_uri"`
	SrcQueue        string  `json:"src_queue,omitempty"`
	SrcExchange     string  `json:"src_exchange,omitempty"`
	SrcExchangeKey  string  `json:"src_exchange_key,omitempty"`
	DestProtocol    string  `json:"dest_protocol"`
	DestURI         string  `json:"dest_uri"`
	DestQueue       string  `json:"dest_queue,omitempty"`
	DestExchange    *string `json:"dest_exchange,omitempty"`
	DestExchangeKey *string `json:"dest_exchange_key,omitempty"`
}
