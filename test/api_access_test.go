package test

import (
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
)

// everyRoute returns such as "GET /api/queues/{vhost}", from the OpenAPI file.
func everyRoute(t *testing.T) (routes []string) {
	t.Helper()
	data, err := os.ReadFile("../server/api/openapi.yaml")
	must(t, err)
	var description struct {
		Paths map[string]map[string]yaml.Node
	}
	must(t, yaml.Unmarshal(data, &description))
	for path, item := range description.Paths {
		for method := range item {
			if method != "parameters" {
				routes = append(routes, strings.ToUpper(method)+" "+path)
			}
		}
	}
	slices.Sort(routes)
	return routes
}

// tagRules say which tags open a route. The first that matches holds.
var tagRules = []struct{ routes, tags string }{
	{`/healthz|/readyz|openapi|/session|is-in-service|ready-to-serve`, "nobody none management policymaker monitoring administrator"},
	{`GET /api/shovels`, "policymaker monitoring administrator"},
	{`/shovels/`, "policymaker administrator"},
	{`/metrics|/api/nodes|GET /api/warren/cluster`, "monitoring administrator"},
	{`GET /api/vhosts($|.*/(connections|channels))`, "management policymaker monitoring administrator"},
	{`/api/(users|vhosts|permissions|topic-permissions|definitions|warren/backup|warren/cluster|warren/.*/import)`, "administrator"},
	{`(PUT|DELETE) /api/(.*-limits|operator-policies|parameters|cluster-name)`, "administrator"},
	{`(PUT|DELETE) /api/policies|parameters`, "policymaker administrator"},
	{``, "management policymaker monitoring administrator"},
}

// notInRabbitMQ are the routes that RabbitMQ lacks, or guards in another way.
var notInRabbitMQ = regexp.MustCompile(`/warren/|/shovels|openapi| /(healthz|readyz|metrics)|GET .*policies/.*/\{name|(PUT|DELETE) /api/parameters`)

func TestAPIEveryRouteWithEveryTag(t *testing.T) {
	m := setupManager(t)
	users := map[string]*manager{"nobody": m.as("", "")}
	for _, tag := range []string{"none", "management", "policymaker", "monitoring", "administrator"} {
		users[tag] = m.newUser(tag, ".*")
	}
	for _, route := range everyRoute(t) {
		if externalURL != "" && notInRabbitMQ.MatchString(route) {
			continue
		}
		at := slices.IndexFunc(tagRules, func(rule struct{ routes, tags string }) bool {
			return regexp.MustCompile(rule.routes).MatchString(route)
		})
		for tag, user := range users {
			// Nothing is changed: the body is no JSON, and what would be deleted does not exist.
			names := []string{"{kind}", "q", "{port}", "1", "{within}", "1", "{unit}", "days", "{component}", "vhost-limits"}
			if route != "DELETE /api/vhosts/{vhost}" && !strings.HasPrefix(route, "POST /api/vhosts") {
				names = append(names, "{vhost}", "$V")
			}
			if strings.Contains(route, "/username/") || strings.HasPrefix(route, "GET /api/user-limits") {
				names = append(names, "{user}", users["management"].user)
				if user.user != "" {
					names[len(names)-1] = user.user
				}
			}
			method, path, _ := strings.Cut(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(strings.NewReplacer(names...).Replace(route), "absent"), " ")
			a := user.send(method, path, map[string]string{"PUT": "{", "POST": "{"}[method])
			refused, open := a.status == http.StatusUnauthorized, slices.Contains(strings.Fields(tagRules[at].tags), tag)
			if refused == open || a.status == http.StatusMethodNotAllowed || a.status == http.StatusInternalServerError && externalURL == "" {
				t.Errorf("%s as %s: got %d %.100s, want it open: %v", route, tag, a.status, a.body, open)
			}
		}
	}
}

func TestAPIOtherVHostsAreClosed(t *testing.T) {
	m := setupManager(t)
	stranger := m.newUser("policymaker", ".*")
	m.declare("q")
	m.want(http.StatusNoContent, "DELETE permissions/$V/"+stranger.user, "")
	fill := strings.NewReplacer("{vhost}", "$V", "{kind}", "q", "{source}", "amq.direct", "{component}", "vhost-limits")
	for _, route := range everyRoute(t) {
		if strings.Contains(route, "{vhost}") && externalURL == "" {
			stranger.want(http.StatusUnauthorized, regexp.MustCompile(`\{\w+\}`).ReplaceAllString(fill.Replace(route), "q"), "")
		}
	}
	m.connect().consume("q", 0, nil)
	for _, list := range []string{"vhosts", "queues", "exchanges", "bindings", "policies", "consumers", "connections", "channels"} {
		equal(t, list, len(ask[[]struct{}](stranger, "GET "+list, "")), 0)
	}
}

