package kafka

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/vhost"
)

// memberOverhead is what a member, or an id that is held for one, counts as
// besides its own bytes.
const memberOverhead = 1 << 10

// applicant is a JoinGroup, and who has sent it.
type applicant struct {
	*kmsg.JoinGroupRequest
	clientID, host string
}

func (a *applicant) size() int {
	size := memberOverhead + len(a.clientID) + len(a.ProtocolType) + len(orEmpty(a.InstanceID))
	for _, p := range a.Protocols {
		size += len(p.Name) + len(p.Metadata)
	}
	return size
}

func (a *applicant) newID() string {
	const longest = 100
	return strings.ToValidUTF8(a.clientID[:min(len(a.clientID), longest)], "") + "-" + rand.Text()
}

// join returns where the outcome will be, which may be at the end of a round.
func (co *coordinator) join(key groupKey, a applicant) <-chan joined {
	co.mu.Lock()
	defer co.mu.Unlock()
	outcome, g := make(chan joined, 1), co.groups[key]
	var err error
	switch session := millis(a.SessionTimeoutMillis); {
	case session < minSession || session > maxSession:
		err = kerr.InvalidSessionTimeout
	case a.ProtocolType == "" || len(a.Protocols) == 0 || len(a.Protocols) > maxProtocols:
		err = kerr.InconsistentGroupProtocol
	case g == nil && len(co.groups) >= maxLiveGroups:
		err = kerr.GroupMaxSizeReached
	default:
		g = co.open(key)
		defer g.dropIfUnused()
		err = g.join(&a, outcome)
	}
	if err != nil {
		outcome <- joined{err: err, member: a.MemberID}
	}
	return outcome
}

// join returns an error, or sees to it that there will be an outcome.
func (g *group) join(a *applicant, outcome chan joined) (err error) {
	instance := orEmpty(a.InstanceID)
	invited := g.invited[a.MemberID] != nil && instance == ""
	m := g.instances[instance]
	if a.MemberID != "" && !invited {
		if m, err = g.find(a.MemberID, instance); err != nil {
			return err
		}
	}
	if err := g.admit(a, m, invited); err != nil {
		return err
	}
	switch {
	case m != nil && a.MemberID == "":
		g.replace(m, a, outcome)
	case m != nil:
		g.rejoin(m, a, outcome)
	case a.MemberID == "" && instance == "" && a.Version >= 4:
		// A client that gives up on a held join then comes back as the same member.
		outcome <- joined{err: kerr.MemberIDRequired, member: g.invite(a)}
	default:
		g.hold(g.add(a), a, outcome)
	}
	return nil
}

// admit checks an applicant, which is the member m unless that is nil.
func (g *group) admit(a *applicant, m *member, invited bool) error {
	others, growth := len(g.members), a.size()
	if m != nil {
		others, growth = others-1, growth-(m.size-len(m.assignment))
	}
	switch {
	case others > 0 && (a.ProtocolType != g.protocolType || len(g.shared(a.Protocols, m)) == 0):
		return kerr.InconsistentGroupProtocol
	case m == nil && !invited && others+len(g.invited) >= maxMembers, g.memory+growth > maxGroupMemory:
		return kerr.GroupMaxSizeReached
	}
	return nil
}

func (g *group) invite(a *applicant) string {
	id := a.newID()
	g.invited[id] = new(alarm)
	g.memory += memberOverhead
	g.set(g.invited[id], millis(a.SessionTimeoutMillis), func() { g.uninvite(id); g.dropIfUnused() })
	return id
}

func (g *group) uninvite(id string) bool {
	expiry := g.invited[id]
	if expiry != nil {
		expiry.stop()
		delete(g.invited, id)
		g.memory -= memberOverhead
	}
	return expiry != nil
}

func (g *group) add(a *applicant) *member {
	g.arrivals++
	m := &member{id: a.MemberID, instance: orEmpty(a.InstanceID), arrival: g.arrivals}
	if !g.uninvite(m.id) {
		m.id = a.newID()
	}
	if g.members[m.id] = m; m.instance != "" {
		g.instances[m.instance] = m
	}
	return m
}

func (g *group) update(m *member, a *applicant) {
	g.protocolType, m.clientID, m.host = a.ProtocolType, a.clientID, a.host
	m.session, m.rebalance = millis(a.SessionTimeoutMillis), min(millis(a.RebalanceTimeoutMillis), maxRebalance)
	if m.rebalance <= 0 { // version 0 has none
		m.rebalance = m.session
	}
	m.protocols = make([]kmsg.JoinGroupRequestProtocol, len(a.Protocols))
	for i, p := range a.Protocols {
		m.protocols[i].Name, m.protocols[i].Metadata = p.Name, bytes.Clone(p.Metadata)
	}
	g.resize(m, a.size()+len(m.assignment))
}

// hold has a member wait for the end of a round, which it starts if need be.
func (g *group) hold(m *member, a *applicant, outcome chan joined) {
	m.release(kerr.RebalanceInProgress)
	g.update(m, a)
	m.joining = outcome
	g.renew(m)
	g.rebalance()
}

// rejoin starts no round for a member that has only missed an answer. A leader
// joins again when it has seen partitions come or go.
func (g *group) rejoin(m *member, a *applicant, outcome chan joined) {
	if sameProtocols(m.protocols, a.Protocols) && (g.state == vhost.GroupCompleting || g.state == vhost.GroupStable && m != g.leader) {
		g.renew(m)
		outcome <- g.joined(m)
		return
	}
	g.hold(m, a, outcome)
}

// replace gives a static member's place to its new process, and fences the old
// one. If it wants the same as before, the others notice nothing.
func (g *group) replace(m *member, a *applicant, outcome chan joined) {
	oldID := m.id
	m.release(kerr.FencedInstanceID)
	delete(g.members, oldID)
	m.id = a.newID()
	g.members[m.id] = m

	before, _ := m.metadata(g.protocol)
	after, offered := (&member{protocols: a.Protocols}).metadata(g.protocol)
	if g.state != vhost.GroupStable || !offered || a.ProtocolType != g.protocolType || !slices.Equal(g.subscription(before), g.subscription(after)) {
		g.hold(m, a, outcome)
		return
	}
	g.update(m, a)
	g.renew(m)
	j := g.joined(m)
	if j.skipAssignment = m == g.leader; j.skipAssignment && a.Version < 9 {
		j.leader, j.members = oldID, nil // such a client assigns whenever it leads
	}
	outcome <- j
}

// subscription returns the topics in a consumer's metadata, sorted.
func (g *group) subscription(metadata []byte) []string {
	topics := g.firstTopics(metadata, maxEntries)
	slices.Sort(topics)
	return topics
}

// firstTopics reads no further than the topics. kmsg would refuse the metadata of
// kafka-go, which lacks a later field of the version that it claims.
func (g *group) firstTopics(metadata []byte, most int) (topics []string) {
	if g.protocolType != vhost.ConsumerProtocol {
		return nil
	}
	b := kbin.Reader{Src: metadata}
	b.Int16() // the version
	for range min(int(b.ArrayLen()), most) {
		if topic := b.String(); b.Ok() {
			topics = append(topics, topic)
		}
	}
	return topics
}
