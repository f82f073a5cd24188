package api

import (
	"slices"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// groupName stands for a group until its offsets are needed.
type groupName struct {
	vhost *vhost.VHost
	name  string
}

// groupGuard returns the check of whether the user may see a group: as over Kafka, unless it monitors.
func (c *call) groupGuard(v *vhost.VHost) func(group string) error {
	if c.user.Is(auth.Monitoring) {
		return func(string) error { return nil }
	}
	s, err := c.broker.Session(c.user.Name, v.Name())
	if err != nil {
		return func(string) error { return err }
	}
	return s.NeedGroup
}

func (c *call) groupNames(v *vhost.VHost) []groupName {
	guard := c.groupGuard(v)
	names := filtered(v.GroupNames(), func(name string) bool { return guard(name) == nil })
	return mapped(names, func(name string) groupName { return groupName{v, name} })
}

// group returns the group of the path.
func (c *call) group() (vhost.Group, error) {
	if err := c.groupGuard(c.vhost)(c.param("name")); err != nil {
		return vhost.Group{}, err
	}
	return c.vhost.Group(c.param("name"))
}

func (n groupName) read() vhost.Group {
	g, err := n.vhost.Group(n.name)
	if err != nil { // it has just gone
		g.Membership = vhost.NoMembers()
	}
	return g
}

func viewGroup(v *vhost.VHost, g vhost.Group) model.Group {
	view := model.Group{Name: g.Name, VHost: v.Name(), State: string(g.State), Assignor: g.Protocol, Members: len(g.Members)}
	view.Streams = slices.Compact(mapped(g.Offsets, func(o vhost.GroupOffset) string { return o.Topic }))
	for _, o := range g.Offsets {
		view.Lag += o.Lag
	}
	return view
}

func listGroups(c *call) error {
	return listing[groupName, model.Group]{
		sources: slices.Concat(mapped(c.vhosts(c.sees), c.groupNames)...),
		name:    func(n groupName) string { return n.name },
		view:    func(n groupName, _ window) model.Group { return viewGroup(n.vhost, n.read()) },
	}.reply(c)
}

// listReaders gives the groups of one stream, each with its lag in that alone.
func listReaders(c *call) error {
	t, err := c.topic()
	if err != nil {
		return err
	}
	var readers []model.Group
	for _, n := range c.groupNames(c.vhost) {
		g := n.read()
		if g.Offsets = filtered(g.Offsets, func(o vhost.GroupOffset) bool { return o.Topic == t.Name }); len(g.Offsets) > 0 {
			readers = append(readers, viewGroup(c.vhost, g))
		}
	}
	return list(c, readers)
}

func getGroup(c *call) error {
	g, err := c.group()
	if err != nil {
		return err
	}
	view, held, lag := viewGroup(c.vhost, g), map[string]int{}, map[string]int64{}
	for _, o := range g.Offsets {
		held[o.Member]++
		lag[o.Member] += o.Lag
	}
	view.MemberDetails = mapped(g.Members, func(m vhost.Member) model.Member {
		return model.Member{ID: m.ID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.Host, Partitions: held[m.ID], Lag: lag[m.ID]}
	})
	return reply(c, view)
}

func listGroupOffsets(c *call) error {
	g, err := c.group()
	if err != nil {
		return err
	}
	return list(c, mapped(g.Offsets, func(o vhost.GroupOffset) model.GroupOffset {
		view := model.GroupOffset{
			Stream: o.Topic, Partition: o.Partition, Queue: queueName(o.Stream), Offset: o.Offset, NextOffset: o.End, Lag: o.Lag, Member: o.Member,
		}
		if !o.CommittedAt.IsZero() {
			view.CommittedAt = o.CommittedAt.UnixMilli()
		}
		return view
	}))
}

func resetTarget(given model.Reset) (vhost.Target, error) {
	switch chosen := filtered([]bool{given.To != "", given.Offset != nil, given.Time != nil}, func(set bool) bool { return set }); {
	case len(chosen) != 1:
		return nil, badRequest("to: give exactly one of to, offset and time")
	case given.Offset != nil && *given.Offset < 0:
		return nil, badRequest("offset: expected 0 or more, got %d", *given.Offset)
	case given.Offset != nil:
		return vhost.ToOffset(int64(*given.Offset)), nil
	case given.Time != nil:
		return vhost.ToTime(time.UnixMilli(int64(*given.Time))), nil
	case given.To == "earliest":
		return vhost.ToEarliest(), nil
	case given.To == "latest":
		return vhost.ToLatest(), nil
	}
	return nil, badRequest("to: expected earliest or latest, got '%s'", given.To)
}

func resetGroup(c *call) error {
	s, given, err := sessionAndBody[model.Reset](c)
	if err != nil {
		return err
	}
	to, err := resetTarget(given)
	if err != nil {
		return err
	} else if given.Partitions != nil && len(given.Partitions) == 0 { // which would otherwise mean all
		return badRequest("partitions: name some, or leave the field out for all")
	}
	return c.done(s.ResetGroup(c.param("name"), vhost.Reset{Topic: given.Stream, Partitions: given.Partitions, To: to}))
}

func deleteGroup(c *call) error {
	s, err := c.session()
	if err == nil {
		err = s.DeleteGroup(c.param("name"))
	}
	return c.done(err)
}
