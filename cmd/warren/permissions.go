package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/warren/warren/server/api/model"
)

type permissionsCmd struct {
	List   permissionsList   `cmd:"" default:"1" aliases:"ls" help:"List permissions (the default)."`
	Set    permissionsSet    `cmd:"" aliases:"add,grant" help:"Replace a user's permissions in a vhost."`
	Delete permissionsDelete `cmd:"" aliases:"rm,remove,clear,revoke" help:"Shut a user out of a vhost."`
	inVHost
}

func (*permissionsCmd) Help() string {
	return `Each right is a regular expression for the names of queues and exchanges. One that is not given allows nothing.

	warren permissions set alice --all
	warren permissions set shop -p shop --write '^events$' --read '^orders\.'`
}

type permissionsList struct{}

func (permissionsList) Run(ctx context.Context, s *session) error {
	r := plain("permissions")
	if s.chosenVHost != "" {
		r = named("vhost", s.chosenVHost).at("/permissions")
	}
	return list(ctx, s, r, row{"VHOST", "USER", "CONFIGURE", "WRITE", "READ"}, func(p model.Permission) row {
		return row{p.VHost, p.User, p.Configure, p.Write, p.Read}
	})
}

func (s *session) permission(user string) resource {
	return s.object("permissions", "permission for", user)
}

type permissionsSet struct {
	Name      string  `arg:"" name:"user" help:"Who gets them."`
	All       bool    `help:"Allow everything, but for the rights given."`
	Configure *string `placeholder:"PATTERN" help:"What they may declare and delete."`
	Write     *string `placeholder:"PATTERN" help:"What they may publish to."`
	Read      *string `placeholder:"PATTERN" help:"What they may consume from."`
}

func (c *permissionsSet) Run(ctx context.Context, s *session) error {
	p := model.Permission{User: c.Name, VHost: s.vhost()}
	if c.All {
		p.Configure, p.Write, p.Read = ".*", ".*", ".*"
	} else if c.Configure == nil && c.Write == nil && c.Read == nil {
		return errors.New("say what is allowed: give --all, or any of --configure, --write and --read")
	}
	override(&p.Configure, c.Configure)
	override(&p.Write, c.Write)
	override(&p.Read, c.Read)
	if err := s.get(ctx, named("user", c.Name), nil); err != nil {
		return err
	}
	return s.put(ctx, s.permission(c.Name), p, "In vhost %q, %q may configure '%s', write '%s' and read '%s'.", p.VHost, p.User, p.Configure, p.Write, p.Read)
}

type permissionsDelete struct {
	Name string `arg:"" name:"user" help:"Who loses them."`
}

func (c *permissionsDelete) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodDelete, s.permission(c.Name), nil, "Shut %q out of vhost %q.", c.Name, s.vhost())
}
