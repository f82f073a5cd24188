package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/warren/warren/server/api/model"
)

type groupsCmd struct {
	List   groupsList   `cmd:"" default:"1" aliases:"ls" help:"List groups with their lag (the default)."`
	Show   groupsShow   `cmd:"" help:"Show a group with its members and offsets."`
	Reset  groupsReset  `cmd:"" help:"Move a group that has no member to other offsets."`
	Delete groupsDelete `cmd:"" aliases:"rm,remove" help:"Delete a group that has no member, with its offsets."`
	inVHost
}

func (*groupsCmd) Help() string {
	return `Stop a group's consumers before you reset or delete it.

	warren groups show billing
	warren groups reset billing --since 2h
	warren groups reset billing --stream orders --partition 3 --offset 1200`
}

type groupsList struct{}

func (groupsList) Run(ctx context.Context, s *session) error {
	return list(ctx, s, s.all("groups").beyondRabbitMQ(), row{"VHOST", "NAME", "STATE", "MEMBERS", "LAG", "STREAMS"}, func(g model.Group) row {
		return row{g.VHost, g.Name, g.State, g.Members, g.Lag, strings.Join(g.Streams, ", ")}
	})
}

type groupName struct {
	Name string `arg:"" help:"The group."`
}

func (n groupName) in(s *session) resource {
	return s.object("groups", "group", n.Name).beyondRabbitMQ()
}

type groupsShow struct{ groupName }

func (c *groupsShow) Run(ctx context.Context, s *session) error {
	var all struct {
		Group   model.Group         `json:"group"`
		Offsets []model.GroupOffset `json:"offsets"`
	}
	g := &all.Group
	if err := inTurn(
		func() error { return s.get(ctx, c.in(s), g) },
		func() error { return s.get(ctx, c.in(s).at("/offsets"), &all.Offsets) },
	); err != nil {
		return err
	} else if s.asJSON {
		return writeJSON(s.out, all)
	}
	rows := []row{{"Group", fmt.Sprintf("%s in vhost %s", g.Name, g.VHost)}, {"State", g.State}, {"Lag", g.Lag}}
	for _, m := range g.MemberDetails {
		rows = append(rows, row{"Member", fmt.Sprintf("%s at %s: %s, lag %d", m.ID, m.Host, count(m.Partitions, "partition"), m.Lag)})
	}
	if err := s.columns(append(rows, row{})...); err != nil {
		return err
	}
	return table(s.printer, all.Offsets, offsetHeader, offsetRow)
}

var offsetHeader = row{"STREAM", "PARTITION", "OFFSET", "NEXT", "LAG", "MEMBER"}

func offsetRow(o model.GroupOffset) row {
	if o.Offset < 0 {
		return row{o.Stream, o.Partition, "", o.NextOffset, o.Lag, o.Member}
	}
	return row{o.Stream, o.Partition, o.Offset, o.NextOffset, o.Lag, o.Member}
}

type groupsReset struct {
	groupName
	To        string  `placeholder:"END" help:"To earliest or latest."`
	Offset    *int64  `placeholder:"N" help:"Or to this offset, or the nearest that each partition has."`
	Since     *moment `placeholder:"TIME" help:"Or to the first message since a time, such as 2026-05-01T09:00:00Z or 90m."`
	Stream    string  `placeholder:"NAME" help:"Only in this stream. That makes the group, if it is new."`
	Partition []int32 `placeholder:"N" help:"Only in these partitions of it."`
}

func (c *groupsReset) Validate() error {
	if len(slices.DeleteFunc([]bool{c.To != "", c.Offset != nil, c.Since != nil}, func(set bool) bool { return !set })) != 1 {
		return errors.New("give exactly one of --to, --offset and --since")
	} else if len(c.Partition) > 0 && c.Stream == "" {
		return errors.New("--partition needs --stream")
	}
	return nil
}

func (c *groupsReset) Run(ctx context.Context, s *session) error {
	body := model.Reset{To: c.To, Offset: (*model.Int)(c.Offset), Time: (*model.Int)(c.Since), Stream: c.Stream, Partitions: c.Partition}
	r := c.in(s).at("/reset")
	if c.Stream != "" {
		r.missing = nil // the broker says which stream or partition is missing
	}
	if err := s.change(ctx, http.MethodPost, r, body, "Reset the group %q.", c.Name); err != nil {
		return err
	}
	return list(ctx, s, c.in(s).at("/offsets"), offsetHeader, offsetRow)
}

type groupsDelete struct{ groupName }

func (c *groupsDelete) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodDelete, c.in(s), nil, "Deleted the group %q.", c.Name)
}
