package kafka

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/vhost"
)

// The first round of a group waits until nobody has joined for gatherPause, and
// for gatherLimit at most, so that members that start together need only one.
const gatherPause, gatherLimit = 300 * time.Millisecond, 3 * time.Second

// group is a group of the classic protocol that has members, or expects one.
// coordinator.mu guards all of it.
type group struct {
	*coordinator
	key groupKey

	state        vhost.GroupState
	generation   int32
	protocolType string
	protocol     string
	leader       *member
	members      map[string]*member
	instances    map[string]*member // the static members
	invited      map[string]*alarm  // ids that have been handed out, and not used yet
	arrivals     int

	deadline  alarm     // of the round under way
	gathering time.Time // when the first round began, while it lasts
}

type member struct {
	id, instance       string
	clientID, host     string
	arrival            int
	session, rebalance time.Duration
	protocols          []kmsg.JoinGroupRequestProtocol // by preference
	assignment         []byte
	size               int // as counted against maxGroupMemory

	// A member does not expire while one of its requests is held.
	joining chan joined
	syncing chan synced
	expiry  alarm
}

// joined is the outcome of a JoinGroup.
type joined struct {
	err                    error
	member, leader         string
	generation             int32
	protocolType, protocol string
	members                []kmsg.JoinGroupResponseMember // for the leader
	skipAssignment         bool
}

// synced is the outcome of a SyncGroup.
type synced struct {
	err                    error
	protocolType, protocol string
	assignment             []byte
}

// metadata returns what the member says under a protocol, if it has that.
func (m *member) metadata(protocol string) ([]byte, bool) {
	at := slices.IndexFunc(m.protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return p.Name == protocol })
	if at < 0 {
		return nil, false
	}
	return m.protocols[at].Metadata, true
}

func sameProtocols(a, b []kmsg.JoinGroupRequestProtocol) bool {
	return slices.EqualFunc(a, b, func(p, q kmsg.JoinGroupRequestProtocol) bool {
		return p.Name == q.Name && bytes.Equal(p.Metadata, q.Metadata)
	})
}

// byArrival returns the members, the one that has been there longest first.
func (g *group) byArrival() []*member {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *member) int { return cmp.Compare(a.arrival, b.arrival) })
}

// find returns the member that a request comes from. The group may be nil.
func (g *group) find(id, instance string) (*member, error) {
	if g == nil {
		return nil, kerr.UnknownMemberID
	}
	m, holder := g.members[id], g.instances[instance]
	switch {
	case holder != nil && holder != m:
		return nil, kerr.FencedInstanceID
	case m == nil, instance != "" && holder == nil:
		return nil, kerr.UnknownMemberID
	}
	return m, nil
}

// current is find for a request that holds in one generation only. It counts as a sign of life.
func (g *group) current(id, instance string, generation int32) (*member, error) {
	m, err := g.find(id, instance)
	if err != nil {
		return nil, err
	}
	if generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	g.renew(m)
	return m, nil
}

func (g *group) renew(m *member) {
	if m.joining != nil || m.syncing != nil {
		m.expiry.stop()
		return
	}
	g.set(&m.expiry, m.session, func() { g.expel(m) })
}

// release answers the requests of a member that are held.
func (m *member) release(err error) {
	if m.joining != nil {
		m.joining <- joined{err: err, member: m.id}
	}
	if m.syncing != nil {
		m.syncing <- synced{err: err}
	}
	m.joining, m.syncing = nil, nil
}

func (g *group) remove(m *member) {
	m.release(kerr.UnknownMemberID)
	m.expiry.stop()
	delete(g.members, m.id)
	delete(g.instances, m.instance)
	g.memory -= m.size
}

// expel removes members, and shares out their partitions.
func (g *group) expel(members ...*member) {
	for _, m := range members {
		g.remove(m)
	}
	g.rebalance()
}

