package test

import (
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
	"github.com/warren/warren/vhost"
)

const (
	startUsers = `{"users": [{"name": "app", "password": "secret", "tags": ""}], "vhosts": [{"name": "/"}],
		"permissions": [{"user": "app", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}]}`
	startQueues = `{"queues": [{"name": "orders", "vhost": "/", "durable": true}]}`
)

func loading(path string) func(*server.Config) {
	return func(c *server.Config) { c.Definitions = path }
}

func TestDefinitionsLoadAtEachStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	saveFile(t, dir, "queues.json", startQueues)
	saveFile(t, dir, "users.json", startUsers)
	saveFile(t, dir, "README", "not JSON")
	b := embed(t, loading(dir))
	b.wantDial("guest", wrongCredentials)
	b.asApp().connect().put("orders", "kept")

	saveFile(t, dir, "later.json", strings.Replace(startQueues, "orders", "refunds", 1))
	b.define(vhost.Definitions{VHosts: []vhost.VHostDef{{Name: "/", Protected: true}}})
	c := b.asApp().restart()
	equal(t, "still protected", b.embedded.Broker().VHost("/").Def().Protected, true)
	c.do(findQueue("refunds"))
	c.wantQueue("orders", "kept")
}

func TestLoadedGuestStaysOnLoopbackUnlessChosen(t *testing.T) {
	t.Parallel()
	path := saveFile(t, t.TempDir(), "d.json", strings.NewReplacer("app", "guest", "secret", "guest").Replace(startUsers))
	b := embed(t, behindProxy, loading(path))
	must(t, b.dialError(proxiedFrom("127.0.0.1")))
	confinedUser.is(t, "guest from elsewhere", b.dialError(proxiedFrom(elsewhere)))

	chosen := serveWith(t, t.TempDir(), "proxy_protocol = true\nload_definitions = "+path, "RABBITMQ_DEFAULT_USER=guest")
	must(t, chosen.started(t).dialError(proxiedFrom(elsewhere)))
}

func TestBadDefinitionsStopTheStartAndLeaveTheDirectoryNew(t *testing.T) {
	t.Parallel()
	dir, data := t.TempDir(), t.TempDir()
	for _, path := range []string{
		filepath.Join(dir, "missing.json"), t.TempDir(), saveFile(t, dir, "cut.json", startUsers[:40]),
		saveFile(t, dir, "no-vhost.json", strings.Replace(startQueues, "/", "nowhere", 1)),
	} {
		_, err := server.Start(server.Config{DataDir: data, AMQPAddr: server.None, HTTPAddr: server.None, Definitions: path})
		if err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want an error that names %s", err, path)
		}
	}
	embed(t, func(c *server.Config) { c.DataDir = data }).connect().refuses(amqp.NotFound, findQueue("orders"))
}

func TestLoadsDoNotOpenGuest(t *testing.T) {
	t.Parallel()
	withPassword := func(password string) string {
		return "proxy_protocol = true\nload_definitions = " + saveFile(t, t.TempDir(), "d.json", strings.NewReplacer("app", "guest", "secret", password).Replace(startUsers))
	}
	dir := t.TempDir()
	first := serveWith(t, dir, withPassword("guest"), "RABBITMQ_DEFAULT_PASS=S3cret")
	confinedUser.is(t, "guest opened with another password", first.started(t).dialError(proxiedFrom(elsewhere)))
	first.stop()
	second := serveWith(t, dir, withPassword("other")).started(t)
	confinedUser.is(t, "guest loaded again", second.as("guest", "other").dialError(proxiedFrom(elsewhere)))
}
