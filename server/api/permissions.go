package api

import (
	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

var (
	permissionFields      = []string{"configure", "write", "read"}
	topicPermissionFields = []string{"exchange", "write", "read"}
)

func viewPermission(p auth.Permission) model.Permission { return model.Permission(p) }

func viewTopicPermission(p auth.TopicPermission) model.TopicPermission {
	return model.TopicPermission(p)
}

// permissions returns those that the path selects.
func (c *call) permissions() []auth.Permission {
	all, _ := c.broker.Users().Permissions()
	return filtered(all, func(p auth.Permission) bool { return c.selects("vhost", p.VHost) && c.selects("user", p.User) })
}

// topicPermissions returns those that the path selects.
func (c *call) topicPermissions() []auth.TopicPermission {
	_, all := c.broker.Users().Permissions()
	return filtered(all, func(p auth.TopicPermission) bool {
		return c.selects("vhost", p.VHost) && c.selects("user", p.User) && c.selects("exchange", p.Exchange)
	})
}

func listPermissions(c *call) error {
	if err := c.needUser(); err != nil {
		return err
	}
	return listBy(c, mapped(c.permissions(), viewPermission), func(p model.Permission) string {
		if c.param("user") != "" {
			return p.VHost
		}
		return p.User
	})
}

func getPermission(c *call) error { return replyFirst(c, mapped(c.permissions(), viewPermission)) }

func putPermission(c *call) error {
	given, err := body[model.Permission](c, permissionFields...)
	if err != nil {
		return err
	}
	given.User, given.VHost = c.param("user"), c.param("vhost")
	created := !c.broker.Users().Admits(given.User, given.VHost)
	return c.stored(created, c.put(vhost.Definitions{Permissions: []auth.Permission{auth.Permission(given)}}))
}

func deletePermission(c *call) error {
	found := c.permissions()
	return c.remove(len(found), vhost.Definitions{Permissions: found})
}

func listTopicPermissions(c *call) error {
	if err := c.needUser(); err != nil {
		return err
	}
	return list(c, mapped(c.topicPermissions(), viewTopicPermission))
}

func getTopicPermissions(c *call) error {
	if len(c.topicPermissions()) == 0 {
		return errNotFound
	}
	return listTopicPermissions(c)
}

func putTopicPermission(c *call) error {
	given, err := body[model.TopicPermission](c, topicPermissionFields...)
	if err != nil {
		return err
	}
	given.User, given.VHost = c.param("user"), c.param("vhost")
	created := len(c.topicPermissions()) == 0
	return c.stored(created, c.put(vhost.Definitions{TopicPermissions: []auth.TopicPermission{auth.TopicPermission(given)}}))
}

func deleteTopicPermissions(c *call) error {
	found := c.topicPermissions()
	return c.remove(len(found), vhost.Definitions{TopicPermissions: found})
}
