package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/internal/wait"
)

const joinInterval = 100 * time.Millisecond

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,254}$`)

// Check returns what is wrong with the name or the address, if anything.
func (p Peer) Check() error {
	if !namePattern.MatchString(p.Name) {
		return fmt.Errorf("the node name %q is not 1 to 255 letters, digits and . _ @ -", p.Name)
	}
	if host, port, err := net.SplitHostPort(p.Addr); err != nil || host == "" || port == "" {
		return fmt.Errorf("the address of %s, %q, is not HOST:PORT", p.Name, p.Addr)
	}
	return nil
}

// standing is the answer to a node that is in no cluster.
type standing struct {
	Name    string
	Peers   []string // the names that it was started with
	Formed  bool
	HasData bool
	Leader  Peer   // if it knows of one
	Refusal string // from the leader
	Cluster uint64 // from the leader, once the asker is a learner
}

func (n *Node) peerNames() (names []string) {
	for _, p := range n.config.Peers {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return names
}

// answerJoin tells a node how this one stands. The leader also takes it in, unless its id is 0.
func (n *Node) answerJoin(h *hello) standing {
	n.mu.Lock()
	s, m := standing{Name: n.config.Name, Peers: n.peerNames(), Formed: n.formed, HasData: n.hasData}, n.member
	n.mu.Unlock()
	if m == nil || !m.lock() {
		return s
	}
	defer m.unlock()
	if p := m.peers[m.leader]; p != nil {
		s.Leader = p.Peer
	}
	if m.leader != m.id || h.ID == 0 {
		return s
	}
	if admitted, err := m.admit(h.From.Name, h.ID); err != nil {
		s.Refusal = err.Error()
	} else if admitted {
		s.Cluster = m.cluster
	}
	return s
}

// join returns once the directory is a member's, by founding a cluster or by being
// taken into one.
func (n *Node) join() error {
	n.mu.Lock()
	err := n.survey()
	own := standing{Name: n.config.Name, Peers: n.peerNames(), Formed: n.formed, HasData: n.hasData}
	n.mu.Unlock()
	if err != nil {
		return err
	}
	id, began := newID(), time.Now()
	for more := true; more; more = wait.Sleep(n.ctx, joinInterval) {
		asked := id
		if own.HasData { // which joining would cost
			asked = 0
		}
		answers, silent := n.ask(n.others(), asked)
		for _, a := range answers {
			if a.Formed && own.HasData {
				return fmt.Errorf("%s is in a cluster already, and this node has data of its own: start it with an empty data directory, "+
					"and move its messages with `warren migrate`", a.Name)
			} else if a.Cluster != 0 {
				return n.becomeLearner(a.Cluster, id)
			}
			n.noteCaller(a.Leader)
		}
		why := obstacle(own, append(answers, own), strings.Join(silent, "; "))
		// A few peers may be the wiped minority of a cluster that has grown, and that will call.
		if why == "" && (own.HasData || len(own.Peers) > 2 || time.Since(began) > silence) {
			return n.found(id)
		}
		n.setWaiting(cmp.Or(why, "it is about to found a cluster"))
	}
	return nil
}

// noteCaller has a node that is no member ask one more.
func (n *Node) noteCaller(p Peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p.Name != "" && len(n.callers) < MaxNodes && !slices.Contains(n.callers, p) {
		n.callers = append(n.callers, p)
	}
}

func (n *Node) others() (peers []Peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range slices.Concat(n.config.Peers, n.callers) {
		if p.Name != n.config.Name && !slices.ContainsFunc(peers, func(q Peer) bool { return q.Name == p.Name }) {
			peers = append(peers, p)
		}
	}
	return peers
}

// newID stays clear of 0, and of the highest values, which Raft keeps for itself.
func newID() uint64 { return rand.Uint64()>>1 | 1 }

// ask returns the answers of the peers, and for the others why there is none.
func (n *Node) ask(peers []Peer, id uint64) (answers []standing, silent []string) {
	all, errs := make([]standing, len(peers)), make([]error, len(peers))
	var asking sync.WaitGroup
	for i, p := range peers {
		asking.Go(func() {
			ctx, cancel := context.WithTimeout(n.ctx, dialTimeout)
			defer cancel()
			conn, err := n.dial(ctx, p.Addr, hello{Kind: joinKind, ID: id})
			if errs[i] = err; err == nil {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				errs[i] = readCBOR(conn, &all[i])
			}
		})
	}
	asking.Wait()
	for i, p := range peers {
		switch {
		case errs[i] != nil:
			silent = append(silent, p.Name+": "+explain(errs[i]))
		case all[i].Name != p.Name:
			silent = append(silent, fmt.Sprintf("the address given for %s is that of %s", p.Name, all[i].Name))
		default:
			answers = append(answers, all[i])
		}
	}
	return answers, silent
}

// obstacle says why a node does not found a cluster, given all that have answered
// and why the others have not. It returns "" if it does.
func obstacle(own standing, all []standing, silent string) string {
	refusal := slices.IndexFunc(all, func(a standing) bool { return a.Refusal != "" })
	switch {
	case refusal >= 0:
		return all[refusal].Refusal
	case slices.ContainsFunc(all, func(a standing) bool { return a.Formed }):
		return strings.TrimSuffix("it has no sound data, and waits for a majority of the others to take it in; "+silent, "; ")
	case silent != "":
		return "a new cluster waits for all the nodes in --cluster-peers; " + silent
	case len(all) == 1 && !own.HasData:
		return "it has no data and no peer: name the other nodes in --cluster-peers, or run it once as a single node"
	}
	var withData []string
	for _, a := range all {
		if !slices.Equal(a.Peers, own.Peers) {
			return fmt.Sprintf("%s was started with the peers %v, and this node with %v", a.Name, a.Peers, own.Peers)
		}
		if a.HasData {
			withData = append(withData, a.Name)
		}
	}
	if len(withData) > 1 {
		return fmt.Sprintf("%s each have data, and a cluster starts from one node's: empty the data directories of the others", strings.Join(withData, " and "))
	}
	if founder := append(withData, own.Peers...)[0]; founder != own.Name {
		return "it waits for " + founder + " to found the cluster"
	}
	return ""
}

// found starts a cluster whose only voter is this node. The others join as any empty node does.
func (n *Node) found(id uint64) error {
	n.mu.Lock()
	n.hasData = true
	n.mu.Unlock()
	next, err := n.config.Host.Found()
	if err != nil {
		return err
	}
	var r roster
	for _, p := range n.config.Peers {
		r.add(p)
	}
	if r.named(n.config.Name).ID = id; len(r.Seats) > 1 {
		r.Founders = len(r.Seats)
	}
	n.log.Info("founding a cluster", "nodes", n.peerNames())
	return n.become(&state{
		Cluster: newID(), ID: id, Hard: hardState{Term: 1, Commit: 1}, Base: position{1, 1, next}, Applied: 1,
		Membership: membership{Index: 1, Voters: []uint64{id}, Roster: r},
	}, func(string) bool { return false })
}

func (n *Node) becomeLearner(cluster, id uint64) error {
	n.log.Info("the cluster has taken this node in, and will fill it")
	return n.become(&state{Cluster: cluster, ID: id}, n.config.Host.Owns)
}

func (n *Node) become(s *state, dropped func(file string) bool) error {
	s.Name = n.config.Name
	if err := forget(n.config.FS, dropped); err != nil {
		return err
	}
	if err := s.create(n.config.FS, n.config.FileSize); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.formed, n.hasData = true, false
	return nil
}
