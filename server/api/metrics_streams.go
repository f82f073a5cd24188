package api

import (
	"bufio"

	"github.com/warren/warren/queue/stream"
	"github.com/warren/warren/vhost"
)

var streamMetrics = metricSet[stream.Bounds]{
	{"warren_stream_first_offset", "Offset of the oldest message that is kept.", func(b *stream.Bounds) float64 { return float64(b.Start) }},
	{"warren_stream_next_offset", "Offset that the next message gets.", func(b *stream.Bounds) float64 { return float64(b.End) }},
}

var groupMetrics = metricSet[vhost.Group]{
	{"warren_group_members", "Clients in the group.", func(g *vhost.Group) float64 { return float64(len(g.Members)) }},
}

var offsetMetrics = metricSet[vhost.GroupOffset]{
	{"warren_group_offset", "The committed offset, or -1.", func(o *vhost.GroupOffset) float64 { return float64(o.Offset) }},
	{"warren_group_lag", "Offsets between that and the end of the partition.", func(o *vhost.GroupOffset) float64 { return float64(o.Lag) }},
}

func writeGroupMetrics(out *bufio.Writer, vhosts []*vhost.VHost) {
	var (
		groups  []labelled[vhost.Group]
		offsets []labelled[vhost.GroupOffset]
	)
	for _, v := range vhosts {
		for _, g := range v.Groups() {
			groups = append(groups, labelled[vhost.Group]{labels("group", g.Name, "vhost", v.Name()), g})
			for _, o := range g.Offsets {
				offsets = append(offsets, labelled[vhost.GroupOffset]{labels("group", g.Name, "queue", queueName(o.Stream), "stream", o.Topic, "vhost", v.Name()), o})
			}
		}
	}
	groupMetrics.write(out, groups...)
	offsetMetrics.write(out, offsets...)
}
