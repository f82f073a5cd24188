package test

import (
	"net"
	"net/http"
	"net/url"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

// hole is rabbit-hole, the client under Terraform and the Kubernetes operator.
// It fails on any field of the wrong type.
type hole struct {
	*rabbithole.Client
	t *testing.T
}

func (m *manager) hole() hole {
	c, err := rabbithole.NewClient(m.base, m.user, m.password)
	must(m.t, err)
	c.SetTransport(m.web.Transport)
	return hole{c, m.t}
}

func (h hole) ok(response *http.Response, err error) {
	h.t.Helper()
	must(h.t, err)
	must(h.t, response.Body.Close())
	if response.StatusCode >= http.StatusMultipleChoices {
		h.t.Fatalf("%s %s: %s", response.Request.Method, response.Request.URL, response.Status)
	}
}

// listed is how many items a list has, or its error.
type listed struct {
	count int
	err   error
}

func listOf[T any](items []T, err error) listed { return listed{len(items), err} }

func (h hole) has(what string, want int, got listed) {
	h.t.Helper()
	must(h.t, got.err)
	equal(h.t, what, got.count, want)
}

func TestAPIRabbitHoleManagesEveryKindOfObject(t *testing.T) {
	m := setupManager(t)
	h, v, user, global := m.hole(), m.newName("vhosts"), m.newName("users"), m.newName("global-parameters")
	h.ok(h.PutVhost(v, rabbithole.VhostSettings{Description: "d", Tags: []string{"a"}, DefaultQueueType: "classic"}))
	h.ok(h.PutUser(user, rabbithole.UserSettings{Password: "p", Tags: []string{"management"}}))
	h.ok(h.UpdatePermissionsIn(v, user, rabbithole.Permissions{Read: ".*"}))
	h.ok(h.UpdateTopicPermissionsIn(v, user, rabbithole.TopicPermissions{Exchange: "x", Read: ".*"}))
	h.ok(h.PutVhostLimits(v, rabbithole.VhostLimitsValues{"max-queues": 5}))
	h.ok(h.PutUserLimits(user, rabbithole.UserLimitsValues{"max-channels": 5}))
	h.ok(h.PutGlobalParameter(global, map[string]int{"a": 1}))
	h.ok(h.PutPolicy(v, "p", rabbithole.Policy{Pattern: "q", ApplyTo: "queues", Definition: rabbithole.PolicyDefinition{"max-length": 9}}))
	h.ok(h.PutOperatorPolicy(v, "p", rabbithole.OperatorPolicy{Pattern: "q", ApplyTo: "queues", Definition: rabbithole.PolicyDefinition{"max-length": 9}}))
	h.ok(h.DeclareExchange(v, "x", rabbithole.ExchangeSettings{Type: "topic", Durable: true}))
	h.ok(h.DeclareQueue(v, "q", rabbithole.QueueSettings{Type: "quorum", Durable: true}))
	h.ok(h.DeclareBinding(v, rabbithole.BindingInfo{Source: "x", Destination: "q", DestinationType: "queue", RoutingKey: "a b.#", Arguments: map[string]any{"n": 1}}))
	h.ok(h.DeclareBinding(v, rabbithole.BindingInfo{Source: "x", Destination: "amq.fanout", DestinationType: "exchange"}))

	wantOfEach := func(n int) {
		h.has("permissions", n, listOf(h.ListPermissionsOf(user)))
		h.has("topic permissions", n, listOf(h.ListTopicPermissionsOf(user)))
		h.has("vhost limits", n, listOf(h.GetVhostLimits(v)))
		h.has("user limits", n, listOf(h.GetUserLimits(user)))
		h.has("policies", n, listOf(h.ListPoliciesIn(v)))
		h.has("operator policies", n, listOf(h.ListOperatorPoliciesIn(v)))
		h.has("queues", n, listOf(h.ListQueuesIn(v)))
		h.has("bindings", 3*n, listOf(h.ListBindingsIn(v)))
	}
	wantOfEach(1)
	q, err := h.GetQueue(v, "q")
	must(t, err)
	equal(t, "type", q.Type, "quorum")
	for _, err := range []error{
		errorOf(h.ListVhosts()), errorOf(h.GetVhost(v)), errorOf(h.ListUsers()), errorOf(h.GetUser(user)), errorOf(h.GetPermissionsIn(v, user)),
		errorOf(h.ListExchangesIn(v)), errorOf(h.GetExchange(v, "x")), errorOf(h.GetPolicy(v, "p")), errorOf(h.GetOperatorPolicy(v, "p")),
		errorOf(h.ListGlobalParameters()), errorOf(h.GetGlobalParameter(global)), errorOf(h.ListRuntimeParameters()),
		errorOf(h.PagedListQueuesWithParametersIn(v, url.Values{"page": {"1"}, "lengths_age": {"60"}, "lengths_incr": {"5"}})),
		errorOf(h.ListDefinitions()), errorOf(h.ListVhostDefinitions(v)),
	} {
		must(t, err)
	}

	bindings, err := h.ListExchangeBindingsWithSource(v, "x")
	must(t, err)
	for _, binding := range bindings {
		h.ok(h.DeleteBinding(v, binding))
	}
	h.has("bindings", 0, listOf(h.ListExchangeBindingsWithSource(v, "x")))
	h.ok(h.PurgeQueue(v, "q"))
	h.ok(h.DeleteQueue(v, "q"))
	h.ok(h.DeleteTopicPermissionsIn(v, user, "x"))
	h.ok(h.DeleteExchange(v, "x"))
	h.ok(h.DeleteOperatorPolicy(v, "p"))
	h.ok(h.DeletePolicy(v, "p"))
	h.ok(h.DeleteGlobalParameter(global))
	h.ok(h.DeleteUserLimits(user, rabbithole.UserLimits{"max-channels"}))
	h.ok(h.DeleteVhostLimits(v, rabbithole.VhostLimits{"max-queues"}))
	h.ok(h.ClearPermissionsIn(v, user))
	wantOfEach(0)
	h.ok(h.BulkDeleteUsers([]string{user}))
	h.ok(h.DeleteVhost(v))
	for _, path := range []string{"users/" + user, "vhosts/" + v, "global-parameters/" + global} {
		m.want(http.StatusNotFound, "GET "+path, "")
	}
}

func TestAPIRabbitHoleWatchesClients(t *testing.T) {
	m := setupManager(t)
	m.declare("q")
	h, c := m.hole(), m.connect()
	c.consume("q", 0, nil)
	var consumers []rabbithole.ConsumerInfo
	eventually(t, "the consumer", func() bool {
		consumers, _ = h.ListConsumersIn(m.vhost) // RabbitMQ's first answer has fields of the wrong type
		return len(consumers) == 1 && consumers[0].ChannelDetails.Name != ""
	})
	on := consumers[0].ChannelDetails
	h.has("connections", 1, listOf(h.ListVhostConnections(m.vhost)))
	h.has("channels", 1, listOf(h.ListVhostChannels(m.vhost)))
	overview, err := h.Overview()
	must(t, err)
	equal(t, "major version", overview.RabbitMQVersion[:2], "4.")
	for _, err := range []error{
		errorOf(h.GetConnection(on.ConnectionName)), errorOf(h.GetChannel(on.Name)), errorOf(h.ListConnectionsOfUser(m.user)), errorOf(h.GetQueue(m.vhost, "q")),
		errorOf(h.ListNodes()), errorOf(h.GetNode(overview.Node)), errorOf(h.Whoami()), errorOf(h.GetClusterName()), errorOf(h.ListFeatureFlags()),
	} {
		must(t, err)
	}
	amqpPort := m.uri().Port
	if clustered { // the leader answers, for itself
		amqpPort = m.embedded.cluster.Leader().AMQPAddr().(*net.TCPAddr).Port
	}
	port, err := h.HealthCheckPortListener(uint(amqpPort))
	must(t, err)
	noPort, err := h.HealthCheckPortListener(1)
	must(t, err)
	protocol, err := h.HealthCheckProtocolListener(rabbithole.AMQP091)
	must(t, err)
	alarms, err := h.HealthCheckAlarms()
	must(t, err)
	certificates, err := h.HealthCheckCertificateExpiration(1, rabbithole.MONTHS)
	must(t, err)
	equal(t, "health", []bool{port.Ok(), noPort.Ok(), protocol.Ok(), alarms.Ok(), certificates.Ok()}, []bool{true, false, true, true, true})
	h.ok(h.CloseConnection(on.ConnectionName))
	c.wantClose(320)
}
