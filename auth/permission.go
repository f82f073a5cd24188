package auth

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/internal/pattern"
)

// Right is a kind of access to a queue or an exchange.
type Right uint8

// The rights.
const (
	Configure Right = iota
	Write
	Read
)

func (r Right) String() string { return [...]string{"configure", "write", "read"}[r] }

// Permission admits a user to a vhost, with a pattern of names for each right.
type Permission struct {
	User, VHost            string
	Configure, Write, Read string
}

// TopicPermission limits the routing keys that a user may publish with (Write)
// and bind with (Read) on one topic exchange. The patterns may hold {username}
// and {vhost}.
type TopicPermission struct {
	User, VHost, Exchange string
	Write, Read           string
}

type grant struct {
	Permission
	patterns []*pattern.Pattern // by Right
}

// compile returns patterns by Right. An empty one is nil, and matches nothing.
func compile(sources ...string) ([]*pattern.Pattern, error) {
	patterns := make([]*pattern.Pattern, len(sources))
	for right, source := range sources {
		var err error
		if source == "" {
			continue
		}
		if patterns[right], err = pattern.Compile(source); err != nil {
			return make([]*pattern.Pattern, len(sources)), fmt.Errorf("%v: %w", Right(right), err)
		}
	}
	return patterns, nil
}

// Check returns an error that names the pattern that is not valid, if any.
func (p Permission) Check() error {
	_, err := compile(p.Configure, p.Write, p.Read)
	return err
}

func (p TopicPermission) compile() ([]*pattern.Pattern, error) {
	expand := strings.NewReplacer("{username}", pattern.Quote(p.User), "{vhost}", pattern.Quote(p.VHost))
	return compile("", expand.Replace(p.Write), expand.Replace(p.Read))
}

// Check returns an error that names the pattern that is not valid, if any.
func (p TopicPermission) Check() error {
	_, err := p.compile()
	return err
}

type topicGrant struct {
	TopicPermission
	patterns []*pattern.Pattern // by Right
}

// PutPermission sets a permission. One that fails its check allows nothing.
func (d *Directory) PutPermission(p Permission) {
	patterns, _ := compile(p.Configure, p.Write, p.Read)
	d.change(p.User, func(a *account) { a.grants[p.VHost] = &grant{p, patterns} })
}

// DeletePermission shuts a user out of a vhost.
func (d *Directory) DeletePermission(user, vhost string) {
	d.change(user, func(a *account) { delete(a.grants, vhost) })
}

// PutTopicPermission sets a topic permission. One that fails its check allows nothing.
func (d *Directory) PutTopicPermission(p TopicPermission) {
	patterns, _ := p.compile()
	d.change(p.User, func(a *account) { a.topics[topicScope{p.VHost, p.Exchange}] = topicGrant{p, patterns} })
}

// DeleteTopicPermission lifts the limits on one exchange.
func (d *Directory) DeleteTopicPermission(user, vhost, exchange string) {
	d.change(user, func(a *account) { delete(a.topics, topicScope{vhost, exchange}) })
}

func (d *Directory) grant(user, vhost string) *grant {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if a := d.accounts[user]; a != nil {
		return a.grants[vhost]
	}
	return nil
}

// Admits reports whether the user has a permission in the vhost, even an empty one.
func (d *Directory) Admits(user, vhost string) bool { return d.grant(user, vhost) != nil }

// Allows reports whether the user has a right to the queue or exchange of that name.
func (d *Directory) Allows(user, vhost string, right Right, name string) bool {
	g := d.grant(user, vhost)
	return g != nil && g.patterns[right].Matches(name)
}

// TopicPattern returns what routing keys must match, if a topic permission says so.
func (d *Directory) TopicPattern(user, vhost, exchange string, right Right) (keys *pattern.Pattern, limited bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if a := d.accounts[user]; a != nil {
		if g, ok := a.topics[topicScope{vhost, exchange}]; ok {
			return g.patterns[right], true
		}
	}
	return nil, false
}

// Permissions returns all permissions of both kinds, by user and vhost.
func (d *Directory) Permissions() (all []Permission, topics []TopicPermission) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, a := range d.accounts {
		for _, g := range a.grants {
			all = append(all, g.Permission)
		}
		for _, g := range a.topics {
			topics = append(topics, g.TopicPermission)
		}
	}
	slices.SortFunc(all, func(a, b Permission) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.VHost, b.VHost)) })
	slices.SortFunc(topics, func(a, b TopicPermission) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Exchange, b.Exchange))
	})
	return all, topics
}
