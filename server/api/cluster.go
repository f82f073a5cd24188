package api

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/server/api/model"
)

// NodeHeader names the node that a request came to first. The server sets it on every request.
const NodeHeader = "Warren-Node"

// The conditions of a node, worst first.
const (
	notStarted  = "not started"
	down        = "down"
	filling     = "filling"
	behind      = "behind"
	diskAlarm   = "disk alarm"
	memoryAlarm = "memory alarm"
	healthy     = "ok"
)

var errSingleNode = badRequest("this is a single node, and not in a cluster: start it with --cluster-peers to make one")

// askedNode is the node that the client chose, which may have relayed the request.
func (c *call) askedNode() string { return cmp.Or(c.r.Header.Get(NodeHeader), c.config.NodeName) }

// ownNode describes this process, of which more is known than of the other nodes.
func (a *API) ownNode() model.Node {
	store := a.broker.Store()
	alarms, usage := store.OwnAlarms(), store.Usage()
	return model.Node{
		Name: a.config.NodeName, Type: "disc", Running: true, Version: version.Warren(), OSPid: strconv.Itoa(os.Getpid()),
		Uptime: time.Since(a.started).Milliseconds(), Processors: runtime.GOMAXPROCS(0),
		MemUsed: MemoryUsed(), MemLimit: a.config.MemoryLimit, MemAlarm: alarms.Memory,
		DiskFree: usage.DiskFree, DiskFreeLimit: usage.DiskReserve, DiskFreeAlarm: alarms.Disk,
		Partitions: []string{}, Damage: mapped(store.Damage(), func(d vfs.Damage) model.Damage { return model.Damage(d) }),
		Membership: model.Membership{Role: "single", Votes: true, InSync: true},
	}
}

func (a *API) viewNode(s cluster.NodeStatus) model.Node {
	n := model.Node{Name: s.Name, Type: "disc", Running: s.Running, Version: s.Health.Version, Partitions: []string{}, Damage: []model.Damage{}}
	if s.Name == a.config.NodeName {
		n = a.ownNode()
	}
	if h := s.Health; s.Running { // or else these are stale
		n.Uptime, n.MemUsed, n.MemLimit, n.MemAlarm = h.Uptime.Milliseconds(), h.MemoryUsed, h.MemoryLimit, h.MemoryAlarm
		n.DiskFree, n.DiskFreeLimit, n.DiskFreeAlarm = h.DiskFree, h.DiskFreeLimit, h.DiskAlarm
	}
	n.Membership = model.Membership{
		Role: string(s.Role), Address: s.Addr, Votes: s.Votes, InSync: s.InSync, Lag: s.Lag, LagBytes: s.LagBytes, NeedsRefill: s.NeedsRefill,
	}
	return n
}

func condition(n *model.Node) string {
	switch {
	case n.Role == string(cluster.Invited):
		return notStarted
	case !n.Running:
		return down
	case n.Role == string(cluster.Learner) || n.NeedsRefill:
		return filling
	case !n.InSync:
		return behind
	case n.DiskFreeAlarm:
		return diskAlarm
	case n.MemAlarm:
		return memoryAlarm
	}
	return healthy
}

// cluster describes every node, but for its sockets, which take long to count.
func (a *API) cluster() model.Cluster {
	view := model.Cluster{Name: a.clusterName(), Clustered: a.config.Cluster != nil, Leader: a.config.NodeName}
	if view.Clustered {
		status := a.config.Cluster.Status()
		view.Leader, view.Term, view.Nodes = status.Leader, status.Term, mapped(status.Nodes, a.viewNode)
	} else {
		view.Nodes = []model.Node{a.ownNode()}
	}
	for i := range view.Nodes {
		view.Nodes[i].Condition = condition(&view.Nodes[i])
	}
	view.Majority = len(namesOf(view.Nodes, votes))/2 + 1
	view.Spare = max(0, len(namesOf(view.Nodes, confirms))-view.Majority)
	return view
}

func votes(n model.Node) bool    { return n.Votes }
func confirms(n model.Node) bool { return n.Votes && n.InSync }

func namesOf(nodes []model.Node, wanted func(model.Node) bool) (names []string) {
	for _, n := range nodes {
		if wanted(n) {
			names = append(names, n.Name)
		}
	}
	return names
}

// placement is where every queue is kept.
type placement struct{ members, online []string }

// placement is worked out once for a whole list.
func (c *call) placement() *placement {
	if c.placed == nil {
		nodes := c.cluster().Nodes
		c.placed = &placement{namesOf(nodes, votes), namesOf(nodes, func(n model.Node) bool { return n.Votes && n.Running })}
	}
	return c.placed
}

// nodeOf names the node that a client is on.
func (a *API) nodeOf(cl *client) string { return cmp.Or(cl.Node, a.config.NodeName) }

func (a *API) clusterWithSockets() model.Cluster {
	view, sockets := a.cluster(), map[string]int{}
	sessions, _ := a.broker.Clients()
	for _, s := range sessions {
		sockets[a.nodeOf(describe(s))]++
	}
	for i, n := range view.Nodes {
		view.Nodes[i].SocketsUsed = sockets[n.Name]
	}
	return view
}

func getCluster(c *call) error { return reply(c, c.clusterWithSockets()) }

func listNodes(c *call) error { return list(c, c.clusterWithSockets().Nodes) }

func getNode(c *call) error {
	return replyFirst(c, filtered(c.clusterWithSockets().Nodes, func(n model.Node) bool { return n.Name == c.param("name") }))
}

func (a *API) isMember(name string) bool {
	return slices.ContainsFunc(a.cluster().Nodes, func(n model.Node) bool { return n.Name == name })
}

func addNode(c *call) error {
	given, err := body[model.NewNode](c, "address")
	if err != nil {
		return err
	} else if c.config.Cluster == nil {
		return errSingleNode
	}
	peer := cluster.Peer{Name: c.param("name"), Addr: given.Address}
	isNew := !c.isMember(peer.Name)
	return c.stored(isNew, changeFailure(c.config.Cluster.Add(c.r.Context(), peer)))
}

func removeNode(c *call) error {
	if c.config.Cluster == nil {
		return errSingleNode
	} else if !c.isMember(c.param("name")) {
		return errNotFound
	}
	return c.done(changeFailure(c.config.Cluster.Remove(c.r.Context(), c.param("name"))))
}

// changeFailure tells a change of membership that is refused from one whose outcome is open.
func changeFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, cluster.ErrRefused):
		return badRequest("%v", err)
	}
	return unavailable(err.Error())
}
