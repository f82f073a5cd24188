package vhost

import (
	"context"
	"time"

	"github.com/warren/warren/queue"
)

// resumeGrace is how long after its election, or after the last connection that
// resumed, a leader waits for the others that nodes were relaying.
const resumeGrace = 5 * time.Second

// absentees are the connections that an earlier leader served. Broker.changing
// guards them.
type absentees struct {
	sessions map[queue.OriginID]*Session // that stand in as owners of exclusive queues
	origins  map[queue.OriginID]queue.Origin
	timer    *time.Timer

	// While some are missing, a queue's consumers are not known. So no inherited
	// queue expires, elects a single active consumer, or lets a new one shut an old one out.
	missing int
	present context.Context // ends when none is; it is set before clients are served
	release context.CancelFunc
}

// expectAbsentees assumes that some are missing, until they have been counted.
func (b *Broker) expectAbsentees() {
	b.changing.Lock()
	defer b.changing.Unlock()
	b.absent.missing = 1
	b.absent.present, b.absent.release = context.WithCancel(context.Background())
}

// countAbsentees starts the wait for those that can resume, and frees what the others held.
func (b *Broker) countAbsentees(c *change) error {
	a := &b.absent
	a.origins = map[queue.OriginID]queue.Origin{}
	for _, o := range b.store.Origins() {
		a.origins[o.ID] = o
		a.standIn(o.ID)
	}
	r := newRemoval(c)
	for id, s := range a.sessions {
		if _, mayResume := a.origins[id]; !mayResume {
			b.planDeparture(r, s)
		}
	}
	a.timer = time.AfterFunc(resumeGrace, b.endGrace)
	b.postponeElections(true)
	b.setMissing(len(a.origins))
	return nil
}

// setMissing is called with changing held.
func (b *Broker) setMissing(n int) {
	if b.absent.missing = n; n == 0 {
		b.postponeElections(false)
		b.absent.release()
	}
}

// postponeElections is called with changing held.
func (b *Broker) postponeElections(on bool) {
	for q := range b.allQueues {
		if q.inherited && q.SingleActive() {
			q.PostponeElection(on)
		}
	}
}

const stillResuming = "the cluster's leader has changed, and some clients have yet to resume; try again in a few seconds"

// consumersKnown reports whether no consumer of the queue may yet resume. It waits
// a moment for that, which is enough unless a node is gone, and costs no heartbeat.
func (q *Queue) consumersKnown() bool {
	present := q.vhost.broker.absent.present
	if present == nil || !q.inherited {
		return true
	}
	ctx, cancel := context.WithTimeout(present, 500*time.Millisecond)
	defer cancel()
	<-ctx.Done()
	return present.Err() != nil
}

// onceConsumersAreKnown calls do when no consumer of the queue may yet resume, or the broker stops.
func (q *Queue) onceConsumersAreKnown(do func()) {
	if present := q.vhost.broker.absent.present; present != nil && q.inherited && present.Err() == nil {
		context.AfterFunc(present, do)
	} else {
		do()
	}
}

func (a *absentees) standIn(id queue.OriginID) *Session {
	if a.sessions == nil {
		a.sessions = map[queue.OriginID]*Session{}
	}
	if a.sessions[id] == nil {
		a.sessions[id] = &Session{origin: id, client: absentClient{}, owned: map[*Queue]struct{}{}}
	}
	return a.sessions[id]
}

// tidy forgets s if it is a stand-in that is no longer needed.
func (a *absentees) tidy(s *Session) {
	if _, awaited := a.origins[s.origin]; !awaited && len(s.owned) == 0 && a.sessions[s.origin] == s {
		delete(a.sessions, s.origin)
	}
}

func (a *absentees) stopWaiting() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

type absentClient struct{}

func (absentClient) Describe() Connection { return Connection{} }
func (absentClient) Evict(string)         {}
func (absentClient) Recheck()             {}

// endGrace gives up on the absentees, and on the queues that only consumers who
// have not come back were keeping.
func (b *Broker) endGrace() {
	var unused []*Queue
	_ = b.updateNoWait(func(c *change) error { // it fails only if the node no longer leads
		r := newRemoval(c)
		for _, s := range b.absent.sessions {
			b.planDeparture(r, s)
		}
		b.absent.sessions, b.absent.origins = nil, nil
		b.setMissing(0)
		for q := range b.allQueues {
			if q.lastUse().Consumed && q.inherited {
				unused = append(unused, q)
			}
		}
		return nil
	})
	for _, q := range unused {
		q.deleteIfUnused(func() bool { return true })
	}
}

// Relayed notes that another node relays the session's connection, and will have it
// resume with the next leader. It returns once that is durable.
func (s *Session) Relayed(o queue.Origin) error {
	s.broker.changing.Lock()
	s.origin = o.ID
	s.broker.changing.Unlock()
	return s.broker.store.Journal().Sync(s.broker.store.LogOrigin(o))
}

// Resume makes the session the one that an earlier leader knew by id, with its
// exclusive queues, and returns how far that had taken effect.
func (s *Session) Resume(id queue.OriginID) (queue.Origin, error) {
	s.broker.changing.Lock()
	defer s.broker.changing.Unlock()
	a := &s.broker.absent
	o, awaited := a.origins[id]
	if !awaited {
		return o, refuse(ErrNotAllowed, "the node lost touch with the cluster's leader, which has closed this connection")
	}
	s.origin = id
	for q := range a.standIn(id).owned {
		s.own(q)
	}
	delete(a.origins, id)
	delete(a.sessions, id)
	a.timer.Reset(resumeGrace)
	return o, nil
}

// Resumed follows a [Session.Resume] that succeeded, once the consumers are back.
func (s *Session) Resumed() {
	b := s.broker
	b.changing.Lock()
	defer b.changing.Unlock()
	if b.absent.missing > 0 {
		b.setMissing(b.absent.missing - 1)
	}
}

// ResumeReplies is [Session.Consume] of [ReplyTo], under the name that an earlier
// leader gave the consumer's queue.
func (s *Session) ResumeReplies(name string, sub queue.Subscription) (*Consumer, error) {
	q := s.vhost.newReplyQueue(name)
	c, err := q.Subscribe(sub)
	return &Consumer{Consumer: c, From: q, session: s}, err
}
