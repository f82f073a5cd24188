package stream

import (
	"math"
	"slices"
)

const (
	// rememberedBatches is how many a producer may have in flight.
	rememberedBatches = 5
	// maxProducers is how many a log remembers. The one that wrote longest ago
	// makes room, and can then start again at any sequence number.
	maxProducers = 4096
	// producerAge is how long, in milliseconds, a silent producer is remembered.
	producerAge = 24 * 60 * 60 * 1000
	// maxAllProducers is how many all logs remember together, in about 250 MB. From
	// half of that on, they do so for crowdedAge, which outlasts clients' retries.
	maxAllProducers = 1_000_000
	crowdedAge      = 15 * 60 * 1000
)

func (b Batch) producer() int64 { return b.int64(atProducer) }
func (b Batch) epoch() int16    { return int16(be.Uint16(b[atEpoch:])) }
func (b Batch) sequence() int32 { return b.int32(atSequence) }

// producers are the idempotent producers of a log, by id. They follow from its
// batches, so the journal needs no record of them.
type producers map[int64]*producer

type producer struct {
	_       struct{} `cbor:",toarray"`
	ID      int64
	Epoch   int16
	Batches []Stored // oldest first; never empty
	SeenAt  int64    // when housekeeping first saw the last of them
}

// Stored is where a producer's batch went.
type Stored struct {
	_               struct{} `cbor:",toarray"`
	Offset, Time    int64    // the time is -1 unless it is the broker's
	Sequence, Count int32
}

// Stored describes a batch that a log has taken.
func (b Batch) Stored() Stored {
	s := Stored{Offset: b.Base(), Time: noTime, Sequence: b.sequence(), Count: int32(b.count())}
	if b.attributes()&appendTimeFlag != 0 {
		s.Time = b.maxTime()
	}
	return s
}

func (p *producer) latest() Stored { return p.Batches[len(p.Batches)-1] }

func (p *producer) nextSequence() int32 {
	return (p.latest().Sequence + p.latest().Count) & math.MaxInt32
}

// Vet checks that b is its producer's next batch, or one that the log has already.
func (l *Log) Vet(b Batch) (earlier Stored, repeated bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.producers[b.producer()]
	if p == nil {
		if b.producer() >= 0 && len(l.producers) < maxProducers && l.dir.producers.Load() >= maxAllProducers {
			err = refuse(ErrProducers, "the broker remembers %d, counting one for each partition, until they have been silent for %d minutes: "+
				"keep a producer open in place of making one for each record", maxAllProducers, crowdedAge/60_000)
		}
		return earlier, false, err
	}
	var expected int32
	if b.epoch() < p.Epoch {
		return earlier, false, refuse(ErrEpoch, "producer %d sent epoch %d after %d", p.ID, b.epoch(), p.Epoch)
	} else if b.epoch() == p.Epoch {
		for _, s := range p.Batches {
			if s.Sequence == b.sequence() && int64(s.Count) == b.count() {
				return s, true, nil
			}
		}
		expected = p.nextSequence()
	}
	if b.sequence() != expected {
		err = refuse(ErrSequence, "producer %d sent %d where %d is next", p.ID, b.sequence(), expected)
	}
	return earlier, false, err
}

// noteProducer remembers a batch that the log has taken. The caller holds mu, as
// for the two functions below.
func (l *Log) noteProducer(b Batch) {
	if b.producer() < 0 {
		return
	}
	p := l.producers[b.producer()]
	if p == nil {
		p = &producer{ID: b.producer()}
		l.addProducer(p)
	}
	// A gap means that the leader had forgotten the producer.
	if len(p.Batches) > 0 && (p.Epoch != b.epoch() || b.sequence() != p.nextSequence()) {
		p.Batches = p.Batches[:0]
	} else if len(p.Batches) == rememberedBatches {
		p.Batches = slices.Delete(p.Batches, 0, 1)
	}
	p.Epoch, p.Batches, p.SeenAt = b.epoch(), append(p.Batches, b.Stored()), 0
}

func (l *Log) addProducer(p *producer) {
	if l.producers == nil {
		l.producers = producers{}
	}
	if len(l.producers) < maxProducers {
		l.dir.producers.Add(1)
	} else {
		var oldest *producer
		for _, other := range l.producers {
			if oldest == nil || other.latest().Offset < oldest.latest().Offset {
				oldest = other
			}
		}
		delete(l.producers, oldest.ID)
	}
	l.producers[p.ID] = p
}

// forgetProducers drops those that have been silent for longer than age.
func (l *Log) forgetProducers(now, age int64) {
	for id, p := range l.producers {
		if p.SeenAt == 0 {
			p.SeenAt = now
		}
		if now-p.SeenAt > age {
			delete(l.producers, id)
			l.dir.producers.Add(-1)
		}
	}
	if len(l.producers) == 0 {
		l.producers = nil // a map does not shrink
	}
}

// ThinProducers forgets silent producers early, if all logs together have many.
// It is to be called regularly.
func (l *Log) ThinProducers(now int64) {
	if l.dir.producers.Load() >= maxAllProducers/2 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.forgetProducers(now, crowdedAge)
	}
}

func (ps producers) clone() (all []producer) {
	for _, p := range ps {
		all = append(all, producer{ID: p.ID, Epoch: p.Epoch, Batches: slices.Clone(p.Batches), SeenAt: p.SeenAt})
	}
	return all
}
