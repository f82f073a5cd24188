package main

import (
	"context"
	"errors"
	"strings"
)

type ctlCredentials struct {
	Username string  `arg:""`
	Password *string `arg:"" optional:"" help:"Without it, a prompt or the standard input."`
}

func (c *ctlCredentials) newPassword() newPassword {
	return newPassword{typed: c.Password, orStdin: true}
}

type ctlAddUser struct{ ctlCredentials }

func (c *ctlAddUser) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Adding user "%s" ...`, c.Username)
	return (&usersAdd{Name: c.Username, newPassword: c.newPassword()}).Run(ctx, s.session)
}

type ctlChangePassword struct{ ctlCredentials }

func (c *ctlChangePassword) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Changing password for user "%s" ...`, c.Username)
	return (&usersPassword{Name: c.Username, newPassword: c.newPassword()}).Run(ctx, s.session)
}

type ctlSetUserTags struct{ usersTags }

func (c *ctlSetUserTags) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Setting tags for user "%s" to [%s] ...`, c.Name, strings.Join(c.Tags, ", "))
	return c.usersTags.Run(ctx, s.session)
}

type ctlDeleteUser struct{ usersDelete }

func (c *ctlDeleteUser) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Deleting user "%s" ...`, c.Name)
	return unlessMissing(c.usersDelete.Run(ctx, s.session))
}

type ctlAddVHost struct{ vhostsAdd }

func (c *ctlAddVHost) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Adding vhost "%s" ...`, c.Name)
	return c.vhostsAdd.Run(ctx, s.session)
}

type ctlDeleteVHost struct {
	Name string `arg:""`
}

func (c *ctlDeleteVHost) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Deleting vhost "%s" ...`, c.Name)
	return (&vhostsDelete{Name: c.Name, Force: true}).Run(ctx, s.session)
}

type ctlSetPermissions struct {
	Username  string `arg:""`
	Configure string `arg:""`
	Write     string `arg:""`
	Read      string `arg:""`
}

func (c *ctlSetPermissions) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Setting permissions for user "%s" in vhost "%s" ...`, c.Username, s.vhost())
	return (&permissionsSet{Name: c.Username, Configure: &c.Configure, Write: &c.Write, Read: &c.Read}).Run(ctx, s.session)
}

type ctlClearPermissions struct{ permissionsDelete }

func (c *ctlClearPermissions) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Clearing permissions for user "%s" in vhost "%s" ...`, c.Name, s.vhost())
	if err := errors.Join(s.get(ctx, named("user", c.Name), nil), s.get(ctx, named("vhost", s.vhost()), nil)); err != nil {
		return err
	}
	return unlessMissing(c.permissionsDelete.Run(ctx, s.session))
}

type ctlSetPolicy struct{ policiesSet }

func (c *ctlSetPolicy) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Setting policy "%s" for pattern "%s" to "%s" with priority "%d" for vhost "%s" ...`, c.Name, c.Pattern, c.Definition, c.Priority, s.vhost())
	return c.policiesSet.Run(ctx, s.session)
}

type ctlClearPolicy struct{ policiesDelete }

func (c *ctlClearPolicy) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Clearing policy "%s" on vhost "%s" ...`, c.Name, s.vhost())
	return c.policiesDelete.Run(ctx, s.session)
}

type ctlPurgeQueue struct{ queuesPurge }

func (c *ctlPurgeQueue) Run(ctx context.Context, s ctlSession) error {
	s.inform("Purging queue '%s' in vhost '%s' ...", c.Name, s.vhost())
	return c.queuesPurge.Run(ctx, s.session)
}

type ctlImportDefinitions struct{ definitionsImport }

func (c *ctlImportDefinitions) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Importing definitions in JSON from a file at "%s" ...`, c.File)
	s.chosenVHost = "" // the file names its vhosts
	return c.definitionsImport.Run(ctx, s.session)
}
