package api

import (
	"bufio"
	"net/http"
	"slices"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/warren/warren/queue"
	"github.com/warren/warren/queue/stream"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

const maxScrapes = 4

// scrape answers with all metrics. A name that starts with rabbitmq_ means what
// it does in RabbitMQ's plugin.
func scrape(c *call) error {
	select {
	case c.scraping <- struct{}{}:
		defer func() { <-c.scraping }()
	default:
		return unavailable("too many scrapes are under way: scrape less often, or from fewer servers")
	}
	return c.replyMetrics(func(out *bufio.Writer) {
		vhosts, cluster := c.broker.VHosts(), c.cluster()
		_, sum := c.census(vhosts, totalsOnly)
		c.writeProcessMetrics(out)
		writeNodeMetrics(out, cluster, c.config.NodeName)
		writeClusterMetrics(out, cluster)
		objectMetrics.write(out, labelled[model.ObjectTotals]{thing: sum.objects})
		trafficMetrics.write(out, labelled[reading]{labels("protocol", "amqp091"), sum.reading})
		writeQueueMetrics(out, vhosts)
		writeExchangeMetrics(out, vhosts)
		writeGroupMetrics(out, vhosts)
	})
}

// replyMetrics compresses what write gives it, if the client accepts that.
func (c *call) replyMetrics(write func(*bufio.Writer)) error {
	gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		out := bufio.NewWriterSize(w, replyBuffer)
		defer out.Flush()
		write(out)
	}))(c.w, c.r)
	return nil
}

func newProcessMetrics() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func (a *API) writeProcessMetrics(out *bufio.Writer) {
	families, err := a.processMetrics.Gather()
	if err != nil {
		a.config.Logger.Warn("some metrics of the process cannot be read", "error", err)
	}
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(out, family) // it fails only if the client has gone
	}
}

var objectMetrics = metricSet[model.ObjectTotals]{
	{"rabbitmq_connections", "Open connections.", func(o *model.ObjectTotals) float64 { return float64(o.Connections) }},
	{"rabbitmq_channels", "Open channels.", func(o *model.ObjectTotals) float64 { return float64(o.Channels) }},
	{"rabbitmq_consumers", "Consumers.", func(o *model.ObjectTotals) float64 { return float64(o.Consumers) }},
	{"rabbitmq_queues", "Queues.", func(o *model.ObjectTotals) float64 { return float64(o.Queues) }},
}

var trafficMetrics = metricSet[reading]{
	trafficMetric("received", "Messages received from publishers.", published),
	trafficMetric("confirmed", "Messages confirmed to publishers.", confirmed),
	trafficMetric("unroutable_returned", "Messages that reached no queue and went back to the publisher.", returned),
	trafficMetric("unroutable_dropped", "Messages that reached no queue and were dropped.", dropped),
	trafficMetric("delivered", "Messages delivered in any way.", handedOut),
	trafficMetric("delivered_consume_manual_ack", "Messages delivered to consumers that acknowledge.", delivered),
	trafficMetric("delivered_consume_auto_ack", "Messages delivered to consumers that do not acknowledge.", deliveredNoAck),
	trafficMetric("delivered_get_manual_ack", "Messages fetched, to be acknowledged.", got),
	trafficMetric("delivered_get_auto_ack", "Messages fetched, with no acknowledgement.", gotNoAck),
	trafficMetric("get_empty", "Fetches that found no message.", gotEmpty),
	trafficMetric("redelivered", "Messages delivered again.", redelivered),
	trafficMetric("acknowledged", "Messages acknowledged.", acked),
}

func trafficMetric(name, help string, m measure) metric[reading] {
	return metric[reading]{"rabbitmq_global_messages_" + name + "_total", help, func(r *reading) float64 { return float64(r[m]) }}
}

var queueMetrics = metricSet[queue.Stats]{
	{"rabbitmq_queue_messages", "Messages held.", func(s *queue.Stats) float64 { return float64(readQueue(s)[messages]) }},
	{"rabbitmq_queue_messages_ready", "Messages ready for a consumer.", func(s *queue.Stats) float64 { return float64(s.Ready) }},
	{"rabbitmq_queue_messages_unacked", "Messages with a consumer.", func(s *queue.Stats) float64 { return float64(s.Unacked) }},
	{"rabbitmq_queue_messages_bytes", "Size of the bodies held.", func(s *queue.Stats) float64 { return float64(s.Bytes) }},
	{"rabbitmq_queue_consumers", "Consumers of the queue.", func(s *queue.Stats) float64 { return float64(s.Consumers) }},
	{"rabbitmq_queue_messages_published_total", "Messages put into the queue.", func(s *queue.Stats) float64 { return float64(s.Published) }},
	{"warren_queue_messages_acked_total", "Messages acknowledged.", func(s *queue.Stats) float64 { return float64(s.Acked) }},
	{"warren_queue_oldest_message_age_seconds", "Age of the oldest message, or 0.", func(s *queue.Stats) float64 { return oldestAge(s).Seconds() }},
}

type deathCount struct{ discarded, deadLettered uint64 }

var deathMetrics = metricSet[deathCount]{
	{"warren_queue_messages_discarded_total", "Messages that died and went nowhere.", func(d *deathCount) float64 { return float64(d.discarded) }},
	{"warren_queue_messages_dead_lettered_total", "Messages dead-lettered.", func(d *deathCount) float64 { return float64(d.deadLettered) }},
}

func writeQueueMetrics(out *bufio.Writer, vhosts []*vhost.VHost) {
	var (
		queues  = slices.Concat(mapped(vhosts, (*vhost.VHost).Queues)...)
		stats   = make([]labelled[queue.Stats], len(queues))
		deaths  []labelled[deathCount]
		streams []labelled[stream.Bounds]
	)
	for i, q := range queues {
		def, s := q.Def(), q.Stats()
		stats[i] = labelled[queue.Stats]{labels("queue", def.Name, "vhost", def.VHost), s}
		if q.IsStream() {
			streams = append(streams, labelled[stream.Bounds]{stats[i].labels, q.Bounds()})
		}
		for why := range queue.Reasons {
			if count := (deathCount{s.Discarded[why], s.DeadLettered[why]}); count != (deathCount{}) {
				deaths = append(deaths, labelled[deathCount]{labels("queue", def.Name, "reason", why.String(), "vhost", def.VHost), count})
			}
		}
	}
	queueMetrics.write(out, stats...)
	deathMetrics.write(out, deaths...)
	streamMetrics.write(out, streams...)
}

var exchangeMetrics = metricSet[vhost.ExchangeStats]{
	{"warren_exchange_messages_published_total", "Messages published to the exchange.", func(s *vhost.ExchangeStats) float64 { return float64(s.In) }},
	{"warren_exchange_messages_unroutable_total", "Those that reached no queue.", func(s *vhost.ExchangeStats) float64 { return float64(s.Unroutable) }},
}

func writeExchangeMetrics(out *bufio.Writer, vhosts []*vhost.VHost) {
	exchanges := slices.Concat(mapped(vhosts, (*vhost.VHost).Exchanges)...)
	exchangeMetrics.write(out, mapped(exchanges, func(x *vhost.Exchange) labelled[vhost.ExchangeStats] {
		return labelled[vhost.ExchangeStats]{labels("exchange", exchangeName(x), "vhost", x.Def().VHost), x.Stats()}
	})...)
}
