package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/server/api/model"
)

type queuesCmd struct {
	List    queuesList    `cmd:"" default:"1" aliases:"ls" help:"List queues (the default)."`
	Show    queuesShow    `cmd:"" help:"Show one queue."`
	Declare queuesDeclare `cmd:"" aliases:"add,create" help:"Declare a durable queue."`
	Purge   queuesPurge   `cmd:"" help:"Delete a queue's ready messages."`
	Delete  queuesDelete  `cmd:"" aliases:"rm,remove" help:"Delete a queue."`
	inVHost
}

func (*queuesCmd) Help() string {
	return `Examples:

	warren queues
	warren queues declare orders --type quorum --arg x-max-length=100000
	warren queues show orders --json`
}

func (s *session) queue(name string) resource { return s.object("queues", "queue", name) }

type queuesList struct{}

func (queuesList) Run(ctx context.Context, s *session) error {
	return list(ctx, s, s.all("queues"), row{"VHOST", "NAME", "TYPE", "READY", "UNACKED", "CONSUMERS", "OLDEST"}, func(q model.Queue) row {
		return row{q.VHost, q.Name, q.Type, q.MessagesReady, q.MessagesUnacked, q.Consumers, oldest(q)}
	})
}

func oldest(q model.Queue) string {
	if q.Messages == 0 || q.Partition != nil {
		return ""
	}
	return age(q.OldestMessageAgeMS).String()
}

type queuesShow struct {
	Name string `arg:"" help:"The queue."`
}

func (c *queuesShow) Run(ctx context.Context, s *session) error {
	return show(ctx, s, s.queue(c.Name), func(q model.Queue) error {
		rows := []row{
			{"Queue", fmt.Sprintf("%s in vhost %s", q.Name, q.VHost)},
			{"Type", q.Type + ", " + features(q.Durable, q.AutoDelete, model.Bool(q.Exclusive), "exclusive")},
			{"Arguments", inline(q.Arguments)},
			{"Policy", q.Policy},
		}
		if p := q.Partition; p != nil {
			return s.columns(append(rows,
				row{"Partition", fmt.Sprintf("%d of the stream %s", p.Partition, p.Stream)},
				row{"Holds", count(p.Messages, "message") + ", " + size(p.Bytes)},
				row{"Offsets", fmt.Sprintf("first %d, next %d", p.FirstOffset, p.NextOffset)},
				row{"Keeps", keeps(*q.Retention)},
				row{"Consumers", q.Consumers})...)
		}
		return s.columns(append(rows,
			row{"Messages", fmt.Sprintf("%d ready, %d unacked, %d delayed", q.MessagesReady, q.MessagesUnacked, q.MessagesDelayed)},
			row{"Oldest", oldest(q)},
			row{"Consumers", q.Consumers},
			row{"Dead-lettered", reasons(q.DeadLettered)},
			row{"Discarded", reasons(q.Discarded)})...)
	})
}

func reasons(r model.Deaths) string {
	return fmt.Sprintf("%d rejected, %d expired, %d over the length limit, %d over the delivery limit, %d damaged", r.Rejected, r.Expired, r.MaxLen, r.DeliveryLimit, r.Damaged)
}

// features names the flags of a queue or an exchange, which differ in the third.
func features(durable, autoDelete, third model.Bool, thirdName string) string {
	text := "transient"
	if durable {
		text = "durable"
	}
	if autoDelete {
		text += ", auto-delete"
	}
	if third {
		text += ", " + thirdName
	}
	return text
}

// declaration is what queues and exchanges are both declared with.
type declaration struct {
	Durable    bool  `default:"true" negatable:"" help:"Keep it across restarts (the default)."`
	AutoDelete bool  `help:"Delete it once it is no longer used."`
	Arg        pairs `placeholder:"NAME=VALUE" mapsep:"none" help:"An argument; JSON, or else text."`
}

type queuesDeclare struct {
	Name string `arg:"" help:"The queue."`
	Type string `placeholder:"TYPE" help:"One of classic, quorum and stream; the vhost has a default."`
	declaration
}

func (c *queuesDeclare) Run(ctx context.Context, s *session) error {
	arguments, err := c.Arg.table()
	if err != nil {
		return err
	}
	if c.Type != "" {
		arguments = arguments.With("x-queue-type", field.String(c.Type))
	}
	body := model.QueueDefinition{Name: c.Name, Durable: model.Bool(c.Durable), AutoDelete: model.Bool(c.AutoDelete), Arguments: arguments}
	return s.put(ctx, s.queue(c.Name), body, "Declared the queue %q.", c.Name)
}

type queuesPurge struct {
	Name string `arg:"" help:"The queue."`
}

func (c *queuesPurge) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodDelete, s.queue(c.Name).at("/contents"), nil, "Purged the queue %q.", c.Name)
}

type queuesDelete struct {
	Name  string `arg:"" help:"The queue."`
	Force bool   `short:"f" help:"Delete it even if it has messages or consumers."`
}

func errHolds(kind, name string, messages int64) error {
	return fmt.Errorf("the %s %q holds %s: add --force to delete it anyway", kind, name, count(messages, "message"))
}

func (c *queuesDelete) Run(ctx context.Context, s *session) error {
	r := s.queue(c.Name)
	if !c.Force {
		var q model.Queue // if-empty counts ready messages only
		if err := s.get(ctx, r, &q); err != nil {
			return err
		}
		if q.Messages > 0 {
			return errHolds("queue", c.Name, q.Messages)
		}
		r = r.at("?if-empty=true&if-unused=true")
	}
	return adviseForce(s.change(ctx, http.MethodDelete, r, nil, "Deleted the queue %q.", c.Name), c.Force)
}
