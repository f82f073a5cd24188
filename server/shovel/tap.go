package shovel

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/internal/wait"
)

// tapLease is how long another broker keeps a tap that the shovel does not come back to.
const tapLease = 10 * time.Minute

// tap returns a queue that is bound to the source exchange. On this broker it is exclusive. On
// another it has to outlast the connection, since RabbitMQ hangs up on a shovel that has stopped reading.
func (s *shovel) tap(ctx context.Context, conn *mover.Conn, at address) (name string, err error) {
	if s.Tap != "" {
		if _, err := conn.Inspect(ctx, s.Tap); isNotFound(err) {
			s.logger().Warn("shovel has missed messages, since its queue at the source has expired or been deleted", "queue", s.Tap)
			s.Tap = ""
		} else if err != nil {
			return "", err
		}
	}
	err = conn.Do(ctx, func(ch *amqp.Channel) (err error) {
		q := amqp.Queue{Name: s.Tap}
		if at.local() {
			q, err = ch.QueueDeclare("", false, false, true, false, nil)
		} else if s.Tap == "" {
			arguments := amqp.Table{"x-queue-type": "classic", "x-expires": tapLease.Milliseconds(), mover.InternalPurpose: "shovel"}
			q, err = ch.QueueDeclare("", true, false, false, false, arguments)
			s.Tap = q.Name
		}
		if name = q.Name; err != nil {
			return err
		}
		return ch.QueueBind(name, s.def.SrcExchangeKey, s.def.SrcExchange, false, nil)
	})
	return name, err
}

// renewTap keeps a tap from expiring while the shovel waits for its destination, and so may have no consumer there.
func (s *shovel) renewTap(ctx context.Context, name string) {
	for wait.Sleep(ctx, tapLease/4) {
		if conn, _, err := s.dial(ctx, s.def.from); err == nil {
			_, _ = conn.Inspect(ctx, name) // if it has gone, the next session says so
			conn.Close()
		}
	}
}

// deleteTap is for a shovel that has stopped for good. If it fails, the tap expires.
func (s *shovel) deleteTap(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, closeGrace)
	defer cancel()
	if conn, _, err := s.dial(ctx, s.def.from); err == nil {
		defer conn.Close()
		_ = conn.Do(ctx, func(ch *amqp.Channel) error {
			_, err := ch.QueueDelete(s.Tap, false, false, false)
			return err
		})
	}
}
