package model

// Overview is the broker at a glance. Its totals cover what the user may see.
type Overview struct {
	ProductName       string         `json:"product_name"`
	ProductVersion    string         `json:"product_version"`
	WarrenVersion     string         `json:"warren_version"`
	RabbitMQVersion   string         `json:"rabbitmq_version"`
	ManagementVersion string         `json:"management_version"`
	ClusterName       string         `json:"cluster_name"`
	Node              string         `json:"node"`
	RatesMode         string         `json:"rates_mode"`
	DisableStats      bool           `json:"disable_stats"`
	DefaultQueueType  string         `json:"default_queue_type"`
	ExchangeTypes     []ExchangeType `json:"exchange_types"`
	Alarms            []string       `json:"alarms"` // disk, memory
	MessageStats      MessageStats   `json:"message_stats"`
	QueueTotals       Depth          `json:"queue_totals"`
	ObjectTotals      ObjectTotals   `json:"object_totals"`
	Listeners         []Listener     `json:"listeners"`
}

// ExchangeType is a type that exchanges can have.
type ExchangeType struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Enabled     bool   `json:"enabled"`
}

// ObjectTotals count objects.
type ObjectTotals struct {
	Connections int `json:"connections"`
	Channels    int `json:"channels"`
	Consumers   int `json:"consumers"`
	Exchanges   int `json:"exchanges"`
	Queues      int `json:"queues"`
}

// Listener is an address that a node serves.
type Listener struct {
	Node      string `json:"node"`
	Protocol  string `json:"protocol"`
	IPAddress string `json:"ip_address"`
	Port      int    `json:"port"`
}

// Node is one broker process. Only the leader has OSPid, Processors and Damage,
// and one that is not running has no measures.
type Node struct {
	Membership
	Version       string   `json:"warren_version"`
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Running       bool     `json:"running"`
	BeingDrained  bool     `json:"being_drained"`
	OSPid         string   `json:"os_pid"`
	Uptime        int64    `json:"uptime"` // in milliseconds
	Processors    int      `json:"processors"`
	MemUsed       int64    `json:"mem_used"`
	MemLimit      int64    `json:"mem_limit"`
	MemAlarm      bool     `json:"mem_alarm"`
	DiskFree      int64    `json:"disk_free"`
	DiskFreeLimit int64    `json:"disk_free_limit"`
	DiskFreeAlarm bool     `json:"disk_free_alarm"`
	SocketsUsed   int      `json:"sockets_used"`
	Partitions    []string `json:"partitions"`
	Damage        []Damage `json:"damage"`
}

// Alarms returns the resources that the node is short of.
func (n *Node) Alarms() (alarms []Alarm) {
	if n.DiskFreeAlarm {
		alarms = append(alarms, Alarm{n.Name, "disk"})
	}
	if n.MemAlarm {
		alarms = append(alarms, Alarm{n.Name, "memory"})
	}
	return alarms
}

// Damage describes stored bytes that are not as they were written.
type Damage struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Detail string `json:"detail"`
}

// ClusterName is the body of cluster-name.
type ClusterName struct {
	Name string `json:"name"`
}

// FeatureFlag is a feature of RabbitMQ's that clients ask about.
type FeatureFlag struct {
	Name       string `json:"name"`
	Desc       string `json:"desc"`
	State      string `json:"state"`
	Stability  string `json:"stability"`
	ProvidedBy string `json:"provided_by"`
}

// Health is the outcome of a health check.
type Health struct {
	Status string `json:"status"` // ok or failed
	Reason string `json:"reason,omitempty"`
}

// AlarmsHealth is the outcome of a check for alarms.
type AlarmsHealth struct {
	Health
	Alarms []Alarm `json:"alarms,omitempty"`
}

// Alarm is a resource that a node is short of.
type Alarm struct {
	Node     string `json:"node"`
	Resource string `json:"resource"`
}

// PortHealth is the outcome of a check for a listener's port.
type PortHealth struct {
	Health
	Port    int   `json:"port,omitempty"`
	Missing int   `json:"missing,omitempty"`
	Ports   []int `json:"ports,omitempty"`
}

// ProtocolHealth is the outcome of a check for listeners' protocols.
type ProtocolHealth struct {
	Health
	Missing   []string `json:"missing,omitempty"`
	Protocols []string `json:"protocols"`
}

// Attention is something that an operator should look at.
type Attention struct {
	// Kind is damage, node_down, alarm, node_alarm, blocked, node_behind, held_back,
	// discarding, no_consumer, growing, old_message or unroutable.
	Kind   string `json:"kind"`
	VHost  string `json:"vhost"`
	Name   string `json:"name"`
	Detail string `json:"detail"`
}
