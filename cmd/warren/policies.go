package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/warren/warren/server/api/model"
)

type policiesCmd struct {
	List   policiesList   `cmd:"" default:"1" aliases:"ls" help:"List policies (the default)."`
	Set    policiesSet    `cmd:"" aliases:"add,create" help:"Add or replace a policy."`
	Delete policiesDelete `cmd:"" aliases:"rm,remove,clear" help:"Delete a policy."`
	inVHost
}

func (*policiesCmd) Help() string {
	return `Example:

	warren policies set capped '^logs\.' '{"max-length":10000}' --apply-to queues`
}

type policiesList struct{}

func (policiesList) Run(ctx context.Context, s *session) error {
	return list(ctx, s, s.all("policies"), row{"VHOST", "NAME", "PATTERN", "APPLY TO", "PRIORITY", "DEFINITION"}, func(p model.Policy) row {
		return row{p.VHost, p.Name, p.Pattern, p.ApplyTo, p.Priority, inline(p.Definition)}
	})
}

type policiesSet struct {
	Name       string `arg:"" help:"The policy."`
	Pattern    string `arg:"" help:"A regular expression for the names that it covers."`
	Definition string `arg:"" help:"A JSON object."`
	Priority   int    `help:"Of the policies that cover a name, the highest applies."`
	ApplyTo    string `default:"all" help:"Such as queues, exchanges or quorum_queues."`
}

func (c *policiesSet) Run(ctx context.Context, s *session) error {
	policy := model.Policy{VHost: s.vhost(), Name: c.Name, Pattern: c.Pattern, Priority: model.Int(c.Priority), ApplyTo: c.ApplyTo}
	if err := json.Unmarshal([]byte(c.Definition), &policy.Definition); err != nil {
		return fmt.Errorf(`the definition must be a JSON object such as '{"max-length":1000}': %w`, err)
	}
	return s.put(ctx, s.object("policies", "policy", c.Name), policy, "Set the policy %q.", c.Name)
}

type policiesDelete struct {
	Name string `arg:"" help:"The policy."`
}

func (c *policiesDelete) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodDelete, s.object("policies", "policy", c.Name), nil, "Deleted the policy %q.", c.Name)
}
