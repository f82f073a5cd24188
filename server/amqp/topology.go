package amqp

import (
	"cmp"
	"math"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

// callTopology carries out the methods of the classes exchange and queue.
func (ch *channel) callTopology(method wire.Method) error {
	session := ch.conn.session
	switch method.(type) {
	case *wire.ExchangeDelete, *wire.ExchangeUnbind, *wire.QueueUnbind, *wire.QueuePurge, *wire.QueueDelete:
		if err := ch.conn.once(); err != nil {
			return err
		}
	}
	switch m := method.(type) {
	case *wire.ExchangeDeclare:
		return ch.reply(ch.declareExchange(m), m.NoWait, &wire.ExchangeDeclareOk{})
	case *wire.ExchangeDelete:
		return ch.reply(session.DeleteExchange(m.Exchange, m.IfUnused), m.NoWait, &wire.ExchangeDeleteOk{})
	case *wire.ExchangeBind:
		return ch.reply(session.Bind(exchangeBinding(m)), m.NoWait, &wire.ExchangeBindOk{})
	case *wire.ExchangeUnbind:
		return ch.reply(session.Unbind(exchangeBinding((*wire.ExchangeBind)(m))), m.NoWait, &wire.ExchangeUnbindOk{})
	case *wire.QueueDeclare:
		ok, err := ch.declareQueue(m)
		return ch.reply(err, m.NoWait, ok)
	case *wire.QueueBind:
		return ch.reply(ch.bindQueue(session.Bind, m.Queue, m.Exchange, m.Key, m.Arguments), m.NoWait, &wire.QueueBindOk{})
	case *wire.QueueUnbind:
		return ch.reply(ch.bindQueue(session.Unbind, m.Queue, m.Exchange, m.Key, m.Arguments), false, &wire.QueueUnbindOk{})
	case *wire.QueuePurge:
		count, err := ch.empty(m.Queue, session.Purge)
		return ch.reply(err, m.NoWait, &wire.QueuePurgeOk{Messages: count})
	case *wire.QueueDelete:
		count, err := ch.empty(m.Queue, func(name string) (int64, error) {
			return session.DeleteQueue(name, queue.Guard{IfUnused: m.IfUnused, IfEmpty: m.IfEmpty})
		})
		return ch.reply(err, m.NoWait, &wire.QueueDeleteOk{Messages: count})
	}
	return faultf(wire.CommandInvalid, "a client cannot send %v on a channel", method.ID())
}

func (ch *channel) declareExchange(m *wire.ExchangeDeclare) (err error) {
	if m.Passive && m.Exchange != "" {
		_, err = ch.conn.session.Exchange(m.Exchange)
		return cmp.Or(ch.conn.vouch(), err)
	}
	_, err = ch.conn.session.DeclareExchange(vhost.ExchangeDef{
		Name: m.Exchange, Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
	})
	return err
}

// vouch waits until what the connection has just seen of definitions is safe to tell.
func (c *conn) vouch() error { return c.journal.Sync(c.server.broker.Store().Fence()) }

func exchangeBinding(m *wire.ExchangeBind) vhost.BindingDef {
	return vhost.BindingDef{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.Key, Arguments: m.Arguments}
}

func (ch *channel) declareQueue(m *wire.QueueDeclare) (*wire.QueueDeclareOk, error) {
	session := ch.conn.session
	if isReply, err := session.DeclareReply(m.Queue); isReply {
		return &wire.QueueDeclareOk{Queue: m.Queue, Consumers: 1}, err
	}
	var (
		q   *vhost.Queue
		err error
	)
	if !m.Passive {
		q, _, err = session.DeclareQueue(vhost.QueueDef{
			Name: m.Queue, Durable: m.Durable, AutoDelete: m.AutoDelete, Exclusive: m.Exclusive, Arguments: m.Arguments,
		})
	} else if m.Queue, err = ch.queueName(m.Queue); err == nil {
		q, err = session.Queue(m.Queue)
		err = cmp.Or(ch.conn.vouch(), err)
	}
	if err != nil {
		return nil, err
	}
	ch.lastQueue = q.Def().Name
	stats := q.Stats()
	return &wire.QueueDeclareOk{Queue: ch.lastQueue, Messages: saturate(stats.Ready), Consumers: uint32(stats.Consumers)}, nil
}

// queueName takes an empty name to mean the queue that the channel last declared.
func (ch *channel) queueName(name string) (string, error) {
	switch {
	case name != "":
		return name, nil
	case ch.lastQueue == "":
		return "", faultf(wire.NotFound, "no previously declared queue")
	}
	return ch.lastQueue, nil
}

func (ch *channel) bindQueue(change func(vhost.BindingDef) error, given, exchange, key string, arguments field.Table) error {
	name, err := ch.queueName(given)
	if err != nil {
		return err
	}
	if given == "" && key == "" {
		key = name
	}
	return change(vhost.BindingDef{Source: exchange, Destination: name, Key: key, Arguments: arguments})
}

// empty purges or deletes a queue, and returns how many messages that took.
func (ch *channel) empty(given string, how func(name string) (int64, error)) (uint32, error) {
	name, err := ch.queueName(given)
	if err != nil {
		return 0, err
	}
	count, err := how(name)
	return saturate(count), err
}

func saturate(count int64) uint32 { return uint32(min(count, math.MaxUint32)) }
