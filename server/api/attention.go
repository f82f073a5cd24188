package api

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

const (
	maxAttention = 50
	oldMessage   = 10 * time.Minute
	// lately is how far back discarded and unroutable messages count.
	lately = 5 * time.Minute
	// A queue is growing if it has gained minGrowth over growthTime, and some in each half of it.
	growthTime, minGrowth = time.Minute, 100
)

// attentionKinds are in order, worst first.
var attentionKinds = []string{"damage", "node_down", "alarm", "node_alarm", "blocked", "node_behind", "held_back", "discarding", "unroutable", "growing", "no_consumer", "old_message"}

// finding is put into words only if it is among the worst.
type finding struct {
	kind, vhost, name string
	weight            int64 // among those of its kind
	detail            func() string
}

type findings []finding

func (f *findings) add(kind, vhost, name string, weight int64, format string, args ...any) {
	*f = append(*f, finding{kind, vhost, name, weight, func() string { return fmt.Sprintf(format, args...) }})
}

func listAttention(c *call) error {
	var found findings
	c.inspectNode(&found)
	for _, v := range c.vhosts(c.sees) {
		queues, exchanges := v.Contents()
		for _, q := range queues {
			c.inspectQueue(&found, q)
		}
		for _, x := range exchanges {
			if stats := x.Stats(); len(stats.Misses) > 0 && time.Since(stats.Misses[0].At) < lately {
				latest := ""
				if c.mayRead(x) {
					latest = ", the latest with the routing key '" + stats.Misses[0].Key + "'"
				}
				found.add("unroutable", v.Name(), exchangeName(x), int64(stats.Unroutable), "%s reached no queue%s.", countOf(stats.Unroutable), latest)
			}
		}
	}
	slices.SortFunc(found, func(a, b finding) int {
		if a.kind != b.kind {
			return slices.Index(attentionKinds, a.kind) - slices.Index(attentionKinds, b.kind)
		}
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.vhost, b.vhost), cmp.Compare(a.name, b.name))
	})
	return list(c, mapped(found[:min(len(found), maxAttention)], func(f finding) model.Attention {
		return model.Attention{Kind: f.kind, VHost: f.vhost, Name: f.name, Detail: f.detail()}
	}))
}

func (c *call) inspectNode(found *findings) {
	if c.user.Is(auth.Monitoring) {
		for _, d := range c.broker.Store().Damage() {
			found.add("damage", "", d.File, 0, "Stored data is damaged at offset %d: %s.", d.Offset, d.Detail)
		}
		c.inspectCluster(found)
	}
	alarms := c.alarms()
	for _, resource := range alarms {
		found.add("alarm", "", resource, 0, "The broker is low on %s, so publishers are blocked.", resource)
	}
	if len(alarms) == 0 {
		return
	}
	for _, cl := range c.clients(c.ownOr(auth.Monitoring)) {
		if cl.Blocked {
			found.add("blocked", cl.VHost, cl.Name, 0, "A publisher of user '%s' is waiting for the alarm to clear.", cl.User)
		}
	}
}

func (c *call) inspectCluster(found *findings) {
	view := c.cluster()
	if !view.Clustered {
		return
	}
	risk := ""
	if view.Spare == 0 {
		risk = " The loss of another node would stop the cluster."
	}
	for _, n := range view.Nodes {
		switch n.Condition {
		case down:
			found.add("node_down", "", n.Name, 1, "Node %s does not answer the leader.%s", n.Name, risk)
		case notStarted:
			found.add("node_down", "", n.Name, 0, "Node %s has been added, and has not started yet.", n.Name)
		case filling:
			found.add("node_behind", "", n.Name, 0, "Node %s is being filled with the leader's data.%s", n.Name, risk)
		case behind:
			found.add("node_behind", "", n.Name, n.LagBytes, "Node %s is %s behind the leader.%s", n.Name, humanize.IBytes(uint64(n.LagBytes)), risk)
		}
		if raised := (queue.Alarms{Disk: n.DiskFreeAlarm, Memory: n.MemAlarm}); raised.Reason() != "" {
			found.add("node_alarm", "", n.Name, 0, "Node %s is %s.", n.Name, raised.Reason())
		}
	}
}

func (c *call) inspectQueue(found *findings, q *vhost.Queue) {
	def, stats := q.Def(), q.Stats()
	now := readQueue(&stats)
	if now[messages]+now[discarded] == 0 || def.Type == vhost.Stream { // which is meant to grow, and to be read later
		return
	}
	halfway, before := c.history.ago(q, growthTime/2), c.history.ago(q, growthTime)
	if held := min(stats.Dying, c.history.ago(q, sampleEvery)[messagesDying]); held > 0 {
		found.add("held_back", def.VHost, def.Name, held, "%s cannot be dead-lettered yet.", countOf(stats.Dying))
	}
	if lost := now[discarded] - c.history.ago(q, lately)[discarded]; lost > 0 {
		found.add("discarding", def.VHost, def.Name, lost, "It has lately discarded %s.", countOf(lost))
	}
	gain := now[messages] - before[messages]
	switch age := oldestAge(&stats); {
	case gain >= minGrowth && before[messages] < halfway[messages] && halfway[messages] < now[messages]:
		found.add("growing", def.VHost, def.Name, gain, "It has grown by %s in a minute, to %d.", countOf(gain), now[messages])
	case stats.Ready > 0 && stats.Consumers == 0:
		found.add("no_consumer", def.VHost, def.Name, stats.Ready, "It holds %s and has no consumer.", countOf(stats.Ready))
	case age > oldMessage:
		found.add("old_message", def.VHost, def.Name, int64(age), "Its oldest message has waited %v.", age.Round(time.Second))
	}
}

// countOf is a number of messages.
type countOf int64

func (n countOf) String() string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprintf("%d messages", int64(n))
}
