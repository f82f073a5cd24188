package vhost

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/warren/warren/auth"
)

// Put adds definitions, all or none, with no regard to rights. It replaces users,
// vhosts' descriptions, permissions, limits, parameters and policies, and keeps
// the exchanges and queues that exist. An error is [ErrInvalid], and names the
// entry and the field.
func (b *Broker) Put(d Definitions) error {
	return b.update(func(c *change) error {
		c.Put = d
		c.Put.Exchanges, c.Put.Queues, c.Put.Bindings = nil, nil, nil
		in := &importer{
			Broker: b, change: c, newUsers: map[string]bool{}, newVHosts: map[string]VHostDef{},
			exchanges: map[resource]*ExchangeDef{}, queues: map[resource]*QueueDef{}, queueCounts: map[string]int{},
		}
		return in.plan(&d)
	})
}

// Import is [Broker.Put] for definitions from a file or a request. They lift no
// vhost's protection from deletion and no user's confinement, and are subject to
// [auth.User.ConfineIfGuest].
func (b *Broker) Import(d Definitions, guestIsOpen bool) error {
	d.Users = slices.Clone(d.Users)
	for i, u := range d.Users {
		existing, _ := b.users.User(u.Name)
		d.Users[i].LoopbackOnly = u.LoopbackOnly || existing.LoopbackOnly
		d.Users[i].ConfineIfGuest(guestIsOpen)
	}
	d.VHosts = slices.Clone(d.VHosts)
	for i, def := range d.VHosts {
		v := b.VHost(def.Name)
		d.VHosts[i].Protected = def.Protected || v != nil && v.Def().Protected
	}
	return b.Put(d)
}

// importer checks definitions against the broker as it will be with them.
type importer struct {
	*Broker
	change      *change
	newUsers    map[string]bool
	newVHosts   map[string]VHostDef
	exchanges   map[resource]*ExchangeDef
	queues      map[resource]*QueueDef
	queueCounts map[string]int // of new queues, by vhost
}

// section checks the entries of one kind, unless an earlier one has failed.
func section[T any](failed *error, kind string, entries []T, name func(*T) string, check func(*T) error) {
	for i := 0; i < len(entries) && *failed == nil; i++ {
		entry := entries[i]
		if err := check(&entry); err != nil {
			*failed = refuse(ErrInvalid, "%s[%d] '%s': %v", kind, i, name(&entry), err)
		}
	}
}

func (in *importer) plan(d *Definitions) (err error) {
	section(&err, "users", d.Users, func(u *auth.User) string { return u.Name }, in.user)
	section(&err, "vhosts", d.VHosts, func(v *VHostDef) string { return v.Name }, in.vhost)
	section(&err, "permissions", d.Permissions, func(p *auth.Permission) string { return p.User }, func(p *auth.Permission) error {
		return cmp.Or(in.hasUser(p.User), in.hasVHost(p.VHost), p.Check())
	})
	section(&err, "topic_permissions", d.TopicPermissions, func(p *auth.TopicPermission) string { return p.User }, func(p *auth.TopicPermission) error {
		return cmp.Or(in.hasUser(p.User), in.hasVHost(p.VHost), p.Check())
	})
	section(&err, "limits", d.Limits, func(l *Limit) string { return l.VHost + l.User }, in.limit)
	section(&err, "parameters", d.Parameters, func(p *Parameter) string { return p.Name }, in.parameter)
	section(&err, "policies", d.Policies, func(p *Policy) string { return p.Name }, func(p *Policy) error {
		return cmp.Or(checkName(resource{kind: "policy", name: p.Name}), in.hasVHost(p.VHost), p.Check())
	})
	section(&err, "exchanges", d.Exchanges, func(x *ExchangeDef) string { return x.Name }, in.exchange)
	section(&err, "queues", d.Queues, func(q *QueueDef) string { return q.Name }, in.queue)
	section(&err, "bindings", d.Bindings, func(b *BindingDef) string { return b.Source + " -> " + b.Destination }, in.binding)
	return err
}

func (in *importer) hasUser(name string) error {
	if _, ok := in.users.User(name); !ok && !in.newUsers[name] {
		return fmt.Errorf("user: there is no user '%s'", name)
	}
	return nil
}

func (in *importer) hasVHost(name string) error {
	if _, ok := in.newVHosts[name]; !ok && in.vhosts[name] == nil {
		return fmt.Errorf("vhost: there is no vhost '%s'", name)
	}
	return nil
}

