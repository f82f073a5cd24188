package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/internal/pattern"
	"github.com/warren/warren/server/api"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/server/shovel"
	"github.com/warren/warren/vhost"
)

const (
	clusterID      = "internal_cluster_id"
	operatorPolicy = "operator_policy"
	// placeholder is a policy key that has no effect.
	placeholder = "queue-version"
)

// ownParameters are the global parameters that RabbitMQ keeps about itself.
var ownParameters = []string{clusterID, "cluster_tags", "imported_definition_hashes"}

var builtInExchanges = []string{"", "amq.direct", "amq.fanout", "amq.topic", "amq.headers", "amq.match"}

// place names a queue, an exchange or a parameter.
type place struct{ vhost, name string }

func (p place) String() string { return fmt.Sprintf("%q in vhost %q", p.name, p.vhost) }

// keep returns the entries that fit, which may have changed them. It is never nil.
func keep[T any](entries []T, fits func(*T) bool) []T {
	kept := []T{}
	for _, entry := range entries {
		if fits(&entry) {
			kept = append(kept, entry)
		}
	}
	return kept
}

// planDefinitions keeps what the target can take, and names the rest.
func (m *Migration) planDefinitions(d model.Definitions, target *model.Definitions) {
	d.VHosts = keep(d.VHosts, func(v *model.VHostDefinition) bool { return m.chosen(v.Name) })
	d.Permissions = keep(d.Permissions, func(p *model.Permission) bool { return m.chosen(p.VHost) })
	d.TopicPermissions = keep(d.TopicPermissions, func(p *model.TopicPermission) bool { return m.chosen(p.VHost) })
	for _, p := range d.Permissions {
		m.lackPattern("a permission of", place{p.VHost, p.User}, auth.Permission(p).Check())
	}
	for _, p := range d.TopicPermissions {
		m.lackPattern("a topic permission of", place{p.VHost, p.User}, auth.TopicPermission(p).Check())
	}
	d.Users = keep(d.Users, func(u *model.User) bool { return m.concerns(&d, u.Name) && m.fitUser(u, target) })
	d.GlobalParameters = keep(d.GlobalParameters, func(p *model.Parameter) bool {
		return len(m.options.VHosts) == 0 && !slices.Contains(ownParameters, p.Name)
	})
	d.Policies = keep(d.Policies, func(p *model.Policy) bool { return m.chosen(p.VHost) && m.fitPolicy(p, false, target) })
	d.Parameters = keep(d.Parameters, func(p *model.Parameter) bool { return m.chosen(p.VHost) && m.fitParameter(p, target) })
	plumbing := map[place]bool{} // the plan names the queue behind such an exchange
	d.Exchanges = keep(d.Exchanges, func(x *model.ExchangeDefinition) bool {
		at := place{x.VHost, x.Name}
		plumbing[at] = x.Arguments.Get(mover.InternalPurpose) != nil
		return m.chosen(x.VHost) && !plumbing[at] && m.fitsExchange(x)
	})
	d.Queues = keep(d.Queues, func(q *model.QueueDefinition) bool {
		return m.chosen(q.VHost) && !m.omitted[place{q.VHost, q.Name}] && m.fitsQueue(q)
	})
	d.Bindings = m.planBindings(&d, plumbing)
	if m.definitions = d; m.options.NoDefinitions {
		return
	}
	m.Definitions = slices.DeleteFunc([]Amount{
		{"vhosts", len(d.VHosts)}, {"users", len(d.Users)}, {"permissions", len(d.Permissions) + len(d.TopicPermissions)},
		{"policies", len(d.Policies)}, {"parameters", len(d.Parameters) + len(d.GlobalParameters)},
		{"exchanges", len(d.Exchanges)}, {"queues", len(d.Queues)}, {"bindings", len(d.Bindings)},
	}, func(a Amount) bool { return a.Count == 0 })
}

