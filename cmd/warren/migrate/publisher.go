package migrate

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/server/api/model"
)

// statsLag is twice the interval at which RabbitMQ gathers a queue's statistics by default.
const statsLag = 10 * time.Second

// publisher is the [boundedSink] for a queue of RabbitMQ's, which has no way in but an exchange.
// A full queue there drops its head, or dead-letters what it refuses, so the room is counted before each batch.
type publisher struct {
	*mover.Publisher
	to                  *broker
	queue               *Queue
	maxLength, maxBytes *int64
	fitting             int64 // messages, when they were last counted
}

// byteBudget is how many bytes are sure to fit into a queue. AMQP counts only messages, and
// the API's bytes lag, so it is renewed only when the queue is empty, or the API has caught up.
type byteBudget struct {
	left    int64
	spentAt time.Time
}

// newPublisher reads the queue's limits as they are now. The result has to be closed.
func (m *Migration) newPublisher(ctx context.Context, q *Queue) (*publisher, error) {
	var ordinary, operator []model.Policy
	there, err := m.to.describe(ctx, q)
	err = cmp.Or(err, m.to.get(ctx, client.Path("policies", q.VHost), &ordinary), m.to.get(ctx, client.Path("operator-policies", q.VHost), &operator))
	if err != nil {
		return nil, err
	}
	s := rank(ordinary, operator).settingsOf(&there.listedQueue)
	return &publisher{to: m.to, queue: q, maxLength: s.limit("max-length"), maxBytes: s.limit("max-length-bytes"), Publisher: &mover.Publisher{
		Dial:    func(ctx context.Context) (*mover.Conn, error) { return m.to.dial(ctx, q.VHost) },
		Address: func(taken *mover.Message) mover.Address { return mover.ToQueue(q.Name, q.published(taken)) },
	}}, nil
}

type describedQueue struct {
	listedQueue
	Ready      int64 `json:"messages_ready"`
	ReadyBytes int64 `json:"message_bytes_ready"`
}

func (b *broker) describe(ctx context.Context, q *Queue) (there describedQueue, err error) {
	err = b.get(ctx, client.Path("queues", q.VHost, q.Name), &there)
	return there, err
}

func (p *publisher) room() int64 {
	if p.maxLength == nil {
		return 0
	}
	return p.fitting
}

func (p *publisher) Ready(ctx context.Context) error {
	if err := p.Publisher.Ready(ctx); err != nil {
		return err
	}
	if p.fitting = math.MaxInt64; p.maxLength == nil && p.maxBytes == nil {
		return nil
	}
	found, err := p.to.inspect(ctx, p.queue.VHost, p.queue.Name)
	if err != nil {
		return err
	}
	if p.maxLength != nil {
		p.fitting = *p.maxLength - int64(found.Messages)
	}
	if p.maxBytes != nil {
		err = p.renewBudget(ctx, int64(found.Messages))
	}
	if err == nil && (p.fitting <= 0 || p.maxBytes != nil && p.queue.budget.left <= 0) {
		return errFull
	}
	return err
}

func (p *publisher) renewBudget(ctx context.Context, ready int64) error {
	budget := &p.queue.budget
	if ready == 0 {
		budget.left = *p.maxBytes
	} else if time.Since(budget.spentAt) > statsLag {
		there, err := p.to.describe(ctx, p.queue)
		if budget.left = 0; err == nil && there.Ready == ready {
			budget.left = *p.maxBytes - there.ReadyBytes
		}
		return err
	}
	return nil
}

func (p *publisher) Put(ctx context.Context, batch []*mover.Message) error {
	if err := p.Ready(ctx); err != nil {
		return err
	}
	batch = batch[:min(int64(len(batch)), p.fitting)]
	if p.maxBytes == nil {
		return p.Publisher.Put(ctx, batch)
	}
	budget := &p.queue.budget
	fitting, bytes := 0, int64(0)
	for ; fitting < len(batch) && bytes+weight(batch[fitting]) <= budget.left; fitting++ {
		bytes += weight(batch[fitting])
	}
	if fitting == 0 {
		return errFull
	}
	err := p.Publisher.Put(ctx, batch[:fitting])
	for _, m := range batch[:fitting] {
		if m.Safe || err != nil { // what has had no answer may have arrived
			budget.left, budget.spentAt = budget.left-weight(m), time.Now()
		}
	}
	return err
}

// weight is what a message counts towards max-length-bytes.
func weight(m *mover.Message) int64 { return int64(len(m.Body)) }
