package kafka

import (
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const testSession, testRebalance = 10 * time.Second, time.Minute

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// scene is one group on a fake clock.
type scene struct {
	*coordinator
	t   *testing.T
	key groupKey
}

// play also checks that nothing is left once every member has fallen silent.
func play(t *testing.T, script func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{newCoordinator(), t, groupKey{name: "g"}}
		script(s)
		time.Sleep(time.Hour)
		s.mu.Lock()
		defer s.mu.Unlock()
		equal(t, "groups and memory at the end", [2]int{len(s.groups), s.memory}, [2]int{})
	})
}

func application(id, instance string, protocols ...string) applicant {
	req := &kmsg.JoinGroupRequest{
		Version: 3, MemberID: id, InstanceID: orNull(instance), ProtocolType: "test",
		SessionTimeoutMillis: int32(testSession.Milliseconds()), RebalanceTimeoutMillis: int32(testRebalance.Milliseconds()),
	}
	if protocols == nil {
		protocols = []string{"range"}
	}
	for _, name := range protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: []byte(name)})
	}
	return applicant{JoinGroupRequest: req}
}

func (s *scene) apply(id, instance string, protocols ...string) <-chan joined {
	return s.join(s.key, application(id, instance, protocols...))
}

// syncAs assigns each member its own id, if j leads.
func (s *scene) syncAs(j joined) <-chan synced {
	req := &kmsg.SyncGroupRequest{MemberID: j.member, Generation: j.generation}
	for _, m := range j.members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: []byte(m.MemberID)})
	}
	return s.sync(s.key, req)
}

func (s *scene) beat(j joined) error {
	return s.heartbeat(s.key, &kmsg.HeartbeatRequest{MemberID: j.member, Generation: j.generation})
}

func (s *scene) commitAs(j joined) error {
	return s.commit(s.key, &kmsg.OffsetCommitRequest{MemberID: j.member, Generation: j.generation}, func() error { return nil })
}

// beatUntil keeps a member alive until something arrives.
func beatUntil[T any](s *scene, j joined, from <-chan T) T {
	for {
		select {
		case outcome := <-from:
			return outcome
		case <-time.After(time.Second):
			_ = s.beat(j) // whatever it is told, it does not act on
		}
	}
}

// pair returns a stable group's leader and its other member.
func (s *scene) pair(leaderInstance, otherInstance string) (leader, other joined) {
	first, second := s.apply("", leaderInstance), s.apply("", otherInstance)
	leader, other = <-first, <-second
	held := s.syncAs(other)
	equal(s.t, "the leader's assignment", string((<-s.syncAs(leader)).assignment), leader.member)
	equal(s.t, "the other's assignment", string((<-held).assignment), other.member)
	return leader, other
}

func TestMembersThatStartTogetherNeedOneRound(t *testing.T) {
	play(t, func(s *scene) {
		first := s.apply("", "", "own", "range", "sticky")
		time.Sleep(gatherPause / 2)
		second, third := s.apply("", "", "sticky", "range"), s.apply("", "", "sticky", "range")
		wantError(s.t, "no protocol in common", (<-s.apply("", "", "own")).err, kerr.InconsistentGroupProtocol)
		leader, other := <-first, <-second
		equal(s.t, "round", []any{leader.generation, leader.protocol, other.leader, (<-third).generation}, []any{int32(1), "sticky", leader.member, int32(1)})
		equal(s.t, "members that each is told of", [2]int{len(leader.members), len(other.members)}, [2]int{3, 0})
		equal(s.t, "metadata", string(leader.members[0].ProtocolMetadata), "sticky")
	})
}

func TestNewerClientIsGivenItsIDFirst(t *testing.T) {
	play(t, func(s *scene) {
		a := application("", "")
		a.Version = 4
		invited, unused := <-s.join(s.key, a), <-s.join(s.key, a)
		wantError(s.t, "the first join", invited.err, kerr.MemberIDRequired)
		equal(s.t, "id", (<-s.apply(invited.member, "")).member, invited.member)
		time.Sleep(testSession)
		wantError(s.t, "an id that has lapsed", (<-s.apply(unused.member, "")).err, kerr.UnknownMemberID)
	})
}

