package vhost

// use is what a cluster records of a queue's consumers, because the next leader
// has to know it before they resume.
type use struct {
	Consumed  bool // it is transient and auto-delete, so it goes if its consumers are lost with a leader
	Exclusive bool // its latest consumer was
}

type queueUse struct {
	VHost, Queue string
	Use          use
}

func (q *Queue) lastUse() use {
	if u := q.use.Load(); u != nil {
		return *u
	}
	return use{}
}

// noteConsumer returns once the next leader would know of the queue's use.
func (q *Queue) noteConsumer(exclusive bool) {
	b, now := q.vhost.broker, use{Consumed: q.def.AutoDelete && !q.def.Durable, Exclusive: exclusive}
	if !b.store.Replicated() || q.def.Exclusive || q.IsReply() || q.lastUse() == now {
		return
	}
	_ = b.update(func(c *change) error { // it fails only if the node no longer leads
		if q.vhost.queues[q.def.Name] == q {
			c.Uses = []queueUse{{q.def.VHost, q.def.Name, now}}
		}
		return nil
	})
}

func (b *Broker) applyUses(uses []queueUse) {
	for _, u := range uses {
		if v := b.vhosts[u.VHost]; v != nil && v.queues[u.Queue] != nil {
			v.queues[u.Queue].use.Store(&u.Use)
		}
	}
}

func (b *Broker) uses() (uses []queueUse) {
	for q := range b.allQueues {
		if u := q.lastUse(); u != (use{}) {
			uses = append(uses, queueUse{q.def.VHost, q.def.Name, u})
		}
	}
	return uses
}
