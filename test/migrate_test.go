package test

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
)

const (
	queued = 5000
	// partWay is the bytes of imports that about a third of the backlog takes.
	partWay = queued / 3 * 60
)

func setupMigration(t *testing.T) {
	t.Helper()
	warrenOnly(t, "runs brokers of its own")
	if runtime.GOOS == "windows" {
		t.Skip("sends signals")
	}
	t.Parallel()
}

// fillBacklog gives the vhost a quorum queue, "orders".
func (m *manager) fillBacklog(arguments amqp.Table) {
	c := m.connect()
	arguments["x-queue-type"] = quorum
	c.do(declareQueue("orders", durable, arguments))
	c.put("orders", numbers(queued)...)
}

// With a delivery limit of 0, the source drops whatever is given back.
func TestMigrateGivesNothingBackWhenInterrupted(t *testing.T) {
	setupMigration(t)
	from, to := newWarren(t), newWarren(t)
	from.fillBacklog(amqp.Table{"x-delivery-limit": 0})
	wire := to.behindTripwire(partWay)
	run := startMigration(from, wire.manager, "--yes", "--all-queues").reaches(wire)
	must(t, run.cmd.Process.Signal(os.Interrupt))
	run.says("Stopping")
	wire.release(true)
	run.ends(1, "interrupted: run the same command again")
	if left := from.connect().inspect("orders").Messages; left == 0 || left+to.connect().inspect("orders").Messages != queued {
		t.Fatalf("%d messages are left at the source: %s", left, run.said())
	}
	startMigration(from, to, "--yes", "--all-queues").ends(0, "queues have 0 left")
	wantAllInOrder(t, to.connect().takeAll("orders"), queued, 0)
}

func TestMigrateLosesNothingToAKill(t *testing.T) {
	setupMigration(t)
	for _, victim := range []string{"command", "source", "target", "source, which comes back", "target, which comes back"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			from, to := newMortal(t), newMortal(t)
			from.fillBacklog(amqp.Table{})
			side, comesBack := strings.CutSuffix(victim, ", which comes back")
			wire, patience := to.behindTripwire(partWay), map[bool]string{true: "1m", false: "0s"}[comesBack]
			run := startMigration(from.manager, wire.manager, "--yes", "--patience", patience).reaches(wire)
			dead := map[string]*mortal{"source": from, "target": to}[side]
			if dead == nil {
				must(t, run.cmd.Process.Kill())
				run.ends(-1)
				from.connect().wantConsumers("orders", 0)
			} else {
				dead.kill()
				wire.release(dead == from)
				if run.says("Waiting"); !comesBack {
					run.ends(1, "the "+side, "run the same command again")
				}
				dead.revive()
			}
			if !comesBack {
				run = startMigration(from.manager, to.manager, "--yes")
			}
			run.ends(0, "queues have 0 left")
			// A source that is killed also forgets the acknowledgements that it had not written.
			wantAllInOrder(t, to.connect().takeAll("orders"), queued, map[bool]int{true: queued / 2, false: inFlight}[dead == from])
		})
	}
}

func TestMigratePutsBackWhatTheSourceWouldDrop(t *testing.T) {
	setupMigration(t)
	from, to := newWarren(t), newMortal(t)
	from.fillBacklog(amqp.Table{"x-delivery-limit": 0})
	wire := to.behindTripwire(partWay)
	run := startMigration(from, wire.manager, "--yes", "--all-queues", "--patience", "0s").reaches(wire)
	to.kill()
	wire.release(false)
	run.ends(1, "put at the end of their queue")
	to.revive()
	startMigration(from, to.manager, "--yes", "--all-queues").ends(0)
	distinct := map[string]bool{}
	for _, body := range bodiesOf(to.connect().takeAll("orders")) {
		distinct[body] = true
	}
	equal(t, "messages", len(distinct), queued)
}

func TestMigrateTakesNoMoreThanTheTargetHasRoomFor(t *testing.T) {
	setupMigration(t)
	from, to := newWarren(t), newWarren(t)
	from.fillBacklog(amqp.Table{"x-delivery-limit": 0})
	to.want(http.StatusCreated, "PUT operator-policies/$V/cap", `{"pattern":"","apply-to":"queues","definition":{"max-length":3000}}`)
	for range 2 {
		startMigration(from, to, "--yes", "--all-queues", "--patience", "0s").ends(1, "2000 3000 the queue is full at the target")
	}
	c := to.connect()
	got := c.takeAll("orders")
	must(t, c.conn.Close())
	startMigration(from, to, "--yes", "--all-queues").ends(0)
	wantAllInOrder(t, append(got, to.connect().takeAll("orders")...), queued, 0)
}

