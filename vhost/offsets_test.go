package vhost

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/warren/warren/internal/vfs/memfs"
)

// promises are what Kafka clients have been told. Each number only rises, and
// may be found one step further if the power failed before the answer.
type promises struct {
	partitions, retention int
	offset, producerID    int64
}

func (p *promises) step(n *node, random *rand.Rand) (err error) {
	next, t := *p, n.vhost.Topic("t")
	switch kind := random.IntN(10); {
	case t == nil:
		next.partitions, next.retention = 2, 1
		_, err = n.CreateTopic(NewTopic{Name: "t", Partitions: 2, Configs: map[string]string{"retention.ms": "1"}})
	case kind == 0:
		next.partitions++
		err = n.GrowTopic("t", next.partitions, false)
	case kind == 1:
		next.retention++
		err = n.ConfigureTopic("t", false, func(configs map[string]string) error {
			configs["retention.ms"] = strconv.Itoa(next.retention)
			return nil
		})
	case kind == 2:
		if next.producerID, err = n.NewProducerID(); err == nil && next.producerID <= p.producerID {
			return fmt.Errorf("%w: producer id %d after %d", errViolation, next.producerID, p.producerID)
		}
	default:
		next.offset++
		padding := strings.Repeat("m", 1000) // so that there are checkpoints
		if err = n.CommitOffsets("g", []Commit{{t.Partitions[0], next.offset, padding}, {t.Partitions[1], next.offset, ""}}); err == nil {
			err = n.Store().Journal().Sync(n.Store().Fence())
		}
	}
	if err == nil {
		*p = next
	}
	return err
}

func (p *promises) verify(v *VHost) error {
	t := v.Topic("t")
	if t == nil && p.partitions == 0 && len(v.Queues()) == 0 {
		return nil
	} else if t == nil {
		return fmt.Errorf("%w: the topic is gone", errViolation)
	}
	found := promises{len(t.Partitions), int(t.first().StreamSettings().MaxAge), t.first().Committed("g").Offset, p.producerID}
	whole := len(v.Queues()) == found.partitions && t.Partitions[1].Committed("g").Offset == found.offset
	for q := range t.streams {
		whole = whole && q.StreamSettings().MaxAge == int64(found.retention)
	}
	if !whole || found.partitions < p.partitions || found.retention < p.retention || found.offset < p.offset || found.offset > p.offset+1 {
		return fmt.Errorf("%w: promised %+v, found %+v, whole %t", errViolation, *p, found, whole)
	}
	*p = found
	return nil
}

func (p *promises) live(dir *memfs.FS, random *rand.Rand) error {
	n, err := open(smallFiles(dir), Definitions{})
	if err == nil {
		err = p.verify(n.vhost)
		for i := 0; i < 200 && err == nil; i++ {
			err = p.step(n, random)
		}
		if random.IntN(4) > 0 {
			dir.Stop()
		}
		err = errors.Join(err, n.stop())
	}
	if errors.Is(err, errViolation) || !dir.Stopped() {
		return err
	}
	return nil
}

func TestPowerLossKeepsTopicsOffsetsAndProducerIDs(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds/4+1; seed++ {
		synctest.Test(t, func(t *testing.T) {
			random, dir, p := rand.New(rand.NewPCG(uint64(seed), 0)), memfs.New(), promises{offset: -1}
			for life := range 6 {
				dir.SetHook(stopAtRandom(random, life == 5, nil))
				if err := p.live(dir, random); err != nil {
					t.Fatalf("-seed %d -seeds 1, life %d: %v", seed, life, err)
				}
				dir = dir.AfterPowerCut(random)
			}
		})
	}
}

func TestOffsetsAreBoundedAndFreedWithTheirTopic(t *testing.T) {
	t.Parallel()
	n := mustOpen(t, smallFiles(memfs.New()))
	defer n.mustStop(t)
	topic, err := n.CreateTopic(NewTopic{Name: "t", Partitions: 1})
	must(t, err)
	commit := func(group string) error { return n.CommitOffsets(group, []Commit{{Stream: topic.first(), Offset: 1}}) }
	must(t, n.updateNoWait(func(c *change) error {
		for i := range maxGroups {
			c.Topics.Commit = append(c.Topics.Commit, groupDef{"/", strconv.Itoa(i), []offsetDef{{Stream: "t"}}})
		}
		return nil
	}))
	must(t, commit("0"))
	if err := commit("one more"); !errors.Is(err, ErrOffsetsFull) {
		t.Errorf("a group beyond the limit: got %v", err)
	}
	must(t, n.DeleteTopic(topic))
	must(t, commit("too late"))
	if left := &n.vhost.topics; len(left.offsets.byGroup)+len(left.offsets.byStream)+left.offsets.size+len(left.configs) != 0 {
		t.Errorf("left behind: %d groups, %d bytes, %d configs", len(left.offsets.byGroup), left.offsets.size, len(left.configs))
	}
}

