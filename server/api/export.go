package api

import (
	"cmp"
	"mime"
	"slices"

	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/server/shovel"
	"github.com/warren/warren/vhost"
)

func exportDefinitions(c *call) error {
	d := c.broker.Export()
	dropTaps(&d)
	if c.vhost != nil {
		narrowTopology(&d, c.vhost.Name())
	}
	sortTopology(&d)
	file := model.Definitions{
		RabbitVersion: version.RabbitMQ, RabbitMQVersion: version.RabbitMQ, ProductName: productName, ProductVersion: version.Warren(),
		Parameters: asParameters(d.Policies, d.Limits, d.Parameters), Policies: mapped(ordinaryPolicies.among(d.Policies), viewPolicy),
		Queues: mapped(d.Queues, queueDefinition), Exchanges: mapped(d.Exchanges, exchangeDefinition), Bindings: mapped(d.Bindings, bindingDefinition),
	}
	if c.vhost != nil {
		file.Parameters = within(c.vhost.Name(), file.Parameters, func(p *model.Parameter) *string { return &p.VHost })
		file.Policies = within(c.vhost.Name(), file.Policies, func(p *model.Policy) *string { return &p.VHost })
	} else {
		file.Users, file.VHosts = viewUsers(d.Users, d.Limits), mapped(d.VHosts, vhostDefinition)
		file.Permissions, file.TopicPermissions = mapped(d.Permissions, viewPermission), mapped(d.TopicPermissions, viewTopicPermission)
		file.GlobalParameters = mapped(filtered(d.Parameters, func(p vhost.Parameter) bool { return p.Component == "" }), viewParameter)
	}
	if name := c.query.Get("download"); name != "" {
		c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	return reply(c, file)
}

// dropTaps leaves out the shovels' own queues, whose copies nothing would empty.
func dropTaps(d *vhost.Definitions) {
	type place struct{ vhost, name string }
	taps := map[place]bool{}
	for _, q := range d.Queues {
		if shovel.IsTap(q.Arguments) {
			taps[place{q.VHost, q.Name}] = true
		}
	}
	d.Queues = slices.DeleteFunc(d.Queues, func(q vhost.QueueDef) bool { return taps[place{q.VHost, q.Name}] })
	d.Bindings = slices.DeleteFunc(d.Bindings, func(b vhost.BindingDef) bool { return !b.ToExchange && taps[place{b.VHost, b.Destination}] })
}

// sortTopology makes two exports of the same definitions the same.
func sortTopology(d *vhost.Definitions) {
	slices.SortFunc(d.Queues, func(a, b vhost.QueueDef) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(d.Exchanges, func(a, b vhost.ExchangeDef) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(d.Bindings, func(a, b vhost.BindingDef) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination),
			cmp.Compare(destinationType(a.ToExchange), destinationType(b.ToExchange)), cmp.Compare(a.Key, b.Key), slices.Compare(a.Arguments, b.Arguments))
	})
}

func narrowTopology(d *vhost.Definitions, name string) {
	d.Queues = within(name, d.Queues, func(q *vhost.QueueDef) *string { return &q.VHost })
	d.Exchanges = within(name, d.Exchanges, func(x *vhost.ExchangeDef) *string { return &x.VHost })
	d.Bindings = within(name, d.Bindings, func(b *vhost.BindingDef) *string { return &b.VHost })
}

// within keeps the entries of one vhost, and takes its name out of them.
func within[T any](name string, entries []T, vhostOf func(*T) *string) (kept []T) {
	kept = entries[:0]
	for i := range entries {
		if own := vhostOf(&entries[i]); *own == name {
			*own = ""
			kept = append(kept, entries[i])
		}
	}
	return kept
}
