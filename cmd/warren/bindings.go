package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/server/api/model"
)

type bindingsCmd struct {
	List   bindingsList   `cmd:"" default:"1" aliases:"ls" help:"List bindings (the default)."`
	Add    bindingsAdd    `cmd:"" aliases:"create,declare" help:"Bind a queue or an exchange to an exchange."`
	Delete bindingsDelete `cmd:"" aliases:"rm,remove" help:"Delete the binding that was added with the same words."`
	inVHost
}

func (*bindingsCmd) Help() string {
	return `Examples:

	warren bindings add events orders 'order.*'
	warren bindings add amq.headers invoices --arg x-match=all --arg kind=invoice
	warren bindings delete events orders 'order.*'`
}

type bindingsList struct{}

func (bindingsList) Run(ctx context.Context, s *session) error {
	return list(ctx, s, s.all("bindings"), row{"VHOST", "SOURCE", "DESTINATION", "TYPE", "KEY", "ARGUMENTS"}, func(b model.Binding) row {
		return row{b.VHost, exchangeName(b.Source), b.Destination, b.DestinationType, b.RoutingKey, inline(b.Arguments)}
	})
}

type binding struct {
	Exchange    string `arg:"" help:"Where messages come from."`
	Destination string `arg:"" help:"The queue that they go to."`
	Key         string `arg:"" optional:"" help:"The routing key or pattern."`
	ToExchange  bool   `help:"The destination is an exchange."`
	Arg         pairs  `placeholder:"NAME=VALUE" mapsep:"none" help:"An argument; JSON, or else text."`
}

// between returns the bindings from the exchange to the destination, once both are known to exist.
func (b *binding) between(ctx context.Context, s *session) (resource, error) {
	kind, destination := "q", s.queue(b.Destination)
	if b.ToExchange {
		kind, destination = "e", s.exchange(b.Destination)
	}
	if err := s.get(ctx, s.exchange(b.Exchange), nil); err != nil {
		return resource{}, err
	}
	return plain(client.Path("bindings", s.vhost(), "e", exchangeName(b.Exchange), kind, b.Destination)), s.get(ctx, destination, nil)
}

type bindingsAdd struct{ binding }

func (c *bindingsAdd) Run(ctx context.Context, s *session) error {
	arguments, err := c.Arg.table()
	if err != nil {
		return err
	}
	r, err := c.between(ctx, s)
	if err != nil {
		return err
	}
	body := model.Binding{RoutingKey: c.Key, Arguments: arguments}
	return s.change(ctx, http.MethodPost, r, body, "Bound %q to %q with the key %q.", c.Destination, c.Exchange, c.Key)
}

type bindingsDelete struct{ binding }

func (c *bindingsDelete) Run(ctx context.Context, s *session) error {
	arguments, err := c.Arg.table()
	if err != nil {
		return err
	}
	r, err := c.between(ctx, s)
	if err != nil {
		return err
	}
	var bindings []model.Binding
	if err := s.get(ctx, r, &bindings); err != nil {
		return err
	}
	for _, b := range bindings {
		if b.RoutingKey == c.Key && bytes.Equal(b.Arguments.Canonical(), arguments.Canonical()) {
			return s.change(ctx, http.MethodDelete, r.at("/"+client.Path(b.PropertiesKey)), nil, "Unbound %q from %q.", c.Destination, c.Exchange)
		}
	}
	return fmt.Errorf("no binding from %q to %q has the key %q and those arguments: see warren bindings", c.Exchange, c.Destination, c.Key)
}
