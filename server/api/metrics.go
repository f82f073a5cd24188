package api

import (
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/warren/warren/queue"
	"github.com/warren/warren/queue/stream"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// metric is one series of each thing of some kind. A name that starts with
// rabbitmq_ means what it does in RabbitMQ's plugin.
type metric[T any] struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*T) float64
}

// metricSet is the metrics of a kind of thing, which all have the same labels.
type metricSet[T any] struct {
	labels  []string
	metrics []metric[T]
}

func (s *metricSet[T]) add(name, help string, value func(*T) float64) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	s.metrics = append(s.metrics, metric[T]{prometheus.NewDesc(name, help, s.labels, nil), kind, value})
}

func (s *metricSet[T]) collect(out chan<- prometheus.Metric, thing *T, labels ...string) {
	for i, label := range labels {
		if !utf8.ValidString(label) { // AMQP names are any bytes
			labels[i] = strconv.Quote(label)
		}
	}
	for _, m := range s.metrics {
		out <- prometheus.MustNewConstMetric(m.desc, m.kind, m.value(thing), labels...)
	}
}

// collector reads the broker at each scrape.
type collector struct {
	*API
	identity, build metricSet[struct{}]
	node            metricSet[model.Node]
	objects         metricSet[model.ObjectTotals]
	traffic         metricSet[reading]
	queues          metricSet[queue.Stats]
	deaths          metricSet[deathCount]
	exchanges       metricSet[vhost.ExchangeStats]
	whole           metricSet[model.Cluster]
	members         metricSet[clusterMember]
	streams         metricSet[stream.Bounds]
	groups          metricSet[vhost.Group]
	offsets         metricSet[vhost.GroupOffset]
}

type deathCount struct{ discarded, deadLettered uint64 }

func (a *API) newMetrics() http.Handler {
	const maxScrapes = 4
	c := &collector{API: a}
	c.declareNode()
	c.declareTraffic()
	c.declareQueues()
	c.declareStreams()
	c.declareCluster()
	a.collector = c
	registry := prometheus.NewRegistry()
	registry.MustRegister(c, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(a.config.Logger.Handler(), slog.LevelWarn), ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes,
	})
}

