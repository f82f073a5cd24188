package api

import (
	"slices"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

const queueTypeArgument = "x-queue-type"

func queueDefinition(def vhost.QueueDef) model.QueueDefinition {
	arguments := def.Arguments
	if arguments.Get(queueTypeArgument) == nil {
		arguments = slices.Grow(slices.Clip(arguments), 32).Append(queueTypeArgument, field.String(def.Type))
	}
	return model.QueueDefinition{
		Name: def.Name, VHost: def.VHost, Durable: model.Bool(def.Durable), AutoDelete: model.Bool(def.AutoDelete), Arguments: arguments,
		Kafka: (*model.KafkaSettings)(def.Kafka),
	}
}

func queueDef(given model.QueueDefinition) vhost.QueueDef {
	return vhost.QueueDef{VHost: given.VHost, Name: given.Name, Durable: bool(given.Durable), AutoDelete: bool(given.AutoDelete), Arguments: given.Arguments}
}

func (c *call) viewQueue(q *vhost.Queue, w window) model.Queue {
	def, applied, stats := q.Def(), q.Applied(), q.Stats()
	r, t := readQueue(&stats), c.history.trend(w, q)
	view := model.Queue{
		QueueDefinition: queueDefinition(def), Type: string(def.Type), Node: c.config.NodeName, State: "running", Exclusive: def.Exclusive,
		Policy: applied.Policy, OperatorPolicy: applied.OperatorPolicy, EffectivePolicyDefinition: applied.Definition,
		Depth: t.depth(&r), MessagesDelayed: stats.Delayed, MessagesDeadLettering: stats.Dying,
		MessageBytes: stats.Bytes, MessageBytesReady: stats.ReadyBytes, Memory: stats.Memory, Consumers: stats.Consumers,
		Discarded: deaths(stats.Discarded), DeadLettered: deaths(stats.DeadLettered), Refused: stats.Refused,
		OldestMessageAgeMS: oldestAge(&stats).Milliseconds(),
	}
	if !c.flag("disable_stats") {
		view.MessageStats = new(t.queueStats(&r))
	}
	if def.Type != vhost.Classic || c.config.Cluster != nil {
		view.Leader, view.Members, view.Online = c.config.NodeName, c.placement().members, c.placement().online
	}
	if q.IsStream() {
		stream, number, _ := q.Partition()
		view.Partition, view.Retention = new(viewPartition(q, stream, number)), new(retention(q))
	}
	if to := q.DeadLetter(); to != nil {
		view.DeadLetterExchange, view.DeadLetterRoutingKey = &to.Exchange, optional(to.Key, to.HasKey)
	}
	if owner := q.Owner(); owner != nil {
		view.Owner = new(describe(owner).peer())
	}
	return view
}

// oldestAge returns 0 for an empty queue.
func oldestAge(s *queue.Stats) time.Duration {
	if s.Oldest.IsZero() {
		return 0
	}
	return max(0, time.Since(s.Oldest))
}

func deaths(by [queue.Reasons]uint64) model.Deaths {
	return model.Deaths{
		Rejected: by[queue.Rejected], Expired: by[queue.Expired], MaxLen: by[queue.MaxLength],
		DeliveryLimit: by[queue.DeliveryLimit], Damaged: by[queue.Damaged],
	}
}

func queueName(q *vhost.Queue) string { return q.Def().Name }

func listQueues(c *call) error {
	queues := slices.Concat(mapped(c.vhosts(c.sees), (*vhost.VHost).Queues)...)
	return listing[*vhost.Queue, model.Queue]{sources: queues, name: queueName, view: c.viewQueue, quickKeys: c.queueKeys()}.reply(c)
}

func (c *call) queueKeys() map[string]func(*vhost.Queue) float64 {
	level := func(m measure) func(*vhost.Queue) float64 {
		return func(q *vhost.Queue) float64 { return float64(readQueue(new(q.Stats()))[m]) }
	}
	rate := func(m measure) func(*vhost.Queue) float64 {
		return func(q *vhost.Queue) float64 { return c.history.trend(window{}, q).rates[m] }
	}
	return map[string]func(*vhost.Queue) float64{
		"messages": level(messages), "messages_ready": level(messagesReady), "messages_unacknowledged": level(messagesUnacked),
		"message_stats.publish_details.rate": rate(published), "message_stats.deliver_get_details.rate": rate(handedOut),
		"message_stats.ack_details.rate": rate(acked), "consumers": func(q *vhost.Queue) float64 { return float64(q.Stats().Consumers) },
	}
}

func getQueue(c *call) error {
	q := c.vhost.Queue(c.param("name"))
	if q == nil {
		return errNotFound
	}
	w, err := c.window()
	if err != nil {
		return err
	}
	view := c.viewQueue(q, w)
	if view.ConsumerDetails = []model.Consumer{}; view.Consumers > 0 {
		view.ConsumerDetails = filtered(c.consumers(), func(consumer model.Consumer) bool { return consumer.Queue.Name == view.Name })
	}
	return reply(c, view)
}

func putQueue(c *call) error {
	s, given, err := sessionAndBody[model.QueueDefinition](c)
	if err != nil {
		return err
	}
	given.Name = c.param("name")
	_, created, err := s.DeclareQueue(queueDef(given))
	return c.stored(created, err)
}

func deleteQueue(c *call) error {
	s, err := c.session()
	if err != nil {
		return err
	}
	if c.vhost.Queue(c.param("name")) == nil {
		return errNotFound
	}
	_, err = s.DeleteQueue(c.param("name"), queue.Guard{IfUnused: c.flag("if-unused"), IfEmpty: c.flag("if-empty")})
	return c.done(err)
}

func purgeQueue(c *call) error {
	s, err := c.session()
	if err == nil {
		_, err = s.Purge(c.param("name"))
	}
	return c.done(err)
}
