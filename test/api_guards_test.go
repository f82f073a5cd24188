package test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	prometheus "github.com/prometheus/common/model"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
)

func TestAPIConfinesGuestThatGetsItsKnownPassword(t *testing.T) {
	warrenOnly(t, "configures the first user")
	m := setupManager(t)
	m.want(http.StatusCreated, "PUT users/admin", `{"password":"secret","tags":"administrator"}`)
	admin := m.as("admin", "secret")
	remote := m.with("X-Forwarded-For", elsewhere)
	for request, body := range map[string]string{
		"PUT users/guest":  `{"password":"guest","tags":"administrator"}`,
		"POST definitions": `{"users":[{"name":"guest","password":"guest","tags":"administrator"}]}`,
	} {
		admin.want(http.StatusNoContent, "DELETE users/guest", "")
		admin.want(http.StatusCreated, "PUT users/guest", `{"password":"S3cret","tags":"administrator"}`)
		remote.as("guest", "S3cret").want(http.StatusOK, "GET whoami", "")
		admin.want(http.StatusNoContent, request, body)
		remote.want(http.StatusUnauthorized, "GET whoami", "", "own host")
	}
}

func impatient(c *server.Config) { c.HTTPTimeout = time.Second }

// sendRaw sends text on a connection of its own, and reads nothing.
func (m *manager) sendRaw(text string) net.Conn {
	m.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(m.base, "http://"))
	must(m.t, err)
	m.t.Cleanup(func() { _ = conn.Close() })
	must(m.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	must(m.t, err)
	return conn
}

func TestAPIHangsUpOnABodyThatNeverComes(t *testing.T) {
	warrenOnly(t, "sets a timeout")
	m := setupManager(t, impatient)
	_, err := io.ReadAll(m.sendRaw("PUT /api/vhosts/v HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n"))
	must(t, err)
}

func TestAPIGetRequeuesWhatItCannotSend(t *testing.T) {
	warrenOnly(t, "sets a timeout")
	m := setupManager(t, impatient)
	m.declare("q")
	m.connect().put("q", strings.Repeat("x", 12<<20)) // more than sockets buffer
	for _, mode := range []string{"ack_requeue_false", "reject_requeue_false"} {
		body := `{"count":1,"ackmode":"` + mode + `"}`
		conn := m.sendRaw(fmt.Sprintf("POST /api/queues/%s/q/get HTTP/1.1\r\nHost: localhost\r\n"+
			"Authorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\nContent-Length: %d\r\n\r\n%s", m.vhost, len(body), body))
		_, err := conn.Read(make([]byte, 1))
		must(t, err)
		eventually(t, "the message's return", func() bool { return ask[model.Queue](m, "GET queues/$V/q", "").MessagesReady == 1 })
	}
}

func TestAPIBoundsRepliesAsEncoded(t *testing.T) {
	warrenOnly(t, "peeks")
	m := setupManager(t)
	m.declare("zeros", "quotes")
	c, quotes := m.connect(), strings.Repeat(`"`, 4<<20)
	c.put("zeros", "\x00\x00\x00")
	c.put("quotes", quotes, quotes, quotes)
	m.want(http.StatusOK, "GET warren/queues/$V/zeros/messages", "", `"AAAA"`, `"base64"`)
	m.want(http.StatusOK, "GET warren/queues/$V/quotes/messages?truncate=0&columns=scanned", "", `"scanned":2`)
	equal(t, "messages got", len(ask[[]model.Got](m, "POST queues/$V/quotes/get?columns=payload_bytes", `{"count":3,"ackmode":"ack_requeue_true"}`)), 2)
}

func TestAPIRefusesWhatItWouldMisread(t *testing.T) {
	warrenOnly(t, "is stricter")
	m := setupManager(t)
	m.declare("q")
	m.post("q", "kept")
	for _, query := range []string{"if-empty=1", "if-empty", "if-unused=yes", "if-empty=true;if-unused=true", "if-empty=%zz", "if-empty=false&if-empty=true"} {
		m.want(http.StatusBadRequest, "DELETE queues/$V/q?"+query, "")
	}
	m.want(http.StatusNoContent, "DELETE queues/$V/q?if-empty=false", "")
	m.want(http.StatusCreated, "PUT warren/streams/$V/log", "")
	m.post("log", "kept")
	m.want(http.StatusBadRequest, "DELETE warren/streams/$V/log?if-empty=true", "", "no condition")
	m.want(http.StatusBadRequest, "POST definitions", `{"error":"not_authorised"}`, "not definitions")
	m.want(http.StatusNoContent, "POST definitions", `{"queues":[],"other":1}`)
	m.want(http.StatusBadRequest, "POST definitions/$V", `{"Queues":[{"name":"q"}],"queus":[{"name":"r"}],"binding":[{}]}`, "'binding', 'queus'")
	m.want(http.StatusNotFound, "GET queues/$V/q", "")
	m.want(http.StatusNoContent, "POST definitions/$V", `{"queues":[],"metadata":{"tags":[]},"limits":[{"max-queues":1}],"_comment":["text"]}`)
}

