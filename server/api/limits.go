package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// limitSets groups limits that are in the order of [vhost.Broker.Limits].
func limitSets(limits []vhost.Limit) (sets []model.LimitSet) {
	for i, l := range limits {
		if i == 0 || l.VHost != limits[i-1].VHost || l.User != limits[i-1].User {
			sets = append(sets, model.LimitSet{VHost: l.VHost, User: l.User, Value: model.Limits{}})
		}
		sets[len(sets)-1].Value[l.Name] = model.Int(l.Value)
	}
	return sets
}

func appendLimits(limits []vhost.Limit, set model.LimitSet) []vhost.Limit {
	for _, name := range slices.Sorted(maps.Keys(set.Value)) {
		limits = append(limits, vhost.Limit{VHost: set.VHost, User: set.User, Name: name, Value: int64(set.Value[name])})
	}
	return limits
}

func (c *call) vhostLimits() []vhost.Limit {
	return filtered(c.broker.Limits(), func(l vhost.Limit) bool { return l.VHost != "" && c.selects("vhost", l.VHost) && c.sees(l.VHost) })
}

func (c *call) replyLimits(limits []vhost.Limit) error {
	return listBy(c, limitSets(limits), func(set model.LimitSet) string { return cmp.Or(set.VHost, set.User) })
}

func listVHostLimits(c *call) error { return c.replyLimits(c.vhostLimits()) }

func listUserLimits(c *call) error {
	mayRead := func(user string) bool { return user == c.user.Name || c.user.Is(auth.Monitoring) }
	if !mayRead(cmp.Or(c.param("user"), c.user.Name)) {
		return needTag(c.user, auth.Monitoring)
	}
	if err := c.needUser(); err != nil {
		return err
	}
	return c.replyLimits(filtered(c.broker.Limits(), func(l vhost.Limit) bool {
		return l.User != "" && c.selects("user", l.User) && mayRead(l.User)
	}))
}

// limit returns the limit of the path, with a value.
func (c *call) limit(value model.Int) vhost.Definitions {
	return vhost.Definitions{Limits: []vhost.Limit{{VHost: c.param("vhost"), User: c.param("user"), Name: c.param("name"), Value: int64(value)}}}
}

func putLimit(c *call) error {
	given, err := body[model.LimitValue](c, "value")
	if err = cmp.Or(c.needUser(), err); err != nil {
		return err
	}
	return c.done(c.put(c.limit(given.Value)))
}

func deleteLimit(c *call) error {
	if err := c.needUser(); err != nil {
		return err
	}
	return c.done(c.delete(c.limit(0)))
}
