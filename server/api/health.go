package api

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/api/model"
)

// probe passes under an alarm too: only consumers can clear one, so they have to get in.
func probe(c *call) error {
	if c.broker.Store().Err() != nil {
		c.w.WriteHeader(http.StatusServiceUnavailable)
	}
	return nil
}

// verdict returns the status and the outcome of a check, which has passed if there is no reason.
func verdict(reason string) (int, model.Health) {
	if reason != "" {
		return http.StatusServiceUnavailable, model.Health{Status: "failed", Reason: reason}
	}
	return http.StatusOK, model.Health{Status: "ok"}
}

func (c *call) replyVerdict(reason string) error {
	status, health := verdict(reason)
	writeJSON(c.w, status, health)
	return nil
}

func checkStore(c *call) error {
	if c.broker.Store().Err() != nil {
		return c.replyVerdict("the broker cannot write to its disk")
	}
	return c.replyVerdict("")
}

func checkAlarms(c *call) error { return c.replyAlarms(c.cluster().Nodes) }

func checkLocalAlarms(c *call) error {
	return c.replyAlarms(filtered(c.cluster().Nodes, func(n model.Node) bool { return n.Name == c.askedNode() }))
}

func (c *call) replyAlarms(nodes []model.Node) error {
	var (
		raised queue.Alarms
		alarms []model.Alarm
	)
	for _, n := range nodes {
		raised.Disk, raised.Memory, alarms = raised.Disk || n.DiskFreeAlarm, raised.Memory || n.MemAlarm, append(alarms, n.Alarms()...)
	}
	status, health := verdict(raised.Reason())
	writeJSON(c.w, status, model.AlarmsHealth{Health: health, Alarms: alarms})
	return nil
}

// checkQuorumCritical passes on a single node, as in RabbitMQ: waiting would not help there.
func checkQuorumCritical(c *call) error {
	view := c.cluster()
	inSync := namesOf(view.Nodes, confirms)
	if view.Majority > 1 && view.Spare == 0 && slices.Contains(inSync, c.askedNode()) {
		return c.replyVerdict(fmt.Sprintf("the cluster would lose its majority without node %s: it needs %d nodes in sync, and has %s",
			c.askedNode(), view.Majority, strings.Join(inSync, ", ")))
	}
	return checkStore(c)
}

const noListener = "No active listener"

func checkPort(c *call) error {
	port, err := strconv.Atoi(c.param("port"))
	if err != nil {
		return badRequest("port: expected a number, got '%s'", c.param("port"))
	}
	result, reason := model.PortHealth{Port: port}, ""
	if ports := mapped(c.config.Listeners, func(l Listener) int { return l.Addr.Port }); !slices.Contains(ports, port) {
		result, reason = model.PortHealth{Missing: port, Ports: ports}, noListener
	}
	status, health := verdict(reason)
	result.Health = health
	writeJSON(c.w, status, result)
	return nil
}

var protocolAliases = map[string]string{
	"amqp091": "amqp", "amqp0-9-1": "amqp", "amqps": "amqp/ssl", "amqp/tls": "amqp/ssl", "management": "http", "prometheus": "http/prometheus",
}

func checkProtocols(c *call) error {
	result, reason := model.ProtocolHealth{Protocols: mapped(c.config.Listeners, func(l Listener) string { return l.Protocol })}, ""
	for name := range strings.SplitSeq(strings.ToLower(c.param("protocols")), ",") {
		if !slices.Contains(result.Protocols, name) && !slices.Contains(result.Protocols, protocolAliases[name]) {
			result.Missing, reason = append(result.Missing, name), noListener
		}
	}
	status, health := verdict(reason)
	result.Health = health
	writeJSON(c.w, status, result)
	return nil
}

func checkCertificates(c *call) error {
	count, err := strconv.ParseUint(c.param("within"), 10, 16)
	days := map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}[c.param("unit")]
	if err != nil || days == 0 {
		return badRequest("expected a number, then days, weeks, months or years")
	}
	if expiry := c.config.CertificateExpiry(); !expiry.IsZero() && expiry.Before(time.Now().AddDate(0, 0, int(count)*days)) {
		return c.replyVerdict("a certificate expires on " + expiry.UTC().Format(time.DateOnly))
	}
	return c.replyVerdict("")
}
