package shovel

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// prepareSource returns the queue to consume, and brings the progress up to date with it.
func (s *shovel) prepareSource(ctx context.Context, conn *mover.Conn, at address) (string, error) {
	d := &s.def
	if count, ok := d.SrcDeleteAfter.Count(); ok && s.Left == nil {
		s.Left = &count
	}
	if d.SrcExchange != "" {
		return s.tap(ctx, conn)
	}
	declaresStream := d.SrcQueueArgs.Get("x-queue-type").Equal(field.String("stream"))
	givesOffset := d.SrcConsumerArgs.Get(mover.StreamOffset) != nil
	q, err := conn.Inspect(ctx, d.SrcQueue)
	if isNotFound(err) {
		if _, numbered := d.start().(int64); !numbered && s.Bookmark == nil {
			s.Bookmark = new(mover.Bookmark) // if it comes as a stream, all in it will be new
		}
		// A queue in a stream's place would keep its owner from declaring the stream.
		if awaitsStream := givesOffset || s.Bookmark != nil && s.Bookmark.Next > 0; !bool(d.SrcPredeclared) && (declaresStream || !awaitsStream) {
			err = declare(ctx, conn, d.SrcQueue, d.SrcQueueArgs)
		}
	}
	if err != nil {
		return "", err
	}
	if depth := int64(q.Messages); d.SrcDeleteAfter == model.QueueLength && (s.Left == nil || depth < *s.Left) {
		s.Left = &depth
	}
	var isStream bool
	if at.local() { // asking would leave a refusal in the log
		isStream = s.runner.hasStream(at.vhost, d.SrcQueue)
	} else if isStream, err = conn.IsStream(ctx, d.SrcQueue, declaresStream || givesOffset); err != nil {
		return "", err
	}
	if !isStream {
		s.Bookmark = nil
		return d.SrcQueue, nil
	}
	return d.SrcQueue, s.findPlace(ctx, conn)
}

func (r *Runner) hasStream(in, name string) bool {
	if v := r.broker.VHost(in); v != nil {
		q := v.Queue(name)
		return q != nil && q.Def().Type == vhost.Stream
	}
	return false
}

// findPlace sets the bookmark before any message moves, since "next" would mean another place at each connection.
func (s *shovel) findPlace(ctx context.Context, conn *mover.Conn) (err error) {
	var place mover.Bookmark
	switch offset, numbered := s.def.start().(int64); {
	case s.Bookmark == nil && numbered:
		place.Next = max(0, offset)
	case s.Bookmark == nil && s.def.start() != "first":
		place, err = conn.Locate(ctx, s.def.SrcQueue, s.def.start())
	case s.Bookmark == nil:
	case numbered && *s.Bookmark == mover.Bookmark{Next: offset}: // which may lie ahead
		return nil
	default:
		if anew, err := conn.MadeAnew(ctx, s.def.SrcQueue, *s.Bookmark); !anew {
			return err
		}
		s.logger().Warn("shovel reads its stream from the start, since that has been made anew")
	}
	if err == nil {
		s.Bookmark = &place
	}
	return err
}

func isNotFound(err error) bool {
	reason, ok := errors.AsType[*amqp.Error](err)
	return ok && reason.Code == amqp.NotFound
}

// declare is for a queue that is missing, so that an existing one of any kind will do.
func declare(ctx context.Context, conn *mover.Conn, name string, arguments field.Table) error {
	return conn.Do(ctx, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, mover.Arguments(arguments))
		return err
	})
}
