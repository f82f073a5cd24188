package api

import (
	"encoding/json"
	"fmt"

	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// The only components of parameters. Any other would be stored and do nothing,
// while its owner believed that, say, a shovel was running.
const (
	operatorPolicyComponent = "operator_policy"
	vhostLimitsComponent    = "vhost-limits"
)

// asParameters shows operator policies and vhosts' limits as RabbitMQ stores them.
func asParameters(policies []vhost.Policy, limits []vhost.Limit) []model.Parameter {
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
	return all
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
	default:
		return badRequest("component: Warren does not act on '%s' parameters, only on %s and %s", p.Component, operatorPolicyComponent, vhostLimitsComponent)
	}
	if err != nil {
		return fmt.Errorf("value: %w", err)
	}
	return nil
}

// parameters returns those that the path selects.
func (c *call) parameters() []model.Parameter {
	return filtered(asParameters(operatorPolicies.find(c), c.vhostLimits()), func(p model.Parameter) bool {
		return c.selects("component", p.Component) && c.selects("name", p.Name)
	})
}

func listParameters(c *call) error { return list(c, c.parameters()) }

func getParameter(c *call) error { return replyFirst(c, c.parameters()) }

func putParameter(c *call) error {
	given, err := body[model.Parameter](c, "value")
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
