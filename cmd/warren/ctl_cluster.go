package main

import (
	"context"
	"fmt"

	"github.com/warren/warren/server/api/model"
)

type ctlClusterStatus struct{}

// ctlCluster has RabbitMQ's names.
type ctlCluster struct {
	Name    string        `json:"cluster_name"`
	Nodes   []string      `json:"disk_nodes"`
	Running []string      `json:"running_nodes"`
	Alarms  []model.Alarm `json:"alarms"`
	// Partitions stays empty: a node that is cut off does not serve, and counts as not running.
	Partitions struct{} `json:"partitions"`
}

func (ctlClusterStatus) Run(ctx context.Context, s ctlSession) error {
	var c model.Cluster
	if err := s.get(ctx, wholeCluster, &c); err != nil {
		return err
	}
	status, versions, alarms := ctlCluster{Name: c.Name, Alarms: []model.Alarm{}}, []string{}, []string{}
	for _, n := range c.Nodes {
		if status.Nodes = append(status.Nodes, n.Name); n.Running {
			status.Running, versions = append(status.Running, n.Name), append(versions, n.Name+": Warren "+n.Version)
		}
		for _, alarm := range n.Alarms() {
			status.Alarms, alarms = append(status.Alarms, alarm), append(alarms, fmt.Sprintf("Node %s is low on %s", n.Name, alarm.Resource))
		}
	}
	if s.stdout.asJSON {
		return writeJSON(s.stdout.out, status)
	}
	s.inform("Cluster status of %s ...", c.Name)
	return s.stdout.columns(ctlSections(
		[]string{"Basics", "Cluster name: " + c.Name, "Leader: " + c.Leader},
		append([]string{"Disk Nodes"}, status.Nodes...), append([]string{"Running Nodes"}, status.Running...),
		append([]string{"Versions"}, versions...), append([]string{"Alarms"}, alarms...), []string{"Network Partitions"})...)
}

// ctlSections lays out sections, each a heading and its lines.
func ctlSections(sections ...[]string) (rows []row) {
	for _, lines := range sections {
		if rows = append(rows, row{lines[0]}, row{}); len(lines) == 1 {
			lines = append(lines, "(none)")
		}
		for _, line := range lines[1:] {
			rows = append(rows, row{line})
		}
		rows = append(rows, row{})
	}
	return rows[:len(rows)-1]
}

type ctlQuorumCritical struct{}

func (ctlQuorumCritical) Run(ctx context.Context, s ctlSession) error {
	if err := s.get(ctx, plain("health/checks/node-is-quorum-critical"), nil); err != nil {
		return err
	}
	return s.passed("This node can be stopped without the loss of a majority")
}
