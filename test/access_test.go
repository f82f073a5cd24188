package test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server"
	"github.com/warren/warren/vhost"
)

// setupAccess returns guest's client of a broker that also has the user app, with every right in /.
func setupAccess(t *testing.T, options ...func(*server.Config)) *client {
	t.Helper()
	warrenOnly(t, "changes users")
	admin := setup(t, options...)
	admin.addUser("app")
	return admin
}

func (b *broker) define(d vhost.Definitions) {
	b.t.Helper()
	must(b.t, b.embedded.Broker().Put(d))
}

func (b *broker) undefine(d vhost.Definitions) {
	b.t.Helper()
	must(b.t, b.embedded.Broker().Delete(d))
}

// addUser adds a user whose password is "secret", with every right in /.
func (b *broker) addUser(name string, tags ...string) {
	b.t.Helper()
	b.define(vhost.Definitions{Users: []auth.User{{Name: name, Password: auth.HashPassword(auth.SHA256, "secret"), Tags: tags}}})
	b.permit(name, ".*", ".*", ".*")
}

func (b *broker) permit(user, configure, write, read string) {
	b.t.Helper()
	b.define(vhost.Definitions{Permissions: []auth.Permission{{User: user, VHost: "/", Configure: configure, Write: write, Read: read}}})
}

// as returns the same broker as another user sees it.
func (b *broker) as(user, password string) *broker {
	uri := b.uri()
	uri.Username, uri.Password = user, password
	return &broker{t: b.t, url: uri.String(), embedded: b.embedded}
}

func (b *broker) in(vhost string) *broker {
	uri := b.uri()
	uri.Vhost = vhost
	return &broker{t: b.t, url: uri.String(), embedded: b.embedded}
}

func (b *broker) asApp() *broker { return b.as("app", "secret") }

// dialError connects and hangs up.
func (b *broker) dialError(config amqp.Config) error {
	conn, err := amqp.DialConfig(b.nextURL(), config)
	if err != nil {
		return err
	}
	return conn.CloseDeadline(time.Now().Add(patience))
}

// dialRefusal is how a broker turns a connection away. Nil is that it does not.
type dialRefusal struct {
	code  int
	words string
}

var (
	wrongCredentials = &dialRefusal{amqp.AccessRefused, "wrong user name or password"}
	confinedUser     = &dialRefusal{amqp.AccessRefused, "own host only"}
	forbiddenVHost   = &dialRefusal{amqp.NotAllowed, "access to vhost"}
)

func (want *dialRefusal) is(t *testing.T, what string, err error) {
	t.Helper()
	got, refused := errors.AsType[*amqp.Error](err)
	if want == nil && err != nil || want != nil && (!refused || got.Code != want.code || !strings.Contains(got.Reason, want.words)) {
		t.Fatalf("%s: got %v, want the refusal %v", what, err, want)
	}
}

func (b *broker) wantDial(what string, want *dialRefusal) {
	b.t.Helper()
	want.is(b.t, what, b.dialError(amqp.Config{}))
}

// need is a right to the queues and exchanges whose names start so.
type need struct {
	right auth.Right
	name  string
}

func (b *broker) permitOnly(user string, needs []need) {
	b.t.Helper()
	var patterns [3][]string
	for _, n := range needs {
		patterns[n.right] = append(patterns[n.right], "^"+regexp.QuoteMeta(n.name))
	}
	b.permit(user, strings.Join(patterns[auth.Configure], "|"), strings.Join(patterns[auth.Write], "|"), strings.Join(patterns[auth.Read], "|"))
}

// permitAllBut gives every right to every name, less one.
func (b *broker) permitAllBut(user string, missing need) {
	b.t.Helper()
	patterns := [3]string{".*", ".*", ".*"}
	patterns[missing.right] = "^(?!" + regexp.QuoteMeta(missing.name) + ")"
	b.permit(user, patterns[auth.Configure], patterns[auth.Write], patterns[auth.Read])
}

