package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/warren/warren/server/api/model"
)

type usersCmd struct {
	List     usersList     `cmd:"" default:"1" aliases:"ls" help:"List users (the default)."`
	Add      usersAdd      `cmd:"" aliases:"create" secret:"and the password from a prompt, --new-password-file or WARREN_NEW_PASSWORD" help:"Add a user."`
	Password usersPassword `cmd:"" aliases:"passwd" secret:"and the password from a prompt, --new-password-file or WARREN_NEW_PASSWORD" help:"Change a user's password."`
	Tags     usersTags     `cmd:"" help:"Replace a user's tags."`
	Delete   usersDelete   `cmd:"" aliases:"rm,remove" help:"Delete a user, and close their connections."`
	remote
}

func (*usersCmd) Help() string {
	return `An application needs permissions, and no tag. The tags management, policymaker, monitoring and administrator open the UI and the API.

	warren users add alice --tags administrator
	warren users add shop --new-password-file /run/secrets/shop
	warren users password alice`
}

type usersList struct{}

// Run leaves the password hashes out, from the JSON too.
func (usersList) Run(ctx context.Context, s *session) error {
	return list(ctx, s, plain("users?columns=name,tags,limits"), row{"NAME", "TAGS"}, func(u model.User) row {
		return row{u.Name, strings.Join(u.Tags, ",")}
	})
}

type newPassword struct {
	NewPasswordFile string `placeholder:"FILE" help:"The new password, or - for the standard input; without it, WARREN_NEW_PASSWORD or a prompt."`

	// As rabbitmqctl has it: on the command line, or else piped.
	typed   *string
	orStdin bool
}

func (n newPassword) read(ctx context.Context, stdio console) (password string, err error) {
	from := passwordSource{n.NewPasswordFile, "--new-password-file", "WARREN_NEW_PASSWORD", []string{"New password", "Again"}}
	if _, typing := stdio.terminal(); n.orStdin && !typing {
		from.file = "-"
	}
	if !override(&password, n.typed) {
		password, err = stdio.password(ctx, from)
	}
	if err == nil && password == "" {
		return "", errors.New("a password cannot be empty")
	}
	return password, err
}

var errUserExists = errors.New("already exists")

type usersAdd struct {
	Name string   `arg:"" help:"The user."`
	Tags []string `aliases:"tag" placeholder:"TAG" help:"Any of management, policymaker, monitoring and administrator."`
	newPassword
}

func (c *usersAdd) Run(ctx context.Context, s *session) error {
	r := named("user", c.Name)
	if err := s.get(ctx, r, nil); err == nil {
		return fmt.Errorf("the user %q %w: change it with warren users password or warren users tags", c.Name, errUserExists)
	} else if !isMissing(err) {
		return err
	}
	password, err := c.read(ctx, s.console)
	if err != nil {
		return err
	}
	body := model.User{Name: c.Name, Password: password, Tags: c.Tags}
	return s.change(ctx, http.MethodPut, r, body, "Added the user %q. Let them into a vhost with warren permissions set.", c.Name)
}

type usersPassword struct {
	Name string `arg:"" help:"The user."`
	newPassword
}

func (c *usersPassword) Run(ctx context.Context, s *session) error {
	r := named("user", c.Name)
	if err := s.get(ctx, r, nil); err != nil {
		return err
	}
	password, err := c.read(ctx, s.console)
	if err != nil {
		return err
	}
	// Read after the prompt, so that tags revoked meanwhile are not put back.
	var user model.User
	if err := s.get(ctx, r, &user); err != nil {
		return err
	}
	return s.change(ctx, http.MethodPut, r, model.User{Name: c.Name, Password: password, Tags: user.Tags, Limits: user.Limits}, "Changed the password of %q.", c.Name)
}

type usersTags struct {
	Name string   `arg:"" help:"The user."`
	Tags []string `arg:"" optional:"" help:"The new tags; none takes all away."`
}

func (c *usersTags) Run(ctx context.Context, s *session) error {
	r := named("user", c.Name)
	var user model.User
	if err := s.get(ctx, r, &user); err != nil {
		return err
	}
	// The hash goes back with the tags: a request without it clears the password.
	user.Tags = words(c.Tags...)
	return s.change(ctx, http.MethodPut, r, user, "The tags of %q are now [%s].", c.Name, strings.Join(user.Tags, ", "))
}

type usersDelete struct {
	Name string `arg:"" help:"The user."`
}

func (c *usersDelete) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodDelete, named("user", c.Name), nil, "Deleted the user %q.", c.Name)
}