func TestMigrateWaitsForRoom(t *testing.T) {
	setupMigration(t)
	from, to := newWarren(t), newWarren(t)
	from.declare("q")
	from.connect().put("q", numbers(8)...)
	to.want(http.StatusCreated, "PUT operator-policies/$V/cap", `{"pattern":"","apply-to":"queues","definition":{"max-length":2}}`)
	run := startMigration(from, to, "--yes")
	run.says("Waiting: the queue is full")
	c := to.connect()
	consumer := c.consume("q", 0, nil)
	for _, body := range numbers(8) {
		equal(t, "body", string(consumer.next().Body), body)
	}
	run.ends(0, "queues have 0 left")
}

// A copy would have no consumer to outlive, and would take every event for ever.
func TestMigrateLeavesAQueueInUseToItsConsumers(t *testing.T) {
	setupMigration(t)
	from, to := newWarren(t), newWarren(t)
	c := from.connect()
	c.do(declareQueue("worker-7f3a", autoDelete, nil), bind("amq.fanout", "", "worker-7f3a", nil))
	c.consume("worker-7f3a", 0, nil)
	c.do(declareQueue("retry", durable, amqp.Table{"x-dead-letter-exchange": ""}))
	if said := startMigration(from, to, "--yes").ends(0, "left for its consumers", "own expiration starts again"); strings.Contains(said, "lacks") {
		t.Errorf("nothing is lacking, but: %s", said)
	}
	equal(t, "the target's queues", to.queueNames(""), []string{"retry"})
}

func TestMigratePlansBeforeItActs(t *testing.T) {
	setupMigration(t)
	from, to := newWarren(t), newWarren(t)
	c := from.connect()
	c.do(
		declareQueue("plain", durable, nil), declareQueue("passing", durable|autoDelete, nil), declareQueue("transient", 0, nil),
		declareQueue("retry", durable, amqp.Table{"x-dead-letter-exchange": ""}), declareQueue("brief", durable, amqp.Table{"x-expires": 600_000}),
		declareQueue("differs", durable, nil), declareExchange("later", "x-delayed-message", durable, amqp.Table{"x-delayed-type": "direct"}),
	)
	to.connect().do(declareQueue("differs", durable, amqp.Table{"x-message-ttl": 60_000}))
	from.want(http.StatusCreated, "PUT policies/$V/wait", `{"pattern":"^retry","definition":{"message-ttl":3600000}}`)
	from.putShovel("relay", `"src-uri":"amqp://","src-exchange":"amq.topic","dest-uri":"amqp://","dest-queue":"plain"`)
	names := []string{"plain", "passing", "transient", "retry", "brief", "differs"}
	for _, name := range names {
		c.put(name, "a", "b")
	}

	startMigration(from, to, "--dry-run").ends(0, "Messages to move: 2.", "passing 2 it is auto-delete", "transient 2 it is not durable",
		"retry 2 it dead-letters on a TTL", "brief 2 the target would delete it", "differs 2 the target has a queue of that name",
		`delayed exchange "later" in vhost "/" holds cannot be read`, `"relay" in vhost "/" is copied paused`)
	startMigration(from, to).ends(1, "add --yes")
	startMigration(from, from, "--yes").ends(1, "the same broker")
	startMigration(from, to, "--yes", "--from-amqp", "amqp://"+to.embedded.AMQPAddr().String()).ends(1, "another broker than the source")
	startMigration(from, to, "--yes", "--vhost", "none").ends(1, `no vhost "none"`)
	if said := startMigration(from.as("guest", "hunter2"), to, "--yes").ends(1, "check the user and the password of --from"); strings.Contains(said, "hunter2") {
		t.Errorf("the password is in: %s", said)
	}
	equal(t, "the target's queues", to.queueNames(""), []string{"differs"})

	startMigration(from, to, "--yes").ends(0, "Moved 2 messages. The source's queues have 10 left.")
	to.awaitShovel("relay", `"state":"paused"`)
	to.want(http.StatusNoContent, "DELETE warren/shovels/$V/relay/paused", "")
	startMigration(from, to, "--yes", "--all-queues").ends(0, "Moved 10 messages.")
	to.awaitShovel("relay", `"state":"running"`)
	for _, name := range names {
		c.wantQueue(name) // which is still there, even if it is auto-delete
		to.connect().wantQueue(name, "a", "b")
	}
}