func scrape(c *call) error {
	c.metrics.ServeHTTP(c.w, c.r)
	return nil
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func (c *collector) declareNode() {
	one := func(*struct{}) float64 { return 1 }
	c.identity.labels, c.build.labels = []string{"rabbitmq_node", "rabbitmq_cluster", "rabbitmq_endpoint"}, []string{"rabbitmq_version", "warren_version"}
	c.identity.add("rabbitmq_identity_info", "The names of the node and its cluster.", one)
	c.build.add("rabbitmq_build_info", "The version of Warren, and that of RabbitMQ which it follows.", one)

	type node = model.Node
	c.node.add("rabbitmq_erlang_uptime_seconds", "Time since the node started.", func(n *node) float64 { return float64(n.Uptime) / 1000 })
	c.node.add("rabbitmq_process_resident_memory_bytes", "Memory in use.", func(n *node) float64 { return float64(n.MemUsed) })
	c.node.add("rabbitmq_resident_memory_limit_bytes", "Memory that the node keeps under by blocking publishers.", func(n *node) float64 { return float64(n.MemLimit) })
	c.node.add("rabbitmq_disk_space_available_bytes", "Free disk space.", func(n *node) float64 { return float64(n.DiskFree) })
	c.node.add("rabbitmq_disk_space_available_limit_bytes", "Free space below which publishers are blocked.", func(n *node) float64 { return float64(n.DiskFreeLimit) })
	c.node.add("rabbitmq_alarms_memory_used_watermark", "1 under the memory alarm.", func(n *node) float64 { return oneIf(n.MemAlarm) })
	c.node.add("rabbitmq_alarms_free_disk_space_watermark", "1 under the disk alarm.", func(n *node) float64 { return oneIf(n.DiskFreeAlarm) })
	c.node.add("warren_damaged_places", "Places in stored data that were found damaged.", func(n *node) float64 { return float64(len(n.Damage)) })

	type objects = model.ObjectTotals
	c.objects.add("rabbitmq_connections", "Open connections.", func(o *objects) float64 { return float64(o.Connections) })
	c.objects.add("rabbitmq_channels", "Open channels.", func(o *objects) float64 { return float64(o.Channels) })
	c.objects.add("rabbitmq_consumers", "Consumers.", func(o *objects) float64 { return float64(o.Consumers) })
	c.objects.add("rabbitmq_queues", "Queues.", func(o *objects) float64 { return float64(o.Queues) })
}

func (c *collector) declareTraffic() {
	c.traffic.labels = []string{"protocol"}
	add := func(name, help string, m measure) {
		c.traffic.add("rabbitmq_global_messages_"+name+"_total", help, func(r *reading) float64 { return float64(r[m]) })
	}
	add("received", "Messages received from publishers.", published)
	add("confirmed", "Messages confirmed to publishers.", confirmed)
	add("unroutable_returned", "Messages that reached no queue and went back to the publisher.", returned)
	add("unroutable_dropped", "Messages that reached no queue and were dropped.", dropped)
	add("delivered", "Messages delivered in any way.", handedOut)
	add("delivered_consume_manual_ack", "Messages delivered to consumers that acknowledge.", delivered)
	add("delivered_consume_auto_ack", "Messages delivered to consumers that do not acknowledge.", deliveredNoAck)
	add("delivered_get_manual_ack", "Messages fetched, to be acknowledged.", got)
	add("delivered_get_auto_ack", "Messages fetched, with no acknowledgement.", gotNoAck)
	add("get_empty", "Fetches that found no message.", gotEmpty)
	add("redelivered", "Messages delivered again.", redelivered)
	add("acknowledged", "Messages acknowledged.", acked)
}

func (c *collector) declareQueues() {
	type stats = queue.Stats
	c.queues.labels = []string{"vhost", "queue"}
	c.queues.add("rabbitmq_queue_messages", "Messages held.", func(s *stats) float64 { return float64(readQueue(s)[messages]) })
	c.queues.add("rabbitmq_queue_messages_ready", "Messages ready for a consumer.", func(s *stats) float64 { return float64(s.Ready) })
	c.queues.add("rabbitmq_queue_messages_unacked", "Messages with a consumer.", func(s *stats) float64 { return float64(s.Unacked) })
	c.queues.add("rabbitmq_queue_messages_bytes", "Size of the bodies held.", func(s *stats) float64 { return float64(s.Bytes) })
	c.queues.add("rabbitmq_queue_consumers", "Consumers of the queue.", func(s *stats) float64 { return float64(s.Consumers) })
	c.queues.add("rabbitmq_queue_messages_published_total", "Messages put into the queue.", func(s *stats) float64 { return float64(s.Published) })
	c.queues.add("warren_queue_messages_acked_total", "Messages acknowledged.", func(s *stats) float64 { return float64(s.Acked) })
	c.queues.add("warren_queue_oldest_message_age_seconds", "Age of the oldest message, or 0.", func(s *stats) float64 { return oldestAge(s).Seconds() })

	c.deaths.labels = []string{"vhost", "queue", "reason"}
	c.deaths.add("warren_queue_messages_discarded_total", "Messages that died and went nowhere.", func(d *deathCount) float64 { return float64(d.discarded) })
	c.deaths.add("warren_queue_messages_dead_lettered_total", "Messages dead-lettered.", func(d *deathCount) float64 { return float64(d.deadLettered) })

	c.exchanges.labels = []string{"vhost", "exchange"}
	c.exchanges.add("warren_exchange_messages_published_total", "Messages published to the exchange.", func(s *vhost.ExchangeStats) float64 { return float64(s.In) })
	c.exchanges.add("warren_exchange_messages_unroutable_total", "Those that reached no queue.", func(s *vhost.ExchangeStats) float64 { return float64(s.Unroutable) })
}

// Describe describes nothing, which spares each scrape a check of every series.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	vhosts := c.broker.VHosts()
	_, sum := c.census(vhosts, totalsOnly)
	c.collectCluster(out)
	c.objects.collect(out, &sum.objects)
	c.traffic.collect(out, &sum.reading, "amqp091")
	for _, v := range vhosts {
		queues, exchanges := v.Contents()
		for _, q := range queues {
			stats := q.Stats()
			c.queues.collect(out, &stats, v.Name(), queueName(q))
			if q.IsStream() {
				c.streams.collect(out, new(q.Bounds()), v.Name(), queueName(q))
			}
			for why := range queue.Reasons {
				if count := (deathCount{stats.Discarded[why], stats.DeadLettered[why]}); count != (deathCount{}) {
					c.deaths.collect(out, &count, v.Name(), queueName(q), why.String())
				}
			}
		}
		c.collectGroups(out, v)
		for _, x := range exchanges {
			c.exchanges.collect(out, new(x.Stats()), v.Name(), exchangeName(x))
		}
	}
}
