// Package auth knows the users, their passwords and tags, and what each may do
// in each vhost. It stores nothing itself: its owner logs each change, then
// makes it here.
package auth

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// The tags that open the management API, each wider than Management.
const (
	Management    = "management"
	Policymaker   = "policymaker"
	Monitoring    = "monitoring"
	Administrator = "administrator"
	// Impersonator may publish under another's user-id.
	Impersonator = "impersonator"
)

// Guest is the name, and the password, that everyone knows.
const Guest = "guest"

// User is an account. Its values are never changed in place.
type User struct {
	Name     string
	Password PasswordHash
	Tags     []string
	// LoopbackOnly confines the user to the broker's host, unless [Directory.Confine] says otherwise.
	LoopbackOnly bool
}

// Is reports whether the user has a tag, or one that includes it.
func (u User) Is(tag string) bool {
	return slices.ContainsFunc(u.Tags, func(own string) bool {
		return own == tag || own == Administrator && tag != Impersonator ||
			tag == Management && (own == Policymaker || own == Monitoring)
	})
}

// ConfineIfGuest confines guest with the password guest, unless the operator has
// opened guest with that very password.
func (u *User) ConfineIfGuest(guestIsOpen bool) {
	u.LoopbackOnly = u.LoopbackOnly || !guestIsOpen && u.Name == Guest && u.Password.Matches(Guest)
}

// Directory is all users and permissions. It is safe for concurrent use.
type Directory struct {
	version  atomic.Uint64
	verifier *verifier

	mu       sync.RWMutex
	accounts map[string]*account
	confined map[string]bool // overrides User.LoopbackOnly
}

type account struct {
	User
	grants   map[string]*grant // by vhost
	topics   map[topicScope]topicGrant
	attempts *attempts
}

type topicScope struct{ vhost, exchange string }

// NewDirectory returns a directory with no users.
func NewDirectory() *Directory {
	return &Directory{accounts: map[string]*account{}, verifier: newVerifier()}
}

// Version changes whenever a decision might, so that callers can keep theirs.
func (d *Directory) Version() uint64 { return d.version.Load() }

func (d *Directory) change(user string, edit func(*account)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a := d.accounts[user]; a != nil {
		edit(a)
		d.version.Add(1)
	}
}

// PutUser adds a user, or replaces one and keeps its permissions.
func (d *Directory) PutUser(u User) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.accounts[u.Name] == nil {
		d.accounts[u.Name] = &account{grants: map[string]*grant{}, topics: map[topicScope]topicGrant{}, attempts: newAttempts()}
	}
	d.accounts[u.Name].User = u
	if u.Password.Algorithm == PBKDF2 {
		d.verifier.disguise.Store(true)
	}
	d.version.Add(1)
}

// DeleteUser removes a user with its permissions.
func (d *Directory) DeleteUser(name string) {
	d.change(name, func(*account) { delete(d.accounts, name) })
}

// ForgetVHost removes every permission in a vhost.
func (d *Directory) ForgetVHost(vhost string) {
	for _, u := range d.Users() {
		d.change(u.Name, func(a *account) {
			delete(a.grants, vhost)
			maps.DeleteFunc(a.topics, func(scope topicScope, _ topicGrant) bool { return scope.vhost == vhost })
		})
	}
}

// User returns the user of that name.
func (d *Directory) User(name string) (User, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if a := d.accounts[name]; a != nil {
		return a.User, true
	}
	return User{}, false
}

// Users returns all users, by name.
func (d *Directory) Users() []User {
	d.mu.RLock()
	defer d.mu.RUnlock()
	users := make([]User, 0, len(d.accounts))
	for _, a := range d.accounts {
		users = append(users, a.User)
	}
	slices.SortFunc(users, func(a, b User) int { return strings.Compare(a.Name, b.Name) })
	return users
}
