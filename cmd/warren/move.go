package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/warren/warren/server/api/model"
)

type moveCmd struct {
	Queue    string   `arg:"" help:"The queue that has the messages."`
	ID       []string `xor:"which" required:"" placeholder:"ID" help:"These messages, as peek names them."`
	All      bool     `xor:"which" required:"" help:"All that no consumer holds."`
	To       string   `xor:"where" required:"" placeholder:"QUEUE" help:"Move them to this queue."`
	ToOrigin bool     `xor:"where" required:"" help:"Move each to the queue that dead-lettered it."`
	Delete   bool     `xor:"where" required:"" help:"Delete them."`
	inVHost
}

func (*moveCmd) Help() string {
	return `Give --id or --all, and one of --to, --to-origin and --delete. It fails if a chosen message stays behind.

	warren move orders.dead --all --to-origin
	warren move orders --id ID --to parked`
}

func (c *moveCmd) Run(ctx context.Context, s *session) error {
	if c.To != "" {
		if err := s.get(ctx, s.queue(c.To), nil); err != nil {
			return err
		}
	}
	ids := slices.Compact(slices.Sorted(slices.Values(c.ID)))
	order := model.Move{IDs: ids, All: c.All, To: c.To, ToOrigin: c.ToOrigin, Delete: c.Delete}
	var done model.Moved
	if err := s.call(ctx, http.MethodPost, s.queue(c.Queue).at("/move").beyondRabbitMQ(), order, &done); err != nil {
		return err
	}
	verb := "Moved"
	if c.Delete {
		verb = "Deleted"
	}
	err := s.result(done, "%s %s.", verb, count(done.Moved, "message"))
	switch {
	case done.NoOrigin > 0:
		return fmt.Errorf("%s stayed, having no origin to go back to: name a queue with --to", count(done.NoOrigin, "message"))
	case done.Moved < len(ids):
		return fmt.Errorf("%d of the chosen had left the queue, or were with a consumer: see warren peek", len(ids)-done.Moved)
	}
	return err
}
