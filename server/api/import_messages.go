package api

import (
	"errors"
	"fmt"
	"math"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

const (
	maxImport = 10_000
	// importRoom is what the body of an import may have beyond one largest message.
	importRoom = 16 << 20
)

func importMessages(c *call) error {
	q := c.vhost.Queue(c.param("name"))
	if q == nil {
		return errNotFound
	}
	// The body comes first, or a client that is still sending would miss the refusal.
	given, err := bodyUpTo[model.Import](c, 2*int64(c.config.MaxMessageSize)+importRoom)
	if err != nil {
		return err
	}
	if err := c.needNoAlarm(); err != nil {
		return err
	}
	messages, err := c.checkImport(given)
	if err != nil {
		return err
	}
	var done model.Imported
	if given.Source != "" {
		c.bookmarking.Lock()
		defer c.bookmarking.Unlock()
		mark := q.Bookmark(given.Source)
		done.NextOffset, done.Digest = mark.Next, mark.Digest
		for done.Imported < len(messages) && given.Messages[done.Imported].Offset < done.NextOffset {
			done.Imported++
		}
	}
	added, err := q.ImportMessages(messages[done.Imported:])
	if done.Full = errors.Is(err, queue.ErrFull); err != nil && !done.Full {
		return err
	}
	if done.Imported += added; given.Source != "" && added > 0 {
		done.NextOffset, done.Digest = given.Messages[done.Imported-1].Offset+1, given.Digest
		if done.Imported < len(messages) {
			done.Digest = ""
		}
		if err := q.SetBookmark(given.Source, vhost.Bookmark{Next: done.NextOffset, Digest: done.Digest}); err != nil {
			return err
		}
	}
	done.Room = optional(q.Room())
	return reply(c, done)
}

func (c *call) checkImport(given model.Import) ([]vhost.Imported, error) {
	if len(given.Messages) > maxImport {
		return nil, badRequest("messages: there are more than %d", maxImport)
	} else if max(len(given.Source), len(given.Digest)) > model.MaxShort {
		return nil, badRequest("source and digest have at most %d bytes", model.MaxShort)
	}
	messages, previous := make([]vhost.Imported, len(given.Messages)), int64(-1)
	for i, m := range given.Messages {
		properties, err := c.checkRaw(m)
		if given.Source != "" && (m.Offset <= previous || m.Offset == math.MaxInt64) {
			err = errors.New("offset: the offsets of a source have to rise, from 0 or more")
		}
		if err != nil {
			return nil, badRequest("messages[%d]: %v", i, err)
		}
		previous = m.Offset
		messages[i] = vhost.Imported{Envelope: message.Envelope{Exchange: m.Exchange, Key: m.RoutingKey, Properties: properties}, Body: m.Payload}
	}
	return messages, nil
}

func (c *call) checkRaw(m model.RawMessage) (message.Properties, error) {
	switch {
	case len(m.Exchange) > model.MaxShort || len(m.RoutingKey) > model.MaxShort:
		return nil, fmt.Errorf("the exchange and the routing key have at most %d bytes", model.MaxShort)
	case len(m.Payload) > c.config.MaxMessageSize:
		return nil, fmt.Errorf("payload: its %d bytes are more than the limit of %d; raise the broker's --max-message-size", len(m.Payload), c.config.MaxMessageSize)
	case len(m.Properties) > model.MaxProperties:
		return nil, fmt.Errorf("properties: they are larger than %d bytes", model.MaxProperties)
	case len(m.Properties) == 0:
		return message.NoProperties(), nil
	}
	return message.CheckProperties(m.Properties)
}
