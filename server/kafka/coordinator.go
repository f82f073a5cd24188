package kafka

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/vhost"
)

// coordinator knows who is in each group. It stores nothing: after a restart the
// members are unknown, and join again. Their offsets are the vhost's.
type coordinator struct {
	mu     sync.Mutex // guards the fields below, and every group
	groups map[groupKey]*group
	memory int // as counted against maxGroupMemory
}

type groupKey struct {
	vhost *vhost.VHost
	name  string
}

func newCoordinator() *coordinator { return &coordinator{groups: map[groupKey]*group{}} }

// alarm is a timer that runs under the coordinator's lock, and never after it has been stopped.
type alarm struct{ timer *time.Timer }

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

func (co *coordinator) set(a *alarm, after time.Duration, ring func()) {
	a.stop()
	var timer *time.Timer
	timer = time.AfterFunc(after, func() {
		co.mu.Lock()
		defer co.mu.Unlock()
		if a.timer == timer {
			ring()
		}
	})
	a.timer = timer
}

func (co *coordinator) open(key groupKey) *group {
	if co.groups[key] == nil {
		co.groups[key] = &group{
			coordinator: co, key: key, state: vhost.GroupEmpty,
			members: map[string]*member{}, instances: map[string]*member{}, invited: map[string]*alarm{},
		}
	}
	return co.groups[key]
}

func (co *coordinator) close() {
	co.mu.Lock()
	defer co.mu.Unlock()
	for _, g := range co.groups {
		for id := range g.invited {
			g.uninvite(id)
		}
		g.expel(g.byArrival()...)
	}
}

// sync returns where the outcome will be, once the leader has assigned.
func (co *coordinator) sync(key groupKey, req *kmsg.SyncGroupRequest) <-chan synced {
	co.mu.Lock()
	defer co.mu.Unlock()
	size := 0
	for _, a := range req.GroupAssignment {
		size += len(a.MemberAssignment)
	}
	outcome, g := make(chan synced, 1), co.groups[key]
	switch m, err := g.current(req.MemberID, orEmpty(req.InstanceID), req.Generation); {
	case err != nil:
		outcome <- synced{err: err}
	case req.ProtocolType != nil && *req.ProtocolType != g.protocolType, req.Protocol != nil && *req.Protocol != g.protocol:
		outcome <- synced{err: kerr.InconsistentGroupProtocol}
	case g.state == vhost.GroupPreparing:
		outcome <- synced{err: kerr.RebalanceInProgress}
	case g.state == vhost.GroupStable:
		outcome <- g.synced(m)
	case co.memory+size > maxGroupMemory:
		outcome <- synced{err: kerr.GroupMaxSizeReached}
	default:
		m.release(kerr.RebalanceInProgress)
		m.syncing = outcome
		if g.renew(m); m == g.leader {
			g.endSyncs(req.GroupAssignment)
		}
	}
	return outcome
}

func (co *coordinator) heartbeat(key groupKey, req *kmsg.HeartbeatRequest) error {
	co.mu.Lock()
	defer co.mu.Unlock()
	g := co.groups[key]
	_, err := g.current(req.MemberID, orEmpty(req.InstanceID), req.Generation)
	if err == nil && g.state == vhost.GroupPreparing {
		return kerr.RebalanceInProgress
	}
	return err
}

// leave removes a member. A static one may be named by its instance alone.
func (co *coordinator) leave(key groupKey, id, instance string) error {
	co.mu.Lock()
	defer co.mu.Unlock()
	g := co.groups[key]
	if g != nil && g.uninvite(id) {
		g.dropIfUnused()
		return nil
	}
	if g != nil && id == "" && g.instances[instance] != nil {
		id = g.instances[instance].id
	}
	m, err := g.find(id, instance)
	if err == nil {
		g.expel(m)
	}
	return err
}

// commit runs store if the sender may commit for the group, and before any other
// member can be given its partitions.
func (co *coordinator) commit(key groupKey, req *kmsg.OffsetCommitRequest, store func() error) error {
	co.mu.Lock()
	defer co.mu.Unlock()
	g := co.groups[key]
	if req.Generation < 0 && (g == nil || len(g.members) == 0) {
		return store() // a tool, or a consumer that chooses its own partitions
	}
	if _, err := g.current(req.MemberID, orEmpty(req.InstanceID), req.Generation); err != nil {
		return err
	}
	if g.state == vhost.GroupCompleting {
		return kerr.RebalanceInProgress
	}
	return store()
}

// Names is part of [vhost.Coordinator].
func (co *coordinator) Names(v *vhost.VHost) (names []string) {
	co.mu.Lock()
	defer co.mu.Unlock()
	for key, g := range co.groups {
		if key.vhost == v && len(g.members) > 0 {
			names = append(names, key.name)
		}
	}
	return names
}

// Topics is part of [vhost.Coordinator].
func (co *coordinator) Topics(v *vhost.VHost, name string) []string {
	const most = 100 // each heartbeat may ask
	co.mu.Lock()
	defer co.mu.Unlock()
	g := co.groups[groupKey{v, name}]
	if g == nil {
		return nil
	}
	var oldest *member
	for _, m := range g.members {
		if oldest == nil || m.arrival < oldest.arrival {
			oldest = m
		}
	}
	if oldest == nil {
		return nil
	}
	return g.firstTopics(oldest.protocols[0].Metadata, most)
}

// Inspect is part of [vhost.Coordinator].
func (co *coordinator) Inspect(v *vhost.VHost, name string, look func(vhost.Membership) error) error {
	co.mu.Lock()
	defer co.mu.Unlock()
	g := co.groups[groupKey{v, name}]
	if g == nil || len(g.members) == 0 {
		return look(vhost.NoMembers())
	}
	about := vhost.Membership{State: g.state, Generation: g.generation, ProtocolType: g.protocolType, Protocol: g.protocol}
	for _, m := range g.byArrival() {
		metadata, _ := m.metadata(m.protocols[0].Name)
		if chosen, ok := m.metadata(g.protocol); ok {
			metadata = chosen
		}
		about.Members = append(about.Members, vhost.Member{
			ID: m.id, InstanceID: m.instance, ClientID: m.clientID, Host: m.host, Metadata: metadata, Assignment: m.assignment,
			Topics: g.subscription(metadata), Assigned: g.assigned(m),
		})
	}
	return look(about)
}

// assigned decodes the assignment of a consumer.
func (g *group) assigned(m *member) map[string][]int32 {
	var decoded kmsg.ConsumerMemberAssignment
	if g.protocolType != vhost.ConsumerProtocol || decoded.ReadFrom(m.assignment) != nil {
		return nil
	}
	byTopic := map[string][]int32{}
	for _, t := range decoded.Topics {
		byTopic[t.Topic] = append(byTopic[t.Topic], t.Partitions...)
	}
	return byTopic
}
