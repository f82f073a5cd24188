package vhost

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/internal/field"
)

// Client is a connection of any protocol, as the broker sees it.
type Client interface {
	// Describe may wait for the connection's own lock, but not for its socket.
	Describe() Connection
	// Evict closes the connection, and tells the client why. It must not block.
	Evict(reason string)
	// Recheck has the connection check that it may still consume what it does.
	// It must not block.
	Recheck()
}

// Connection describes a connection.
type Connection struct {
	Name             string // "peer -> local", as RabbitMQ names them
	Node             string // that relays it, if another does
	Protocol         string
	User, VHost      string
	Local, Peer      net.Addr
	ConnectedAt      time.Time
	Mechanism        string
	TLS              bool
	Blocked          bool // it has published under an alarm
	ClientProperties field.Table
	Heartbeat        time.Duration
	FrameMax         int
	ChannelMax       int
	BytesIn          uint64
	BytesOut         uint64
	Channels         []Channel // by number
	Traffic          Traffic   // of all its channels, closed ones too
}

// Channel describes a channel.
type Channel struct {
	Number                   uint16
	Confirm, Transactional   bool
	Prefetch, GlobalPrefetch int
	Unacked                  int
	Unconfirmed              int
	Uncommitted              int // messages
	Consumers                []ConsumerInfo
	Traffic                  Traffic
}

// ConsumerInfo describes a consumer.
type ConsumerInfo struct {
	Tag string
	*Consumer
	AckTimeout time.Duration
}

// Traffic counts messages between clients and the broker.
type Traffic struct {
	Published, Confirmed      uint64
	Returned, Dropped         uint64 // unroutable, with and without the mandatory flag
	Delivered, DeliveredNoAck uint64
	Got, GotNoAck, GotEmpty   uint64
	Redelivered, Acked        uint64
}

// Add adds other to t.
func (t *Traffic) Add(other Traffic) {
	t.Published += other.Published
	t.Confirmed += other.Confirmed
	t.Returned += other.Returned
	t.Dropped += other.Dropped
	t.Delivered += other.Delivered
	t.DeliveredNoAck += other.DeliveredNoAck
	t.Got += other.Got
	t.GotNoAck += other.GotNoAck
	t.GotEmpty += other.GotEmpty
	t.Redelivered += other.Redelivered
	t.Acked += other.Acked
}

// clients are the sessions that are connections.
type clients struct {
	mu       sync.Mutex // after Broker.changing, before Broker.mu
	sessions map[*Session]struct{}
	counts   map[limitKey]int
	past     map[string]Traffic // by vhost, of what is no longer connected
}

func (c *clients) init() {
	c.sessions, c.counts, c.past = map[*Session]struct{}{}, map[limitKey]int{}, map[string]Traffic{}
}

func (c *clients) forget(vhost string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.past, vhost)
}

func (c *clients) uncount(keys ...limitKey) {
	for _, key := range keys {
		if c.counts[key]--; c.counts[key] == 0 {
			delete(c.counts, key)
		}
	}
}

// count adds one to each count, unless one of them is at its limit.
func (b *Broker) count(keys ...limitKey) error {
	for _, key := range keys {
		if limit, reached := b.reached(key, b.clients.counts[key]); reached {
			whose := fmt.Sprintf("user '%s'", key.user)
			if key.user == "" {
				whose = fmt.Sprintf("vhost '%s'", key.vhost)
			}
			return refuse(ErrNotAllowed, "the %s limit (%d) of %s is reached", key.name, limit, whose)
		}
	}
	for _, key := range keys {
		b.clients.counts[key]++
	}
	return nil
}

func (s *Session) connectionLimits() []limitKey {
	return []limitKey{{vhost: s.vhost.name, name: MaxConnections}, {user: s.user, name: MaxConnections}}
}

// Connect starts the session of a connection, whose user has signed in.
func (b *Broker) Connect(user, vhost string, client Client) (*Session, error) {
	// Held throughout, so that a deletion of the user or the vhost either
	// precedes the check or finds the session.
	b.clients.mu.Lock()
	defer b.clients.mu.Unlock()
	s, err := b.Session(user, vhost)
	if err == nil {
		err = b.count(s.connectionLimits()...)
	}
	if err != nil {
		return nil, err
	}
	s.client, s.owned = client, map[*Queue]struct{}{}
	b.clients.sessions[s] = struct{}{}
	return s, nil
}

// Client returns the connection behind the session, or nil.
func (s *Session) Client() Client { return s.client }

// OpenChannel counts a channel against the user's limit.
func (s *Session) OpenChannel() error {
	s.broker.clients.mu.Lock()
	defer s.broker.clients.mu.Unlock()
	return s.broker.count(limitKey{user: s.user, name: MaxChannels})
}

// CloseChannel undoes [Session.OpenChannel].
func (s *Session) CloseChannel() {
	s.broker.clients.mu.Lock()
	defer s.broker.clients.mu.Unlock()
	s.broker.clients.uncount(limitKey{user: s.user, name: MaxChannels})
}

// Record adds to the traffic of the vhost what no connection accounts for.
func (s *Session) Record(t Traffic) {
	s.broker.clients.mu.Lock()
	defer s.broker.clients.mu.Unlock()
	s.record(t)
}

func (s *Session) record(t Traffic) {
	if s.broker.VHost(s.vhost.name) == s.vhost {
		t.Add(s.broker.clients.past[s.vhost.name])
		s.broker.clients.past[s.vhost.name] = t
	}
}

// Close ends the session of a connection, given its final traffic, and deletes
// its exclusive queues.
func (s *Session) Close(t Traffic) {
	// It fails only if the broker has closed, which they do not outlive.
	_ = s.broker.updateNoWait(func(c *change) error {
		s.broker.planDeparture(newRemoval(c), s)
		return nil
	})
	c := &s.broker.clients
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sessions, s)
	c.uncount(s.connectionLimits()...)
	s.record(t)
}

func (b *Broker) planDeparture(r *removal, s *Session) {
	for q := range s.owned {
		if !q.vhost.deleted {
			r.queue(q)
		}
	}
	if s.origin != 0 {
		b.store.EndOrigin(s.origin)
	}
}

// Clients returns the sessions that are connections, in no order. With them it
// returns, by vhost, the traffic that they do not account for.
func (b *Broker) Clients() ([]*Session, map[string]Traffic) {
	b.clients.mu.Lock()
	defer b.clients.mu.Unlock()
	return slices.Collect(maps.Keys(b.clients.sessions)), maps.Clone(b.clients.past)
}

func (b *Broker) evict(reason string, chosen func(*Session) bool) {
	sessions, _ := b.Clients()
	for _, s := range sessions {
		if chosen(s) {
			s.client.Evict(reason)
		}
	}
}

func (b *Broker) recheckSessions() {
	sessions, _ := b.Clients()
	for _, s := range sessions {
		s.client.Recheck()
	}
}
