package perf

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/internal/field"
)

// Kind is what a workload times.
type Kind int

// The kinds of workload.
const (
	Flow         Kind = iota // messages from producers to consumers, for a time
	Backlog                  // Count messages into the queues, and then out
	Connections              // opening Count connections
	Declares                 // declaring and binding Count durable queues
	QueueChurn               // declaring and deleting a queue, for a time
	BindingChurn             // binding and unbinding a queue, for a time
)

// Detour is what happens to each message before it counts as received.
type Detour int

// The detours.
const (
	None    Detour = iota
	Requeue        // nacked back into its queue once
	Retry          // like Requeue, in a queue with delayed retry
	Reject         // rejected into a dead-letter queue
	Expire         // left to expire into a dead-letter queue
	Reply          // echoed to its producer by direct reply-to
)

// streamType is the type of queue whose consumers each get every message.
const streamType = "stream"

// The types of exchange that need more than a binding key.
const (
	fanout  = "fanout"
	topic   = "topic"
	headers = "headers"
	hashed  = "x-consistent-hash"
	delayed = "x-delayed-message"
)

const (
	// Unless a workload sets InFlight, producers pause at this many messages or
	// bytes sent and not yet received, so that a run measures flow, not backlog.
	defaultInFlight      = 50_000
	defaultInFlightBytes = 64 << 20

	// shortDelay is how long the workloads that postpone messages do so.
	shortDelay = 5 * time.Millisecond
)

// Workload describes a load. A zero count means one, or none, as fits.
type Workload struct {
	Name, About string
	Groups      []string
	Kind        Kind
	Count       int // messages, connections or queues, for the kinds that are not run for a time

	Queues     int
	QueueType  string
	QueueArgs  field.Table
	DeadLetter bool   // each queue has a dead-letter queue
	Exchange   string // its type; the default exchange if empty
	Bindings   int    // spread over the queues
	Keys       int    // distinct routing keys, for topic and hash exchanges

	Size       int
	Persistent bool
	Headers    int
	Priorities int // messages take turns at this many
	Expiration time.Duration

	Producers int // connections
	Channels  int // on each connection
	Confirm   int // unconfirmed messages for each producer; 0 is no confirms
	Tx        int // messages in a transaction; 0 is no transactions
	Rate      int // messages a second from all producers; 0 is unpaced
	InFlight  int // deliveries owed to consumers at which producers pause
	Unbatched bool

	Consumers     int // connections
	Subscriptions int // at least one for each queue and each connection
	Prefetch      int
	AutoAck       bool
	Get           bool
	Detour        Detour
}

// resolved returns w with its defaults filled in, or what is wrong with it.
func (w Workload) resolved() (Workload, error) {
	for _, count := range []*int{&w.Count, &w.Queues, &w.Bindings, &w.Keys, &w.Priorities, &w.Producers, &w.Channels, &w.Consumers} {
		*count = cmp.Or(*count, 1)
	}
	w.Size = cmp.Or(w.Size, stampSize)
	if err := w.checkRanges(); err != nil {
		return w, err
	}
	w.Subscriptions = max(w.Subscriptions, w.Queues, w.Consumers)
	w.DeadLetter = w.DeadLetter || w.endsDead()
	// With these multiples, message n always belongs in queue n mod Queues.
	w.Bindings = roundUp(w.Bindings, w.Queues)
	w.Keys = roundUp(w.Keys, w.Bindings*w.Priorities)
	least := w.copies() * max(1, w.Tx*w.Producers)
	w.InFlight = cmp.Or(w.InFlight, max(least, min(defaultInFlight, defaultInFlightBytes/w.Size)))

	switch {
	case w.InFlight < least:
		return w, fmt.Errorf("in-flight must be at least %d, or no message could be delivered", least)
	case w.Tx > 0 && (w.Confirm > 0 || w.Channels > 1):
		return w, errors.New("transactions need one channel and no confirms")
	case w.Get && (w.Subscriptions > w.Consumers || w.Detour == Reject):
		return w, errors.New("basic.get needs a consumer for each queue")
	case w.QueueType == streamType && (w.Subscriptions > w.Queues || w.Detour != None):
		return w, errors.New("a stream needs one consumer, which acknowledges each message")
	case w.Kind == Backlog && w.Confirm+w.Tx == 0:
		return w, errors.New("a backlog needs confirms, to know when it is filled")
	case w.Priorities > 1 && (w.Exchange == fanout || w.Exchange == hashed):
		return w, errors.New("priorities need an exchange that routes by key or headers")
	case w.AutoAck && (w.requeues() || w.Detour == Reject):
		return w, errors.New("messages cannot be rejected with auto-ack")
	case w.Detour == Reply && (w.Channels > 1 || w.Exchange == fanout):
		return w, errors.New("direct reply-to needs one channel and one reply to each request")
	case float64(w.Producers)*float64(w.cycle())*float64(w.Size+32*w.Headers+128) > 2<<30:
		return w, errors.New("each producer keeps a message ready for each queue or key, and these would take over 2 GiB")
	}
	return w, nil
}

func (w *Workload) checkRanges() error {
	for _, r := range []struct {
		name             string
		value, low, high int
	}{
		{"count", w.Count, 1, 1e9},
		{"queues", w.Queues, 1, 1e6},
		{"size", w.Size, stampSize, 512 << 20},
		{"headers", w.Headers, 0, 1000},
		{"producers", w.Producers, 1, 10_000},
		{"consumers", w.Consumers, 1, 10_000},
		{"channels", w.Channels, 1, 2047},
		{"confirm", w.Confirm, 0, 1e7},
		{"tx", w.Tx, 0, 1e6},
		{"rate", w.Rate, 0, 1e9},
		{"in-flight", w.InFlight, 0, 1e9},
		{"prefetch", w.Prefetch, 0, 65535},
	} {
		if r.value < r.low || r.value > r.high {
			return fmt.Errorf("%s must be from %d to %d, not %d", r.name, r.low, r.high, r.value)
		}
	}
	return nil
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// copies is how many queues each message reaches.
func (w *Workload) copies() int {
	if w.Exchange == fanout {
		return w.Queues
	}
	return 1
}

// cycle is after how many messages a producer's frames repeat.
func (w *Workload) cycle() int { return w.Keys * max(1, w.Tx) }

func (w *Workload) endsDead() bool { return w.Detour == Reject || w.Detour == Expire }
func (w *Workload) requeues() bool { return w.Detour == Requeue || w.Detour == Retry }

// timesLatency reports whether messages meet no queueing of the load's making.
func (w *Workload) timesLatency() bool { return w.Kind == Flow && (w.Rate > 0 || w.InFlight == 1) }

// order is the strictest order that AMQP promises to one subscription.
func (w *Workload) order() order {
	shared := w.Subscriptions > w.Queues
	oneChannelPerQueue := w.Channels == 1 || w.Queues%w.Channels == 0 && w.Exchange != fanout && w.Exchange != hashed
	switch {
	case w.requeues(), w.Exchange == delayed, !oneChannelPerQueue,
		w.Detour == Reject && shared, w.Detour == Reply && w.Subscriptions > 1:
		return unordered
	case shared, w.Exchange == hashed:
		return ascending
	}
	return gapless
}