// A client that saw only some of the partitions would send keys to the wrong ones.
func TestTopicIsNeverSeenInPart(t *testing.T) {
	t.Parallel()
	const partitions = 200
	n := mustOpen(t, smallFiles(memfs.New()))
	defer n.mustStop(t)
	var changer sync.WaitGroup
	done := make(chan struct{})
	changer.Go(func() {
		defer close(done)
		for range 5 {
			topic, err := n.CreateTopic(NewTopic{Name: "t", Partitions: partitions})
			if err == nil {
				err = n.DeleteTopic(topic)
			}
			if err != nil {
				t.Error(err)
			}
		}
	})
	defer changer.Wait()
	for v := n.vhost; ; {
		if topic := v.Topic("t"); topic != nil && (len(topic.Partitions) != partitions || topic.first() != topic.Partitions[0]) || v.Topic("t-0") != nil {
			t.Fatal("saw a topic in the middle of a change")
		}
		select {
		case <-done:
			return
		default:
		}
	}
}

func TestPartitionsOfAVHostAreBounded(t *testing.T) {
	t.Parallel()
	n := mustOpen(t, smallFiles(memfs.New()))
	defer n.mustStop(t)
	err := n.try(true, func(c *change) error {
		c.Topics.Configs = make([]kafkaSettingsDef, maxTopicStreams-1)
		return n.planPartitions(c, "t", 0, 2, streamModel{})
	})
	if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "partitions in all") {
		t.Errorf("one partition too many: got %v", err)
	}
}

func TestRepeatsInACommitMakeNoRoomForOffsets(t *testing.T) {
	t.Parallel()
	n := mustOpen(t, smallFiles(memfs.New()))
	defer n.mustStop(t)
	topic, err := n.CreateTopic(NewTopic{Name: "t", Partitions: 2})
	must(t, err)
	long := strings.Repeat("m", MaxOffsetMetadata)
	old, shrunk, added := Commit{topic.Partitions[0], 1, long}, Commit{topic.Partitions[0], 1, ""}, Commit{topic.Partitions[1], 1, long}
	must(t, n.CommitOffsets("g", []Commit{shrunk, old}))
	if got := topic.first().Committed("g"); got != old {
		t.Errorf("the last of two commits does not hold: got %d bytes of metadata", len(got.Metadata))
	}
	n.vhost.topics.edit(func() { n.vhost.topics.offsets.size = maxOffsetBytes })
	if err := n.CommitOffsets("g", []Commit{shrunk, shrunk, old, added}); !errors.Is(err, ErrOffsetsFull) {
		t.Errorf("a commit beyond the limit: got %v", err)
	}
}

// A request can have one name refused for each of its many partitions.
func TestRefusalQuotesOnlyTheStartOfALongTopicName(t *testing.T) {
	if err := checkTopicName(strings.Repeat("x", 32<<10)); err == nil || len(err.Error()) > 1000 {
		t.Errorf("got %.100v...", err)
	}
}

func TestCommitDoesNotMakeACheckpointEncodeTheQueuesAgain(t *testing.T) {
	const queues = 2000
	var defs []QueueDef
	for i := range queues {
		defs = append(defs, durableQueue(strconv.Itoa(i), `{}`))
	}
	n := mustOpen(t, smallFiles(memfs.New()), defs...)
	defer n.mustStop(t)
	topic, err := n.CreateTopic(NewTopic{Name: "t", Partitions: 1})
	must(t, err)
	allocated := func() (total uint64, size int) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		data, err := stored{n.Broker}.Snapshot(func() {})
		must(t, err)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc, len(data)
	}
	_, empty := allocated()
	must(t, n.CommitOffsets("g", []Commit{{Stream: topic.first(), Offset: 1}}))
	if total, size := allocated(); size <= empty || total > 4*uint64(size) {
		t.Errorf("a snapshot went from %d to %d bytes with a commit, and allocated %d", empty, size, total)
	}
}