// CopyDefinitions gives the target the definitions of the plan.
func (m *Migration) CopyDefinitions(ctx context.Context) error {
	if m.options.NoDefinitions {
		return nil
	}
	if err := m.to.call(ctx, http.MethodPost, "definitions", m.definitions, nil); err != nil {
		return fmt.Errorf("cannot copy the definitions, so no message has been moved: %w", err)
	}
	return nil
}

// concerns reports whether a user belongs with the chosen vhosts.
func (m *Migration) concerns(d *model.Definitions, user string) bool {
	return len(m.options.VHosts) == 0 || slices.ContainsFunc(d.Permissions, func(p model.Permission) bool { return p.User == user }) ||
		slices.ContainsFunc(d.TopicPermissions, func(p model.TopicPermission) bool { return p.User == user })
}

func (m *Migration) fitUser(u *model.User, target *model.Definitions) bool {
	if u.Name == m.to.User { // replacing it could lock this very run out
		if m.from.User != u.Name || m.from.Password != m.to.Password {
			m.note("The user %q signs in at the target for this run, so keeps the password and the tags that it has there.", u.Name)
			return false
		}
		return m.to.isWarren()
	}
	if !m.to.isWarren() && u.HashingAlgorithm == string(auth.PBKDF2) {
		m.lack("PBKDF2 hashes: the user %q is copied only if the target lacks it, and then needs a new password", u.Name)
		u.PasswordHash, u.HashingAlgorithm = "", string(auth.SHA256)
		return !slices.ContainsFunc(target.Users, func(t model.User) bool { return t.Name == u.Name })
	}
	return true
}

// fitPolicy leaves out the keys that the target lacks. A policy that has no other
// is kept all the same, or one of lower priority would come to apply.
func (m *Migration) fitPolicy(p *model.Policy, operator bool, target *model.Definitions) bool {
	_, err := pattern.Compile(p.Pattern)
	m.lackPattern("the policy", place{p.VHost, p.Name}, err)
	kept := foreignKeys(target, p, operator)
	for key, value := range p.Definition.All() {
		switch {
		case string(key) == placeholder && kept != nil && len(p.Definition.Without(placeholder)) == 0:
		case !warrenTakes(key, value, operator), !m.to.isWarren() && strings.HasPrefix(string(key), "delayed-retry-"):
			m.lack("the policy key %q, which is left out of %v", key, place{p.VHost, p.Name})
		case strings.HasPrefix(string(key), "ha-") && !m.to.isWarren(): // RabbitMQ 4 refuses these, and Warren ignores them
		default:
			kept = kept.Append(string(key), value)
		}
	}
	if p.Definition = kept; kept == nil {
		p.Definition = kept.Append(placeholder, field.Int(2))
	}
	return true
}

func warrenTakes(key []byte, value field.Value, operator bool) bool {
	return vhost.Policy{Operator: operator, ApplyTo: "all", Definition: field.Table(nil).Append(string(key), value)}.Check() == nil
}

// foreignKeys returns what the target has in a policy and Warren could not take, which the way back must not erase.
func foreignKeys(target *model.Definitions, p *model.Policy, operator bool) (keys field.Table) {
	for _, there := range policiesOf(target) {
		if there.operator != operator || there.VHost != p.VHost || there.Name != p.Name {
			continue
		}
		for key, value := range there.Definition.All() {
			if !warrenTakes(key, value, operator) && p.Definition.Get(string(key)) == nil {
				keys = keys.Append(string(key), value)
			}
		}
	}
	return keys
}

// lackPattern names one that Warren cannot read. Leaving it out would change who may do what, or what a queue keeps.
func (m *Migration) lackPattern(kind string, at place, err error) {
	if err != nil {
		m.lack("a way to read a pattern in %s %v, so nothing can be copied until you change it (%v)", kind, at, err)
	}
}

