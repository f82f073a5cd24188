package model

// Stream is a stream on its own, or a super stream with its partitions. Kafka calls either a topic.
type Stream struct {
	Name       string            `json:"name"`
	VHost      string            `json:"vhost"`
	Kafka      bool              `json:"kafka"` // Kafka clients can reach it by its name
	Partitions int               `json:"partitions"`
	Messages   int64             `json:"messages"`
	Bytes      int64             `json:"bytes"`
	Retention  Retention         `json:"retention"`        // of its first partition
	Configs    map[string]string `json:"configs,omitzero"` // in effect, by Kafka's names; not in lists
}

// Retention is what each partition keeps. A limit of -1 is none.
type Retention struct {
	MaxAgeMS int64 `json:"max_age_ms"`
	MaxBytes int64 `json:"max_bytes"`
	Compact  bool  `json:"compact"`
}

// NewStream is the body that declares a stream as a Kafka client would.
type NewStream struct {
	Partitions *Int              `json:"partitions,omitempty"` // 1 by default
	Configs    map[string]string `json:"configs,omitempty"`
}

// Partition is a queue of the type stream.
type Partition struct {
	Stream      string `json:"stream"`
	Partition   int32  `json:"partition"`
	Queue       string `json:"queue"`
	FirstOffset int64  `json:"first_offset"`
	NextOffset  int64  `json:"next_offset"`
	Messages    int64  `json:"messages"`
	Bytes       int64  `json:"bytes"`
	Segments    int    `json:"segments"`
}

// Group is a Kafka consumer group.
type Group struct {
	Name          string   `json:"name"`
	VHost         string   `json:"vhost"`
	State         string   `json:"state"`    // Empty, PreparingRebalance, CompletingRebalance or Stable
	Assignor      string   `json:"assignor"` // such as cooperative-sticky
	Streams       []string `json:"streams"`
	Lag           int64    `json:"lag"`
	Members       int      `json:"members"`
	MemberDetails []Member `json:"member_details,omitzero"` // not in lists
}

// Member is a client in a group.
type Member struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id,omitempty"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
	Partitions int    `json:"partitions"`
	Lag        int64  `json:"lag"`
}

// GroupOffset is where a group is in a partition.
type GroupOffset struct {
	Stream      string `json:"stream"`
	Partition   int32  `json:"partition"`
	Queue       string `json:"queue"`
	Offset      int64  `json:"offset"` // of the next message to read; -1 if none is committed
	NextOffset  int64  `json:"next_offset"`
	Lag         int64  `json:"lag"`
	CommittedAt int64  `json:"committed_at,omitempty"`
	Member      string `json:"member,omitempty"` // the id of the one that has the partition
}

// Reset moves a group, to exactly one of To, Offset and Time.
type Reset struct {
	To         string  `json:"to,omitempty"` // earliest or latest
	Offset     *Int    `json:"offset,omitempty"`
	Time       *Int    `json:"time,omitempty"`
	Stream     string  `json:"stream,omitempty"`     // by default, all in which it has an offset
	Partitions []int32 `json:"partitions,omitempty"` // of Stream; by default all
}