func TestAPIObeysPatterns(t *testing.T) {
	m := setupManager(t)
	m.declare("theirs")
	m.want(http.StatusCreated, "PUT exchanges/$V/theirs", `{"type":"fanout"}`)
	user := m.newUser("administrator", "^(?!theirs|amq)")
	user.declare("mine")
	for request, body := range map[string]string{
		"PUT queues/$V/theirs2":                 `{"durable":true}`,
		"DELETE queues/$V/theirs":               "",
		"DELETE queues/$V/theirs/contents":      "",
		"POST queues/$V/theirs/get":             `{"count":1,"ackmode":"ack_requeue_true","encoding":"auto"}`,
		"PUT exchanges/$V/theirs2":              `{"type":"direct"}`,
		"DELETE exchanges/$V/theirs":            "",
		"POST bindings/$V/e/theirs/q/mine":      `{}`,
		"GET warren/queues/$V/theirs/messages":  "",
		"POST warren/queues/$V/theirs/move":     `{"all":true,"delete":true}`,
		"POST warren/queues/$V/mine/move":       `{"all":true,"to":"theirs"}`,
		"POST exchanges/$V/amq.default/publish": `{"routing_key":"mine","payload":"","payload_encoding":"string","properties":{}}`,
	} {
		if externalURL == "" || !strings.Contains(request, "warren/") && !strings.HasSuffix(request, "publish") {
			user.want(http.StatusUnauthorized, request, body)
		}
	}
}

func TestAPIConnectionsOfOthers(t *testing.T) {
	m := setupManager(t)
	owner, other, watcher := m.newUser("management", ".*"), m.newUser("management", ".*"), m.newUser("monitoring", "")
	c := owner.connect()
	var seen []model.Peer
	eventually(t, "the connection", func() bool {
		seen = ask[[]model.Peer](owner, "GET connections/", "")
		return len(seen) == 1
	})
	path := "connections/" + url.PathEscape(seen[0].Name)
	other.want(http.StatusUnauthorized, "GET "+path, "")
	other.want(http.StatusUnauthorized, "DELETE "+path, "")
	watcher.want(http.StatusOK, "GET "+path, "")
	watcher.want(http.StatusUnauthorized, "DELETE "+path, "")
	owner.with("X-Reason", "time to go").want(http.StatusNoContent, "DELETE "+path, "")
	c.wantClose(320, "time to go")
}

func TestAPIChallenge(t *testing.T) {
	m := setupManager(t)
	equal(t, "challenge", m.as("", "").want(http.StatusUnauthorized, "GET whoami", "").header.Get("WWW-Authenticate"), `Basic realm="RabbitMQ Management"`)
	m.as(m.user, "wrong").want(http.StatusUnauthorized, "GET whoami", "")
}

func TestAPIDoesNotChallengeScripts(t *testing.T) {
	warrenOnly(t, "RabbitMQ challenges them")
	m := setupManager(t)
	a := m.as("", "").with("X-Requested-With", "x").want(http.StatusUnauthorized, "GET whoami", "", "not_authenticated")
	equal(t, "challenge to a script", a.header.Get("WWW-Authenticate"), "")
	m.newUser("management", "").want(http.StatusUnauthorized, "GET users", "", "not_authorised")
}

// browser signs in as the user, and from then on sends only its cookies.
func (m *manager) browser() (*manager, *http.Cookie) {
	m.t.Helper()
	jar, err := cookiejar.New(nil)
	must(m.t, err)
	b := m.as("", "")
	b.web = &http.Client{Timeout: patience, Transport: m.web.Transport, Jar: jar}
	a := b.want(http.StatusOK, "POST warren/session", toJSON(m.t, model.Credentials{Username: m.user, Password: m.password}), m.user)
	cookie, err := http.ParseSetCookie(a.header.Get("Set-Cookie"))
	must(m.t, err)
	b.want(http.StatusOK, "GET whoami", "", m.user)
	return b, cookie
}

