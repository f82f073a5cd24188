package api

import (
	"cmp"
	"slices"

	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// policyKind has the handlers of one of the two kinds of policy.
type policyKind struct {
	operator bool
	applyTo  string // unless a policy says
}

var (
	ordinaryPolicies = policyKind{false, "all"}
	operatorPolicies = policyKind{true, "queues"}

	policyFields = []string{"pattern", "definition"}
)

func viewPolicy(p vhost.Policy) model.Policy {
	return model.Policy{VHost: p.VHost, Name: p.Name, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: model.Int(p.Priority), Definition: p.Definition}
}

func (k policyKind) def(given model.Policy) vhost.Policy {
	return vhost.Policy{
		VHost: given.VHost, Name: given.Name, Operator: k.operator, Pattern: given.Pattern,
		ApplyTo: cmp.Or(given.ApplyTo, k.applyTo), Priority: int64(given.Priority), Definition: given.Definition,
	}
}

// among returns the policies of this kind, by vhost and name.
func (k policyKind) among(all []vhost.Policy) []vhost.Policy {
	own := filtered(slices.Clone(all), func(p vhost.Policy) bool { return p.Operator == k.operator })
	slices.SortFunc(own, func(a, b vhost.Policy) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name)) })
	return own
}

// find returns the policies that the path selects.
func (k policyKind) find(c *call) []vhost.Policy {
	all := slices.Concat(mapped(c.vhosts(c.sees), (*vhost.VHost).Policies)...)
	return filtered(k.among(all), func(p vhost.Policy) bool { return c.selects("name", p.Name) })
}

func (k policyKind) list(c *call) error { return list(c, mapped(k.find(c), viewPolicy)) }

func (k policyKind) get(c *call) error { return replyFirst(c, mapped(k.find(c), viewPolicy)) }

func (k policyKind) put(c *call) error {
	given, err := body[model.Policy](c, policyFields...)
	if err != nil {
		return err
	}
	given.VHost, given.Name = c.vhost.Name(), c.param("name")
	created := len(k.find(c)) == 0
	return c.stored(created, c.put(vhost.Definitions{Policies: []vhost.Policy{k.def(given)}}))
}

func (k policyKind) delete(c *call) error {
	found := k.find(c)
	return c.remove(len(found), vhost.Definitions{Policies: found})
}

func previewPolicy(c *call) error {
	const shown = 50
	given, err := body[model.Policy](c, "pattern")
	if err != nil {
		return err
	}
	selects, err := ordinaryPolicies.def(given).Selector()
	if err != nil {
		return badRequest("%v", err)
	}
	queues, slowQueues := matching(c.vhost.Queues(), func(q *vhost.Queue) bool { return selects(queueName(q), q.Def().Type) })
	exchanges, slowExchanges := matching(c.vhost.Exchanges(), func(x *vhost.Exchange) bool { return selects(exchangeName(x), "") })
	if err := cmp.Or(slowQueues, slowExchanges); err != nil {
		return err
	}
	return reply(c, model.PolicyPreview{
		Queues: mapped(queues[:min(shown, len(queues))], queueName), QueueCount: len(queues),
		Exchanges: mapped(exchanges[:min(shown, len(exchanges))], exchangeName), ExchangeCount: len(exchanges),
	})
}