func (in *importer) user(u *auth.User) error {
	in.newUsers[u.Name] = true
	if err := u.Password.Algorithm.Check(); err != nil && len(u.Password.Bytes) > 0 {
		return fmt.Errorf("hashing_algorithm: %w", err)
	}
	return checkName(resource{kind: "user", name: u.Name})
}

func (in *importer) vhost(v *VHostDef) error {
	in.newVHosts[v.Name] = *v
	if !slices.Contains([]QueueType{"", Classic, Quorum, Stream}, v.DefaultQueueType) {
		return fmt.Errorf("default_queue_type: expected %s, got '%s'", queueType.expected, v.DefaultQueueType)
	}
	return checkName(resource{kind: "vhost", name: v.Name})
}

func (in *importer) limit(l *Limit) error {
	switch {
	case l.User == "" && (l.Name == MaxConnections || l.Name == MaxQueues):
		return in.hasVHost(l.VHost)
	case l.VHost == "" && (l.Name == MaxConnections || l.Name == MaxChannels):
		return in.hasUser(l.User)
	}
	return fmt.Errorf("there is no limit '%s': a vhost has %s and %s, a user %[2]s and %[4]s", l.Name, MaxConnections, MaxQueues, MaxChannels)
}

func (in *importer) parameter(p *Parameter) error {
	if !json.Valid(p.Value) {
		return errors.New("value: it is missing or not JSON")
	}
	if err := checkName(resource{kind: "parameter", name: p.Name}); err != nil || p.Component+p.VHost == "" {
		return err
	}
	return in.hasVHost(p.VHost)
}

// findExchange returns nil if there will be no such exchange.
func (in *importer) findExchange(vhost, name string) *ExchangeDef {
	if kind, builtIn := builtInExchanges[name]; builtIn {
		return &ExchangeDef{VHost: vhost, Name: name, Type: kind, Durable: true}
	}
	return cmp.Or(in.Broker.findExchange(vhost, name), in.exchanges[exchangeResource(vhost, name)])
}

// findQueue returns nil if there will be no such queue.
func (in *importer) findQueue(vhost, name string) *QueueDef {
	return cmp.Or(in.Broker.findQueue(vhost, name), in.queues[queueResource(vhost, name)])
}

func (in *importer) exchange(def *ExchangeDef) error {
	if err := in.hasVHost(def.VHost); err != nil || def.Name == "" || checkNotReserved(def.resource()) != nil {
		return err // exports list built-in exchanges, of other brokers too
	}
	if err := def.Check(); err != nil || in.findExchange(def.VHost, def.Name) != nil {
		return err
	}
	in.exchanges[def.resource()] = def
	in.planExchange(in.change, *def)
	return nil
}

func (in *importer) queue(def *QueueDef) error {
	if err := in.hasVHost(def.VHost); err != nil {
		return err
	}
	vhost, replaced := in.newVHosts[def.VHost]
	count := in.queueCounts[def.VHost]
	if v := in.vhosts[def.VHost]; v != nil {
		if count += len(v.queues); !replaced {
			vhost = v.def
		}
	}
	def.Exclusive = false
	if err := def.check(cmp.Or(vhost.DefaultQueueType, in.queueType)); err != nil || in.findQueue(def.VHost, def.Name) != nil {
		return err
	}
	if err := in.change.importKafkaSettings(def); err != nil {
		return err
	}
	in.queues[def.resource()] = def
	in.queueCounts[def.VHost]++
	return in.planQueue(in.change, *def, count)
}

func (in *importer) binding(def *BindingDef) error {
	if err := in.hasVHost(def.VHost); err != nil || def.Source == "" && !def.ToExchange {
		return err // every queue has the binding from the default exchange
	}
	missing, err := def.resolve(in)
	if missing != "" {
		return fmt.Errorf("%s: %w", missing, err)
	}
	in.change.Put.Bindings = append(in.change.Put.Bindings, *def)
	return err
}

// Delete removes users, vhosts, permissions, limits, parameters and policies, with
// no regard to rights. Only their names count, and those that do not exist are
// passed over. The rest is deleted through a [Session].
func (b *Broker) Delete(d Definitions) error {
	return b.update(func(c *change) error {
		c.Delete = d
		c.Delete.VHosts, c.Delete.Exchanges, c.Delete.Queues, c.Delete.Bindings = nil, nil, nil, nil
		for _, v := range b.vhosts {
			if !slices.ContainsFunc(d.VHosts, func(def VHostDef) bool { return def.Name == v.name }) {
				continue
			}
			if v.def.Protected {
				return refuse(ErrProtected, "vhost '%s' is protected from deletion", v.name)
			}
			c.Delete.VHosts = append(c.Delete.VHosts, v.def)
		}
		return nil
	})
}
