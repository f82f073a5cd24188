package shovel

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/mover"
)

const (
	shovelledHeader = "x-shovelled"
	timestampHeader = "x-shovelled-timestamp"
)

// destination says where a message goes, and with what properties.
func (s *shovel) destination(m *mover.Message) mover.Address {
	d, p := &s.def, m.Properties
	for id := message.ContentType; id <= message.ClusterID; id++ {
		if d.overrides.Has(id) {
			p = p.With(id, d.overrides.Get(id))
		}
	}
	if d.DestAddForwardHeaders {
		hops := slices.AppendSeq([]field.Value{field.Nested(s.hop())}, p.Headers().Get(shovelledHeader).Items())
		p = p.With(message.Headers, p.Headers().With(shovelledHeader, field.Array(hops...)))
	}
	if d.DestAddTimestampHeader {
		p = p.With(message.Headers, p.Headers().With(timestampHeader, field.Int(time.Now().Unix())))
	}
	if d.DestQueue != "" {
		return mover.ToQueue(d.DestQueue, p)
	}
	return mover.Address{Exchange: *cmp.Or(d.DestExchange, &m.Exchange), Key: *cmp.Or(d.DestExchangeKey, &m.Key), Properties: p}
}

// hop describes the shovel in the header x-shovelled.
func (s *shovel) hop() (t field.Table) {
	add := func(name string, value *string) {
		if value != nil && *value != "" {
			t = t.Append(name, field.String(*value))
		}
	}
	st := &s.status // of which only the shovel's own goroutine changes anything
	add("shovelled-by", &s.runner.config.ClusterName)
	add("shovel-type", &st.Type)
	add("shovel-name", &st.Name)
	add("shovel-vhost", &st.VHost)
	add("src-uri", &st.SrcURI)
	add("dest-uri", &st.DestURI)
	add("src-queue", &st.SrcQueue)
	add("src-exchange", &st.SrcExchange)
	add("src-exchange-key", &st.SrcExchangeKey)
	add("dest-queue", &st.DestQueue)
	add("dest-exchange", st.DestExchange)
	add("dest-exchange-key", st.DestExchangeKey)
	return t
}
