package migrate

import (
	"context"
	"slices"
)

// Count is where a queue's messages are. A number that could not be read is nil.
type Count struct {
	*Queue
	Moved     int64  `json:"moved"`     // by this run
	AtSource  *int64 `json:"at_source"` // ready there
	Consumers int    `json:"consumers"` // at the source, which may hold more
	AtTarget  *int64 `json:"at_target"`
	Failure   string `json:"failure,omitempty"`
}

// Count counts on both sides, as far as they answer. It includes the queues that
// the source has gained since the plan was made.
func (m *Migration) Count(ctx context.Context) []*Count {
	counts, planned := []*Count{}, map[place]bool{}
	for _, q := range m.Queues {
		c := &Count{Queue: q, Moved: q.moved.Load()}
		if q.failure != nil {
			c.Failure = q.failure.Error()
		}
		counts, planned[q.place()] = append(counts, c), true
	}
	listed, _ := m.sourceQueues(ctx)
	for _, l := range slices.DeleteFunc(listed, func(l listedQueue) bool { return planned[place{l.VHost, l.Name}] }) {
		counts = append(counts, &Count{Queue: &Queue{VHost: l.VHost, Name: l.Name, Type: l.Type, Skipped: "it is newer than the plan: run this again"}})
	}
	m.from.count(ctx, counts, func(c *Count, messages int64, consumers int) { c.AtSource, c.Consumers = &messages, consumers })
	m.countTarget(ctx, counts)
	return counts
}

func (m *Migration) countTarget(ctx context.Context, counts []*Count) {
	if !m.to.isWarren() {
		m.to.count(ctx, counts, func(c *Count, messages int64, _ int) { c.AtTarget = &messages })
		return
	}
	listed, _ := m.to.queues(ctx) // Warren's counts are exact, and need no permission
	depths := map[place]*int64{}
	for _, q := range listed {
		depths[place{q.VHost, q.Name}] = &q.Messages
	}
	for _, c := range counts {
		c.AtTarget = depths[c.place()]
	}
}

func (b *broker) count(ctx context.Context, counts []*Count, set func(c *Count, messages int64, consumers int)) {
	_ = each(counts, func(c *Count) error {
		q, err := b.inspect(ctx, c.VHost, c.Name)
		if isUnreachable(err) {
			return err
		} else if err == nil || isMissing(err) {
			set(c, int64(q.Messages), q.Consumers)
		}
		return nil
	})
}
