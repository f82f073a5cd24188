package vhost

import (
	"cmp"
	"crypto/rand"
	"errors"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/exchange"
	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/queue"
)

// Session is one user at work in one vhost. It checks the user's rights as they
// are at each call.
type Session struct {
	broker *Broker
	vhost  *VHost
	user   string
	client Client         // nil unless it is a connection
	origin queue.OriginID // 0 unless another node relays it

	owned map[*Queue]struct{} // exclusive queues; guarded by Broker.changing

	syncsLater bool // within [Session.InOneSync]
}

// Operator stands in for the name of a user, where the caller has shown that it
// owns the data directory. It has every right.
const Operator = ""

var errDefaultExchange = refuse(ErrForbidden, "operation not permitted on the default exchange")

// Session starts a session that is no connection, and needs no closing.
func (b *Broker) Session(user, vhost string) (*Session, error) {
	v := b.VHost(vhost)
	switch {
	case v == nil:
		return nil, refuse(ErrNotAllowed, "vhost %s not found", vhost)
	case user != Operator && !b.users.Admits(user, vhost):
		return nil, refuse(ErrNotAllowed, "access to vhost '%s' refused for user '%s'", vhost, user)
	}
	return &Session{broker: b, vhost: v, user: user}, nil
}

// User returns the name of the session's user.
func (s *Session) User() string { return s.user }

// VHost returns the session's vhost.
func (s *Session) VHost() *VHost { return s.vhost }

func (s *Session) need(right auth.Right, r resource) error {
	name := r.name
	if name == "" {
		name = "amq.default"
	}
	if s.user == Operator || s.broker.users.Allows(s.user, r.vhost, right, name) {
		return nil
	}
	return refuse(ErrForbidden, "%v access to %v refused for user '%s'", right, resource{r.kind, name, r.vhost}, s.user)
}

func (s *Session) topicRefused(right auth.Right, key string, x *Exchange) error {
	return refuse(ErrForbidden, "%v access to topic '%s' in %v refused for user '%s'", right, key, x.def.resource(), s.user)
}

// needOwnership refuses a queue that is exclusive to another connection.
func (s *Session) needOwnership(q *Queue) error {
	if owner := q.Owner(); owner != nil && owner != s {
		return q.locked()
	}
	return nil
}

// own is called with Broker.changing held.
func (s *Session) own(q *Queue) {
	q.owner.Store(s)
	s.owned[q] = struct{}{}
}

func (q *Queue) locked() error {
	return refuse(ErrLocked, "cannot obtain exclusive access to locked %v. It could be originally declared on another "+
		"connection or the exclusive property value does not match that of the original declaration.", q.def.resource())
}

// update is [Broker.update] for a change in the session's vhost.
func (s *Session) update(plan func(*change) error) error {
	update := s.broker.update
	if s.syncsLater {
		update = s.broker.updateNoWait
		defer s.broker.store.Journal().Throttle()
	}
	return update(func(c *change) error {
		if s.vhost.deleted {
			return refuse(ErrNotFound, "vhost %s not found", s.vhost.name)
		}
		return plan(c)
	})
}

// InOneSync has the changes that the session makes meanwhile wait for the disk
// together. Their outcomes hold only if it returns nil. No other goroutine may use the session.
func (s *Session) InOneSync(changes func()) error {
	s.syncsLater = true
	defer func() { s.syncsLater = false }()
	changes()
	return s.broker.store.Journal().Sync(s.broker.store.Fence())
}

// Queue returns a queue that exists and that the session may use. This needs no
// right, and counts as use of the queue.
func (s *Session) Queue(name string) (*Queue, error) {
	q := s.vhost.Queue(name)
	if q == nil {
		return nil, queueResource(s.vhost.name, name).notFound()
	}
	if err := s.needOwnership(q); err != nil {
		return nil, err
	}
	q.touch()
	return q, nil
}

// readable returns a queue whose messages the session may take.
func (s *Session) readable(name string) (*Queue, error) {
	if err := s.need(auth.Read, queueResource(s.vhost.name, name)); err != nil {
		return nil, err
	}
	return s.Queue(name)
}

// takeable is readable for an operation that no stream allows.
func (s *Session) takeable(name, operation string) (*Queue, error) {
	q, err := s.readable(name)
	if err != nil {
		return nil, err
	}
	return q, q.needTakeable(operation)
}

// Exchange returns an exchange that exists. This needs no right.
func (s *Session) Exchange(name string) (*Exchange, error) {
	if x := s.vhost.Exchange(name); x != nil {
		return x, nil
	}
	return nil, exchangeResource(s.vhost.name, name).notFound()
}

// DeclareQueue makes a queue, or checks that the one there is the same. It gives
// a queue without a name a new one.
func (s *Session) DeclareQueue(def QueueDef) (q *Queue, created bool, err error) {
	generated := def.Name == ""
	if def.VHost = s.vhost.name; generated {
		def.Name = "amq.gen-" + rand.Text()
	}
	if err := s.need(auth.Configure, def.resource()); err != nil {
		return nil, false, err
	}
	err = s.update(func(c *change) error {
		invalid := def.check(cmp.Or(s.vhost.def.DefaultQueueType, s.broker.queueType))
		if q = s.vhost.queues[def.Name]; q != nil {
			if s.needOwnership(q) != nil || def.Exclusive != q.def.Exclusive {
				return q.locked()
			}
			q.touch()
			return cmp.Or(invalid, q.checkEquivalent(&def))
		}
		if !generated {
			invalid = cmp.Or(checkNotReserved(def.resource()), invalid)
		}
		if err := cmp.Or(invalid, s.needForwarding(def.resource(), def.Arguments.Get(deadLetterExchange.argument))); err != nil {
			return err
		}
		if def.Exclusive && s.owned == nil {
			return refuse(ErrInvalid, "only a connection can declare an exclusive queue")
		}
		if def.Exclusive {
			def.Owner = s.origin
		}
		c.owner, c.then = s, func() { q, created = s.vhost.queues[def.Name], true }
		return s.broker.planQueue(c, def, len(s.vhost.queues))
	})
	return q, created, err
}

