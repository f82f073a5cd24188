// Package vhost is the broker's namespaces and its rules: what may be declared,
// bound, deleted and published, by whom, and where a message then goes. Every
// protocol acts through a [Session], so each rule is written once.
//
// Definitions change only by a command that is checked, logged, then applied;
// recovery applies the same commands. A change is answered after its sync.
//
// Lock order: Broker.changing, Broker.mu or VHost.mu, then a queue's own.
package vhost

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/queue"
)

// Broker is all the vhosts of a node, with its users and its store.
type Broker struct {
	store *queue.Store
	users *auth.Directory
	log   *slog.Logger

	stopping atomic.Bool
	created  bool // some definition has been recovered

	// changing serialises changes. Its holder may read all definitions, of the
	// vhosts too, without their locks.
	changing    sync.Mutex
	serving     bool // definitions may change, which they do not in recovery or on a follower
	snapshot    snapshot
	absent      absentees
	producerIDs idRange
	queueType   QueueType // where neither a queue nor its vhost names one

	// mu guards the fields below.
	mu          sync.RWMutex
	vhosts      map[string]*VHost
	limits      map[limitKey]int64
	parameters  map[parameterKey]Parameter
	coordinator Coordinator

	clients clients
}

type (
	limitKey     struct{ vhost, user, name string }
	parameterKey struct{ component, vhost, name string }
)

func newBroker(config queue.Config) *Broker {
	b := &Broker{
		store: queue.NewStore(config), users: auth.NewDirectory(), log: cmp.Or(config.Logger, slog.Default()),
		vhosts: map[string]*VHost{}, limits: map[limitKey]int64{}, parameters: map[parameterKey]Parameter{},
	}
	b.clients.init()
	return b
}

// Open recovers a broker from its directory and starts it. A new directory gets
// the definitions that first returns.
func Open(config queue.Config, first func() Definitions) (*Broker, error) {
	b := newBroker(config)
	err := b.store.Recover(stored{b})
	if err == nil {
		err = b.start()
	}
	if err != nil {
		return nil, err
	}
	if b.created {
		err = b.dropTransients()
	} else {
		err = b.Put(first())
	}
	if err = cmp.Or(err, b.adoptOrphans()); err != nil {
		_ = b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) start() error {
	if err := b.store.Start(); err != nil {
		return err
	}
	b.changing.Lock()
	defer b.changing.Unlock()
	b.serving = true
	for q := range b.allQueues {
		q.touch()
		q.watchExpiry()
	}
	return nil
}

// allQueues yields the queues of every vhost. The caller holds changing.
func (b *Broker) allQueues(yield func(*Queue) bool) {
	for _, v := range b.vhosts {
		for _, q := range v.queues {
			if !yield(q) {
				return
			}
		}
	}
}

// lostAndFound is the vhost for messages whose queue's definition was damaged.
// Nobody has a permission in it until an administrator gives one.
const lostAndFound = "lost+found"

func (b *Broker) adoptOrphans() error {
	return b.update(func(c *change) error {
		for _, q := range b.store.Orphans() {
			def := QueueDef{VHost: lostAndFound, Name: fmt.Sprint("queue-", q.ID()), Durable: true, Type: Classic, ID: q.ID()}
			if q.IsStream() {
				def.Type = Stream
			}
			c.Put.Queues = append(c.Put.Queues, def)
			b.log.Error("the definition of a queue was lost; its messages are kept, and a user who is given a permission in this vhost can take them",
				"vhost", def.VHost, "queue", def.Name)
		}
		if c.Put.Queues != nil && b.vhosts[lostAndFound] == nil {
			c.Put.VHosts = []VHostDef{{Name: lostAndFound}}
		}
		return nil
	})
}

// SetDefaultQueueType chooses the type of new queues in vhosts that have no default.
func (b *Broker) SetDefaultQueueType(t QueueType) {
	b.changing.Lock()
	defer b.changing.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queueType = t
}

// DefaultQueueType returns the type of new queues in vhosts that have no default.
func (b *Broker) DefaultQueueType() QueueType {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return cmp.Or(b.queueType, Classic)
}

// Stopping tells the broker that the clients who leave from now on were sent
// away, so that their leaving deletes no auto-delete queue.
func (b *Broker) Stopping() {
	if b.stopping.Store(true); b.absent.release != nil {
		b.absent.release()
	}
}

// Close stops a broker that has no clients left.
func (b *Broker) Close() error {
	b.changing.Lock()
	b.serving = false
	b.absent.stopWaiting()
	for q := range b.allQueues {
		q.stopExpiry()
	}
	b.changing.Unlock()
	return b.store.Close()
}

// Store returns the store, for its journal, alarms and usage.
func (b *Broker) Store() *queue.Store { return b.store }

// Users returns the users and permissions, to read. They change through
// [Broker.Put] and [Broker.Delete].
func (b *Broker) Users() *auth.Directory { return b.users }

// VHost returns the vhost of that name, or nil.
func (b *Broker) VHost(name string) *VHost {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.vhosts[name]
}

// VHosts returns all vhosts, by name.
func (b *Broker) VHosts() []*VHost {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.SortedFunc(maps.Values(b.vhosts), func(v, w *VHost) int { return strings.Compare(v.name, w.name) })
}

// Limits returns the limits of all vhosts and users.
func (b *Broker) Limits() (limits []Limit) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for key, value := range b.limits {
		limits = append(limits, Limit{key.vhost, key.user, key.name, value})
	}
	slices.SortFunc(limits, func(a, b Limit) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.User, b.User), cmp.Compare(a.Name, b.Name))
	})
	return limits
}

// reached returns a limit, and whether count leaves no room under it.
func (b *Broker) reached(key limitKey, count int) (int64, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	limit, ok := b.limits[key]
	return limit, ok && limit >= 0 && int64(count) >= limit
}

// Parameters returns all parameters, global ones too.
func (b *Broker) Parameters() []Parameter {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.SortedFunc(maps.Values(b.parameters), func(a, b Parameter) int {
		return cmp.Or(cmp.Compare(a.Component, b.Component), cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name))
	})
}

// Export returns all definitions at one instant, transient ones too, but no
// exclusive queue and no built-in exchange. Their order is not defined.
func (b *Broker) Export() Definitions {
	b.changing.Lock()
	defer b.changing.Unlock()
	d := b.export(false)
	for i, def := range d.Queues {
		d.Queues[i] = b.vhosts[def.VHost].queues[def.Name].exported()
	}
	return d
}

func (b *Broker) export(exclusive bool) Definitions {
	d := Definitions{Users: b.users.Users(), Limits: b.Limits(), Parameters: b.Parameters()}
	d.Permissions, d.TopicPermissions = b.users.Permissions()
	for _, v := range b.VHosts() {
		d.VHosts = append(d.VHosts, v.def)
		d.Policies = append(d.Policies, v.Policies()...)
		for _, q := range v.queues {
			if exclusive || !q.def.Exclusive {
				d.Queues = append(d.Queues, q.def)
			}
		}
		for _, x := range v.exchanges {
			if !x.builtIn {
				d.Exchanges = append(d.Exchanges, x.def)
			}
			for _, binding := range x.outgoing {
				if exclusive || binding.queue == nil || !binding.queue.def.Exclusive {
					d.Bindings = append(d.Bindings, binding.def)
				}
			}
		}
	}
	return d
}