func TestAPIOnlyDeletingMovesRunUnderAnAlarm(t *testing.T) {
	warrenOnly(t, "needs an alarm")
	m := setupManager(t)
	m.declare("q", "other")
	m.post("q", "x")
	m.embedded.Broker().Store().SetMemoryAlarm(true)
	m.want(http.StatusServiceUnavailable, "POST warren/queues/$V/q/move", `{"all":true,"to":"other"}`, "memory")
	m.want(http.StatusOK, "POST warren/queues/$V/q/move", `{"all":true,"delete":true}`)
}

func TestAPIUnroutableKeysNeedRead(t *testing.T) {
	warrenOnly(t, "has unroutable keys")
	m := setupManager(t)
	m.want(http.StatusOK, "POST exchanges/$V/amq.direct/publish", `{"routing_key":"private","payload":""}`)
	for pattern, shown := range map[string]bool{"^amq": true, "^other": false} {
		user := m.newUser("management", pattern)
		for _, request := range []string{"GET exchanges/$V", "GET exchanges/$V/amq.direct", "GET warren/attention"} {
			equal(t, pattern+" "+request, strings.Contains(string(user.want(http.StatusOK, request, "", "amq.direct").body), "private"), shown)
		}
	}
}

func TestAPILogsChangesAndFailedSignIns(t *testing.T) {
	warrenOnly(t, "reads the log")
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	m := setupManager(t, func(c *server.Config) { c.Logger = slog.New(slog.NewTextHandler(file, nil)) })
	m.want(http.StatusCreated, "PUT users/app", `{"password":"hunter2","tags":""}`)
	m.want(http.StatusOK, "GET overview", "")
	m.want(http.StatusUnauthorized, "POST warren/session", `{"username":"eve","password":"hunter2"}`)
	for range 25 {
		m.as("app", "hunter3").want(http.StatusUnauthorized, "GET whoami", "")
	}
	log, err := os.ReadFile(file.Name())
	must(t, err)
	for text, want := range map[string]int{
		"method=PUT path=/api/users/app status=201": 1, "user=eve peer=127.0.0.1:": 1, "sign-in failed": 20, "overview": 0, "hunter": 0,
	} {
		equal(t, text, strings.Count(string(log), text), want)
	}
}

func TestAPIMetricsKeepAnyNameInItsLabel(t *testing.T) {
	warrenOnly(t, "serves metrics on the management port")
	m := setupManager(t)
	const odd = `a"} 1 \n é\`
	m.declare(odd, "\xff")
	m.want(http.StatusNoContent, "PUT cluster-name", `{"name":"two\nlines"}`)
	parser := expfmt.NewTextParser(prometheus.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(m.want(http.StatusOK, "GET /metrics", "").body))
	must(t, err)
	firstLabels := func(name string) (values []string) {
		for _, series := range families[name].GetMetric() {
			values = append(values, series.GetLabel()[0].GetValue())
		}
		return values
	}
	equal(t, "queues", firstLabels("rabbitmq_queue_messages"), []string{odd, `"\xff"`})
	equal(t, "cluster", firstLabels("rabbitmq_identity_info"), []string{"two\nlines"})
	equal(t, "type", families["warren_queue_messages_acked_total"].GetType().String(), "COUNTER")
	equal(t, "encoding", m.with("Accept-Encoding", "gzip").want(http.StatusOK, "GET /metrics", "").header.Get("Content-Encoding"), "gzip")
}

func TestAPIRefusesAMethodThatAPathLacks(t *testing.T) {
	warrenOnly(t, "words the refusal")
	m := setupManager(t)
	m.declare("q")
	for request, allowed := range map[string]string{
		"POST queues/$V/q": "GET, HEAD, PUT, DELETE", "DELETE queues/$V/": "GET, HEAD", "GET queues/$V/q/get": "POST", "PURGE overview": "GET, HEAD", "POST /": "GET, HEAD",
	} {
		equal(t, request, m.want(http.StatusMethodNotAllowed, request, "", `"method_not_allowed"`, allowed).header.Get("Allow"), allowed)
	}
	m.want(http.StatusNotFound, "PURGE nothing", "")
}