func TestEachOperationNeedsExactlyItsRights(t *testing.T) {
	warrenOnly(t, "changes users")
	const configure, write, read = auth.Configure, auth.Write, auth.Read
	type testCase struct {
		op    op
		needs []need
	}
	each(t, map[string]testCase{
		"exchange.declare": {declareExchange("new", "direct", durable, nil), []need{{configure, "new"}}},
		"exchange.declare with an alternate": {
			declareExchange("new", "direct", durable, amqp.Table{"alternate-exchange": "x"}), []need{{configure, "new"}, {read, "new"}, {write, "x"}},
		},
		"exchange.declare passive": {findExchange("x"), nil},
		"exchange.delete":          {deleteExchange("x", 0), []need{{configure, "x"}}},
		"exchange.bind":            {bindExchange("x", "k", "y"), []need{{read, "x"}, {write, "y"}}},
		"exchange.unbind":          {unbindExchange("x", "k", "y"), []need{{read, "x"}, {write, "y"}}},
		"queue.declare":            {declareQueue("new", durable, nil), []need{{configure, "new"}}},
		"queue.declare again":      {declareQueue("q", durable, nil), []need{{configure, "q"}}},
		"queue.declare unnamed":    {declareQueue("", exclusive, nil), []need{{configure, "amq.gen-"}}},
		"queue.declare with dead letters": {
			declareQueue("new", durable, amqp.Table{"x-dead-letter-exchange": "x"}), []need{{configure, "new"}, {read, "new"}, {write, "x"}},
		},
		"queue.declare passive":    {findQueue("q"), nil},
		"queue.delete":             {deleteQueue("q", 0), []need{{configure, "q"}}},
		"queue.bind":               {bind("x", "k", "q", nil), []need{{read, "x"}, {write, "q"}}},
		"queue.unbind":             {unbind("x", "k", "q", nil), []need{{read, "x"}, {write, "q"}}},
		"queue.purge":              {purge("q", 0), []need{{read, "q"}}},
		"basic.publish":            {send("x", "k", 0, text("m")), []need{{write, "x"}}},
		"basic.publish to a queue": {send("", "q", 0, text("m")), []need{{write, "amq.default"}}},
		"basic.get":                {fetch("q"), []need{{read, "q"}}},
		"basic.consume":            {subscribe("q", "tag", 0, nil), []need{{read, "q"}}},
	}, func(_ *testing.T, admin *client, tc testCase) {
		admin.addUser("app", auth.Administrator) // tags mean nothing over AMQP
		admin.do(declareQueue("q", durable, nil), declareExchange("x", "direct", durable, nil), declareExchange("y", "direct", durable, nil))
		admin.put("q", "kept")
		app := admin.asApp().connect()
		for _, missing := range tc.needs {
			admin.permitAllBut("app", missing)
			app.refuses(amqp.AccessRefused, tc.op, missing.right.String()+" access", "'"+missing.name, "user 'app'")
		}
		admin.do(findExchange("x"))
		admin.refuses(amqp.NotFound, findQueue("new"))
		admin.refuses(amqp.NotFound, findExchange("new"))
		admin.wantQueue("q", "kept")

		admin.permitOnly("app", tc.needs)
		app.do(tc.op)
		app.roundTrip()
	})
}

func TestPatternsAreUnanchoredAndCaseSensitive(t *testing.T) {
	admin := setupAccess(t)
	admin.permit("app", "order", "", "")
	app := admin.asApp().connect()
	app.do(declareQueue("new-orders", durable, nil))
	app.refuses(amqp.AccessRefused, declareQueue("Orders", durable, nil))
	app.refuses(amqp.AccessRefused, fetch("new-orders"))
}

func TestPatternWithLookahead(t *testing.T) {
	admin := setupAccess(t)
	admin.permit("app", ".*", `^(?!amq\.).*`, ".*")
	app := admin.asApp().connect()
	app.publish(app.exchange("fanout", nil), "", text("m"))
	app.refuses(amqp.AccessRefused, send("amq.fanout", "", 0, text("m")))
}

func TestPatternThatBacktracksWithoutEndRefuses(t *testing.T) {
	admin := setupAccess(t)
	admin.permit("app", `^(?!b)(a|aa)+$`, "", "")
	app := admin.asApp().connect()
	app.refuses(amqp.AccessRefused, declareQueue(strings.Repeat("a", 200)+"!", durable, nil))
	app.do(declareQueue("aaa", durable, nil))
}

func TestTopicPermissions(t *testing.T) {
	admin := setupAccess(t)
	admin.addUser("a.p")
	rule := vhost.Definitions{TopicPermissions: []auth.TopicPermission{{User: "a.p", VHost: "/", Exchange: "amq.topic", Write: `^{username}\.`, Read: `^news\.`}}}
	admin.define(rule)
	c := admin.as("a.p", "secret").connect()
	queue := c.boundQueue("amq.topic", "news.#")
	c.refuses(amqp.AccessRefused, bind("amq.topic", "#", queue, nil), "read access to topic '#'")
	c.refuses(amqp.AccessRefused, bindExchange("amq.topic", "#", "amq.fanout"), "topic")

	all := admin.boundQueue("amq.topic", "#")
	c.publish("amq.topic", "a.p.one", text("own"))
	c.refuses(amqp.AccessRefused, send("amq.topic", "app.one", 0, text("the name is no pattern")), "write access to topic 'app.one'")
	c.publish(c.exchange("topic", nil), "any", text("an exchange without a rule is open"))

	admin.undefine(rule)
	c.publish("amq.topic", "app.one", text("lifted"))
	admin.wantQueue(all, "own", "lifted")
}

func TestRevokedWriteStopsAnOpenPublisher(t *testing.T) {
	admin := setupAccess(t)
	queue, app := admin.queue(), admin.asApp().connect()
	app.put(queue, "before")
	admin.permit("app", ".*", "", ".*")
	app.refuses(amqp.AccessRefused, send("", queue, 0, text("after")), "write access")
	admin.wantQueue(queue, "before")
}

