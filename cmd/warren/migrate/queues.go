package migrate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/server/api/model"
)

const (
	workers = 8
	// A queue has at most maxInFlight messages on their way, and fewer if those would pass inFlightBytes.
	maxInFlight   = 1000
	inFlightBytes = 32 << 20
	// maxHeld bounds them where their size is not known beforehand, as in a stream.
	maxHeld = 4 * inFlightBytes

	defaultDeliveryLimit = 20
	// shortExpiry is an x-expires that may well strike at the target before the applications come.
	shortExpiry = time.Hour

	classic, quorum, stream = "classic", "quorum", "stream"
)

// Queue is a queue of the source, and what becomes of its messages.
type Queue struct {
	VHost   string `json:"vhost"`
	Name    string `json:"name"`
	Type    string `json:"type"`
	Ready   int64  `json:"ready"`             // when the plan was made
	Skipped string `json:"skipped,omitempty"` // why its messages stay
	// Optional says that [Options.AllQueues] would move them.
	Optional bool `json:"optional,omitempty"`

	autoDelete    bool
	deliveryLimit *int64
	prefetch      int
	copied        mover.Bookmark // an end of a stream that the target is known to have
	budget        byteBudget     // of a queue of RabbitMQ's that is the target
	moved         atomic.Int64
	failure       error // of the latest pass
	finished      bool  // another pass would be in vain
}

func (q *Queue) place() place { return place{q.VHost, q.Name} }

// IsStream reports whether its messages are copied, and so stay at the source too.
func (q *Queue) IsStream() bool { return q.Type == stream }

// listedQueue is the part of [model.Queue] that every release of RabbitMQ writes alike.
type listedQueue struct {
	model.QueueDefinition
	Type      string `json:"type"`
	Exclusive bool   `json:"exclusive"`
	Messages  int64  `json:"messages"`
	Bytes     int64  `json:"message_bytes"`
}

func (b *broker) queues(ctx context.Context) (all []listedQueue, err error) {
	err = b.get(ctx, "queues?columns=vhost,name,type,durable,auto_delete,exclusive,arguments,messages,message_bytes", &all)
	slices.SortFunc(all, func(a, b listedQueue) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name)) })
	return all, err
}

// sourceQueues returns the chosen queues that belong to no connection.
func (m *Migration) sourceQueues(ctx context.Context) ([]listedQueue, error) {
	all, err := m.from.queues(ctx)
	return keep(all, func(q *listedQueue) bool {
		q.Type = cmp.Or(q.Type, classic)
		return !q.Exclusive && m.chosen(q.VHost) && m.options.Queues.MatchString(q.Name)
	}), err
}

func byPlace(queues []model.QueueDefinition) map[place]model.QueueDefinition {
	index := make(map[place]model.QueueDefinition, len(queues))
	for _, q := range queues {
		index[place{q.VHost, q.Name}] = q
	}
	return index
}

func (m *Migration) planQueues(ctx context.Context, all policies, target *model.Definitions) error {
	listed, err := m.sourceQueues(ctx)
	if err != nil {
		return err
	}
	copied, existing := byPlace(m.definitions.Queues), byPlace(target.Queues)
	ttls, deadLetters := 0, 0
	for _, l := range listed {
		s := all.settingsOf(&l)
		q := newQueue(&l, s)
		_, isCopied := copied[q.place()]
		there, exists := existing[q.place()]
		switch harm, owner := harmTo(&l, s), plumbingOf(l.Name, l.Arguments); {
		case owner != "":
			q.Skipped = "it belongs to " + owner + ", so is not copied"
		case m.omitted[q.place()]:
			q.Skipped, q.Optional = "it is auto-delete and in use, so is left for its consumers to declare", true
		case !exists && (!isCopied || m.options.NoDefinitions):
			q.Skipped = "the target will not have it"
		case q.IsStream() && !m.to.isWarren():
			q.Skipped = "RabbitMQ cannot tell which of a stream's messages it has: use a shovel with an offset"
		case m.options.AllQueues:
		case harm != "":
			q.Skipped, q.Optional = harm, true
		case exists && !alike(&l, there):
			q.Skipped, q.Optional = "the target has a queue of that name with other settings", true
		}
		if q.Skipped == "" && s.limit("message-ttl") != nil {
			ttls++
		} else if q.Skipped == "" && s.has("dead-letter-exchange") {
			deadLetters++
		}
		m.Queues = append(m.Queues, q)
	}
	if ttls > 0 {
		m.note("Times to live start again at the target. Queues with a message TTL: %d.", ttls)
	}
	if deadLetters > 0 {
		m.note("A message's own expiration starts again at the target: use --queues to leave out a retry queue that relies on it. "+
			"Queues that dead-letter: %d.", deadLetters)
	}
	return m.measure(ctx)
}

