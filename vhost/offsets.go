package vhost

import (
	"slices"
	"time"

	"github.com/warren/warren/auth"
)

// The limits on committed offsets, which never expire.
const (
	MaxOffsetMetadata = 4096 // bytes that go with an offset
	maxGroups         = 100_000
	// maxOffsetBytes bounds a vhost's offsets, each of which counts as
	// offsetBytes and its metadata.
	maxOffsetBytes = 64 << 20
	offsetBytes    = 64
)

// ErrOffsetsFull refuses a commit that would pass those limits.
var ErrOffsetsFull = refuse(ErrInvalid, "too many committed offsets")

// Commit is how far a group has got in a stream.
type Commit struct {
	Stream   *Queue
	Offset   int64 // of the next record to read; -1 for none
	Metadata string
}

// groupDef is some of a group's offsets. Of those to forget only the names count.
type groupDef struct {
	VHost, Name string
	Offsets     []offsetDef
}

type offsetDef struct {
	_        struct{} `cbor:",toarray"`
	Stream   string
	Offset   int64
	Metadata string
	At       int64 // Unix milliseconds
}

type position struct {
	offset, at int64
	metadata   string
}

func (p position) size() int { return offsetBytes + len(p.metadata) }

// offsetTable is the committed offsets of a vhost. A group is there while it has one.
type offsetTable struct {
	byGroup  map[string]map[*Queue]position
	byStream map[*Queue]map[string]struct{}
	size     int
}

func (t *offsetTable) put(group string, q *Queue, p position) {
	if t.byGroup[group] == nil {
		t.byGroup[group] = map[*Queue]position{}
	}
	if t.byStream[q] == nil {
		t.byStream[q] = map[string]struct{}{}
	}
	t.size += t.growth(group, q, p)
	t.byGroup[group][q], t.byStream[q][group] = p, struct{}{}
}

func (t *offsetTable) growth(group string, q *Queue, p position) int {
	if old, ok := t.byGroup[group][q]; ok {
		return p.size() - old.size()
	}
	return p.size()
}

func (t *offsetTable) drop(group string, q *Queue) {
	p, ok := t.byGroup[group][q]
	if !ok {
		return
	}
	t.size -= p.size()
	if delete(t.byGroup[group], q); len(t.byGroup[group]) == 0 {
		delete(t.byGroup, group)
	}
	if delete(t.byStream[q], group); len(t.byStream[q]) == 0 {
		delete(t.byStream, q)
	}
}

func (t *offsetTable) dropStream(q *Queue) {
	for group := range t.byStream[q] {
		t.drop(group, q)
	}
}

// applyOffsets leaves the vhost's version alone, since no route depends on an offset.
func (b *Broker) applyOffsets(c *topicChange) {
	each := func(groups []groupDef, apply func(t *offsetTable, group string, q *Queue, p position)) {
		for _, g := range groups {
			for _, o := range g.Offsets {
				if v, q := b.stream(g.VHost, o.Stream); q != nil {
					v.topics.edit(func() { apply(&v.topics.offsets, g.Name, q, position{o.Offset, o.At, o.Metadata}) })
				}
			}
		}
	}
	each(c.Forget, func(t *offsetTable, group string, q *Queue, _ position) { t.drop(group, q) })
	each(c.Commit, (*offsetTable).put)
}

func (v *VHost) exportOffsets(groups []groupDef) []groupDef {
	for name, positions := range v.topics.offsets.byGroup {
		g := groupDef{VHost: v.name, Name: name, Offsets: make([]offsetDef, 0, len(positions))}
		for q, p := range positions {
			if v.queues[q.def.Name] == q {
				g.Offsets = append(g.Offsets, offsetDef{Stream: q.def.Name, Offset: p.offset, Metadata: p.metadata, At: p.at})
			}
		}
		groups = append(groups, g)
	}
	return groups
}

// Committed returns a group's offset in the stream. It is safe at [queue.Store.Fence].
func (q *Queue) Committed(group string) Commit {
	q.vhost.topics.mu.RLock()
	defer q.vhost.topics.mu.RUnlock()
	if p, ok := q.vhost.topics.offsets.byGroup[group][q]; ok {
		return Commit{q, p.offset, p.metadata}
	}
	return Commit{Stream: q, Offset: -1}
}

// CommitOffsets stores a group's offsets in streams that the user may read, all or
// none. It does not wait: they are safe at [queue.Store.Fence].
func (s *Session) CommitOffsets(group string, commits []Commit) error {
	return s.changeOffsets(group, commits, func(c *change, g groupDef) error {
		table, growth := &s.vhost.topics.offsets, 0
		for _, o := range g.Offsets {
			growth += table.growth(group, s.vhost.queues[o.Stream], position{metadata: o.Metadata})
		}
		if table.byGroup[group] == nil && len(table.byGroup) >= maxGroups || growth > 0 && table.size+growth > maxOffsetBytes {
			return refuse(ErrOffsetsFull, "vhost '%s' has reached the limit of %d groups or %d MiB of offsets: delete groups that are no longer used",
				s.vhost.name, maxGroups, maxOffsetBytes>>20)
		}
		c.Topics.Commit = []groupDef{g}
		return nil
	})
}

// ForgetOffsets deletes a group's offsets, as [Session.CommitOffsets] stores them.
func (s *Session) ForgetOffsets(group string, streams []*Queue) error {
	commits := make([]Commit, len(streams))
	for i, q := range streams {
		commits[i].Stream = q
	}
	return s.changeOffsets(group, commits, func(c *change, g groupDef) error {
		c.Topics.Forget = []groupDef{g}
		return nil
	})
}

// changeOffsets takes the last commit of each stream. It passes over streams that
// have been deleted meanwhile, whose offsets would have gone with them.
func (s *Session) changeOffsets(group string, all []Commit, plan func(*change, groupDef) error) error {
	var commits []Commit
	seen := map[*Queue]bool{}
	for _, commit := range slices.Backward(all) {
		if seen[commit.Stream] {
			continue
		}
		if err := s.need(auth.Read, commit.Stream.def.resource()); err != nil {
			return err
		}
		seen[commit.Stream], commits = true, append(commits, commit)
	}
	return s.broker.updateNoWait(func(c *change) error {
		g, now := groupDef{VHost: s.vhost.name, Name: group}, time.Now().UnixMilli()
		for _, commit := range commits {
			if name := commit.Stream.def.Name; s.vhost.queues[name] == commit.Stream {
				g.Offsets = append(g.Offsets, offsetDef{Stream: name, Offset: commit.Offset, Metadata: commit.Metadata, At: now})
			}
		}
		if g.Offsets == nil {
			return nil
		}
		return plan(c, g)
	})
}
