package vhost

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/auth"
)

// The narrower kinds of refusal that consumer groups have.
var (
	ErrGroupName      = refuse(ErrInvalid, "invalid group name")
	ErrGroupInUse     = refuse(ErrInvalid, "the group has members")
	ErrNoGroup        = refuse(ErrNotFound, "no such group")
	ErrGroupForbidden = refuse(ErrForbidden, "access to the group refused")
)

// GroupState is where a consumer group is in sharing out its partitions.
type GroupState string

// The states, by Kafka's names.
const (
	GroupEmpty      GroupState = "Empty"
	GroupPreparing  GroupState = "PreparingRebalance"
	GroupCompleting GroupState = "CompletingRebalance"
	GroupStable     GroupState = "Stable"
)

// ConsumerProtocol is the type of a group whose members consume partitions.
const ConsumerProtocol = "consumer"

// Membership is who is in a group now.
type Membership struct {
	State        GroupState
	Generation   int32
	ProtocolType string
	Protocol     string // how partitions are assigned, such as cooperative-sticky
	Members      []Member
}

// NoMembers returns the membership of a group that has only offsets.
func NoMembers() Membership { return Membership{State: GroupEmpty, ProtocolType: ConsumerProtocol} }

// Member is a client in a group.
type Member struct {
	ID, InstanceID       string // only a static member has the second
	ClientID, Host       string
	Metadata, Assignment []byte // as clients encode them
	// These two are decoded for [ConsumerProtocol].
	Topics   []string           // that it subscribes to, sorted
	Assigned map[string][]int32 // partitions, by topic
}

// Coordinator knows the members of groups. Its lock comes before the broker's.
type Coordinator interface {
	// Names returns the groups that have members.
	Names(v *VHost) []string
	// Topics returns the first topics that a group's oldest member subscribes to.
	Topics(v *VHost, group string) []string
	// Inspect runs look, and lets nobody join or leave meanwhile.
	Inspect(v *VHost, group string, look func(Membership) error) error
}

// noCoordinator stands in where Kafka is not served.
type noCoordinator struct{}

func (noCoordinator) Names(*VHost) []string { return nil }

func (noCoordinator) Topics(*VHost, string) []string { return nil }

func (noCoordinator) Inspect(_ *VHost, _ string, look func(Membership) error) error {
	return look(NoMembers())
}

// SetCoordinator names who knows the members of groups, or with nil that there are none.
func (b *Broker) SetCoordinator(c Coordinator) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.coordinator = c
}

func (v *VHost) coordinator() Coordinator {
	v.broker.mu.RLock()
	defer v.broker.mu.RUnlock()
	return cmp.Or[Coordinator](v.broker.coordinator, noCoordinator{})
}

// Group is a consumer group, which exists while it has a member or an offset.
type Group struct {
	Name string
	Membership
	// Offsets has each partition that has an offset or a member, by topic and number.
	Offsets []GroupOffset
	Lag     int64 // of them all
}

// GroupOffset is where a group is in a partition.
type GroupOffset struct {
	Topic       string
	Partition   int32
	Stream      *Queue
	Offset      int64 // -1 if none has been committed
	Metadata    string
	CommittedAt time.Time
	Start, End  int64
	Lag         int64  // from the offset, or from Start if that is later, to End
	Member      string // the id of the one that has the partition, if any
}

func (v *VHost) positions(group string) map[*Queue]position {
	v.topics.mu.RLock()
	defer v.topics.mu.RUnlock()
	return maps.Clone(v.topics.offsets.byGroup[group])
}

func (v *VHost) hasOffsets(group string) bool {
	v.topics.mu.RLock()
	defer v.topics.mu.RUnlock()
	return v.topics.offsets.byGroup[group] != nil
}

// GroupNames returns the names of all groups, sorted.
func (v *VHost) GroupNames() []string {
	names := v.coordinator().Names(v)
	v.topics.mu.RLock()
	names = slices.AppendSeq(names, maps.Keys(v.topics.offsets.byGroup))
	v.topics.mu.RUnlock()
	slices.Sort(names)
	return slices.Compact(names)
}

// Offsets returns what a group has committed, by topic and partition.
func (v *VHost) Offsets(group string) []GroupOffset { return v.offsets(group, nil) }