func TestMigrateKeepsItsOwnWayIn(t *testing.T) {
	setupMigration(t)
	from, to := newWarren(t), newWarren(t)
	from.want(http.StatusCreated, "PUT users/admin", `{"password":"old","tags":"administrator"}`)
	to.want(http.StatusCreated, "PUT users/admin", `{"password":"new","tags":"administrator"}`)
	from.declare("q")
	from.post("q", "a")
	from, to = from.as("admin", "old"), to.as("admin", "new")
	startMigration(from, to, "--yes").ends(1, `give "admin" the right to read in vhost "/"`)
	from.want(http.StatusCreated, "PUT permissions/$V/admin", `{"configure":"","write":"","read":".*"}`)
	startMigration(from, to, "--yes").ends(0, "keeps the password", "Moved 1 message.")
	to.connect().wantQueue("q", "a")
}

func TestMigrateFollows(t *testing.T) {
	setupMigration(t)
	from, to := newWarren(t), newWarren(t)
	from.declare("q")
	run := startMigration(from, to, "--yes", "--follow")
	run.says("Following")
	for _, body := range numbers(4) {
		from.post("q", body)
		to.connect().wantQueue("q", body)
	}
	from.declare("late")
	from.post("late", "a")
	must(t, run.cmd.Process.Signal(os.Interrupt))
	run.ends(0, "Moved 4 messages.", "late 0 1 ? skipped: it is newer than the plan")
}

func TestMigrateGoesOnWhereAStreamWasLeft(t *testing.T) {
	setupMigration(t)
	from, to := newWarren(t), newWarren(t)
	c, declare := from.connect(), declareQueue("log", durable, amqp.Table{"x-queue-type": "stream"})
	c.do(declare)
	for _, part := range [][]string{numbers(50)[:30], numbers(50)[30:]} {
		c.put("log", part...)
		startMigration(from, to, "--yes").ends(0, fmt.Sprintf("Moved %d messages.", len(part)))
	}
	equal(t, "lengths", []int{c.inspect("log").Messages, to.connect().inspect("log").Messages}, []int{50, 50})
	wantAllInOrder(t, to.connect().readStream("log", 50), 50, 0)

	for _, bodies := range [][]string{{"shorter"}, numbers(70)[10:]} {
		c.do(deleteQueue("log", 0), declare)
		c.put("log", bodies...)
		startMigration(from, to, "--yes").ends(1, "made anew since it was last copied")
	}
	to.connect().do(deleteQueue("log", 0))
	startMigration(from, to, "--yes").ends(0, "Moved 60 messages.")
}

func TestMigrateLeavesTheQueuesOfPlugins(t *testing.T) {
	setupMigration(t)
	from, to := newWarren(t), newWarren(t)
	c := from.connect()
	for name, arguments := range map[string]amqp.Table{
		"orders": nil, "mqtt-subscription-meterqos1": nil, "federation: events -> far": {"x-internal-purpose": "federation"},
		"tap": {"x-internal-purpose": "shovel"},
	} {
		c.do(declareQueue(name, durable, arguments), bind("amq.topic", "#", name, nil))
	}
	c.publish("amq.topic", "k", text("a"))
	said := startMigration(from, to, "--yes", "--all-queues").ends(0, "qos1 1 it belongs to an MQTT session", "far 1 it belongs to a federation link",
		"tap 1 it belongs to a shovel link", "Moved 1 message.")
	if strings.Contains(said, "lacks") {
		t.Errorf("nothing is lacking, but: %s", said)
	}
	equal(t, "the target's queues", to.queueNames(""), []string{"orders"})
}

func TestMigrateOverTLS(t *testing.T) {
	setupMigration(t)
	p := newPKI(t)
	b := p.start().embedded
	plain, to := managerAt(&broker{t: t, url: b.URL}, b.HTTPURL), newWarren(t)
	plain.declare("q")
	plain.post("q", "a")
	from := managerAt(plain.broker, "https://"+b.Addr(server.HTTPS).String())
	startMigration(from, to, "--yes").ends(1, "certificate signed by unknown authority")
	run := startMigration(from, to, "--yes", "--follow", "--ca", p.files.CAFile)
	run.says("Following")
	to.connect().wantQueue("q", "a")
	for _, c := range ask[[]model.Connection](plain, "GET connections", "") {
		equal(t, "TLS", c.SSL, true)
	}
}
