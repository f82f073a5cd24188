package main

import (
	"context"
	"net/http"

	"github.com/warren/warren/server/api/model"
)

type connectionsCmd struct {
	List  connectionsList  `cmd:"" default:"1" aliases:"ls" help:"List connections (the default)."`
	Close connectionsClose `cmd:"" aliases:"delete,rm" help:"Close a connection."`
	inVHost
}

func (*connectionsCmd) Help() string {
	return `Examples:

	warren connections
	warren connections close '127.0.0.1:50412 -> 127.0.0.1:5672'`
}

type connectionsList struct{}

func (connectionsList) Run(ctx context.Context, s *session) error {
	r := plain("connections")
	if s.chosenVHost != "" {
		r = named("vhost", s.chosenVHost).at("/connections")
	}
	return list(ctx, s, r, row{"NAME", "CLIENT", "PROTOCOL", "NODE", "USER", "VHOST", "STATE", "CHANNELS", "AGE"}, func(c model.Connection) row {
		return row{c.Name, c.UserProvidedName, c.Protocol, c.Node, c.User, c.VHost, c.State, c.Channels, since(c.ConnectedAt)}
	})
}

type connectionsClose struct {
	Name string `arg:"" help:"The connection, as the list names it."`
}

func (c *connectionsClose) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodDelete, named("connection", c.Name), nil, "Closed the connection %q.", c.Name)
}
