package vhost

import (
	"bytes"
	"strconv"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/exchange"
	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/pattern"
	"github.com/warren/warren/queue"
)

// The notes that travel with a message.
const (
	noteBCC  = "bcc"  // the routing keys of its BCC header
	noteDied = "died" // the queues that it has died in since a consumer last had it
)

// maxKeys is how many routing keys CC may hold, and how many BCC.
const maxKeys = 4096

// maxAllowedKeys bounds the routing keys that a publisher remembers having been allowed.
const maxAllowedKeys = 4096

// Publisher checks and routes the messages of one channel. It remembers its last
// decisions until a definition or a permission changes, so that a steady flow
// takes no lock. One goroutine at a time may use it.
type Publisher struct {
	session *Session
	// Reply is the channel's consumer of [ReplyTo], if it has one.
	Reply *Consumer

	vhostVersion, usersVersion uint64
	exchange                   *Exchange // that the user may write to
	uncounted                  uint64    // publishes to it
	keyLimited                 bool
	keyPattern                 *pattern.Pattern
	allowed                    map[string]struct{} // names of exchanges
	allowedKeys                map[topicKey]struct{}

	walker
	key []byte // that the walker's targets are for
}

type topicKey struct{ exchange, key string }

// Publisher returns a publisher with the session's rights.
func (s *Session) Publisher() Publisher { return Publisher{session: s} }

// Publish adds a message to the batch, and returns it with its position there.
// If it reaches no queue, the position is -1. It may change the envelope.
func (p *Publisher) Publish(b *queue.Batch, e *message.Envelope, body []byte) (message.Message, int, error) {
	if err := p.admit(e); err != nil {
		return nil, -1, err
	}
	var h routingHeaders
	if err := h.read(e); err != nil {
		return nil, -1, err
	}
	var publish queue.Publish
	if err := describe(&publish, e.Properties, h.delay); err != nil {
		return nil, -1, err
	}
	if !p.reusable || h.cc != nil || e.Notes != nil || !bytes.Equal(p.key, e.Key) {
		v := p.session.vhost
		v.mu.RLock()
		p.walk(p.exchange, e, h.cc, publish.Delay)
		v.mu.RUnlock()
		p.key = append(p.key[:0], e.Key...)
	}
	p.uncounted++
	if publish.Message = b.NewMessage(e, body); len(p.targets) == 0 {
		p.exchange.noteMiss(e.Key, e.Time)
		return publish.Message, -1, nil
	}
	return publish.Message, b.Add(&publish, p.targets), nil
}

// Flush adds the publishes so far to the exchange's count.
func (p *Publisher) Flush() {
	if p.uncounted > 0 {
		p.exchange.in.Add(p.uncounted)
		p.uncounted = 0
	}
}

// admit checks that the user may publish the message, and finds its exchange.
func (p *Publisher) admit(e *message.Envelope) error {
	s := p.session
	vhostVersion, usersVersion := s.vhost.version.Load(), s.broker.users.Version()
	if usersVersion != p.usersVersion {
		p.allowed, p.allowedKeys = nil, nil
	}
	if p.exchange == nil || vhostVersion != p.vhostVersion || usersVersion != p.usersVersion || p.exchange.def.Name != string(e.Exchange) {
		p.Flush()
		p.vhostVersion, p.usersVersion, p.exchange, p.reusable = vhostVersion, usersVersion, nil, false
		if err := p.open(e.Exchange); err != nil {
			return err
		}
	}
	if p.keyLimited {
		if err := p.admitKeys(e); err != nil {
			return err
		}
	}
	if e.Properties.Has(message.UserID) {
		if err := s.checkUserID(e.Properties.Get(message.UserID)); err != nil {
			return err
		}
	}
	if string(e.Properties.Get(message.ReplyTo)) == ReplyTo {
		if p.Reply == nil {
			return refuse(ErrInvalid, "fast reply consumer does not exist: consume %s on this channel first", ReplyTo)
		}
		e.Properties = e.Properties.With(message.ReplyTo, []byte(p.Reply.From.def.Name))
	}
	return nil
}

