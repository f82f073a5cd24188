package main

import (
	"math"
	"testing"

	"github.com/warren/warren/server"
)

// The expected output and exit codes are those of rabbitmqctl 4.2.5.
func TestRabbitmqctlScript(t *testing.T) {
	b, sh := startBroker(t)
	sh.prints("/usr/sbin/rabbitmqctl await_startup --timeout 30", "")
	sh.prints("rabbitmqctl add_vhost shop", "Adding vhost \"shop\" ...\n")
	sh.prints("rabbitmqctl -q add_vhost shop", "")
	sh.ok("rabbitmqctl -n rabbit@localhost add_user app old")
	sh.piping("new\n").ok("rabbitmqctl change_password app")
	sh.ok("rabbitmqctl set_user_tags app monitoring management")
	sh.ok(`rabbitmqctl set_permissions -p shop app .* .* ^a\.`)
	sh.ok(`rabbitmqctl set_policy -p shop --priority 2 --apply-to queues pol ^q {"max-length":3}`)
	sh.prints("rabbitmqctl list_queues -p shop", "Timeout: 60.0 seconds ...\nListing queues for vhost shop ...\n")
	sh.prints("rabbitmqctl list_queues -p shop --formatter json", "[\n]\n")
	app := signIn(t, b.HTTPURL, "app", "new")
	app.ok("warren queues declare q1 -p shop --arg x-max-length=5")
	app.ok("warren publish q1 hello -p shop")

	for line, want := range map[string]string{
		"list_queues -p shop -q": "name\tmessages\nq1\t1\n",
		"-s list_queues -p shop name durable arguments policy type consumers":   "q1\ttrue\t[{\"x-max-length\",5},{\"x-queue-type\",\"classic\"}]\tpol\tclassic\t0\n",
		"list_queues -q --no-table-headers -t -1 --vhost shop messages_ready":   "1\n",
		"list_queues -p shop --formatter=json -t infinity name,operator_policy": "[\n{\"name\":\"q1\",\"operator_policy\":\"\"}\n]\n",
		"list_users":                  "Listing users ...\nuser\ttags\napp\t[monitoring, management]\nguest\t[administrator]\n",
		"list_users --formatter json": "[\n{\"user\":\"app\",\"tags\":[\"monitoring\",\"management\"]}\n,{\"user\":\"guest\",\"tags\":[\"administrator\"]}\n]\n",
		"list_vhosts -s":              "/\nshop\n",
		"list_permissions -p shop -q": "user\tconfigure\twrite\tread\napp\t.*\t.*\t^a\\.\n",
		"list_policies -p shop -s":    "shop\tpol\t^q\tqueues\t{\"max-length\":3}\t2\n",
	} {
		sh.prints("rabbitmqctl "+line, want)
	}
	sh.shows("rabbitmqctl list_exchanges", "name\ttype\n\tdirect\namq.direct\tdirect\n")

	sh.fails(70, "already exists", "rabbitmqctl add_user app other")
	sh.fails(67, "no user", "rabbitmqctl set_permissions nobody a b c")
	sh.fails(67, "no user", "rabbitmqctl change_password nobody pw")
	sh.fails(65, "no queue", "rabbitmqctl purge_queue q1")
	sh.fails(64, `no column "bogus"`, "rabbitmqctl list_queues bogus")
	sh.fails(64, "unknown command join_cluster", "rabbitmqctl join_cluster rabbit@other")
	sh.fails(64, "not on this host", "rabbitmqctl -n rabbit@other.invalid purge_queue -p shop q1")

	sh.ok("rabbitmqctl purge_queue -p shop q1")
	sh.prints("rabbitmqctl list_queues -p shop -s", "q1\t0\n")
	sh.ok("rabbitmqctl clear_policy -p shop pol")
	sh.ok("rabbitmqctl clear_permissions -p shop app")
	sh.prints("rabbitmqctl -s -p shop list_policies", "")
	sh.prints("rabbitmqctl -s -p shop list_permissions", "")
	sh.ok("rabbitmqctl delete_user app")
	sh.ok("rabbitmqctl delete_user app")
	sh.ok("rabbitmqctl delete_vhost shop")
	sh.fails(65, "no vhost", "rabbitmqctl delete_vhost shop")
	sh.ok("rabbitmqctl import_definitions", tempFile(t, `{"vhosts":[{"name":"imported"}]}`))
	sh.prints("rabbitmqctl list_vhosts -s", "/\nimported\n")
}

func TestHealthChecksFollowTheBroker(t *testing.T) {
	dir := shortTempDir(t)
	sh := shell{t: t, flags: []string{"--data-dir", dir}}
	checks := []string{"ping", "status", "check_running", "check_port_connectivity", "check_local_alarms", "node_health_check"}
	for _, check := range checks {
		sh.fails(69, "no broker answers", "rabbitmq-diagnostics -q "+check)
	}
	sh.fails(69, "after 1s", "rabbitmqctl await_startup -t 1")

	awaited := make(chan int)
	go func() {
		code, _, _ := sh.run("rabbitmqctl await_startup -t 60")
		awaited <- code
	}()
	startBrokerIn(t, dir)
	if code := <-awaited; code != 0 {
		t.Errorf("await_startup exited with %d", code)
	}
	for _, check := range checks {
		sh.ok("rabbitmq-diagnostics -q " + check)
	}
	sh.prints("rabbitmq-diagnostics -q ping", "Ping succeeded\n")
}

func TestAlarmFailsOnlyItsOwnCheck(t *testing.T) {
	_, sh := startBrokerIn(t, shortTempDir(t), func(c *server.Config) { c.DiskFreeLimit = math.MaxInt64 / 2 })
	sh.fails(69, "alarms failed: low on disk", "rabbitmq-diagnostics check_local_alarms")
	sh.ok("rabbitmq-diagnostics ping")
	sh.shows("warren status", "Alarms disk")
}
