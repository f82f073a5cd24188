package browsertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server/servertest"
)

func TestEachTagSeesWhatItMayUse(t *testing.T) {
	b := servertest.New(t)
	p := open(t, b.HTTPURL)
	for _, tc := range []struct {
		tag, adminTabs      string
		resources, policies bool
	}{
		{"management", "Policies,Limits", false, false},
		{"policymaker", "Policies,Limits,Shovels", false, true},
		{"monitoring", "Virtual hosts,Policies,Limits,Shovels,Cluster", true, false},
		{"administrator", "Users,Virtual hosts,Policies,Limits,Shovels,Cluster,Definitions", true, true},
	} {
		call(t, b, http.MethodPut, "users/"+tc.tag, fmt.Sprintf(`{"password":"secret","tags":%q}`, tc.tag))
		call(t, b, http.MethodPut, "permissions/%2F/"+tc.tag, `{"configure":".*","write":".*","read":".*"}`)
		p.signOut()
		p.signIn(tc.tag, "secret")
		p.seeIn(".tools", tc.tag)
		p.visit("", "Overview")
		p.until(`document.body.innerText.includes("Resources") === %t`, tc.resources)
		p.visit("policies", "Policies")
		p.until(`document.body.innerText.includes("Add policy") === %t`, tc.policies)
		p.until(`[...document.querySelectorAll("[aria-label=Admin] a")].map(a => a.text).join() === %q`, tc.adminTabs)
		for section := range strings.SplitSeq("Queues,Exchanges,Topology,Connections,Channels,Admin,"+tc.adminTabs, ",") {
			p.click(section)
			p.seeIn("[aria-current]", section)
			p.until(`!document.querySelector(".loading, [role=alert]")`)
		}
	}
	p.until(`document.cookie === "" && localStorage.length + sessionStorage.length === 0`)

	call(t, b, http.MethodPut, "users/app", `{"password":"secret","tags":""}`)
	p.expectFailure("api/warren/session")
	p.signOut()
	p.signIn("app", "secret")
	p.seeIn(".sign-in .error", "Not management user. An administrator sets tags")
}

func TestCreateAUserWithAccessToANewVhost(t *testing.T) {
	b := servertest.New(t)
	p := open(t, b.HTTPURL)
	p.visit("vhosts", "Virtual hosts")
	p.ask("Add virtual host")
	p.fill("Name", "eu/shop")
	p.submit("Add virtual host")
	p.seeIn("h1", "eu/shop")

	p.visit("users", "Users")
	p.ask("Add user")
	p.fill("Name", "guest")
	p.fill("Password", "secret")
	p.click("Add user")
	p.seeIn(".field .error", "already in use")
	p.fill("Name", "billing")
	p.submit("Add user")
	p.ask("Set permission")
	p.choose("Virtual host", "eu/shop")
	p.fill("Configure", "^billing")
	p.submit("Save")
	p.seeIn("td", "^billing")
	p.ask("Edit tags")
	p.click("monitoring")
	p.submit("Save")
	p.seeIn(".detail", "monitoring")

	// The password has outlived the change of tags.
	conn, ch := dial(t, "amqp://billing:secret@"+b.AMQPAddr().String()+"/eu%2Fshop", amqp.Table{"connection_name": "invoicer"})
	fillQueue(t, ch, "billing.due")
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	p.visit("connections", "Connections")
	p.click("invoicer")
	p.click("127.0.0.1")
	p.seeIn("h1", "Channel 1")
	p.until("history.back() ?? true")
	p.ask("Close connection")
	p.fill("Reason", "déjà vu")
	p.expectFailure("api/connections/") // a poll may come between the close and the next view
	p.submit("Close connection")
	if err := <-closed; err == nil || !strings.Contains(err.Reason, "déjà vu") {
		t.Errorf("closed with %v", err)
	}
}

func TestImportThenSetAPolicyAndALimit(t *testing.T) {
	b := servertest.New(t)
	file := filepath.Join(t.TempDir(), "definitions.json")
	check(t, os.WriteFile(file, []byte(`{"queues":[{"vhost":"/","name":"jobs.a"},{"vhost":"/","name":"mail"}]}`), 0o600))
	p := open(t, b.HTTPURL)
	p.visit("definitions", "Definitions")
	p.ask("Import a file")
	p.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{file}))
	p.seeIn("dd", "2")
	p.submit("Import")

	p.visit("policies", "Policies")
	p.ask("Add policy")
	p.fill("Name", "short")
	p.fill("Pattern", "^jobs")
	p.seeIn(".matches", "Matches 1 queue")
	p.seeIn(".matches", "jobs.a")
	p.choose("Add to Definition", "max-length")
	p.fill("Max length", "5000")
	p.submit("Save")
	p.visit("queues/%2F/jobs.a", "jobs.a")
	p.seeIn("tr", "5,000 messages")

	p.click("Account")
	p.click("Dark theme") // which draws the charts again
	p.until(`getComputedStyle(document.body).colorScheme === "dark" && document.querySelectorAll("canvas").length === 2`)

	p.visit("limits", "Limits")
	p.ask("Set limit")
	p.fill("Virtual host", "/")
	p.choose("Limit", "max-queues")
	p.fill("At most", "7")
	p.submit("Save")
	p.visit("definitions", "Definitions")
	if got := string(p.download("Download definitions")); !strings.Contains(got, `"max-queues":7`) {
		t.Errorf("exported %s", got)
	}
}

func TestBehindAProxyThatLosesTheBroker(t *testing.T) {
	b := servertest.New(t)
	target, err := url.Parse(b.HTTPURL)
	check(t, err)
	forward := http.StripPrefix("/ops/mq", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }})
	var down atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)

	p := open(t, proxy.URL+"/ops/mq/")
	p.visit("queues", "Queues")
	p.ask("Add queue")
	p.fill("Name", "half-typ")
	p.expectFailure("/ops/mq/api/")
	down.Store(true)
	p.see("The broker has not answered")
	_, ch := dial(t, b.URL, nil)
	fillQueue(t, ch, "meanwhile")
	down.Store(false)
	p.see("meanwhile")
	p.until(`!document.querySelector(".banner")`)

	p.do(chromedp.KeyEvent("ed")) // neither the outage nor the update took the focus or the text
	p.submit("Add queue")
	p.seeIn("h1", "half-typed")
}

func TestLongAdminListsArePagedAndSearched(t *testing.T) {
	b := servertest.New(t)
	var users, permissions, policies []string
	for i := range 60 {
		users = append(users, fmt.Sprintf(`{"name":"app%02d","tags":[],"limits":{"max-channels":9}}`, i))
		permissions = append(permissions, fmt.Sprintf(`{"user":"app%02d","vhost":"/","configure":"","write":"","read":""}`, i))
		policies = append(policies, fmt.Sprintf(`{"name":"app%02d","vhost":"/","pattern":"^q","definition":{"max-length":9}}`, i))
	}
	call(t, b, http.MethodPost, "definitions", fmt.Sprintf(`{"users":[%s],"permissions":[%s],"policies":[%s]}`,
		strings.Join(users, ","), strings.Join(permissions, ","), strings.Join(policies, ",")))
	p := open(t, b.HTTPURL)
	for view, heading := range map[string]string{"vhosts/%2F": "/", "policies": "Policies", "limits": "Limits"} {
		p.visit(view, heading)
		p.see("1–50 of 6")
		p.fill("Search", "app59")
		p.see("1 found")
		p.seeIn("td", "app59")
	}
}
