package api

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/auth"
)

const (
	cookieLife = 8 * time.Hour
	// A sign-in past this many ends the oldest of that user, and of no other.
	maxCookiesPerUser = 100
)

// cookieJar is the browsers that are signed in. A restart signs all out.
type cookieJar struct {
	name, pathPrefix string

	mu      sync.Mutex        // guards tickets
	tickets map[string]ticket // by the value of the cookie
}

type ticket struct {
	user    auth.User // at the time of signing in
	expires time.Time
}

func newCookieJar(config Config) *cookieJar {
	// Browsers do not keep cookies apart by port, so each node has a name of its own.
	node := crc32.ChecksumIEEE(fmt.Append(nil, config.NodeName, config.Listeners))
	return &cookieJar{name: fmt.Sprintf("warren_%08x", node), pathPrefix: config.PathPrefix, tickets: map[string]ticket{}}
}

func (j *cookieJar) issue(w http.ResponseWriter, r *http.Request, user auth.User) {
	token := rand.Text()
	j.mu.Lock()
	j.makeRoom(user.Name)
	j.tickets[token] = ticket{user, time.Now().Add(cookieLife)}
	j.mu.Unlock()
	j.set(w, r, token, int(cookieLife.Seconds()))
}

func (j *cookieJar) makeRoom(user string) {
	now, count, oldest := time.Now(), 0, ""
	for token, t := range j.tickets {
		if now.After(t.expires) {
			delete(j.tickets, token)
		} else if t.user.Name == user {
			if count++; oldest == "" || t.expires.Before(j.tickets[oldest].expires) {
				oldest = token
			}
		}
	}
	if count >= maxCookiesPerUser {
		delete(j.tickets, oldest)
	}
}

// holder returns the user who was given the request's cookie, as they were then.
func (j *cookieJar) holder(r *http.Request) (auth.User, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, cookie := range r.CookiesNamed(j.name) {
		if t, ok := j.tickets[cookie.Value]; ok && time.Now().Before(t.expires) {
			return t.user, true
		}
	}
	return auth.User{}, false
}

func (j *cookieJar) revoke(w http.ResponseWriter, r *http.Request) {
	j.mu.Lock()
	for _, cookie := range r.CookiesNamed(j.name) {
		delete(j.tickets, cookie.Value)
	}
	j.mu.Unlock()
	j.set(w, r, "", -1)
}

// forget signs a user out everywhere.
func (j *cookieJar) forget(user string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.DeleteFunc(j.tickets, func(_ string, t ticket) bool { return t.user.Name == user })
}

// set trusts the proxy's headers, since they affect only the sender's own cookie.
func (j *cookieJar) set(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	prefix := cmp.Or(r.Header.Get("X-Forwarded-Prefix"), j.pathPrefix)
	http.SetCookie(w, &http.Cookie{
		Name: j.name, Value: value, Path: strings.TrimSuffix(prefix, "/") + "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}
