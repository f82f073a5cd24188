package test

import (
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// op is an AMQP method as a value, so that a table can hold it and a client can expect it to pass or fail.
type op func(*amqp.Channel) error

// flags names the boolean arguments of the methods.
type flags uint

const (
	durable flags = 1 << iota
	autoDelete
	exclusive
	internal
	noWait
	ifUnused
	ifEmpty
	noAck
	mandatory
	immediate
	multiple
	requeue
	global
)

func (f flags) has(flag flags) bool { return f&flag != 0 }

func errorOf[T any](_ T, err error) error { return err }

func declareQueue(name string, f flags, args amqp.Table) op {
	return func(ch *amqp.Channel) error {
		return errorOf(ch.QueueDeclare(name, f.has(durable), f.has(autoDelete), f.has(exclusive), f.has(noWait), args))
	}
}

func findQueue(name string) op {
	return func(ch *amqp.Channel) error {
		return errorOf(ch.QueueDeclarePassive(name, false, false, false, false, nil))
	}
}

func deleteQueue(name string, f flags) op {
	return func(ch *amqp.Channel) error {
		return errorOf(ch.QueueDelete(name, f.has(ifUnused), f.has(ifEmpty), f.has(noWait)))
	}
}

func purge(queue string, f flags) op {
	return func(ch *amqp.Channel) error { return errorOf(ch.QueuePurge(queue, f.has(noWait))) }
}

func declareExchange(name, kind string, f flags, args amqp.Table) op {
	return func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(name, kind, f.has(durable), f.has(autoDelete), f.has(internal), f.has(noWait), args)
	}
}

func findExchange(name string) op {
	return func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(name, "direct", false, false, false, false, nil)
	}
}

func deleteExchange(name string, f flags) op {
	return func(ch *amqp.Channel) error { return ch.ExchangeDelete(name, f.has(ifUnused), f.has(noWait)) }
}

func bind(exchange, key, queue string, args amqp.Table) op {
	return func(ch *amqp.Channel) error { return ch.QueueBind(queue, key, exchange, false, args) }
}

func unbind(exchange, key, queue string, args amqp.Table) op {
	return func(ch *amqp.Channel) error { return ch.QueueUnbind(queue, key, exchange, args) }
}

func bindExchange(source, key, destination string) op {
	return func(ch *amqp.Channel) error { return ch.ExchangeBind(destination, key, source, false, nil) }
}

func unbindExchange(source, key, destination string) op {
	return func(ch *amqp.Channel) error { return ch.ExchangeUnbind(destination, key, source, false, nil) }
}

// send publishes without waiting for a confirm.
func send(exchange, key string, f flags, msg amqp.Publishing) op {
	return func(ch *amqp.Channel) error {
		return ch.Publish(exchange, key, f.has(mandatory), f.has(immediate), msg)
	}
}

// subscribe starts a consumer whose deliveries nobody reads.
func subscribe(queue, tag string, f flags, args amqp.Table) op {
	return func(ch *amqp.Channel) error {
		return errorOf(ch.Consume(queue, tag, f.has(noAck), f.has(exclusive), false, f.has(noWait), args))
	}
}

func cancel(tag string) op {
	return func(ch *amqp.Channel) error { return ch.Cancel(tag, false) }
}

func fetch(queue string) op {
	return func(ch *amqp.Channel) error {
		_, _, err := ch.Get(queue, true)
		return err
	}
}

func prefetch(count int, f flags) op {
	return func(ch *amqp.Channel) error { return ch.Qos(count, 0, f.has(global)) }
}

func ack(tag uint64, f flags) op {
	return func(ch *amqp.Channel) error { return ch.Ack(tag, f.has(multiple)) }
}

func nack(tag uint64, f flags) op {
	return func(ch *amqp.Channel) error { return ch.Nack(tag, f.has(multiple), f.has(requeue)) }
}

func reject(tag uint64, f flags) op {
	return func(ch *amqp.Channel) error { return ch.Reject(tag, f.has(requeue)) }
}

func recoverAll(f flags) op {
	return func(ch *amqp.Channel) error { return ch.Recover(f.has(requeue)) } //nolint:staticcheck // Deprecated, but clients send it.
}

func confirmSelect(ch *amqp.Channel) error { return ch.Confirm(false) }

var (
	txSelect   op = (*amqp.Channel).Tx
	txCommit   op = (*amqp.Channel).TxCommit
	txRollback op = (*amqp.Channel).TxRollback
)

func text(body string) amqp.Publishing { return amqp.Publishing{Body: []byte(body)} }

func persistent(body string) amqp.Publishing {
	return amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Persistent}
}

func withHeaders(body string, headers amqp.Table) amqp.Publishing {
	msg := persistent(body)
	msg.Headers = headers
	return msg
}

func withPriority(body string, priority uint8) amqp.Publishing {
	msg := persistent(body)
	msg.Priority = priority
	return msg
}

func expiring(body string, ttl time.Duration) amqp.Publishing {
	msg := persistent(body)
	msg.Expiration = strconv.FormatInt(ttl.Milliseconds(), 10)
	return msg
}
