package test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
)

func TestAPILifeOfEachObject(t *testing.T) {
	m := setupManager(t)
	user := m.newUser("", "").user
	m.want(http.StatusNoContent, "DELETE permissions/$V/"+user, "")
	for path, body := range map[string]string{
		"vhosts/" + m.newName("vhosts"):                       `{"description":"d","tags":"a, b"}`,
		"users/" + m.newName("users"):                         `{"password":"p","tags":["management"]}`,
		"global-parameters/" + m.newName("global-parameters"): `{"value":{"a":1}}`,
		"permissions/$V/" + user:                              `{"configure":"","write":"^(?!amq\\.)","read":".*"}`,
		"topic-permissions/$V/" + user:                        `{"exchange":"amq.topic","write":"^a","read":""}`,
		"exchanges/$V/x":                                      `{"type":"topic","durable":"true","arguments":[]}`,
		"queues/$V/q":                                         `{"durable":true,"unknown":1,"arguments":{"x-message-ttl":5}}`,
		"policies/$V/p":                                       `{"pattern":"^q","definition":{"max-length":1}}`,
		"operator-policies/$V/p":                              `{"pattern":"^q","apply-to":"queues","definition":{"max-length":1}}`,
	} {
		m.want(http.StatusNotFound, "GET "+path, "", `"error":"Object Not Found"`)
		m.want(http.StatusCreated, "PUT "+path, body)
		m.want(http.StatusNoContent, "PUT "+path, body)
		m.want(http.StatusOK, "GET "+path, "")
		m.want(http.StatusNoContent, "DELETE "+path, "")
		m.want(http.StatusNotFound, "DELETE "+path, "")
	}
	m.want(http.StatusMethodNotAllowed, "POST queues", "{}")
}

func TestAPINamesInPaths(t *testing.T) {
	m := setupManager(t)
	names := []string{"../up", "100%", "a b", "a%2Fb", "a+b", "a//b", "a?b#c", "é/ü"}
	m.declare(names...)
	equal(t, "names", m.queueNames("/"), names)
	for _, name := range names {
		equal(t, "name", ask[model.QueueName](m, "GET queues/$V/"+url.PathEscape(name), "").Name, name)
	}
}

func TestAPIBadInputChangesNothing(t *testing.T) {
	m := setupManager(t)
	m.declare("q")
	m.post("q", "kept")
	const publish = "POST exchanges/$V/amq.default/publish"
	before := m.want(http.StatusOK, "GET definitions/$V", "").body
	for _, tc := range []struct {
		request, body, cause string
		warrenOnly           bool
	}{
		{"PUT queues/$V/new", `{"durable":`, "line 1", false},
		{"PUT queues/$V/new", `{"durable":"maybe"}`, "durable: expected true or false", false},
		{"PUT queues/$V/new", `{"durable":true,"arguments":{"x-message-ttl":-1}}`, "x-message-ttl", false},
		{"PUT queues/$V/new", `{"arguments":5}`, "arguments: ", true},
		{"PUT queues/$V/new", "{\"arguments\":{\"a\":\"\xe9\"}}", "UTF-8", true},
		{"PUT queues/$V/q", `{"durable":false}`, "inequivalent arg 'durable'", false},
		{"DELETE queues/$V/q?if-empty=true", "", "not empty", false},
		{"PUT exchanges/$V/x", `{"type":"nonsense"}`, "nonsense", false},
		{"PUT exchanges/$V/x", `{"type":5}`, "type: expected a string", true},
		{"PUT policies/$V/p", `{"pattern":"(","definition":{"max-length":1}}`, `"pattern: `, false},
		{"PUT policies/$V/p", `{"definition":{"max-length":1}}`, "pattern: it is missing", false},
		{"PUT policies/$V/p", `{"pattern":"","definition":{"nonsense":1}}`, "nonsense", false},
		{"PUT users/test-never", `{"password":"p"}`, "tags", false},
		{"PUT users/test-never", `{"password":"p","password_hash":"AAAA","tags":""}`, "password", false},
		{"PUT permissions/$V/absent", `{"configure":"","write":"","read":""}`, "no user 'absent'", false},
		{"PUT permissions/absent/guest", `{"configure":"","write":"","read":""}`, "no vhost 'absent'", false},
		{"PUT vhost-limits/$V/max-nonsense", `{"value":1}`, "max-nonsense", false},
		{"PUT parameters/federation-upstream/$V/s", `{"value":{"uri":"amqp://"}}`, "does not act on 'federation-upstream'", true},
		{"POST queues/$V/q/get", `{"count":1,"ackmode":"eat","encoding":"auto"}`, "ackmode", true},
		{publish, `{"routing_key":"q","payload":"?","payload_encoding":"base64"}`, "payload", true},
		{publish, `{"routing_key":"q","payload":"","properties":{"priority":256}}`, "properties.priority", true},
		{publish, `{"routing_key":"q","payload":"","properties":{"type":5}}`, "properties.type", true},
		{publish, `{"routing_key":"` + strings.Repeat("k", 256) + `","payload":""}`, "routing_key", true},
		{"POST warren/queues/$V/q/move", `{"all":true}`, "exactly one", true},
		{"POST warren/queues/$V/q/move", `{"ids":[],"delete":true}`, "ids", true},
		{"GET queues/$V?columns=" + strings.Repeat("a,", 200), "", "columns", true},
		{"GET queues/$V?page=2", "", "page_out_of_range", false},
		{"GET queues/$V?page=1&page_size=501", "", "page_size", false},
	} {
		if externalURL == "" {
			m.want(http.StatusBadRequest, tc.request, tc.body, tc.cause)
		} else if !tc.warrenOnly {
			m.want(http.StatusBadRequest, tc.request, tc.body)
		}
	}
	equal(t, "definitions", string(m.want(http.StatusOK, "GET definitions/$V", "").body), string(before))
	m.connect().wantQueue("q", "kept")
	m.want(http.StatusUnauthorized, "PUT queues/$V/amq.mine", `{"durable":true}`)
}

