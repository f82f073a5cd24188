package api

import (
	"errors"
	"regexp"

	"github.com/warren/warren/vhost"
)

// edit makes a change while no other is made, and has the shovels follow it.
func (a *API) edit(change func() error) error {
	defer a.config.Shovels.Refresh()
	a.editing.Lock()
	defer a.editing.Unlock()
	return change()
}

// putAll adds definitions, all or none.
func (a *API) putAll(d vhost.Definitions) error {
	return a.edit(func() error { return a.broker.Import(d, a.config.GuestIsOpen) })
}

var entryName = regexp.MustCompile(`(?s)^\w+\[\d+\] '.*?': `)

// put adds the one definition of a request, so its error need not name an entry.
func (a *API) put(d vhost.Definitions) error {
	err := a.putAll(d)
	if errors.Is(err, vhost.ErrInvalid) {
		return badRequest("%s", entryName.ReplaceAllString(err.Error(), ""))
	}
	return err
}

func (a *API) delete(d vhost.Definitions) error {
	return a.edit(func() error {
		err := a.broker.Delete(d)
		for _, u := range d.Users {
			a.cookies.forget(u.Name) // or a user made again with the same hash would find them
		}
		return err
	})
}

// remove answers a DELETE of definitions, of which count were found.
func (c *call) remove(count int, d vhost.Definitions) error {
	if count == 0 {
		return errNotFound
	}
	return c.done(c.delete(d))
}
