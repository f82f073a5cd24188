package vhost

import (
	"slices"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue"
)

// republish routes a message that the broker itself sends on, from x unless that
// is nil. The targets are left in w. The caller holds VHost.mu.
func (w *walker) republish(b *queue.Batch, x *Exchange, e *message.Envelope, body []byte) (p queue.Publish) {
	var h routingHeaders
	// It passed both checks when it was published.
	_ = h.read(e)
	_ = describe(&p, e.Properties, h.delay)
	p.Message, w.targets = b.NewMessage(e, body), w.targets[:0]
	if x != nil {
		w.walk(x, e, h.cc, p.Delay)
	}
	return p
}

// releaser sends on the messages of a delayed exchange when their time comes.
type releaser struct {
	x *Exchange
	walker
}

func (r *releaser) Forward(b *queue.Batch, m message.Message, _ queue.Reason) (queue.Publish, []*queue.Queue, bool) {
	e := m.Envelope()
	e.Time = time.Now().UnixMilli()
	// The negative delay tells consumers that it has passed, and delays no more.
	headers := e.Properties.Headers()
	e.Properties = e.Properties.With(message.Headers, headers.With("x-delay", field.Int(-milliseconds(headers.Get("x-delay")))))
	r.x.vhost.mu.RLock()
	defer r.x.vhost.mu.RUnlock()
	p := r.republish(b, r.x, &e, m.Body())
	if len(r.targets) == 0 {
		r.x.noteMiss(e.Key, e.Time)
	}
	return p, r.targets, false
}

// undertaker dead-letters the messages of one queue.
type undertaker struct {
	from   *Queue
	to     *DeadLetter
	insist bool // keep a message that has no route until it has one
	walker
	history history
}

func (u *undertaker) Forward(b *queue.Batch, m message.Message, why queue.Reason) (queue.Publish, []*queue.Queue, bool) {
	now := time.Now()
	e := m.Envelope()
	headers := u.history.record(&e, u.from.def.Name, why, now)
	e.Exchange, e.Time = []byte(u.to.Exchange), now.UnixMilli()
	if u.to.HasKey {
		e.Key, e.Notes, headers = []byte(u.to.Key), e.Notes.Without(noteBCC), headers.Without("CC")
	}
	if e.Properties = e.Properties.With(message.Headers, headers); e.Properties.Has(message.Expiration) {
		e.Properties = e.Properties.Without(message.Expiration)
	}

	// A message that went round with no consumer's doing would never stop. The
	// notes say where it has been; x-death cannot, since clients write it too.
	var died []field.Value
	if why == queue.Expired || why == queue.MaxLength {
		died = append(slices.Collect(e.Notes.Get(noteDied).Items()), field.String(u.from.def.Name))
		e.Notes = e.Notes.With(noteDied, field.Array(died...))
	} else if len(e.Notes) > 0 {
		e.Notes = e.Notes.Without(noteDied)
	}

	v := u.from.vhost
	v.mu.RLock()
	defer v.mu.RUnlock()
	x := v.exchanges[u.to.Exchange]
	p := u.republish(b, x, &e, m.Body())
	keep := u.insist && len(u.targets) == 0
	if x != nil && len(u.targets) == 0 && !keep {
		x.noteMiss(e.Key, e.Time)
	}
	for _, name := range died {
		text, _ := name.Bytes()
		if q := v.queues[string(text)]; q != nil {
			u.targets = slices.DeleteFunc(u.targets, func(target *queue.Queue) bool { return target == q.Queue })
		}
	}
	return p, u.targets, keep
}