func TestAPIBodyLimit(t *testing.T) {
	warrenOnly(t, "RabbitMQ has other limits")
	m := setupManager(t)
	m.with("Expect", "100-continue").want(http.StatusRequestEntityTooLarge, "POST warren/session", strings.Repeat(" ", 20_000), "16384 bytes")
}

func TestAPIProtectedVHost(t *testing.T) {
	m := setupManager(t)
	m.want(http.StatusNoContent, "POST vhosts/$V/deletion/protection", "")
	m.want(http.StatusNoContent, "PUT vhosts/$V", `{"description":"still protected"}`)
	m.want(http.StatusPreconditionFailed, "DELETE vhosts/$V", "")
	m.want(http.StatusNoContent, "DELETE vhosts/$V/deletion/protection", "")
	c := m.connect()
	m.want(http.StatusNoContent, "DELETE vhosts/$V", "")
	c.wantClose(amqp.ConnectionForced)
}

func TestAPIBindingKeys(t *testing.T) {
	m := setupManager(t)
	m.declare("q")
	const between = "bindings/$V/e/amq.topic/q/"
	for key, location := range map[string]string{"a.#": "q/a.%2523", "a b": "q/a%2Bb", "": "q/~", "~": "q/%257E"} {
		equal(t, "location", m.want(http.StatusCreated, "POST "+between+"q", `{"routing_key":"`+key+`"}`).header.Get("Location"), location)
		other := m.want(http.StatusCreated, "POST "+between+"q", `{"routing_key":"`+key+`","arguments":{"a":1}}`).header.Get("Location")
		equal(t, "bindings with the default", len(ask[[]model.Binding](m, "GET queues/$V/q/bindings", "")), 3)
		equal(t, "key", ask[model.Binding](m, "GET "+between+location, "").RoutingKey, key)
		m.want(http.StatusNoContent, "DELETE "+between+location, "")
		m.want(http.StatusNotFound, "GET "+between+location, "")
		m.want(http.StatusOK, "GET "+between+other, "", `"a":1`)
		m.want(http.StatusNoContent, "DELETE "+between+other, "")
	}
}

func TestAPILists(t *testing.T) {
	m := setupManager(t)
	m.declare("a1", "A2", "b3", "c4", "c5")
	page := func(query string) (model.Page[model.QueueName], []string) {
		p := ask[model.Page[model.QueueName]](m, "GET queues/$V?"+query, "")
		var names []string
		for _, q := range p.Items {
			names = append(names, q.Name)
		}
		p.Items = nil
		return p, names
	}
	p, names := page("page=2&page_size=2&name=%5Ba-c%5D%5B3-5%5D&use_regex=true&pagination=false")
	equal(t, "page", p, model.Page[model.QueueName]{Page: 2, PageSize: 2, PageCount: 2, ItemCount: 1, FilteredCount: 3, TotalCount: 5})
	equal(t, "by pattern", names, []string{"c5"})
	_, names = page("page=1&name=a")
	equal(t, "in any case", slices.Sorted(slices.Values(names)), []string{"A2", "a1"})
	p, _ = page("page=1&name=z")
	equal(t, "pages of nothing", p.PageCount, 0)
	equal(t, "reversed", m.queueNames("?sort=name&sort_reverse=true")[:3], []string{"c5", "c4", "b3"})

	m.post("b3", "1", "2")
	m.post("a1", "1")
	eventually(t, "the deepest first", func() bool {
		return slices.Equal(m.queueNames("?sort=messages&sort_reverse=true")[:2], []string{"b3", "a1"})
	})
	eventually(t, "the largest first", func() bool {
		return slices.Equal(m.queueNames("?sort=message_bytes&sort_reverse=true")[:2], []string{"b3", "a1"})
	})
	type columns = map[string]json.RawMessage
	got := ask[[]columns](m, "GET queues/$V?sort=name&sort_reverse=true&columns=name,arguments.x-queue-type,absent", "")[0]
	equal(t, "columns", toJSON(t, got), `{"arguments":{"x-queue-type":"classic"},"name":"c5"}`)
}

