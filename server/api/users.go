package api

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

func viewUsers(users []auth.User, limits []vhost.Limit) []model.User {
	byUser := map[string]model.Limits{}
	for _, set := range limitSets(limits) {
		byUser[set.User] = set.Value
	}
	return mapped(users, func(u auth.User) model.User {
		if byUser[u.Name] == nil {
			byUser[u.Name] = model.Limits{}
		}
		return model.User{
			Name: u.Name, Tags: u.Tags, Limits: byUser[u.Name],
			PasswordHash: base64.StdEncoding.EncodeToString(u.Password.Bytes), HashingAlgorithm: string(cmp.Or(u.Password.Algorithm, auth.SHA256)),
		}
	})
}

// hashing says how to hash a plain password, and how to take a hash that names no algorithm.
type hashing struct{ fresh, unnamed auth.Algorithm }

// addUser adds a user and its limits to d. It may take long, to hash a password.
func addUser(d *vhost.Definitions, given model.User, h hashing) error {
	switch {
	case given.Tags == nil:
		return badRequest("tags: it is missing")
	case given.Password != "" && given.PasswordHash != "":
		return badRequest("password: give either it or password_hash")
	}
	hash, err := base64.StdEncoding.DecodeString(strings.TrimSpace(given.PasswordHash))
	if err != nil {
		return badRequest("password_hash: it is not base64")
	}
	user := auth.User{Name: given.Name, Tags: given.Tags}
	user.Password = auth.PasswordHash{Algorithm: cmp.Or(auth.Algorithm(given.HashingAlgorithm), h.unnamed), Bytes: hash}
	if given.Password != "" {
		user.Password = auth.HashPassword(h.fresh, given.Password)
	}
	d.Users = append(d.Users, user)
	d.Limits = appendLimits(d.Limits, model.LimitSet{User: given.Name, Value: given.Limits})
	return nil
}

// users returns the user of the path, or all.
func (c *call) users() []auth.User {
	return filtered(c.broker.Users().Users(), func(u auth.User) bool { return c.selects("user", u.Name) })
}

// needUser fails if the path names a user that does not exist.
func (c *call) needUser() error {
	if _, ok := c.broker.Users().User(c.param("user")); !ok && c.param("user") != "" {
		return errNotFound
	}
	return nil
}

func listUsers(c *call) error { return list(c, viewUsers(c.users(), c.broker.Limits())) }

func getUser(c *call) error { return replyFirst(c, viewUsers(c.users(), c.broker.Limits())) }

func listUsersWithoutPermissions(c *call) error {
	admitted := map[string]bool{}
	for _, p := range c.permissions() {
		admitted[p.User] = true
	}
	return list(c, viewUsers(filtered(c.users(), func(u auth.User) bool { return !admitted[u.Name] }), c.broker.Limits()))
}

func putUser(c *call) error {
	given, err := body[model.User](c)
	if err != nil {
		return err
	}
	given.Name = c.param("user")
	var d vhost.Definitions
	if err := addUser(&d, given, hashing{c.config.PasswordHashing, auth.SHA256}); err != nil {
		return err
	}
	created := c.needUser() != nil
	return c.stored(created, c.put(d))
}

func deleteUser(c *call) error {
	found := c.users()
	return c.remove(len(found), vhost.Definitions{Users: found})
}

func deleteUsers(c *call) error {
	given, err := body[model.UserNames](c, "users")
	if err != nil {
		return err
	}
	var d vhost.Definitions
	for _, name := range given.Users {
		if user, ok := c.broker.Users().User(name); ok {
			d.Users = append(d.Users, user)
		}
	}
	return c.done(c.delete(d))
}
