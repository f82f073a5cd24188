package queue

import (
	"slices"
	"time"
)

// Dead-lettering takes two steps. Under the queue's lock a message is doomed, which
// lists it among the graves. The worker then buries those in rounds: it reads them,
// has the [Forwarder] route them, and commits each copy with the removal.

// maxBurial is how many messages are dead-lettered in one journal entry.
const maxBurial = 1024

// grave is a run of messages that died for one reason.
type grave struct {
	Run
	Reason Reason
}

// graves are dying messages, in the order of their deaths.
type graves []grave

func (g *graves) add(seq Seq, why Reason) {
	if last := len(*g) - 1; last >= 0 && (*g)[last].end() == seq && (*g)[last].Reason == why {
		(*g)[last].Count++
	} else {
		*g = append(*g, grave{Run{seq, 1}, why})
	}
}

// drop forgets the first n messages.
func (g *graves) drop(n int) {
	for len(*g) > 0 && n >= (*g)[0].Count {
		n, *g = n-(*g)[0].Count, (*g)[1:]
	}
	if len(*g) == 0 {
		*g = nil
		return
	}
	(*g)[0].First += Seq(n)
	(*g)[0].Count -= n
}

// heldGraves are the messages that wait for room in one target, so that they
// keep their order and hold up no others. A nil target stands for no route.
type heldGraves struct {
	graves
	target  *Queue
	retryAt int64
	stride  int // how many to try next: one after a refusal, then more
}

// burial is one round of dead-lettering.
type burial struct {
	q         *Queue
	from      *heldGraves // nil for Queue.dying
	forwarder Forwarder
	blocked   []*Queue // targets that others already wait for
	seqs      []Seq
	reasons   []Reason
}

// nextBurial returns the round that is due, or nil.
func (q *Queue) nextBurial(now int64) *burial {
	u := &burial{q: q, forwarder: q.settings.Forwarder}
	list, limit := q.dying, maxBurial
	for _, h := range q.held {
		if h.retryAt <= now {
			u.from, list, limit = h, h.graves, h.stride
			break
		}
		q.wakeAt(h.retryAt, now)
		u.blocked = append(u.blocked, h.target)
	}
	for _, g := range list {
		for i := 0; i < g.Count && len(u.seqs) < limit; i++ {
			u.seqs, u.reasons = append(u.seqs, g.First+Seq(i)), append(u.reasons, g.Reason)
		}
		if len(u.seqs) == limit {
			break
		}
	}
	if len(u.seqs) == 0 {
		return nil
	}
	return u
}

// diversion is a message of a round that has to wait for a target.
type diversion struct {
	at     int // in burial.seqs
	target *Queue
}

func (u *burial) run(batch *Batch) error {
	defer batch.Reset()
	messages, err := u.q.fetch(batch, u.seqs)
	if err != nil {
		return err
	}
	var diverted []diversion
	positions := make([]int, 0, len(messages)) // of the batch's items, in seqs
	for at, m := range messages {
		target, wait := u.add(batch, at, m)
		if !wait {
			positions = append(positions, at)
			continue
		}
		if diverted = append(diverted, diversion{at, target}); u.from != nil {
			break
		}
	}
	done := len(messages)
	if _, moved, full := batch.commitMoves(false); full != nil {
		done = positions[moved] + 1
		diverted = slices.DeleteFunc(diverted, func(d diversion) bool { return d.at >= done })
		diverted = append(diverted, diversion{done - 1, full})
	}
	u.finish(done, diverted)
	return nil
}

// add adds the move of one message to the batch, unless it has to wait.
func (u *burial) add(batch *Batch, at int, m stored) (target *Queue, wait bool) {
	var (
		p       Publish
		targets []*Queue
		why     = u.reasons[at]
	)
	if m.Message == nil {
		why = Damaged
	} else if u.forwarder != nil {
		if p, targets, wait = u.forwarder.Forward(batch, m.Message, why); wait && len(targets) == 0 {
			return nil, true
		}
	}
	for _, q := range targets {
		if u.from == nil && slices.Contains(u.blocked, q) {
			return q, true
		}
	}
	p.Persistent = p.Persistent || m.durable
	batch.Add(&p, targets)
	s := batch.addStep(u.q, buried)
	s.run, s.reason, s.dropped = Run{u.seqs[at], 1}, why, len(targets) == 0
	return nil, false
}

// finish takes the first done messages off their list, but for those diverted.
func (u *burial) finish(done int, diverted []diversion) {
	q := u.q
	q.mu.Lock()
	defer q.unlock()
	retryAt := time.Now().UnixMilli() + retryDelay
	switch h := u.from; {
	case q.deleted:
	case h == nil:
		q.dying.drop(done)
		for _, d := range diverted {
			at := slices.IndexFunc(q.held, func(h *heldGraves) bool { return h.target == d.target })
			if at < 0 {
				at, q.held = len(q.held), append(q.held, &heldGraves{target: d.target, retryAt: retryAt, stride: 1})
			}
			q.held[at].add(u.seqs[d.at], u.reasons[d.at])
		}
	case len(diverted) > 0:
		h.drop(diverted[0].at)
		h.retryAt, h.stride = retryAt, 1
	default:
		h.drop(done)
		h.stride = min(8*h.stride, maxBurial)
		q.held = slices.DeleteFunc(q.held, func(h *heldGraves) bool { return len(h.graves) == 0 })
	}
}

func (q *Queue) bury(b *block, i int, s *step) {
	if s.dropped {
		q.count().Discarded[s.reason]++
	} else {
		q.count().DeadLettered[s.reason]++
	}
	q.dyingCount--
	q.pace.note(true, 1, q.dyingCount)
	q.remove(b, i)
}
