package main

import (
	"cmp"
	"context"
	"net/http"

	"github.com/warren/warren/server/api/model"
)

type exchangesCmd struct {
	List    exchangesList    `cmd:"" default:"1" aliases:"ls" help:"List exchanges (the default)."`
	Declare exchangesDeclare `cmd:"" aliases:"add,create" help:"Declare a durable exchange."`
	Delete  exchangesDelete  `cmd:"" aliases:"rm,remove" help:"Delete an exchange."`
	inVHost
}

func (*exchangesCmd) Help() string {
	return `Examples:

	warren exchanges
	warren exchanges declare events --type topic`
}

// exchangeName is what the API's paths call an exchange.
func exchangeName(name string) string { return cmp.Or(name, "amq.default") }

func (s *session) exchange(name string) resource {
	return s.object("exchanges", "exchange", exchangeName(name))
}

type exchangesList struct{}

func (exchangesList) Run(ctx context.Context, s *session) error {
	return list(ctx, s, s.all("exchanges"), row{"VHOST", "NAME", "TYPE", "FEATURES", "UNROUTABLE", "ARGUMENTS"}, func(e model.Exchange) row {
		return row{e.VHost, exchangeName(e.Name), e.Type, features(e.Durable, e.AutoDelete, e.Internal, "internal"), e.Unroutable, inline(e.Arguments)}
	})
}

type exchangesDeclare struct {
	Name     string `arg:"" help:"The exchange."`
	Type     string `default:"direct" help:"Such as direct, topic, fanout or headers."`
	Internal bool   `help:"Take messages from other exchanges only."`
	declaration
}

func (c *exchangesDeclare) Run(ctx context.Context, s *session) error {
	arguments, err := c.Arg.table()
	if err != nil {
		return err
	}
	body := model.ExchangeDefinition{
		Name: c.Name, Type: c.Type, Arguments: arguments,
		Durable: model.Bool(c.Durable), AutoDelete: model.Bool(c.AutoDelete), Internal: model.Bool(c.Internal),
	}
	return s.put(ctx, s.exchange(c.Name), body, "Declared the %s exchange %q.", c.Type, c.Name)
}

type exchangesDelete struct {
	Name  string `arg:"" help:"The exchange."`
	Force bool   `short:"f" help:"Delete it even if it has bindings or delayed messages."`
}

func (c *exchangesDelete) Run(ctx context.Context, s *session) error {
	r := s.exchange(c.Name)
	if !c.Force {
		var x model.Exchange
		if err := s.get(ctx, r, &x); err != nil {
			return err
		}
		if x.MessagesDelayed > 0 {
			return errHolds("exchange", c.Name, x.MessagesDelayed)
		}
		r = r.at("?if-unused=true")
	}
	return adviseForce(s.change(ctx, http.MethodDelete, r, nil, "Deleted the exchange %q.", c.Name), c.Force)
}