// needForwarding checks the rights to have messages go from one place to the
// exchange that an argument names, if it is given.
func (s *Session) needForwarding(from resource, to field.Value) error {
	name, ok := to.Text()
	if !ok {
		return nil
	}
	return cmp.Or(s.need(auth.Read, from), s.need(auth.Write, exchangeResource(from.vhost, name)))
}

// DeleteQueue deletes a queue, and returns how many messages were ready in it.
// It is no error if there is none.
func (s *Session) DeleteQueue(name string, guard queue.Guard) (ready int64, err error) {
	r := queueResource(s.vhost.name, name)
	if err := s.need(auth.Configure, r); err != nil {
		return 0, err
	}
	if q := s.vhost.Queue(name); guard.IfUnused && q != nil && !q.consumersKnown() {
		return 0, refuse(ErrInvalid, "%v may be in use: %s", r, stillResuming)
	}
	err = s.update(func(c *change) error {
		q := s.vhost.queues[name]
		if q == nil {
			return nil
		}
		c.guard, c.ready = guard, &ready
		newRemoval(c).queue(q)
		return s.needOwnership(q)
	})
	if errors.Is(err, queue.ErrInUse) || errors.Is(err, queue.ErrNotEmpty) {
		return 0, refuse(ErrInvalid, "%v %v", r, err)
	}
	return ready, err
}

// Purge removes a queue's ready messages, and returns how many there were.
func (s *Session) Purge(name string) (int64, error) {
	q, err := s.takeable(name, "queue.purge")
	if err != nil {
		return 0, err
	}
	return q.Purge()
}

// DeclareExchange makes an exchange, or checks that the one there is the same.
func (s *Session) DeclareExchange(def ExchangeDef) (created bool, err error) {
	if def.VHost = s.vhost.name; def.Name == "" {
		return false, errDefaultExchange
	}
	if err := cmp.Or(s.need(auth.Configure, def.resource()), def.Check()); err != nil {
		return false, err
	}
	err = s.update(func(c *change) error {
		if x := s.vhost.exchanges[def.Name]; x != nil {
			return x.checkEquivalent(&def)
		}
		created = true
		s.broker.planExchange(c, def)
		return cmp.Or(checkNotReserved(def.resource()), s.needForwarding(def.resource(), def.Arguments.Get(alternateExchange.argument)))
	})
	return created && err == nil, err
}

// DeleteExchange deletes an exchange. It is no error if there is none.
func (s *Session) DeleteExchange(name string, ifUnused bool) error {
	r := exchangeResource(s.vhost.name, name)
	switch {
	case name == "":
		return errDefaultExchange
	case checkNotReserved(r) != nil:
		return refuse(ErrForbidden, "deletion of system %v not allowed", r)
	}
	if err := s.need(auth.Configure, r); err != nil {
		return err
	}
	return s.update(func(c *change) error {
		x := s.vhost.exchanges[name]
		if x != nil && ifUnused && len(x.outgoing) > 0 {
			return refuse(ErrInvalid, "%v in use", r)
		} else if x != nil {
			newRemoval(c).exchange(x)
		}
		return nil
	})
}

// Bind adds a binding, unless it is there.
func (s *Session) Bind(def BindingDef) error {
	def.VHost = s.vhost.name
	return s.update(func(c *change) error {
		if err := s.needBinding(&def); err != nil {
			return err
		}
		if _, err := def.resolve(s.broker); err != nil || s.vhost.binding(def) != nil {
			return err
		}
		c.Put.Bindings = []BindingDef{def}
		return nil
	})
}

// Unbind removes a binding. It is no error if there is none.
func (s *Session) Unbind(def BindingDef) error {
	def.VHost = s.vhost.name
	return s.update(func(c *change) error {
		if b := s.vhost.binding(def); b != nil {
			c.Delete.Bindings = []BindingDef{b.def}
			newRemoval(c).unbind(b)
		}
		return s.needBinding(&def)
	})
}

func (s *Session) needBinding(def *BindingDef) error {
	if def.touchesDefault() {
		return errDefaultExchange
	}
	if err := cmp.Or(s.need(auth.Write, def.destination()), s.need(auth.Read, exchangeResource(def.VHost, def.Source))); err != nil {
		return err
	}
	if x := s.vhost.exchanges[def.Source]; x != nil && x.def.matcherType() == exchange.Topic {
		if keys, limited := s.broker.users.TopicPattern(s.user, def.VHost, def.Source, auth.Read); limited && !keys.Matches(def.Key) {
			return s.topicRefused(auth.Read, def.Key, x)
		}
	}
	if q := s.vhost.queues[def.Destination]; q != nil && !def.ToExchange {
		return s.needOwnership(q)
	}
	return nil
}
