package shovel

import (
	"context"
	"encoding/json"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/internal/wait"
)

const (
	// tapLease is how long a broker keeps a tap that the shovel does not come back to.
	tapLease   = 10 * time.Minute
	tapPurpose = "shovel"
)

// tap returns a queue that is bound to the source exchange. It outlasts the
// connection, since messages wait in it that their publishers have had confirmed.
func (s *shovel) tap(ctx context.Context, conn *mover.Conn) (string, error) {
	if s.Tap != "" {
		if _, err := conn.Inspect(ctx, s.Tap); isNotFound(err) {
			s.logger().Warn("shovel has missed messages, since its queue at the source has expired or been deleted", "queue", s.Tap)
			s.Tap = ""
		} else if err != nil {
			return "", err
		}
	}
	err := conn.Do(ctx, func(ch *amqp.Channel) error {
		if s.Tap == "" {
			arguments := amqp.Table{"x-queue-type": "classic", "x-expires": tapLease.Milliseconds(), mover.InternalPurpose: tapPurpose}
			q, err := ch.QueueDeclare("", true, false, false, false, arguments)
			if err != nil {
				return err
			}
			s.Tap = q.Name
		}
		return ch.QueueBind(s.Tap, s.def.SrcExchangeKey, s.def.SrcExchange, false, nil)
	})
	return s.Tap, err
}

// IsTap reports whether a queue with these arguments is some shovel's own.
func IsTap(arguments field.Table) bool {
	return arguments.Get(mover.InternalPurpose).Equal(field.String(tapPurpose))
}

// renewTap keeps a tap from expiring while it has no consumer: the shovel may be
// paused, or wait for its destination. It runs beside the shovel, so goes by what is stored.
func (s *shovel) renewTap(ctx context.Context) {
	for wait.Sleep(ctx, tapLease/4) {
		var stored progress
		if json.Unmarshal(s.runner.parameters(progressComponent)[s.key], &stored) != nil {
			continue
		}
		if conn, _, err := s.dial(ctx, s.def.from); err == nil {
			_, _ = conn.Inspect(ctx, stored.Tap) // if it has gone, the next session says so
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