func (m *Migration) fitParameter(p *model.Parameter, target *model.Definitions) bool {
	switch p.Component {
	case "vhost-limits":
		return true
	case operatorPolicy:
		policy := policyIn(*p)
		m.fitPolicy(&policy, true, target)
		policy.VHost, policy.Name = "", ""
		p.Value, _ = json.Marshal(policy) // the types of package model always encode
		return true
	case model.ShovelComponent:
		exists := func(t model.Parameter) bool {
			return t.Component == p.Component && t.VHost == p.VHost && t.Name == p.Name
		}
		return !slices.ContainsFunc(target.Parameters, exists) && m.fitShovel(p) // one that is there may have been resumed
	}
	m.lack("%s parameters: %v is left out", p.Component, place{p.VHost, p.Name})
	return false
}

func (m *Migration) fitShovel(p *model.Parameter) bool {
	at := place{p.VHost, p.Name}
	if !m.to.isWarren() {
		m.lack("a way to pause a shovel: %v is left out", at)
		return false
	}
	_, err := api.ParseShovel(p.Value)
	if err == nil {
		p.Value, err = shovel.Edit(p.Value, "paused", new(true))
	}
	if err != nil {
		m.lack("what the shovel %v needs, so it is left out (%v)", at, err)
		return false
	}
	m.note("The shovel %v is copied paused. Delete the source's before you resume it.", at)
	return true
}

func (m *Migration) fitsExchange(x *model.ExchangeDefinition) bool {
	at := place{x.VHost, x.Name}
	if strings.HasPrefix(x.Name, "amq.") {
		return false
	}
	if x.Type == vhost.DelayedType {
		m.note("The messages that the delayed exchange %v holds cannot be read. Let them fall due, with --follow, before you stop the source.", at)
	}
	if !slices.ContainsFunc(m.to.about.ExchangeTypes, func(t model.ExchangeType) bool { return t.Name == x.Type }) {
		m.lack("the exchange type %s: %v is left out", x.Type, at)
		return false
	}
	err := vhost.ExchangeDef{VHost: x.VHost, Name: x.Name, Type: x.Type, Arguments: x.Arguments}.Check()
	if err != nil {
		m.lack("what the exchange %v needs, so it is left out (%v)", at, err)
	}
	return err == nil
}

func (m *Migration) fitsQueue(q *model.QueueDefinition) bool {
	err := vhost.QueueDef{VHost: q.VHost, Name: q.Name, Durable: bool(q.Durable), AutoDelete: bool(q.AutoDelete), Arguments: vhost.Tidy(q.Arguments)}.Check()
	if err != nil {
		m.lack("what the queue %v needs, so it is left out (%v)", place{q.VHost, q.Name}, err)
	}
	return err == nil
}

// planBindings keeps those whose two ends are kept.
func (m *Migration) planBindings(d *model.Definitions, plumbing map[place]bool) []model.Binding {
	kept := map[string]map[place]bool{model.ToQueue: {}, model.ToExchange: {}}
	for _, v := range d.VHosts {
		for _, name := range builtInExchanges {
			kept[model.ToExchange][place{v.Name, name}] = true
		}
	}
	for _, x := range d.Exchanges {
		kept[model.ToExchange][place{x.VHost, x.Name}] = true
	}
	for _, q := range d.Queues {
		kept[model.ToQueue][place{q.VHost, q.Name}] = true
	}
	return keep(d.Bindings, func(b *model.Binding) bool {
		fits := kept[model.ToExchange][place{b.VHost, b.Source}] && kept[b.DestinationType][place{b.VHost, b.Destination}]
		omitted := b.DestinationType == model.ToQueue && m.omitted[place{b.VHost, b.Destination}] ||
			b.DestinationType == model.ToExchange && plumbing[place{b.VHost, b.Destination}]
		if !fits && !omitted && m.chosen(b.VHost) {
			m.lack("an end of the binding from %q to %v, so it is left out", b.Source, place{b.VHost, b.Destination})
		}
		return fits
	})
}
