package kafka

import "time"

// The limits on what a client may ask. docs/kafka.md states them.
const (
	// A larger request closes its connection.
	maxGreetingSize = 32 << 10 // before signing in
	maxProduceSize  = 100 << 20
	maxRequestSize  = 4 << 20
	// maxEntries bounds the topics and partitions of a Produce or a Fetch, together.
	maxEntries = 100_000

	// A Fetch gets no more than this, unless its first batch is larger.
	maxFetchSize     = 16 << 20
	maxPartitionSize = 4 << 20
	maxFetchWait     = 5 * time.Minute
	// maxLargeFetchWait is for a Fetch over smallSize, which holds shared memory while it waits.
	maxLargeFetchWait = 500 * time.Millisecond

	// All connections together hold no more than these, each of which is apart so
	// that stalled clients of one kind hold up no other.
	maxProduceMemory = 512 << 20
	maxRequestMemory = 64 << 20 // as they are sent; decoding takes many times that
	maxFetchMemory   = 512 << 20
	// A request, or the records of an answer, up to smallSize needs none of that
	// memory. So heartbeats, commits and readers that keep up never wait for it.
	smallSize = 64 << 10

	// maxPipelined is how many answers of a connection may wait for the journal.
	maxPipelined = 32
	// transferTimeout is how long a request that has begun may take to arrive, and
	// an answer to leave.
	transferTimeout = 2 * time.Minute
	// maxAlarmWait is how long a Produce waits for an alarm to clear.
	maxAlarmWait = 15 * time.Second

	maxLiveGroups = 10_000
	maxMembers    = 2_000 // of a group
	// maxGroupMemory bounds the subscriptions and assignments of all groups.
	maxGroupMemory = 256 << 20
	maxProtocols   = 32 // of a member

	minSession, maxSession = 6 * time.Second, 30 * time.Minute
	maxRebalance           = 24 * time.Hour
)

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }
