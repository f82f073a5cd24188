package api

import (
	"cmp"
	"mime"
	"slices"

	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

func exportDefinitions(c *call) error {
	d := c.broker.Export()
	sortTopology(&d)
	file := model.Definitions{
		RabbitVersion: version.RabbitMQ, RabbitMQVersion: version.RabbitMQ, ProductName: productName, ProductVersion: version.Warren(),
		Parameters: asParameters(d.Policies, d.Limits, d.Parameters), Policies: mapped(ordinaryPolicies.among(d.Policies), viewPolicy),
		Queues: mapped(d.Queues, queueDefinition), Exchanges: mapped(d.Exchanges, exchangeDefinition), Bindings: mapped(d.Bindings, bindingDefinition),
	}
	if c.vhost != nil {
		narrow(&file, c.vhost.Name())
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

// narrow keeps the entries of one vhost, and takes its name out of them.
func narrow(file *model.Definitions, name string) {
	file.Parameters = within(name, file.Parameters, func(p *model.Parameter) *string { return &p.VHost })
	file.Policies = within(name, file.Policies, func(p *model.Policy) *string { return &p.VHost })
	file.Queues = within(name, file.Queues, func(q *model.QueueDefinition) *string { return &q.VHost })
	file.Exchanges = within(name, file.Exchanges, func(x *model.ExchangeDefinition) *string { return &x.VHost })
	file.Bindings = within(name, file.Bindings, func(b *model.Binding) *string { return &b.VHost })
}

func within[T any](name string, entries []T, vhostOf func(*T) *string) []T {
	entries = filtered(entries, func(entry T) bool { return *vhostOf(&entry) == name })
	for i := range entries {
		*vhostOf(&entries[i]) = ""
	}
	return entries
}
