package shovel

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

const (
	// progressComponent names the parameters, one for a shovel at most, that hold a [progress]. The API shows none of them.
	progressComponent = "shovel-progress"
	// saveInterval bounds the syncs that a place in a stream costs, and what a crash repeats.
	saveInterval = time.Second
)

// progress is how far a shovel has come with its source. It outlasts the shovel's
// connections, the broker's restarts, and any change that leaves the source the same.
type progress struct {
	Source      origin
	Bookmark    *mover.Bookmark   `json:",omitempty"` // if the source is a stream
	Tap         string            `json:",omitempty"` // the queue that listens to the source exchange
	Left        *int64            `json:",omitempty"` // messages until it deletes itself, once that is known
	DeleteAfter model.DeleteAfter // which Left counts towards
}

// origin is what tells one source from another. A user or a password does not.
type origin struct {
	VHosts                      []string // each with its host
	Queue, Exchange, Key, Start string
}

func (d *definition) origin() origin {
	o := origin{Queue: d.SrcQueue, Exchange: d.SrcExchange, Key: d.SrcExchangeKey, Start: fmt.Sprint(d.start())}
	for _, a := range d.from {
		o.VHosts = append(o.VHosts, a.Host+"/"+a.vhost)
	}
	return o
}

// same allows for URIs that have been added or removed, as for the nodes of a cluster.
func (o origin) same(other origin) bool {
	return o.Queue == other.Queue && o.Exchange == other.Exchange && o.Key == other.Key && o.Start == other.Start &&
		slices.ContainsFunc(o.VHosts, func(v string) bool { return slices.Contains(other.VHosts, v) })
}

// start returns where a stream is read from at first.
func (d *definition) start() any {
	if offset := mover.Arguments(d.SrcConsumerArgs)[mover.StreamOffset]; offset != nil {
		return offset
	}
	return "next"
}

// load takes up the stored progress, as far as it applies to the definition. A deleted shovel has none.
func (s *shovel) load() {
	s.saved = s.runner.parameters(progressComponent)[s.key]
	var stored progress
	if source := s.def.origin(); json.Unmarshal(s.saved, &stored) == nil && stored.Source.same(source) {
		s.progress = stored
	}
	if s.DeleteAfter != s.def.SrcDeleteAfter {
		s.Left = nil
	}
	s.Source, s.DeleteAfter = s.def.origin(), s.def.SrcDeleteAfter
	_ = s.save() // which only forgets; a session tries again, and reports a failure
}

// save returns once the progress is on disk, on a majority in a cluster.
func (s *shovel) save() error {
	store, p := s.runner.broker.Delete, s.parameter(progressComponent)
	if s.Bookmark != nil || s.Tap != "" || s.Left != nil {
		store = s.runner.broker.Put
		p.Value, _ = json.Marshal(s.progress) // strings and numbers always encode
	}
	if slices.Equal(p.Value, s.saved) {
		return nil
	}
	s.savedAt = time.Now()
	if err := store(vhost.Definitions{Parameters: []vhost.Parameter{p}}); err != nil {
		return fmt.Errorf("cannot store the shovel's progress: %w", err)
	}
	s.saved = p.Value
	return nil
}

// saveIfDue stores a count at once, so that no restart takes more than was asked for.
// If it fails, the stored progress lags, which repeats messages and skips none.
func (s *shovel) saveIfDue() {
	if s.Left != nil || s.Bookmark != nil && time.Since(s.savedAt) >= saveInterval {
		_ = s.save()
	}
}

func (k key) parameter(component string) vhost.Parameter {
	return vhost.Parameter{Component: component, VHost: k.vhost, Name: k.name}
}
