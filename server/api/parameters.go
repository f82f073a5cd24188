package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// The only components of parameters, with shovels. Any other would be stored and
// do nothing, while its owner believed that, say, a federation link was running.
const (
	operatorPolicyComponent = "operator_policy"
	vhostLimitsComponent    = "vhost-limits"
)

// asParameters shows operator policies, vhosts' limits and shovels as RabbitMQ stores them.
func asParameters(policies []vhost.Policy, limits []vhost.Limit, stored []vhost.Parameter) []model.Parameter {
	all := mapped(operatorPolicies.among(policies), func(p vhost.Policy) model.Parameter {
		view := viewPolicy(p)
		view.VHost, view.Name = "", ""
		value, _ := json.Marshal(view) // the types of package model always encode
		return model.Parameter{Component: operatorPolicyComponent, VHost: p.VHost, Name: p.Name, Value: value}
	})
	for _, set := range limitSets(limits) {
		if set.VHost != "" {
			value, _ := json.Marshal(set.Value)
			all = append(all, model.Parameter{Component: vhostLimitsComponent, VHost: set.VHost, Name: "limits", Value: value})
		}
	}
	shovels := filtered(slices.Clone(stored), func(p vhost.Parameter) bool { return p.Component == model.ShovelComponent })
	return append(all, mapped(shovels, viewParameter)...)
}

// addParameter adds to d what a parameter stands for.
func addParameter(d *vhost.Definitions, p model.Parameter) (err error) {
	switch p.Component {
	case operatorPolicyComponent:
		var policy model.Policy
		err = decode(p.Value, &policy, policyFields...)
		policy.VHost, policy.Name = p.VHost, p.Name
		d.Policies = append(d.Policies, operatorPolicies.def(policy))
	case vhostLimitsComponent:
		set := model.LimitSet{VHost: p.VHost}
		err = decode(p.Value, &set.Value)
		d.Limits = appendLimits(d.Limits, set)
	case model.ShovelComponent:
		_, err = ParseShovel(p.Value)
		d.Parameters = append(d.Parameters, vhost.Parameter(p))
	default:
		return badRequest("component: Warren does not act on '%s' parameters, only on %s, %s and %s",
			p.Component, operatorPolicyComponent, vhostLimitsComponent, model.ShovelComponent)
	}
	if err != nil {
		return fmt.Errorf("value: %w", err)
	}
	return nil
}

// parameters returns those that the path selects.
func (c *call) parameters() []model.Parameter {
	return mapped(filtered(asParameters(operatorPolicies.find(c), c.vhostLimits(), c.broker.Parameters()), func(p model.Parameter) bool {
		return c.selects("component", p.Component) && c.selects("vhost", p.VHost) && c.selects("name", p.Name) && c.sees(p.VHost)
	}), c.hidePasswords)
}

func listParameters(c *call) error { return list(c, c.parameters()) }

func getParameter(c *call) error { return replyFirst(c, c.parameters()) }

func putParameter(c *call) error {
	given, err := body[model.Parameter](c, "value")
	if c.param("component") != model.ShovelComponent {
		err = cmp.Or(needTag(c.user, auth.Administrator), err)
	} else if err == nil {
		given.Value, err = c.claimShovel(given.Value)
	}
	if err != nil {
		return err
	}
	given.Component, given.VHost, given.Name = c.param("component"), c.vhost.Name(), c.param("name")
	var d vhost.Definitions
	if err := addParameter(&d, given); err != nil {
		return err
	}
	created := len(c.parameters()) == 0
	return c.stored(created, c.put(d))
}

func deleteParameter(c *call) error {
	if c.param("component") == model.ShovelComponent {
		return deleteShovel(c)
	}
	if err := needTag(c.user, auth.Administrator); err != nil {
		return err
	}
	var d vhost.Definitions
	found := c.parameters()
	for _, p := range found {
		if err := addParameter(&d, p); err != nil {
			return err
		}
	}
	return c.remove(len(found), d)
}

func viewParameter(p vhost.Parameter) model.Parameter { return model.Parameter(p) }

// globalParameters returns the one of that name, or all if it is "".
func (a *API) globalParameters(name string) []vhost.Parameter {
	return filtered(a.broker.Parameters(), func(p vhost.Parameter) bool { return p.Component == "" && (name == "" || p.Name == name) })
}

func listGlobalParameters(c *call) error {
	return list(c, mapped(c.globalParameters(""), viewParameter))
}

func getGlobalParameter(c *call) error {
	return replyFirst(c, mapped(c.globalParameters(c.param("name")), viewParameter))
}

func putGlobalParameter(c *call) error {
	given, err := body[model.Parameter](c, "value")
	if err != nil {
		return err
	}
	p := vhost.Parameter{Name: c.param("name"), Value: given.Value}
	created := len(c.globalParameters(p.Name)) == 0
	return c.stored(created, c.put(vhost.Definitions{Parameters: []vhost.Parameter{p}}))
}

func deleteGlobalParameter(c *call) error {
	found := c.globalParameters(c.param("name"))
	return c.remove(len(found), vhost.Definitions{Parameters: found})
}