func TestAPICookieEnds(t *testing.T) {
	warrenOnly(t, "cookie sessions")
	m := setupManager(t)
	for name, end := range map[string]func(user, browser *manager){
		"signing out": func(_, browser *manager) { browser.want(http.StatusNoContent, "DELETE warren/session", "") },
		"a new password": func(user, _ *manager) {
			m.want(http.StatusNoContent, "PUT users/"+user.user, `{"password":"other","tags":"management"}`)
		},
		"a deletion, though the user comes back": func(user, _ *manager) {
			saved := m.want(http.StatusOK, "GET users/"+user.user, "")
			m.want(http.StatusNoContent, "DELETE users/"+user.user, "")
			m.want(http.StatusCreated, "PUT users/"+user.user, string(saved.body))
		},
		"a hundred later sign-ins": func(user, _ *manager) {
			for range 100 {
				user.browser()
			}
		},
	} {
		user := m.newUser("management", "")
		browser, cookie := user.browser()
		equal(t, "HttpOnly, strict and secure", []bool{cookie.HttpOnly, cookie.SameSite == http.SameSiteStrictMode, cookie.Secure}, []bool{true, true, false})
		end(user, browser)
		replay := m.as("", "").with("Cookie", cookie.Name+"="+cookie.Value)
		equal(t, "status after "+name, replay.send(http.MethodGet, "whoami", "").status, http.StatusUnauthorized)
	}
	untagged := m.newUser("", "")
	m.want(http.StatusUnauthorized, "POST warren/session", `{"username":"`+untagged.user+`","password":"secret"}`, "not_authorised")
	m.want(http.StatusUnauthorized, "POST warren/session", `{"username":"guest","password":"wrong"}`, "not_authenticated")
}

func TestAPIRefusesOtherSites(t *testing.T) {
	warrenOnly(t, "cross-site protection")
	m := setupManager(t)
	m.with("Sec-Fetch-Site", "same-site").want(http.StatusForbidden, "PUT queues/$V/q", "{}")
	m.with("Origin", "http://elsewhere.example").want(http.StatusForbidden, "POST warren/session", "{}")
	m.with("Sec-Fetch-Site", "same-origin").want(http.StatusCreated, "PUT queues/$V/q", "{}")
	for _, path := range []string{"/", "/api/overview", "/absent"} {
		policy := m.send(http.MethodGet, path, "").header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "script-src 'self';") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
}

func TestAPIGuestStaysLocal(t *testing.T) {
	warrenOnly(t, "RabbitMQ takes a local proxy for a local user")
	m := setupManager(t)
	admin := m.newUser("administrator", "")
	browser, _ := m.browser()
	for name, value := range map[string]string{"X-Forwarded-For": "127.0.0.1", "Forwarded": "for=192.0.2.1", "Host": "broker.example"} {
		m.with(name, value).want(http.StatusUnauthorized, "GET whoami", "", "own host")
		admin.with(name, value).want(http.StatusOK, "GET whoami", "")
	}
	browser.with("X-Forwarded-For", "192.0.2.1").want(http.StatusUnauthorized, "GET whoami", "", "own host")

	remote := m.with("X-Forwarded-For", "192.0.2.1")
	exported := string(m.want(http.StatusOK, "GET definitions", "").body)
	admin.want(http.StatusNoContent, "PUT users/guest", `{"password":"other","tags":"administrator"}`)
	remote.as("guest", "other").want(http.StatusUnauthorized, "GET whoami", "", "own host")
	admin.want(http.StatusNoContent, "DELETE users/guest", "")
	admin.want(http.StatusNoContent, "POST definitions", exported)
	m.want(http.StatusOK, "GET whoami", "")
	remote.want(http.StatusUnauthorized, "GET whoami", "", "own host")

	admin.want(http.StatusNoContent, "DELETE users/guest", "")
	admin.want(http.StatusCreated, "PUT users/guest", `{"password":"other","tags":"administrator"}`)
	remote.as("guest", "other").want(http.StatusOK, "GET whoami", "")
}

func TestAPIBehindAProxyThatStripsAPrefix(t *testing.T) {
	warrenOnly(t, "cookie sessions")
	m := setupManager(t)
	target, err := url.Parse(m.base)
	must(t, err)
	proxy := httptest.NewTLSServer(http.StripPrefix("/mq", &httputil.ReverseProxy{Transport: m.web.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
	}}))
	defer proxy.Close()
	user := m.newUser("management", ".*")
	user.base, user.web = proxy.URL+"/mq", proxy.Client()
	browser, cookie := user.browser()
	equal(t, "secure", cookie.Secure, true)
	browser.declare("a/b")
	equal(t, "queues", browser.queueNames(""), []string{"a/b"})
}

func TestAPIUnderAPathPrefix(t *testing.T) {
	warrenOnly(t, "needs a configuration")
	t.Parallel()
	b := newBroker(t, func(c *server.Config) { c.PathPrefix = "/mq" })
	m := &manager{broker: b, base: b.embedded.HTTPURL, user: "guest", password: "guest", vhost: "/", web: &http.Client{
		Transport: new(http.Transport), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	defer m.web.CloseIdleConnections()
	m.want(http.StatusNotFound, "GET whoami", "")
	m.want(http.StatusOK, "GET /healthz", "")
	equal(t, "redirect", m.want(http.StatusFound, "GET /mq", "").header.Get("Location"), "./mq/")
	m.base += "/mq"
	browser, cookie := m.browser()
	equal(t, "path", cookie.Path, "/mq/")
	browser.declare("a/b")
}