func (v *VHost) offsets(group string, members []Member) (all []GroupOffset) {
	positions, holders := v.positions(group), map[*Queue]string{}
	for _, m := range members {
		for topic, partitions := range m.Assigned {
			for _, n := range partitions {
				if t := v.Topic(topic); t != nil && 0 <= n && int(n) < len(t.Partitions) && t.Partitions[n] != nil {
					holders[t.Partitions[n]] = m.ID
				}
			}
		}
	}
	add := func(q *Queue, o GroupOffset) {
		bounds := q.Bounds()
		o.Topic, o.Partition, _ = q.Partition()
		o.Stream, o.Start, o.End, o.Member = q, bounds.Start, bounds.End, holders[q]
		o.Lag = max(0, o.End-max(o.Offset, o.Start))
		all = append(all, o)
	}
	for q, p := range positions {
		add(q, GroupOffset{Offset: p.offset, Metadata: p.metadata, CommittedAt: time.UnixMilli(p.at)})
	}
	for q := range holders {
		if _, committed := positions[q]; !committed {
			add(q, GroupOffset{Offset: -1})
		}
	}
	slices.SortFunc(all, func(a, b GroupOffset) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return all
}

func groupResource(vhost, name string) resource { return resource{"group", name, vhost} }

func (v *VHost) noGroup(name string) error {
	return refuse(ErrNoGroup, "no %v", groupResource(v.name, name))
}

func (v *VHost) membership(group string) (found Membership, err error) {
	err = v.coordinator().Inspect(v, group, func(m Membership) error {
		if len(m.Members) == 0 && !v.hasOffsets(group) {
			return v.noGroup(group)
		}
		found = m
		return nil
	})
	return found, err
}

// Group returns a group with its members, offsets and lag, or [ErrNoGroup].
func (v *VHost) Group(name string) (Group, error) {
	m, err := v.membership(name)
	g := Group{Name: name, Membership: m, Offsets: v.offsets(name, m.Members)}
	for _, o := range g.Offsets {
		g.Lag += o.Lag
	}
	return g, err
}

// Groups returns all groups, by name.
func (v *VHost) Groups() (all []Group) {
	for _, name := range v.GroupNames() {
		if g, err := v.Group(name); err == nil {
			all = append(all, g)
		}
	}
	return all
}

// NeedGroup checks that the user may join a group and see its members: the user
// may read a stream in which it has an offset, or while it has none a topic that its
// oldest member subscribes to. A group that has neither is open to all.
func (s *Session) NeedGroup(name string) error {
	if name == "" || len(name) > maxName {
		return refuse(ErrGroupName, "the name of a group has to be 1 to %d bytes long", maxName)
	}
	var one *Queue // which nearly always settles it
	s.vhost.topics.mu.RLock()
	for one = range s.vhost.topics.offsets.byGroup[name] {
		break
	}
	s.vhost.topics.mu.RUnlock()
	readable := func(q *Queue) bool { return s.need(auth.Read, q.def.resource()) == nil }
	if one == nil {
		if topics := s.vhost.coordinator().Topics(s.vhost, name); len(topics) == 0 || slices.ContainsFunc(topics, s.readsTopic) {
			return nil
		}
	} else if readable(one) || slices.ContainsFunc(slices.Collect(maps.Keys(s.vhost.positions(name))), readable) {
		return nil
	}
	return refuse(ErrGroupForbidden, "access to %v refused for user '%s', who may read none of its streams", groupResource(s.vhost.name, name), s.user)
}

// readsTopic goes by the first partition, or by the names that it could get.
func (s *Session) readsTopic(name string) bool {
	reads := func(stream string) bool { return s.need(auth.Read, queueResource(s.vhost.name, stream)) == nil }
	if checkTopicName(name) != nil {
		return false
	}
	if t := s.vhost.Topic(name); t != nil && t.first() != nil {
		return reads(t.first().def.Name)
	}
	return reads(name) || reads(partitionName(name, 0))
}

// Membership returns who is in a group that the user may see.
func (s *Session) Membership(group string) (Membership, error) {
	if err := s.NeedGroup(group); err != nil {
		return Membership{}, err
	}
	return s.vhost.membership(group)
}

// whileIdle changes the offsets of a group that has no member, and waits until that is durable.
func (s *Session) whileIdle(group string, change func() error) error {
	if err := s.NeedGroup(group); err != nil {
		return err
	}
	err := s.vhost.coordinator().Inspect(s.vhost, group, func(m Membership) error {
		if len(m.Members) > 0 {
			return refuse(ErrGroupInUse, "%v has %d members: stop its consumers first", groupResource(s.vhost.name, group), len(m.Members))
		}
		return change()
	})
	if err != nil {
		return err
	}
	return s.broker.store.Journal().Sync(s.broker.store.Fence())
}

// DeleteGroup deletes the offsets of a group that has no member. The user has to
// be able to read all its streams.
func (s *Session) DeleteGroup(name string) error {
	return s.whileIdle(name, func() error {
		streams := slices.Collect(maps.Keys(s.vhost.positions(name)))
		if len(streams) == 0 {
			return s.vhost.noGroup(name)
		}
		for _, q := range streams {
			if err := s.need(auth.Read, q.def.resource()); err != nil {
				return refuse(ErrGroupForbidden, "%v", err)
			}
		}
		return s.ForgetOffsets(name, streams)
	})
}
