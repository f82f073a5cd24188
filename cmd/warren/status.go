package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
)

type statusCmd struct{ remote }

func (*statusCmd) Help() string {
	return `Examples:

	warren status --data-dir /var/lib/warren
	warren status --url https://mq.example.com:15671 --user alice --json`
}

type status struct {
	Overview  model.Overview    `json:"overview"`
	Nodes     []model.Node      `json:"nodes"` // none without the monitoring tag
	Attention []model.Attention `json:"attention"`
}

func (*statusCmd) Run(ctx context.Context, s *session) error {
	st := status{Nodes: []model.Node{}}
	if err := s.get(ctx, plain("overview"), &st.Overview); err != nil {
		return err
	}
	if err := s.get(ctx, plain("warren/attention"), &st.Attention); err != nil {
		return err
	}
	err := s.get(ctx, plain("nodes"), &st.Nodes)
	if refusal, ok := errors.AsType[*client.Refusal](err); err != nil && (!ok || refusal.Status != http.StatusUnauthorized) {
		return err
	}
	if s.asJSON {
		return writeJSON(s.out, st)
	}
	return s.columns(st.rows()...)
}

func (st *status) rows() []row {
	o := &st.Overview
	rows := []row{{"Broker", fmt.Sprintf("%s, Warren %s", o.Node, o.WarrenVersion)}}
	for _, n := range st.Nodes {
		if len(st.Nodes) > 1 {
			rows = append(rows, row{"Node", nodeSummary(&n)})
			continue
		}
		rows = append(rows,
			row{"Uptime", age(n.Uptime)},
			row{"Memory", fmt.Sprintf("%s used of %s, alarm at %s", size(n.MemUsed), size(n.MemLimit), size(int64(float64(n.MemLimit)*server.MemoryAlarmShare)))},
			row{"Disk", fmt.Sprintf("%s free, alarm at %s", size(n.DiskFree), size(n.DiskFreeLimit))})
	}
	for _, l := range o.Listeners {
		rows = append(rows, row{"Listener", l.Protocol + " on " + net.JoinHostPort(l.IPAddress, strconv.Itoa(l.Port))})
	}
	totals, rates := o.ObjectTotals, o.MessageStats
	rows = append(rows,
		row{"Objects", count(totals.Queues, "queue") + ", " + count(totals.Exchanges, "exchange")},
		row{"Clients", count(totals.Connections, "connection") + ", " + count(totals.Channels, "channel") + ", " + count(totals.Consumers, "consumer")},
		row{"Messages", fmt.Sprintf("%d ready, %d unacked", o.QueueTotals.MessagesReady, o.QueueTotals.MessagesUnacked)},
		row{"Rates", fmt.Sprintf("%.1f/s published, %.1f/s delivered", rates.PublishDetails.Rate, rates.DeliverGetDetails.Rate)},
		row{"Alarms", cmp.Or(strings.Join(o.Alarms, ", "), "none")})
	for _, a := range st.Attention {
		if a.VHost != "" {
			a.Detail = fmt.Sprintf("%s in %s: %s", exchangeName(a.Name), a.VHost, a.Detail)
		}
		rows = append(rows, row{"Attention", a.Detail})
	}
	return rows
}

func nodeSummary(n *model.Node) string {
	text := fmt.Sprintf("%s: %s, %s", n.Name, n.Role, n.Condition)
	if !n.Running {
		return text
	}
	return fmt.Sprintf("%s, up %v, %s of memory used, %s of disk free", text, age(n.Uptime), size(n.MemUsed), size(n.DiskFree))
}