// findOmitted finds the queues that are not copied, because nothing on the target would empty or delete them.
func (m *Migration) findOmitted(ctx context.Context, queues []model.QueueDefinition) {
	m.omitted = map[place]bool{}
	reachable := true // if not, measure says so
	for _, q := range queues {
		at := place{q.VHost, q.Name}
		if plumbingOf(q.Name, q.Arguments) != "" {
			m.omitted[at] = true
		} else if bool(q.AutoDelete) && m.chosen(q.VHost) && !m.options.AllQueues && reachable {
			// Its consumers declare it, often under a new name each time.
			found, err := m.from.inspect(ctx, q.VHost, q.Name)
			reachable, m.omitted[at] = !isUnreachable(err), found.Consumers > 0 || isMissing(err)
		}
	}
}

// plumbingOf says what has declared a queue for its own use, or "" if that is an application.
func plumbingOf(queue string, arguments field.Table) string {
	switch purpose, _ := arguments.Get(mover.InternalPurpose).Text(); {
	case purpose != "":
		return "a " + purpose + " link"
	case strings.HasPrefix(queue, "mqtt-subscription-"), strings.HasPrefix(queue, "mqtt-will-"):
		return "an MQTT session"
	case strings.HasPrefix(queue, "stomp-subscription-"):
		return "a STOMP subscription"
	}
	return ""
}

func newQueue(l *listedQueue, s settings) *Queue {
	q := &Queue{
		VHost: l.VHost, Name: l.Name, Type: l.Type, Ready: l.Messages, autoDelete: bool(l.AutoDelete),
		deliveryLimit: s.limit("delivery-limit"), prefetch: maxInFlight,
	}
	if l.Type == quorum && !s.has("delivery-limit") {
		q.deliveryLimit = new(int64(defaultDeliveryLimit))
	}
	if l.Bytes > 0 {
		q.prefetch = int(min(max(2, inFlightBytes*l.Messages/l.Bytes), maxInFlight))
	}
	return q
}

// harmTo says why a queue's messages are better left where they are, or "".
func harmTo(q *listedQueue, s settings) string {
	deadLetters, expiry, deliveries := s.has("dead-letter-exchange"), s.limit("expires"), s.limit("delivery-limit")
	switch {
	case q.Type == stream:
	case bool(q.AutoDelete):
		return "it is auto-delete, so lasts no longer than its consumers"
	case !bool(q.Durable):
		return "it is not durable"
	case deadLetters && s.limit("message-ttl") != nil:
		return "it dead-letters on a TTL, which moving would start again"
	case expiry != nil && *expiry < shortExpiry.Milliseconds():
		return fmt.Sprintf("the target would delete it, with its messages, after %v unused", time.Duration(*expiry)*time.Millisecond)
	case deliveries != nil && *deliveries == 0 && !deadLetters:
		return "its delivery limit is 0, so the source would drop what is in flight if this command were killed"
	}
	return ""
}

func alike(q *listedQueue, there model.QueueDefinition) bool {
	const typeArgument = "x-queue-type"
	kind, _ := there.Arguments.Get(typeArgument).Text()
	arguments := func(t field.Table) []byte { return t.Without(typeArgument).Canonical() }
	return q.Durable == there.Durable && q.AutoDelete == there.AutoDelete && (q.Type == stream) == (kind == stream) &&
		bytes.Equal(arguments(q.Arguments), arguments(there.Arguments))
}

// measure counts the messages, and so finds the vhosts that the user cannot enter.
func (m *Migration) measure(ctx context.Context) error {
	var consumed atomic.Int64
	err := each(m.Queues, func(q *Queue) error {
		found, err := m.from.inspect(ctx, q.VHost, q.Name)
		if _, closed := errors.AsType[forbidden](err); closed {
			return fmt.Errorf("%w: give %q the right to read in vhost %q, or choose others with --vhost", err, m.from.User, q.VHost)
		} else if isUnreachable(err) {
			return fmt.Errorf("%w: %s", err, m.from.amqpAdvice())
		} else if reason, ok := errors.AsType[*amqp.Error](err); ok {
			if q.Skipped, q.Optional = reason.Reason, false; !isMissing(err) {
				q.failure = err
			}
			return nil
		}
		if q.Ready = int64(found.Messages); found.Consumers > 0 && q.Skipped == "" && !q.IsStream() {
			consumed.Add(1)
		}
		return err
	})
	if consumed.Load() > 0 {
		m.note("Consumers at the source go on taking their share of messages. Queues that have some: %d.", consumed.Load())
	}
	return err
}

// each calls work on several items at once, and stops at the first error.
func each[T any](items []T, work func(T) error) error {
	var (
		running sync.WaitGroup
		next    atomic.Int64
		failure atomic.Pointer[error]
	)
	for range workers {
		running.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(items)) && failure.Load() == nil; i = next.Add(1) - 1 {
				if err := work(items[i]); err != nil {
					failure.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	running.Wait()
	return *cmp.Or(failure.Load(), new(error))
}
