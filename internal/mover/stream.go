package mover

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/message"
)

const (
	// maxBatch is the most messages that a stream stores together.
	maxBatch = math.MaxUint16
	// emptyAfter is the silence after which a stream whose count is 0 is taken to be empty. RabbitMQ's count lags.
	emptyAfter = time.Second
	// Stall is how long a source that has messages may keep them back.
	Stall = 10 * time.Second
)

// ErrWithheld means that a source has stayed silent for [Stall].
var ErrWithheld = errors.New("the source has messages that it does not deliver: another consumer may have them to itself")

// Bookmark is a place in a stream.
type Bookmark struct {
	Next int64 // the offset from which to go on
	// Digest is of the message before, if that is known. AMQP has no other way to
	// tell a stream from an earlier one of its name.
	Digest string
}

// Bookmark returns the place after a stream's message. Its digest leaves out the
// headers, to which a newer release of the broker may add.
func (m *Message) Bookmark() Bookmark {
	hash := sha256.New()
	hash.Write(m.Properties.Without(message.Headers))
	hash.Write([]byte(m.Key))
	hash.Write(m.Body)
	offset, _ := m.Offset()
	return Bookmark{Next: offset + 1, Digest: hex.EncodeToString(hash.Sum(nil)[:16])}
}

// IsStream asks to read a queue from an offset, which RabbitMQ and Warren refuse unless it is a
// stream. Older releases and other brokers might deliver instead, so they are not asked, and the answer is assumed.
func (c *Conn) IsStream(ctx context.Context, queue string, assumed bool) (bool, error) {
	var major, minor int
	_, _ = fmt.Sscanf(fmt.Sprint(c.Properties["product"], " ", c.Properties["version"]), "RabbitMQ %d.%d", &major, &minor) // else they stay 0
	if major < 3 || major == 3 && minor < 11 {
		return assumed, nil
	}
	defer c.AbortOn(ctx)()
	s, err := c.read(queue, "next", 1)
	if reason, ok := errors.AsType[*amqp.Error](err); ok && reason.Code == amqp.PreconditionFailed && strings.Contains(reason.Reason, StreamOffset) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, s.close()
}

// End returns the place after a stream's last message, or the zero Bookmark if it is
// empty. Of a stream that keeps growing, that is a place which was the end since the call.
func (c *Conn) End(ctx context.Context, stream string) (end Bookmark, err error) {
	q, err := c.Inspect(ctx, stream)
	if err != nil {
		return end, &SourceError{err}
	}
	defer c.AbortOn(ctx)()
	s, err := c.read(stream, "last", maxBatch)
	if err != nil {
		return end, err
	}
	patience := Stall
	if q.Messages == 0 {
		patience = emptyAfter
	}
	last, err := s.next(ctx, patience)
	for m, giveUp := last, time.Now().Add(Stall/4); m != nil && err == nil && time.Now().Before(giveUp); m, err = s.next(ctx, quiet) {
		last = m
	}
	if last != nil {
		end = last.Bookmark()
	} else if q.Messages > 0 {
		err = cmp.Or(err, ErrWithheld)
	}
	return end, cmp.Or(err, s.close())
}

// Locate returns the place that a value of [StreamOffset], such as "next" or "2h", stands for now.
func (c *Conn) Locate(ctx context.Context, stream string, from any) (Bookmark, error) {
	first, end, err := c.firstOrEnd(ctx, stream, from)
	if first == nil {
		return end, err
	}
	offset, _ := first.Offset()
	return Bookmark{Next: offset}, err
}

// MadeAnew reports whether the stream is another than the one that a bookmark was made in. If
// retention has dropped the message before the bookmark, all that is left comes after it either way.
func (c *Conn) MadeAnew(ctx context.Context, stream string, b Bookmark) (bool, error) {
	if b.Next == 0 {
		return false, nil
	}
	first, end, err := c.firstOrEnd(ctx, stream, b.Next-1)
	if first == nil || err != nil {
		return end.Next < b.Next && err == nil, err
	}
	found := first.Bookmark()
	return found.Next < b.Next || found.Next == b.Next && b.Digest != "" && found.Digest != b.Digest, nil
}

// firstOrEnd returns the first message from an offset on, or else the stream's end. It
// listens for that message until it knows the end, so that none can slip in between.
func (c *Conn) firstOrEnd(ctx context.Context, stream string, from any) (first *Message, end Bookmark, err error) {
	defer c.AbortOn(ctx)()
	s, err := c.read(stream, from, 1)
	if err != nil {
		return nil, end, err
	}
	if first, err = s.next(ctx, tick); first == nil && err == nil {
		if end, err = c.End(ctx, stream); err == nil {
			first, err = s.next(ctx, quiet)
		}
	}
	return first, end, cmp.Or(err, s.close())
}

func (c *Conn) read(stream string, from any, prefetch int) (*source, error) {
	s, err := openSource(&Mover{From: c, Queue: stream, Arguments: amqp.Table{StreamOffset: from}, Prefetch: prefetch})
	if err != nil {
		return nil, err
	}
	return s, s.subscribe()
}

// next returns a message without holding it, or nil if none comes in time.
func (s *source) next(ctx context.Context, within time.Duration) (*Message, error) {
	if err := cmp.Or(s.receive(ctx, 1, within, 0), ctx.Err()); err != nil || len(s.held) == 0 {
		return nil, err
	}
	m := s.held[0]
	s.held = nil
	return m, nil
}
