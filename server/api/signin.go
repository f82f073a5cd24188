package api

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// signInTimeout bounds the wait for a turn to hash a password.
const signInTimeout = 10 * time.Second

var errSignIn = failure{http.StatusUnauthorized, notAuthenticated, "sign in with a user name and a password"}

func asOperator(*http.Request) (auth.User, error) {
	return auth.User{Name: vhost.Operator, Tags: []string{auth.Administrator}}, nil
}

// signedIn identifies a user by password, or else by cookie.
func (a *API) signedIn(r *http.Request) (auth.User, error) {
	if name, password, ok := r.BasicAuth(); ok {
		return a.checkPassword(r, name, password)
	}
	holder, ok := a.cookies.holder(r)
	if !ok {
		return auth.User{}, errSignIn
	}
	user, err := a.broker.Users().Admit(holder.Name, isLocal(r))
	if err == nil && !slices.Equal(user.Password.Bytes, holder.Password.Bytes) {
		return auth.User{}, errSignIn
	}
	return user, err
}

func (a *API) checkPassword(r *http.Request, name, password string) (auth.User, error) {
	ctx, cancel := context.WithTimeout(r.Context(), signInTimeout)
	defer cancel()
	return a.broker.Users().SignIn(ctx, name, password, isLocal(r))
}

var forwardingHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-Prefix", "X-Real-Ip"}

// isLocal reports whether a request began on this host. A local proxy, or a page
// whose name has been pointed at loopback, gives itself away in the headers.
func isLocal(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil || !peer.Addr().IsLoopback() || slices.ContainsFunc(forwardingHeaders, func(name string) bool { return r.Header[name] != nil }) {
		return false
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

func needTag(user auth.User, tag string) error {
	switch {
	case !user.Is(auth.Management):
		return notAuthorised("Not management user")
	case !user.Is(tag):
		return notAuthorised("Not %s user", tag)
	}
	return nil
}

func signIn(c *call) error {
	const maxCredentials = 16 << 10
	given, err := bodyUpTo[model.Credentials](c, maxCredentials, "username", "password")
	if err != nil {
		return err
	}
	c.claimed = given.Username
	if c.user, err = c.checkPassword(c.r, given.Username, given.Password); err != nil {
		return err
	}
	if err := needTag(c.user, auth.Management); err != nil {
		return err
	}
	c.cookies.issue(c.w, c.r, c.user)
	return whoAmI(c)
}

func signOut(c *call) error {
	c.cookies.revoke(c.w, c.r)
	return c.done(nil)
}

func whoAmI(c *call) error { return reply(c, model.WhoAmI{Name: c.user.Name, Tags: c.user.Tags}) }