func TestCommitsAndHeartbeatsThroughARebalance(t *testing.T) {
	play(t, func(s *scene) {
		leader, other := s.pair("", "")
		equal(s.t, "a follower that joins again", (<-s.apply(other.member, "")).generation, leader.generation)
		wantError(s.t, "a commit from outside", s.commitAs(joined{generation: -1}), kerr.UnknownMemberID)

		rejoined := s.apply(leader.member, "")
		wantError(s.t, "a heartbeat while preparing", s.beat(other), kerr.RebalanceInProgress)
		wantError(s.t, "a commit while preparing", s.commitAs(other), nil)
		next := <-s.apply(other.member, "")
		wantError(s.t, "a heartbeat while completing", s.beat(next), nil)
		wantError(s.t, "a commit while completing", s.commitAs(next), kerr.RebalanceInProgress)
		wantError(s.t, "a commit of the old generation", s.commitAs(other), kerr.IllegalGeneration)

		held := s.syncAs(next)
		wantError(s.t, "leaving", s.leave(s.key, (<-rejoined).member, ""), nil)
		wantError(s.t, "a held sync", (<-held).err, kerr.RebalanceInProgress)
		equal(s.t, "the new leader", (<-s.apply(other.member, "")).leader, other.member)
	})
}

func TestSilentMemberExpires(t *testing.T) {
	play(t, func(s *scene) {
		leader, other := s.pair("", "")
		time.Sleep(testSession - time.Second)
		wantError(s.t, "before the session ends", s.beat(other), nil)
		time.Sleep(2 * time.Second)
		wantError(s.t, "after it", s.beat(other), kerr.RebalanceInProgress)
		wantError(s.t, "the silent one", s.beat(leader), kerr.UnknownMemberID)
	})
}

func TestMemberThatStallsARoundIsDropped(t *testing.T) {
	play(t, func(s *scene) {
		leader, other := s.pair("", "")
		start := time.Now()
		leader = beatUntil(s, other, s.apply(leader.member, ""))
		equal(s.t, "without the one that did not join", []any{time.Since(start), len(leader.members)}, []any{testRebalance, 1})

		newcomer := s.apply("", "")
		leader = <-s.apply(leader.member, "")
		wantError(s.t, "a sync that the leader never ends", beatUntil(s, leader, s.syncAs(<-newcomer)).err, kerr.RebalanceInProgress)
		wantError(s.t, "that leader", s.beat(leader), kerr.UnknownMemberID)
	})
}

func TestStaticLeaderIsReplacedWithoutAssigning(t *testing.T) {
	play(t, func(s *scene) {
		leader, other := s.pair("a", "b")
		older := <-s.apply("", "a")
		equal(s.t, "a client that cannot skip thinks that it leads", older.leader == older.member, false)
		a := application("", "a")
		a.Version = 9
		newer := <-s.join(s.key, a)
		equal(s.t, "a client that can", []any{newer.leader, newer.skipAssignment, newer.generation}, []any{newer.member, true, leader.generation})
		equal(s.t, "its assignment", string((<-s.syncAs(newer)).assignment), leader.member)
		wantError(s.t, "the old process", (<-s.apply(leader.member, "a")).err, kerr.FencedInstanceID)
		wantError(s.t, "the other member", s.beat(other), nil)

		equal(s.t, "members, with a static one that did not join", len(beatUntil(s, other, s.apply(newer.member, "a")).members), 2)
		wantError(s.t, "removing by instance", s.leave(s.key, "", "b"), nil)
		wantError(s.t, "the removed one", s.beat(other), kerr.UnknownMemberID)
	})
}

func TestLimitsOnGroups(t *testing.T) {
	play(t, func(s *scene) {
		a := application("", "")
		a.SessionTimeoutMillis = 5999
		wantError(s.t, "a short session", (<-s.join(s.key, a)).err, kerr.InvalidSessionTimeout)

		a = application("", "")
		a.Version = 4
		for range maxMembers {
			wantError(s.t, "within the limit", (<-s.join(s.key, a)).err, kerr.MemberIDRequired)
		}
		wantError(s.t, "one member more", (<-s.join(s.key, a)).err, kerr.GroupMaxSizeReached)
		for n := range maxLiveGroups - 1 {
			wantError(s.t, "within the limit", (<-s.join(groupKey{name: time.Duration(n).String()}, a)).err, kerr.MemberIDRequired)
		}
		wantError(s.t, "one group more", (<-s.join(groupKey{name: "more"}, a)).err, kerr.GroupMaxSizeReached)
		a.Protocols[0].Metadata = make([]byte, maxGroupMemory)
		wantError(s.t, "too much metadata", (<-s.join(groupKey{name: "0s"}, a)).err, kerr.GroupMaxSizeReached)
	})
}
