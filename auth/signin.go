package auth

import (
	"context"
	"errors"
	"maps"
)

// Why a sign-in fails.
var (
	ErrCredentials  = errors.New("wrong user name or password")
	ErrLoopbackOnly = errors.New("this user may sign in from the broker's own host only; create another user for remote access")
	ErrBusy         = errors.New("too many sign-ins are waiting; try again")
)

// Confine says of some names whether they sign in from loopback only, whatever
// their [User.LoopbackOnly] says.
func (d *Directory) Confine(names map[string]bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.confined = maps.Clone(names)
}

// SignIn checks a password, for a client that is on the broker's host or is not.
func (d *Directory) SignIn(ctx context.Context, name, password string, loopback bool) (User, error) {
	// The place comes first, or the refusal would tell a stranger that a guess was right.
	user, attempts, err := d.find(name, loopback)
	if errors.Is(err, ErrLoopbackOnly) {
		return User{}, err
	}
	if err := d.verifier.verify(ctx, attempts, name, user.Password, password); err != nil {
		return User{}, err
	}
	return d.Admit(name, loopback) // the user may have gone meanwhile
}

// Admit returns a user whose identity has been established in another way.
func (d *Directory) Admit(name string, loopback bool) (User, error) {
	user, _, err := d.find(name, loopback)
	return user, err
}

func (d *Directory) find(name string, loopback bool) (User, *attempts, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	a := d.accounts[name]
	confined, configured := d.confined[name]
	switch {
	case !loopback && (confined || !configured && a != nil && a.LoopbackOnly):
		return User{}, nil, ErrLoopbackOnly
	case a == nil:
		return User{}, nil, ErrCredentials
	}
	return a.User, a.attempts, nil
}