func (p *Publisher) open(name []byte) error {
	s := p.session
	s.vhost.mu.RLock()
	x := s.vhost.exchanges[string(name)]
	s.vhost.mu.RUnlock()
	if _, allowed := p.allowed[string(name)]; !allowed || x == nil {
		r := exchangeResource(s.vhost.name, string(name))
		if err := s.need(auth.Write, r); err != nil {
			return err
		} else if x == nil {
			return r.notFound()
		}
		remember(&p.allowed, r.name)
	}
	if x.def.Internal {
		return refuse(ErrForbidden, "cannot publish to internal %v", x.def.resource())
	}
	if p.exchange, p.keyLimited = x, false; x.def.matcherType() == exchange.Topic {
		p.keyPattern, p.keyLimited = s.broker.users.TopicPattern(s.user, s.vhost.name, x.def.Name, auth.Write)
	}
	return nil
}

func remember[K comparable](set *map[K]struct{}, key K) {
	if *set == nil || len(*set) >= maxAllowedKeys {
		*set = map[K]struct{}{}
	}
	(*set)[key] = struct{}{}
}

// admitKeys applies a topic permission to every key that the message is routed by.
func (p *Publisher) admitKeys(e *message.Envelope) error {
	headers := e.Properties.Headers()
	p.keys = appendKeys(appendKeys(append(p.keys[:0], e.Key), headers.Get("CC")), headers.Get("BCC"))
	for _, key := range p.keys {
		if _, allowed := p.allowedKeys[topicKey{p.exchange.def.Name, string(key)}]; allowed {
			continue
		}
		if !p.keyPattern.Matches(string(key)) {
			return p.session.topicRefused(auth.Write, string(key), p.exchange)
		}
		remember(&p.allowedKeys, topicKey{p.exchange.def.Name, string(key)})
	}
	return nil
}

func (s *Session) checkUserID(id []byte) error {
	if string(id) == s.user || s.user == Operator {
		return nil
	}
	if user, _ := s.broker.users.User(s.user); user.Is(auth.Impersonator) {
		return nil
	}
	return refuse(ErrInvalid, "user_id property set to '%s' but authenticated user was '%s': leave it out, or give the user the tag %s", id, s.user, auth.Impersonator)
}

// routingHeaders are the headers that the broker acts on.
type routingHeaders struct{ cc, delay field.Value }

// read finds them, and moves BCC from the headers to the notes.
func (h *routingHeaders) read(e *message.Envelope) (err error) {
	var bcc field.Value
	for name, value := range e.Properties.Headers().All() {
		switch string(name) {
		case "x-delay":
			h.delay = value
		case "CC":
			err, h.cc = checkKeys(name, value, h.cc), value
		case "BCC":
			err, bcc = checkKeys(name, value, bcc), value
		}
		if err != nil {
			return err
		}
	}
	if bcc != nil {
		e.Notes = e.Notes.With(noteBCC, bcc)
		e.Properties = e.Properties.With(message.Headers, e.Properties.Headers().Without("BCC"))
	}
	return nil
}

// checkKeys checks the header CC or BCC, given any earlier one of that name.
func checkKeys(name []byte, keys, earlier field.Value) error {
	count := 0
	for range keys.Items() {
		count++
	}
	if earlier != nil || !keys.IsArray() || count > maxKeys {
		return refuse(ErrInvalid, "invalid message: the header %s has to be one array of at most %d routing keys", name, maxKeys)
	}
	return nil
}

// describe fills in what a queue needs to know of a message, all but the message.
func describe(p *queue.Publish, properties message.Properties, delay field.Value) error {
	p.Priority, p.Persistent = properties.Octet(message.Priority), properties.Octet(message.DeliveryMode) == message.Persistent
	if delay != nil {
		p.Delay = milliseconds(delay)
	}
	if properties.Has(message.Expiration) {
		text := properties.Get(message.Expiration)
		ttl, err := strconv.ParseInt(string(text), 10, 64)
		if err != nil || ttl < 0 {
			return refuse(ErrInvalid, "invalid expiration '%s': expected a whole number of milliseconds, 0 or more", text)
		}
		p.TTL.Value, p.TTL.Set = ttl, true
	}
	return nil
}

// milliseconds reads x-delay, which clients also send as text or as a float.
func milliseconds(v field.Value) int64 {
	if n, ok := v.Int(); ok {
		return n
	}
	if f, ok := v.Float(); ok && f > 0 {
		return int64(min(f, 1<<53))
	}
	text, _ := v.Text()
	n, _ := strconv.ParseInt(text, 10, 64) // anything else is no delay
	return n
}
