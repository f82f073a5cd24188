package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/server"
	"github.com/warren/warren/server/api/model"
)

type clusterCmd struct {
	Status clusterStatus `cmd:"" default:"withargs" aliases:"list,ls" help:"List the nodes with their roles, health and lag (the default)."`
	Add    clusterAdd    `cmd:"" help:"Add a node, before it is started."`
	Remove clusterRemove `cmd:"" aliases:"rm,delete" help:"Remove a node."`
	Leave  clusterLeave  `cmd:"" help:"Make a stopped node's data directory a single node's."`
}

func (*clusterCmd) Help() string {
	return `Any node answers for the whole cluster.

	warren cluster status --data-dir /var/lib/warren
	warren cluster add n4=mq4.example.com:25672
	warren cluster remove n1`
}

var wholeCluster = plain("warren/cluster")

func clusterNode(name string) resource {
	return resource{client.Path("warren", "cluster", "nodes", name), &missingError{"node", fmt.Sprintf("there is no node %q: see warren cluster status", name)}}
}

type clusterStatus struct{ remote }

func (*clusterStatus) Run(ctx context.Context, s *session) error {
	return show(ctx, s, wholeCluster, func(c model.Cluster) error {
		if !c.Clustered {
			return s.say("%s is a single node, and not in a cluster.", c.Leader)
		}
		if err := s.say("Cluster %s: %s.", c.Name, leadership(&c)); err != nil {
			return err
		}
		return table(s.printer, c.Nodes, row{"NODE", "ADDRESS", "ROLE", "HEALTH", "LAG", "CLIENTS", "UPTIME", "MEMORY", "DISK FREE", "VERSION"}, func(n model.Node) row {
			if !n.Running {
				return row{n.Name, n.Address, n.Role, n.Condition, size(n.LagBytes), "", "", "", "", n.Version}
			}
			return row{n.Name, n.Address, n.Role, n.Condition, size(n.LagBytes), n.SocketsUsed, age(n.Uptime), size(n.MemUsed), size(n.DiskFree), n.Version}
		})
	})
}

func leadership(c *model.Cluster) string {
	spare := "no node"
	if c.Spare > 0 {
		spare = count(c.Spare, "node")
	}
	return fmt.Sprintf("%s leads in term %d, and %s can be spared", c.Leader, c.Term, spare)
}

type clusterAdd struct {
	Node string `arg:"" name:"name=host:port" help:"Its name, and where the other nodes will reach it."`
	remote
}

func (c *clusterAdd) Validate() error {
	if !strings.Contains(c.Node, "=") {
		return errors.New("expected NAME=HOST:PORT, such as n4=mq4.example.com:25672")
	}
	return nil
}

func (c *clusterAdd) Run(ctx context.Context, s *session) error {
	name, address, _ := strings.Cut(c.Node, "=")
	return s.change(ctx, http.MethodPut, clusterNode(name), model.NewNode{Address: address},
		"Added the node %q. Start it with an empty data directory; it votes once it has caught up.", name)
}

type clusterRemove struct {
	Name string `arg:"" help:"The node."`
	remote
}

func (c *clusterRemove) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodDelete, clusterNode(c.Name), nil, "Removed the node %q. Stop it, and take it out of --cluster-peers.", c.Name)
}

type clusterLeave struct {
	DataDir string `required:"" env:"WARREN_DATA_DIR" placeholder:"DIR" help:"The data directory of a stopped node."`
	Yes     bool   `short:"y" help:"Do not ask first."`
}

func (*clusterLeave) Help() string {
	return `This is for a cluster whose majority is lost for good. What was confirmed without this node
is lost. Copy the directory first, and make sure that the other nodes stay down.

	warren cluster leave --data-dir /var/lib/warren`
}

func (c *clusterLeave) Run(ctx context.Context, stdio console) error {
	if !c.Yes {
		question := fmt.Sprintf("Make %s a single node's? It cannot rejoin with its data, and lacks what was confirmed without it.", c.DataDir)
		if err := stdio.confirm(ctx, question); err != nil {
			return err
		}
	}
	damage, err := server.LeaveCluster(c.DataDir)
	if err != nil {
		return err
	}
	p := printer{console: stdio}
	if damage != "" {
		if err := p.say("Its journal is damaged, and what followed the damage is lost: %s.", damage); err != nil {
			return err
		}
	}
	return p.say("%s is now a single node's. Start it without --cluster-peers, or with empty nodes as a new cluster.", c.DataDir)
}
