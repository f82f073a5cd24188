package model

// Details say how the number beside them changes.
type Details struct {
	Rate    float64  `json:"rate"`              // per second
	Samples []Sample `json:"samples,omitempty"` // newest first, if they were asked for
}

// Sample is what a number was at one time.
type Sample struct {
	Timestamp int64 `json:"timestamp"`
	Sample    int64 `json:"sample"`
}

// Depth counts the messages of one or more queues.
type Depth struct {
	// Messages are all that are held, so also those that are delayed or dead-lettering.
	Messages               int64   `json:"messages"`
	MessagesDetails        Details `json:"messages_details"`
	MessagesReady          int64   `json:"messages_ready"`
	MessagesReadyDetails   Details `json:"messages_ready_details"`
	MessagesUnacked        int64   `json:"messages_unacknowledged"`
	MessagesUnackedDetails Details `json:"messages_unacknowledged_details"`
}

// QueueStats count messages into and out of queues, since the broker started.
type QueueStats struct {
	Publish             int64   `json:"publish"`
	PublishDetails      Details `json:"publish_details"`
	DeliverGet          int64   `json:"deliver_get"` // the sum of the next four
	DeliverGetDetails   Details `json:"deliver_get_details"`
	Deliver             int64   `json:"deliver"`
	DeliverDetails      Details `json:"deliver_details"`
	DeliverNoAck        int64   `json:"deliver_no_ack"`
	DeliverNoAckDetails Details `json:"deliver_no_ack_details"`
	Get                 int64   `json:"get"`
	GetDetails          Details `json:"get_details"`
	GetNoAck            int64   `json:"get_no_ack"`
	GetNoAckDetails     Details `json:"get_no_ack_details"`
	GetEmpty            int64   `json:"get_empty"`
	GetEmptyDetails     Details `json:"get_empty_details"`
	Redeliver           int64   `json:"redeliver"`
	RedeliverDetails    Details `json:"redeliver_details"`
	Ack                 int64   `json:"ack"`
	AckDetails          Details `json:"ack_details"`
}

// MessageStats count messages between clients and the broker.
type MessageStats struct {
	QueueStats
	Confirm                 int64   `json:"confirm"`
	ConfirmDetails          Details `json:"confirm_details"`
	ReturnUnroutable        int64   `json:"return_unroutable"`
	ReturnUnroutableDetails Details `json:"return_unroutable_details"`
	DropUnroutable          int64   `json:"drop_unroutable"`
	DropUnroutableDetails   Details `json:"drop_unroutable_details"`
}

// ExchangeStats count the messages published to an exchange, and those of them
// that reached a queue.
type ExchangeStats struct {
	PublishIn         int64   `json:"publish_in"`
	PublishInDetails  Details `json:"publish_in_details"`
	PublishOut        int64   `json:"publish_out"`
	PublishOutDetails Details `json:"publish_out_details"`
}

// Deaths count messages by why they died.
type Deaths struct {
	Rejected      uint64 `json:"rejected"`
	Expired       uint64 `json:"expired"`
	MaxLen        uint64 `json:"maxlen"`
	DeliveryLimit uint64 `json:"delivery_limit"`
	Damaged       uint64 `json:"damaged"`
}
