package queue

import (
	"time"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue/stream"
)

// Limit is a bound that may be absent. The zero Limit is.
type Limit struct {
	Value int64
	Set   bool
}

// LimitOf returns the bound n.
func LimitOf(n int64) Limit { return Limit{n, true} }

// Min returns the tighter of two bounds.
func (l Limit) Min(other Limit) Limit {
	if !l.Set || other.Set && other.Value < l.Value {
		return other
	}
	return l
}

func (l Limit) exceededBy(n int64) bool { return l.Set && n > l.Value }

// Overflow says what a full queue does with one more message.
type Overflow uint8

// The ways to overflow.
const (
	DropHead Overflow = iota
	RejectPublish
	RejectPublishDLX
)

// Settings are what a queue's arguments and policies come to. The zero value
// is a plain queue.
type Settings struct {
	// Stream makes the queue a stream for good, to which none of the others apply.
	// It is not changed afterwards.
	Stream *stream.Settings
	// Quorum makes every message persistent and counts returns. Without
	// MaxPriority it also serves priorities above 4 two to one.
	Quorum       bool
	MaxPriority  uint8
	SingleActive bool
	// Delays makes a queue that nobody consumes: every message is persistent, and
	// goes to the Forwarder once its [Publish.Delay] is over.
	Delays bool
	// Salvage is for messages whose definition was lost: none expires or waits for a retry.
	Salvage bool

	TTL       Limit // in milliseconds
	MaxLength Limit // of ready messages
	MaxBytes  Limit // of their bodies
	Overflow  Overflow

	DeliveryLimit Limit // of returns
	Retry         Retry
	// Forwarder takes the messages that die. Without one they are discarded.
	Forwarder Forwarder
}

// Retry makes a requeued message wait Min × attempts, at most Max.
type Retry struct {
	Failed   bool  // after [Failed]
	Returned bool  // after [Returned]
	Min, Max int64 // in milliseconds; no Max is 0
}

func (r Retry) wait(outcome Outcome, attempts uint32) int64 {
	if outcome == Failed && !r.Failed || outcome == Returned && !r.Returned {
		return 0
	}
	wait := min(r.Min, maxWait/int64(attempts)) * int64(attempts)
	if r.Max > 0 {
		return min(wait, r.Max)
	}
	return wait
}

func (s *Settings) countsReturns() bool {
	return s.Quorum || s.DeliveryLimit.Set || s.Retry.Failed || s.Retry.Returned
}

func (s *Settings) twoToOne() bool { return s.Quorum && s.MaxPriority == 0 }

func (s *Settings) laneFor(priority uint8) uint8 {
	if s.twoToOne() && priority > 4 {
		return 1
	}
	return min(priority, s.MaxPriority)
}

// Reason says why a message died.
type Reason uint8

// The reasons, whose numbers are stored.
const (
	Rejected Reason = iota
	Expired
	MaxLength
	DeliveryLimit
	Damaged
	// Reasons is how many there are.
	Reasons
)

// String returns the name that x-death uses.
func (r Reason) String() string {
	return [...]string{"rejected", "expired", "maxlen", "delivery_limit", "damaged"}[r]
}

// Forwarder decides where a dead message goes. It is called with no lock held,
// and by one goroutine at a time for each queue.
type Forwarder interface {
	// Forward returns the copy to publish and its targets, valid until the next
	// call. With no targets the message is discarded, unless keep is set: then
	// it is offered again later.
	Forward(b *Batch, m message.Message, why Reason) (p Publish, targets []*Queue, keep bool)
}

// Stats describe a queue at one instant.
type Stats struct {
	Ready      int64 // or the records that a stream keeps
	Unacked    int64
	Delayed    int64 // waiting for a retry
	Dying      int64 // on their way to the dead-letter exchange, or held back from it
	ReadyBytes int64 // of bodies, or of a stream as it is stored
	Bytes      int64 // of all bodies
	Memory     int64
	Consumers  int
	Oldest     time.Time // when the oldest message arrived, or somewhat before; zero if there is none
	Counters
}

// Counters only rise, and start from zero with the process.
type Counters struct {
	Published      uint64
	Refused        uint64
	Delivered      uint64 // to consumers that acknowledge
	DeliveredNoAck uint64
	Got            uint64
	GotNoAck       uint64
	GotEmpty       uint64
	Redelivered    uint64
	Acked          uint64
	Discarded      [Reasons]uint64
	DeadLettered   [Reasons]uint64
}
