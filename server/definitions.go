package server

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api"
	"github.com/warren/warren/vhost"
)

// FirstUser is a user that a new data directory starts with. Its patterns are its
// permission in the first vhost.
type FirstUser struct {
	Name, Password         string
	Tags                   []string
	Configure, Write, Read string
	LoopbackOnly           bool
}

// Guest returns the administrator guest, password guest, who signs in from this
// host only.
func Guest() FirstUser {
	return FirstUser{Name: auth.Guest, Password: auth.Guest, Tags: []string{auth.Administrator}, Configure: ".*", Write: ".*", Read: ".*", LoopbackOnly: true}
}

// guestIsOpen reports whether the operator has asked for guest, password guest, from anywhere.
func (c *Config) guestIsOpen() bool {
	return slices.ContainsFunc(c.FirstUsers, func(u FirstUser) bool {
		return u.Name == auth.Guest && u.Password == auth.Guest && !u.LoopbackOnly
	})
}

// firstDefinitions returns all that a new data directory starts with, so that a
// start that fails leaves it new.
func (c *Config) firstDefinitions(loaded vhost.Definitions) vhost.Definitions {
	d := loaded
	if !slices.ContainsFunc(d.VHosts, func(v vhost.VHostDef) bool { return v.Name == c.FirstVHost }) {
		d.VHosts = append(d.VHosts, vhost.VHostDef{Name: c.FirstVHost, Description: "Default virtual host", DefaultQueueType: c.DefaultQueueType})
	}
	if c.Definitions != "" {
		for i := range d.Users {
			d.Users[i].ConfineIfGuest(c.guestIsOpen())
		}
		return d
	}
	for _, u := range c.FirstUsers {
		hashing := c.PasswordHashing
		if u.Password == auth.Guest { // everyone knows it, so a slow hash would protect nothing
			hashing = auth.SHA256
		}
		d.Users = append(d.Users, auth.User{Name: u.Name, Password: auth.HashPassword(hashing, u.Password), Tags: u.Tags, LoopbackOnly: u.LoopbackOnly})
		d.Permissions = append(d.Permissions, auth.Permission{User: u.Name, VHost: c.FirstVHost, Configure: u.Configure, Write: u.Write, Read: u.Read})
	}
	return d
}

// loadDefinitions reads the configured definitions, if any, as one set.
func (c *Config) loadDefinitions() (all vhost.Definitions, err error) {
	paths, err := definitionFiles(c.Definitions)
	if err != nil {
		return all, err
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return all, err
		}
		d, err := api.ParseDefinitions(data, c.PasswordHashing)
		if err != nil {
			return all, fmt.Errorf("%s: %w", path, err)
		}
		all = joinDefinitions(all, d)
	}
	for i, v := range all.VHosts {
		all.VHosts[i].DefaultQueueType = cmp.Or(v.DefaultQueueType, c.DefaultQueueType)
	}
	return all, nil
}

// definitionFiles returns a file, or the JSON files of a directory by name.
func definitionFiles(path string) (paths []string, err error) {
	if path == "" {
		return nil, nil
	}
	if info, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("%w: correct --load-definitions, or its key in the file", err)
	} else if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".json") && name[0] != '.' {
			paths = append(paths, filepath.Join(path, name))
		}
	}
	if err == nil && paths == nil {
		err = fmt.Errorf("%s holds no .json file", path)
	}
	return paths, err
}

func joinDefinitions(a, b vhost.Definitions) vhost.Definitions {
	return vhost.Definitions{
		Users:            append(a.Users, b.Users...),
		VHosts:           append(a.VHosts, b.VHosts...),
		Permissions:      append(a.Permissions, b.Permissions...),
		TopicPermissions: append(a.TopicPermissions, b.TopicPermissions...),
		Limits:           append(a.Limits, b.Limits...),
		Parameters:       append(a.Parameters, b.Parameters...),
		Policies:         append(a.Policies, b.Policies...),
		Exchanges:        append(a.Exchanges, b.Exchanges...),
		Queues:           append(a.Queues, b.Queues...),
		Bindings:         append(a.Bindings, b.Bindings...),
	}
}