// rebalance starts a round unless one is being prepared, and ends that if it can.
func (g *group) rebalance() {
	switch {
	case len(g.members) == 0:
		g.deadline.stop()
		g.state, g.protocol, g.leader, g.gathering = vhost.GroupEmpty, "", nil, time.Time{}
		g.dropIfUnused()
		return
	case g.state == vhost.GroupEmpty:
		g.state, g.gathering = vhost.GroupPreparing, time.Now()
	case g.state != vhost.GroupPreparing:
		g.state = vhost.GroupPreparing
		for _, m := range g.members {
			if m.syncing != nil {
				m.release(kerr.RebalanceInProgress)
				g.renew(m)
			}
		}
		g.set(&g.deadline, g.patience(), g.endJoins)
	}
	if !g.gathering.IsZero() {
		g.set(&g.deadline, min(gatherPause, time.Until(g.gathering.Add(gatherLimit))), g.endJoins)
		return
	}
	for _, m := range g.members {
		if m.joining == nil {
			return
		}
	}
	g.endJoins()
}

// patience is how long each half of a round may take.
func (g *group) patience() (longest time.Duration) {
	for _, m := range g.members {
		longest = max(longest, m.rebalance)
	}
	return longest
}

// endJoins starts a generation with those who have joined. A static member that
// has not keeps its place until its session ends.
func (g *group) endJoins() {
	g.gathering = time.Time{}
	for _, m := range g.members {
		if m.joining == nil && m.instance == "" {
			g.remove(m)
		}
	}
	members := g.byArrival()
	first := slices.IndexFunc(members, func(m *member) bool { return m.joining != nil })
	if len(members) == 0 {
		g.rebalance()
		return
	} else if first < 0 { // nobody could lead
		g.set(&g.deadline, g.patience(), g.endJoins)
		return
	}
	g.state, g.leader, g.protocol = vhost.GroupCompleting, members[first], g.vote(members)
	g.generation++
	for _, m := range members {
		if g.assign(m, nil); m.joining != nil {
			m.joining <- g.joined(m)
			m.joining = nil
			g.renew(m)
		}
	}
	g.set(&g.deadline, g.patience(), func() {
		g.expel(slices.DeleteFunc(g.byArrival(), func(m *member) bool { return m.syncing != nil })...)
	})
}

// shared returns those of some protocols that every member has, but for one.
func (g *group) shared(protocols []kmsg.JoinGroupRequestProtocol, but *member) (names []string) {
	for _, p := range protocols {
		names = append(names, p.Name)
	}
	for _, m := range g.members {
		names = slices.DeleteFunc(names, func(name string) bool {
			_, has := m.metadata(name)
			return !has && m != but
		})
	}
	return names
}

// vote returns the protocol that most members prefer, of those that all have.
// There is one, since no member is let in otherwise.
func (g *group) vote(members []*member) string {
	candidates, votes := g.shared(members[0].protocols, nil), map[string]int{}
	for _, m := range members {
		choice := slices.IndexFunc(m.protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return slices.Contains(candidates, p.Name) })
		votes[m.protocols[choice].Name]++
	}
	return slices.MaxFunc(candidates, func(a, b string) int { return cmp.Compare(votes[a], votes[b]) })
}

func (g *group) joined(m *member) joined {
	j := joined{member: m.id, leader: g.leader.id, generation: g.generation, protocolType: g.protocolType, protocol: g.protocol}
	if m == g.leader {
		for _, other := range g.byArrival() {
			metadata, _ := other.metadata(g.protocol)
			j.members = append(j.members, kmsg.JoinGroupResponseMember{MemberID: other.id, InstanceID: orNull(other.instance), ProtocolMetadata: metadata})
		}
	}
	return j
}

func (g *group) synced(m *member) synced {
	return synced{protocolType: g.protocolType, protocol: g.protocol, assignment: m.assignment}
}

func (g *group) assign(m *member, assignment []byte) {
	g.resize(m, m.size+len(assignment)-len(m.assignment))
	m.assignment = bytes.Clone(assignment)
}

func (g *group) resize(m *member, size int) {
	g.memory += size - m.size
	m.size = size
}

// endSyncs hands out the leader's assignments.
func (g *group) endSyncs(assignments []kmsg.SyncGroupRequestGroupAssignment) {
	for _, a := range assignments {
		if m := g.members[a.MemberID]; m != nil {
			g.assign(m, a.MemberAssignment)
		}
	}
	g.deadline.stop()
	g.state = vhost.GroupStable
	for _, m := range g.members {
		if m.syncing != nil {
			m.syncing <- g.synced(m)
			m.syncing = nil
			g.renew(m)
		}
	}
}

func (g *group) dropIfUnused() {
	if len(g.members)+len(g.invited) == 0 {
		delete(g.groups, g.key)
	}
}
