package queue

import (
	"maps"
	"slices"
	"sync"

	"github.com/warren/warren/internal/journal"
)

// OriginID identifies a connection that one node of a cluster relays to another.
// It is random, and not 0.
type OriginID uint64

// Origin is how far a relayed connection has taken effect. It is logged in the
// same entry as that effect, so a new leader can tell what is being repeated.
// Positions count the bytes that the client has sent.
type Origin struct {
	ID       OriginID
	Position uint64 // above 0
	Doubt    uint64 // up to here, some publish was turned away
}

func (o *Origin) record() record { return record{opOrigin, Seq(o.ID), o.Position, int64(o.Doubt)} }

type origins struct {
	// mu is held across the append of the entry that a change goes with, so that
	// a checkpoint has none that the journal lacks. Take it after queues' locks.
	mu   sync.Mutex
	byID map[OriginID]Origin
}

func (all *origins) put(o Origin) {
	if all.byID == nil {
		all.byID = map[OriginID]Origin{}
	}
	if all.byID[o.ID] = o; o.Position == 0 {
		delete(all.byID, o.ID)
	}
}

func (all *origins) replay(r record) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.put(Origin{OriginID(r.seq), r.n, uint64(r.time)})
}

// LogOrigin records an origin by itself.
func (s *Store) LogOrigin(o Origin) journal.Index {
	records := o.record().appendTo(nil)
	s.origins.mu.Lock()
	defer s.origins.mu.Unlock()
	s.origins.put(o)
	return s.journal.Append(le.AppendUint32(nil, uint32(len(records))), records)
}

// EndOrigin records that a relayed connection is over.
func (s *Store) EndOrigin(id OriginID) { s.LogOrigin(Origin{ID: id}) }

// Origins returns those that have not ended, in no order.
func (s *Store) Origins() []Origin {
	s.origins.mu.Lock()
	defer s.origins.mu.Unlock()
	return slices.Collect(maps.Values(s.origins.byID))
}
