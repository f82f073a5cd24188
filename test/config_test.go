package test

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
	"github.com/warren/warren/vhost"
)

func saveFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// configured is a run of warren serve that has started or has failed to.
type configured struct {
	*broker
	output string // until then
	stop   func()
}

// serveWith runs warren serve on loopback with lines of rabbitmq.conf and variables.
func serveWith(t *testing.T, dataDir, conf string, variables ...string) configured {
	t.Helper()
	warrenOnly(t, "runs the binary")
	singleOnly(t, "runs one process")
	binary, err := buildBinary()
	must(t, err)
	conf = "listeners.tcp.default = 127.0.0.1:0\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = 0\n" + conf
	cmd := exec.CommandContext(t.Context(), binary, "serve", "--config", saveFile(t, t.TempDir(), "rabbitmq.conf", conf))
	cmd.Env = append([]string{"WARREN_DATA_DIR=" + dataDir, "WARREN_KAFKA_ADDR=none"}, variables...)
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	c := configured{stop: func() { _, _ = cmd.Process.Kill(), cmd.Wait() }}
	t.Cleanup(c.stop)
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	started := regexp.MustCompile(`Server startup complete.* amqp=(\S+)`)
	for lines := bufio.NewScanner(pipe); c.broker == nil && lines.Scan(); {
		c.output += lines.Text() + "\n"
		if addr := started.FindStringSubmatch(lines.Text()); addr != nil {
			c.broker = &broker{t: t, url: "amqp://guest:guest@" + addr[1] + "/"}
		}
	}
	return c
}

func (c configured) started(t *testing.T) *broker {
	t.Helper()
	if c.broker == nil {
		t.Fatalf("the broker did not start: %s", c.output)
	}
	return c.broker
}

func TestConfigFileReachesClients(t *testing.T) {
	t.Parallel()
	run := serveWith(t, t.TempDir(), "heartbeat = 5\nchannel_max = 7\nmax_message_size = 1KiB\ncluster_name = shop\nhipe_compile = true", "WARREN_CHANNEL_MAX=9")
	c := run.started(t).connect()
	equal(t, "heartbeat", c.conn.Config.Heartbeat, 5*time.Second)
	equal(t, "channel_max", c.conn.Config.ChannelMax, 9)
	equal(t, "cluster_name", c.conn.Properties["cluster_name"], any("shop"))
	c.publish("amq.fanout", "", amqp.Publishing{Body: pattern(1024)})
	c.refuses(amqp.PreconditionFailed, send("amq.fanout", "", 0, amqp.Publishing{Body: pattern(1025)}))
	equal(t, "warnings", strings.Count(run.output, "hipe_compile has no effect"), 1)
}

func TestUnsupportedRestrictionStopsTheStart(t *testing.T) {
	t.Parallel()
	run := serveWith(t, t.TempDir(), "hipe_compile = true\nauth_backends.1 = ldap")
	if run.broker != nil || strings.Count(run.output, "\n") != 1 || !strings.Contains(run.output, "auth_backends.1") {
		t.Fatalf("got %q, want a failure in one line that names the key", run.output)
	}
}

func TestDefaultUserSignsInFromAnywhere(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run := serveWith(t, dir, "proxy_protocol = true", "RABBITMQ_DEFAULT_USER=guest", "RABBITMQ_DEFAULT_PASS=guest", "RABBITMQ_DEFAULT_VHOST=shop")
	must(t, run.started(t).in("shop").dialError(proxiedFrom(elsewhere)))
	run.stop()
	b := serveWith(t, dir, "", "RABBITMQ_DEFAULT_USER=late", "RABBITMQ_DEFAULT_PASS=secret").started(t)
	b.as("late", "secret").wantDial("a default user of a later start", wrongCredentials)
}

func TestLaterVariablesDoNotOpenGuest(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := serveWith(t, dir, "")
	first.started(t)
	first.stop()
	b := serveWith(t, dir, "proxy_protocol = true", "RABBITMQ_DEFAULT_USER=guest", "RABBITMQ_DEFAULT_PASS=secret").started(t)
	confinedUser.is(t, "guest with its first password", b.dialError(proxiedFrom(elsewhere)))
}

func TestRandomAdministratorIsPrintedOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := serveWith(t, dir, "", "WARREN_RANDOM_ADMIN=true")
	password := regexp.MustCompile(`"admin" with the password (\S+)`).FindStringSubmatch(first.output)
	if password == nil {
		t.Fatalf("no password in %q", first.output)
	}
	first.stop()
	second := serveWith(t, dir, "proxy_protocol = true", "WARREN_RANDOM_ADMIN=true")
	must(t, second.started(t).as("admin", password[1]).dialError(proxiedFrom(elsewhere)))
	equal(t, "printed again", strings.Contains(second.output, "password"), false)
}

func TestDefaultQueueTypeOfTheBroker(t *testing.T) {
	t.Parallel()
	b := embed(t, func(c *server.Config) { c.DefaultQueueType = vhost.Quorum })
	b.define(vhost.Definitions{VHosts: []vhost.VHostDef{{Name: "/"}}})
	c := b.connect()
	queue := c.queue()
	c.do(declareQueue(queue, durable, quorumType))
	c.refuses(amqp.PreconditionFailed, declareQueue(queue, durable, amqp.Table{"x-queue-type": classic}))
}

func TestPathPrefix(t *testing.T) {
	t.Parallel()
	b := embed(t, func(c *server.Config) { c.PathPrefix = "mq/" })
	for path, want := range map[string]int{"/mq/api/whoami": http.StatusOK, "/api/whoami": http.StatusNotFound} {
		response, err := http.Get("http://guest:guest@" + b.embedded.HTTPAddr().String() + path)
		must(t, err)
		must(t, response.Body.Close())
		equal(t, path, response.StatusCode, want)
	}
}

func TestListenersCanBeAddedAndTurnedOff(t *testing.T) {
	singleOnly(t, "three nodes cannot share an address")
	t.Parallel()
	first, second := freeAddr(t), freeAddr(t)
	b := embed(t, func(c *server.Config) {
		c.AMQPAddr, c.HTTPAddr, c.MetricsAddr = first+","+second, server.None, "127.0.0.1:0"
	})
	b.wantDial("the first address", nil)
	b.url = strings.Replace(b.url, first, second, 1)
	b.wantDial("the second address", nil)
	equal(t, "the HTTP address", b.embedded.HTTPAddr(), nil)
	response, err := http.Get("http://" + b.embedded.Addr(server.Metrics).String() + "/metrics")
	must(t, err)
	must(t, response.Body.Close())
	equal(t, "status on the metrics address", response.StatusCode, http.StatusOK)
}