func TestRevokedReadStopsAnOpenConsumer(t *testing.T) {
	admin := setupAccess(t)
	queue, app := admin.queue(), admin.asApp().connect()
	admin.put(queue, "unacked")
	app.consume(queue, 0, nil).want("unacked")
	admin.permit("app", ".*", ".*", "")
	app.wantClose(amqp.AccessRefused, "read access")
	admin.put(queue, "after")
	admin.wantQueue(queue, "unacked", "after")
}

func TestDeletedUserIsDisconnected(t *testing.T) {
	admin := setupAccess(t)
	app := admin.asApp().connect()
	admin.undefine(vhost.Definitions{Users: []auth.User{{Name: "app"}}})
	app.wantClose(amqp.ConnectionForced, "app")
	admin.asApp().wantDial("a deleted user", wrongCredentials)
	admin.roundTrip()
}

func TestDeletedVHostIsDisconnected(t *testing.T) {
	admin := setupAccess(t)
	shop := []vhost.VHostDef{{Name: "shop"}}
	admin.define(vhost.Definitions{VHosts: shop})
	admin.asApp().in("shop").wantDial("without a permission", forbiddenVHost)
	admin.define(vhost.Definitions{Permissions: []auth.Permission{{User: "app", VHost: "shop"}}})
	inShop, inRoot := admin.asApp().in("shop").connect(), admin.asApp().connect()
	admin.undefine(vhost.Definitions{VHosts: shop})
	inShop.wantClose(amqp.ConnectionForced, "shop")
	inRoot.roundTrip()

	admin.define(vhost.Definitions{VHosts: shop})
	admin.asApp().in("shop").wantDial("a new vhost of the same name", forbiddenVHost)
}

func TestNewPasswordKeepsConnections(t *testing.T) {
	admin := setupAccess(t)
	app := admin.asApp().connect()
	admin.define(vhost.Definitions{Users: []auth.User{{Name: "app", Password: auth.HashPassword(auth.SHA512, "new")}}})
	admin.asApp().wantDial("the old password", wrongCredentials)
	admin.as("app", "new").wantDial("the new password", nil)
	app.queue()
}

func TestConnectionLimits(t *testing.T) {
	for name, limit := range map[string]vhost.Limit{
		"user":  {User: "app", Name: vhost.MaxConnections, Value: 1},
		"vhost": {VHost: "/", Name: vhost.MaxConnections, Value: 2},
	} {
		t.Run(name, func(t *testing.T) {
			admin := setupAccess(t)
			admin.define(vhost.Definitions{Limits: []vhost.Limit{limit}})
			first := admin.asApp().connect()
			admin.asApp().wantDial("past the limit", &dialRefusal{amqp.NotAllowed, "max-connections"})
			must(t, first.conn.Close())
			admin.asApp().wantDial("once there is room", nil)
		})
	}
}

func TestChannelLimitSpansAUsersConnections(t *testing.T) {
	admin := setupAccess(t)
	admin.define(vhost.Definitions{Limits: []vhost.Limit{{User: "app", Name: vhost.MaxChannels, Value: 2}}})
	first, second := admin.asApp().connect(), admin.asApp().connect()
	first.reopen()
	_, _ = second.conn.Channel() // the close tells more
	second.wantClose(amqp.NotAllowed, "channel")
	first.channel().roundTrip()
}

func TestQueueLimit(t *testing.T) {
	admin := setupAccess(t)
	admin.define(vhost.Definitions{Limits: []vhost.Limit{{VHost: "/", Name: vhost.MaxQueues, Value: 1}}})
	admin.do(declareQueue("first", durable, nil), declareQueue("first", durable, nil))
	admin.refuses(amqp.PreconditionFailed, declareQueue("second", durable, nil), "queue limit")
	admin.do(deleteQueue("first", 0), declareQueue("second", durable, nil))
}

func TestOnlyAnImpersonatorPublishesAsAnother(t *testing.T) {
	admin := setupAccess(t)
	admin.addUser("relay", auth.Impersonator)
	queue, asApp := admin.queue(), amqp.Publishing{UserId: "app", Body: []byte("m")}
	admin.refuses(amqp.PreconditionFailed, send("", queue, 0, asApp), "user_id")
	admin.asApp().connect().publish("", queue, asApp)
	relay := admin.as("relay", "secret").connect()
	relay.publish("", queue, asApp)
	admin.addUser("relay")
	relay.refuses(amqp.PreconditionFailed, send("", queue, 0, asApp), "user_id")
	got := admin.wantQueue(queue, "m", "m")
	equal(t, "another user-id", slices.ContainsFunc(got, func(d amqp.Delivery) bool { return d.UserId != "app" }), false)
}

func TestAccessSurvivesARestart(t *testing.T) {
	admin := setupAccess(t)
	admin.permit("app", "^app-", "", "")
	app := admin.restart().asApp().connect()
	app.do(declareQueue("app-q", durable, nil))
	app.refuses(amqp.AccessRefused, declareQueue("q", durable, nil))
}
