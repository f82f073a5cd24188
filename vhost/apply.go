package vhost

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/queue"
)

// update makes the change that plan fills in, and waits until that and all
// before it are on disk. No other change runs meanwhile.
func (b *Broker) update(plan func(*change) error) error {
	err := b.updateNoWait(plan)
	if err == nil || b.store.Replicated() && !errors.Is(err, journal.ErrClosed) {
		return cmp.Or(b.store.Journal().Sync(b.store.Fence()), err)
	}
	return err
}

func (b *Broker) updateNoWait(plan func(*change) error) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	if !b.serving {
		return journal.ErrClosed
	}
	var c change
	if err := plan(&c); err != nil {
		return err
	}
	data, err := c.encode(b.store.Replicated())
	if err != nil {
		return err
	}
	ready, err := b.store.Define(data, b.doomedQueues(&c.Delete), c.guard)
	if err != nil {
		return err
	}
	if c.ready != nil {
		*c.ready = ready
	}
	if b.apply(&c); data != nil {
		b.snapshot.outdate(&c)
	}
	if c.then != nil {
		c.then()
	}
	return nil
}

// doomedQueues returns the stored queues that go with the given definitions.
func (b *Broker) doomedQueues(d *Definitions) (queues []*queue.Queue) {
	addDelays := func(x *Exchange) {
		if x.delays != nil {
			queues = append(queues, x.delays)
		}
	}
	for _, def := range d.VHosts {
		v := b.vhosts[def.Name]
		for _, q := range v.queues {
			queues = append(queues, q.Queue)
		}
		for _, x := range v.exchanges {
			addDelays(x)
		}
	}
	for _, def := range d.Queues {
		queues = append(queues, b.vhosts[def.VHost].queues[def.Name].Queue)
	}
	for _, def := range d.Exchanges {
		addDelays(b.vhosts[def.VHost].exchanges[def.Name])
	}
	return queues
}

// apply makes a change in memory. It passes over what refers to something that
// is missing, which only a damaged journal can bring about.
func (b *Broker) apply(c *change) {
	released := b.releaseTopics(&c.Delete)
	repolicied := map[*VHost][]policy{} // those that have come or gone
	for _, p := range c.Delete.Policies {
		b.in(p.VHost, func(v *VHost) { repolicied[v] = append(repolicied[v], v.deletePolicy(p)...) })
	}
	b.applyDeletes(&c.Delete)
	b.applyAccess(&c.Put)
	for _, p := range c.Put.Policies {
		b.in(p.VHost, func(v *VHost) { repolicied[v] = append(repolicied[v], v.putPolicy(p)...) })
	}
	for v, changed := range repolicied {
		v.reconfigure(changed)
	}
	for _, def := range c.Put.Exchanges {
		b.in(def.VHost, func(v *VHost) { v.putExchange(def) })
	}
	for _, def := range c.Put.Queues {
		b.in(def.VHost, func(v *VHost) { v.putQueue(def, c.owner) })
	}
	for _, def := range c.Put.Bindings {
		b.in(def.VHost, func(v *VHost) { v.putBinding(def) })
	}
	b.applyUses(c.Uses)
	b.applyTopics(c, released)
}

// in edits a vhost, and has routers look at it again.
func (b *Broker) in(name string, edit func(*VHost)) {
	if v := b.vhosts[name]; v != nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		edit(v)
		v.version.Add(1)
	}
}

func (b *Broker) applyDeletes(d *Definitions) {
	for _, def := range d.Bindings {
		b.in(def.VHost, func(v *VHost) { v.deleteBinding(v.binding(def)) })
	}
	for _, def := range d.Queues {
		b.in(def.VHost, func(v *VHost) { v.deleteQueue(v.queues[def.Name]) })
	}
	for _, def := range d.Exchanges {
		b.in(def.VHost, func(v *VHost) { v.deleteExchange(v.exchanges[def.Name]) })
	}
	for _, p := range d.TopicPermissions {
		b.users.DeleteTopicPermission(p.User, p.VHost, p.Exchange)
	}
	for _, p := range d.Permissions {
		b.users.DeletePermission(p.User, p.VHost)
	}
	for _, def := range d.VHosts {
		b.in(def.Name, (*VHost).empty)
		b.users.ForgetVHost(def.Name)
	}
	for _, u := range d.Users {
		b.users.DeleteUser(u.Name)
	}

	b.mu.Lock()
	for _, l := range d.Limits {
		delete(b.limits, limitKey{l.VHost, l.User, l.Name})
	}
	for _, p := range d.Parameters {
		delete(b.parameters, parameterKey{p.Component, p.VHost, p.Name})
	}
	for _, def := range d.VHosts {
		delete(b.vhosts, def.Name)
		maps.DeleteFunc(b.limits, func(key limitKey, _ int64) bool { return key.vhost == def.Name })
		maps.DeleteFunc(b.parameters, func(key parameterKey, _ Parameter) bool { return key.vhost == def.Name })
	}
	for _, u := range d.Users {
		maps.DeleteFunc(b.limits, func(key limitKey, _ int64) bool { return key.user == u.Name })
	}
	b.mu.Unlock()

	for _, def := range d.VHosts {
		b.clients.forget(def.Name)
		b.evict(fmt.Sprintf("vhost '%s' is deleted", def.Name), func(s *Session) bool { return s.vhost.name == def.Name })
	}
	for _, u := range d.Users {
		b.evict(fmt.Sprintf("user '%s' is deleted", u.Name), func(s *Session) bool { return s.user == u.Name })
	}
	if len(d.Permissions) > 0 {
		b.recheckSessions()
	}
}

func (b *Broker) applyAccess(d *Definitions) {
	b.mu.Lock()
	for _, def := range d.VHosts {
		if b.vhosts[def.Name] == nil {
			b.vhosts[def.Name] = newVHost(b, def.Name)
		}
	}
	for _, l := range d.Limits {
		b.limits[limitKey{l.VHost, l.User, l.Name}] = l.Value
	}
	for _, p := range d.Parameters {
		b.parameters[parameterKey{p.Component, p.VHost, p.Name}] = p
	}
	b.mu.Unlock()

	for _, def := range d.VHosts {
		b.in(def.Name, func(v *VHost) { v.def = def })
	}
	for _, u := range d.Users {
		b.users.PutUser(u)
	}
	for _, p := range d.Permissions {
		b.users.PutPermission(p)
	}
	for _, p := range d.TopicPermissions {
		b.users.PutTopicPermission(p)
	}
	if len(d.Permissions) > 0 {
		b.recheckSessions()
	}
}
