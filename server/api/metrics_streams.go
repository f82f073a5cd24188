package api

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/warren/warren/queue/stream"
	"github.com/warren/warren/vhost"
)

func (c *collector) declareStreams() {
	c.streams.labels = []string{"vhost", "queue"}
	c.streams.add("warren_stream_first_offset", "Offset of the oldest message that is kept.", func(b *stream.Bounds) float64 { return float64(b.Start) })
	c.streams.add("warren_stream_next_offset", "Offset that the next message gets.", func(b *stream.Bounds) float64 { return float64(b.End) })

	c.groups.labels = []string{"vhost", "group"}
	c.groups.add("warren_group_members", "Clients in the group.", func(g *vhost.Group) float64 { return float64(len(g.Members)) })

	type offset = vhost.GroupOffset
	c.offsets.labels = []string{"vhost", "group", "stream", "queue"}
	c.offsets.add("warren_group_offset", "The committed offset, or -1.", func(o *offset) float64 { return float64(o.Offset) })
	c.offsets.add("warren_group_lag", "Offsets between that and the end of the partition.", func(o *offset) float64 { return float64(o.Lag) })
}

func (c *collector) collectGroups(out chan<- prometheus.Metric, v *vhost.VHost) {
	for _, g := range v.Groups() {
		c.groups.collect(out, &g, v.Name(), g.Name)
		for _, o := range g.Offsets {
			c.offsets.collect(out, &o, v.Name(), g.Name, o.Topic, queueName(o.Stream))
		}
	}
}