func TestAPIArgumentsMatchAClientsRedeclare(t *testing.T) {
	m := setupManager(t)
	m.want(http.StatusCreated, "PUT queues/$V/q", `{"durable":true,"arguments":{"x-message-ttl":60000}}`)
	m.connect().do(declareQueue("q", durable, amqp.Table{"x-message-ttl": int32(60000)}))
}

func TestAPIPoliciesReachLiveObjects(t *testing.T) {
	m := setupManager(t)
	m.declare("short", "dead", "spare")
	m.want(http.StatusCreated, "PUT exchanges/$V/front", `{"type":"direct"}`)
	m.want(http.StatusCreated, "POST bindings/$V/e/amq.fanout/q/spare", `{}`)
	c := m.connect()
	equal(t, "routed before", c.routes("front", "k", text("lost")), false)

	m.want(http.StatusCreated, "PUT policies/$V/ae", `{"pattern":"^front$","apply-to":"exchanges","definition":{"alternate-exchange":"amq.fanout"}}`)
	m.want(http.StatusCreated, "PUT policies/$V/short", `{"pattern":"^short$","definition":{"max-length":5,"dead-letter-exchange":"","dead-letter-routing-key":"dead"}}`)
	m.want(http.StatusCreated, "PUT operator-policies/$V/shorter", `{"pattern":"^short$","apply-to":"queues","definition":{"max-length":1}}`)
	eventually(t, "the policies", func() bool {
		return strings.Contains(string(m.send(http.MethodGet, "queues/$V/short", "").body), `"max-length":1`)
	})
	equal(t, "routed after", c.routes("front", "k", text("caught")), true)
	c.put("short", "old", "new")
	c.wantQueue("dead", "old")
	c.wantQueue("short", "new")

	m.want(http.StatusNoContent, "DELETE policies/$V/ae", "")
	equal(t, "routed without", c.routes("front", "k", text("lost")), false)
}

func TestAPIPolicyPreview(t *testing.T) {
	warrenOnly(t, "previews")
	m := setupManager(t)
	m.declare("short", "spare")
	m.want(http.StatusCreated, "PUT exchanges/$V/front", "")
	equal(t, "preview", ask[model.PolicyPreview](m, "POST warren/policies/$V/preview", `{"pattern":"^(s|f)(?!p)"}`),
		model.PolicyPreview{Queues: []string{"short"}, Exchanges: []string{"front"}, QueueCount: 1, ExchangeCount: 1})
	m.want(http.StatusBadRequest, "POST warren/policies/$V/preview", `{"pattern":"("}`, "pattern")
}

func TestAPILimitsAreEnforced(t *testing.T) {
	m := setupManager(t)
	m.want(http.StatusNoContent, "PUT vhost-limits/$V/max-queues", `{"value":1}`)
	m.want(http.StatusOK, "GET parameters/vhost-limits/$V/limits", "", `"max-queues":1`)
	m.declare("first")
	m.connect().refuses(amqp.PreconditionFailed, declareQueue("second", durable, nil), "limit")
	m.want(http.StatusNoContent, "DELETE vhost-limits/$V/max-queues", "")
	m.declare("second")
}

func TestAPIShowsTheDefaultQueueTypeInEffect(t *testing.T) {
	warrenOnly(t, "needs a configuration")
	m := setupManager(t, func(c *server.Config) { c.DefaultQueueType = "quorum" })
	m.declare("q")
	m.want(http.StatusOK, "GET queues/$V/q", "", `"type":"quorum"`)
	m.want(http.StatusOK, "GET vhosts/$V", "", `"default_queue_type":"quorum"`)
	m.want(http.StatusNoContent, "POST definitions", string(m.want(http.StatusOK, "GET definitions", "").body))
	m.want(http.StatusOK, "GET vhosts/$V", "", `"default_queue_type":"quorum"`)
}

func TestAPIPolicyLeavesWhatItsNewPatternMisses(t *testing.T) {
	warrenOnly(t, "applies a policy before it answers")
	m := setupManager(t)
	m.declare("a", "b")
	policies := func() []string {
		return []string{ask[model.Queue](m, "GET queues/$V/a", "").Policy, ask[model.Queue](m, "GET queues/$V/b", "").Policy}
	}
	m.want(http.StatusCreated, "PUT policies/$V/low", `{"pattern":"^a","definition":{"max-length":1}}`)
	m.want(http.StatusCreated, "PUT policies/$V/high", `{"pattern":"^a","priority":1,"definition":{"max-length":2}}`)
	equal(t, "at first", policies(), []string{"high", ""})
	m.want(http.StatusNoContent, "PUT policies/$V/high", `{"pattern":"^b","priority":1,"definition":{"max-length":2}}`)
	equal(t, "with the new pattern", policies(), []string{"low", "high"})
	m.want(http.StatusNoContent, "DELETE policies/$V/high", "")
	equal(t, "after the deletion", policies(), []string{"low", ""})
}
