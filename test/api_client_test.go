package test

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
)

// externalHTTPURL is the management address of the broker of externalURL.
var externalHTTPURL = os.Getenv("WARREN_TEST_HTTP_URL")

// manager uses the management API as one user, in a vhost that is the test's own.
type manager struct {
	*broker
	base           string // with no trailing slash
	user, password string // no credentials are sent if user is ""
	vhost          string
	header         http.Header
	web            *http.Client
}

// setupManager makes the test parallel. Its broker connects to the test's vhost.
func setupManager(t *testing.T, options ...func(*server.Config)) *manager {
	t.Helper()
	if externalURL != "" && externalHTTPURL == "" {
		t.Skip("WARREN_TEST_HTTP_URL is not set")
	}
	t.Parallel()
	b := newBroker(t, options...)
	uri := b.uri()
	m := &manager{broker: b, base: strings.TrimSuffix(externalHTTPURL, "/"), user: uri.Username, password: uri.Password}
	m.web = &http.Client{Timeout: patience, Transport: new(http.Transport)}
	t.Cleanup(m.web.CloseIdleConnections)
	if b.embedded != nil {
		m.base = b.embedded.HTTPURL
	}
	m.vhost = m.newVHost()
	uri.Vhost = m.vhost
	// The names that it tracks go with the vhost.
	m.broker = &broker{t: t, url: uri.String(), embedded: b.embedded}
	return m
}

// newName returns a name for something that is deleted after the test, from under the given path.
func (m *manager) newName(path string) string {
	name := "test-" + rand.Text()
	if externalURL != "" {
		m.t.Cleanup(func() { m.send(http.MethodDelete, path+"/"+name, "") })
	}
	return name
}

func (m *manager) newVHost() string {
	m.t.Helper()
	name := m.newName("vhosts")
	m.want(http.StatusCreated, "PUT vhosts/"+name, "")
	return name
}

// newUser returns a user with the tags, and with the pattern for each right in the vhost.
func (m *manager) newUser(tags, pattern string) *manager {
	m.t.Helper()
	name := m.newName("users")
	m.want(http.StatusCreated, "PUT users/"+name, `{"password":"secret","tags":"`+tags+`"}`)
	m.want(http.StatusCreated, "PUT permissions/$V/"+name, toJSON(m.t, model.Permission{Configure: pattern, Write: pattern, Read: pattern}))
	return m.as(name, "secret")
}

func (m *manager) as(user, password string) *manager {
	other, uri := *m, m.uri()
	uri.Username, uri.Password = user, password
	other.user, other.password, other.broker = user, password, &broker{t: m.t, url: uri.String(), embedded: m.embedded}
	return &other
}

// with returns a manager that also sends a header.
func (m *manager) with(name, value string) *manager {
	other := *m
	other.header = http.Header{name: {value}}
	maps.Copy(other.header, m.header)
	return &other
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// send takes a path from /api/, unless it starts with a slash. $V is the vhost, in the body too.
func (m *manager) send(method, path, body string) answer {
	m.t.Helper()
	if !strings.HasPrefix(path, "/") {
		path = "/api/" + path
	}
	path, body = strings.ReplaceAll(path, "$V", url.PathEscape(m.vhost)), strings.ReplaceAll(body, "$V", m.vhost)
	r, err := http.NewRequest(method, m.base+path, strings.NewReader(body))
	must(m.t, err)
	r.Header.Set("Content-Type", "application/json")
	maps.Copy(r.Header, m.header)
	if r.Host = cmp.Or(m.header.Get("Host"), r.Host); m.user != "" {
		r.SetBasicAuth(m.user, m.password)
	}
	response, err := m.web.Do(r)
	must(m.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(m.t, err)
	return answer{response.StatusCode, response.Header, data}
}

// want sends a request such as "GET queues", and checks the status and some words of the answer.
func (m *manager) want(status int, request, body string, words ...string) answer {
	m.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	a := m.send(method, path, body)
	if a.status != status {
		m.t.Fatalf("%s %.200s: got %d %.500s, want %d", request, body, a.status, a.body, status)
	}
	for _, word := range words {
		if !bytes.Contains(a.body, []byte(word)) {
			m.t.Fatalf("%s %.200s: got %.500s, want %q in it", request, body, a.body, word)
		}
	}
	return a
}

// ask decodes the answer to a request that succeeds.
func ask[T any](m *manager, request, body string) (reply T) {
	m.t.Helper()
	must(m.t, json.Unmarshal(m.want(http.StatusOK, request, body).body, &reply))
	return reply
}

func toJSON[T any](t *testing.T, v T) string {
	t.Helper()
	data, err := json.Marshal(v)
	must(t, err)
	return string(data)
}

func (m *manager) declare(queues ...string) {
	m.t.Helper()
	for _, name := range queues {
		m.want(http.StatusCreated, "PUT queues/$V/"+url.PathEscape(name), `{"durable":true}`)
	}
}

// post publishes to a queue.
func (m *manager) post(queue string, bodies ...string) {
	m.t.Helper()
	for _, body := range bodies {
		given := model.Publish{RoutingKey: queue, Payload: body, PayloadEncoding: model.String}
		m.want(http.StatusOK, "POST exchanges/$V/amq.default/publish", toJSON(m.t, given), `"routed":true`)
	}
}

func (m *manager) queueNames(query string) (names []string) {
	m.t.Helper()
	for _, q := range ask[[]model.QueueName](m, "GET queues/$V"+query, "") {
		names = append(names, q.Name)
	}
	return names
}
