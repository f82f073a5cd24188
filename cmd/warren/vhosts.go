package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/server/api/model"
)

type vhostsCmd struct {
	List   vhostsList   `cmd:"" default:"1" aliases:"ls" help:"List vhosts (the default)."`
	Add    vhostsAdd    `cmd:"" aliases:"create,declare" help:"Add a vhost, or change the settings given."`
	Delete vhostsDelete `cmd:"" aliases:"rm,remove" help:"Delete a vhost, with all that is in it."`
	remote
}

func (*vhostsCmd) Help() string {
	return `Example:

	warren vhosts add shop --default-queue-type quorum
	warren permissions set alice -p shop --all`
}

type vhostsList struct{}

func (vhostsList) Run(ctx context.Context, s *session) error {
	return list(ctx, s, plain("vhosts"), row{"NAME", "MESSAGES", "DEFAULT QUEUE TYPE", "DESCRIPTION"}, func(v model.VHost) row {
		return row{v.Name, v.Messages, v.DefaultQueueType, v.Description}
	})
}

type vhostsAdd struct {
	Name             string   `arg:"" help:"The vhost."`
	Description      *string  `placeholder:"TEXT" help:"What it is for."`
	DefaultQueueType string   `placeholder:"TYPE" help:"For queues declared without one."`
	Tags             []string `placeholder:"TAG" help:"Labels of your own."`
}

func (c *vhostsAdd) Run(ctx context.Context, s *session) error {
	r := named("vhost", c.Name)
	var body model.VHostMetadata
	if err := unlessMissing(s.get(ctx, r, &body)); err != nil {
		return err
	}
	override(&body.Description, c.Description)
	body.DefaultQueueType = c.DefaultQueueType // the API keeps it if it is empty
	if c.Tags != nil {
		body.Tags = c.Tags
	}
	return s.change(ctx, http.MethodPut, r, body, "The vhost %q is ready. Let users in with warren permissions set.", c.Name)
}

type vhostsDelete struct {
	Name  string `arg:"" help:"The vhost."`
	Force bool   `short:"f" help:"Delete it even if it has queues."`
}

func (c *vhostsDelete) Run(ctx context.Context, s *session) error {
	r := named("vhost", c.Name)
	if !c.Force {
		var queues []struct{}
		if err := s.get(ctx, resource{client.Path("queues", c.Name) + "?columns=name", r.missing}, &queues); err != nil {
			return err
		}
		if len(queues) > 0 {
			return fmt.Errorf("the vhost %q has %s: add --force to delete it anyway", c.Name, count(len(queues), "queue"))
		}
	}
	return s.change(ctx, http.MethodDelete, r, nil, "Deleted the vhost %q.", c.Name)
}
