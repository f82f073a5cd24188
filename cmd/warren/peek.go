package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/warren/warren/server/api/model"
)

const (
	maxPeekPage = 500 // the API's limit
	previewSize = 60  // bytes of a body in the table
)

type peekCmd struct {
	Queue  string  `arg:"" help:"The queue."`
	Limit  int     `short:"n" default:"20" help:"How many messages to show, at most 10,000."`
	Search string  `placeholder:"TEXT" help:"Only those with this in their body, routing key or properties."`
	From   string  `placeholder:"ID" xor:"start" help:"Start at this message."`
	Offset *uint64 `placeholder:"N" xor:"start" help:"In a stream, start at this offset."`
	Since  *moment `placeholder:"TIME" xor:"start" help:"In a stream, start at a time, such as 2026-05-01T09:00:00Z or 90m."`
	Full   bool    `help:"Show properties and whole bodies, as --json does."`
	inVHost
}

func (*peekCmd) Help() string {
	return `The messages keep their order, and are not marked redelivered.

	warren peek orders
	warren peek orders.dead --search timeout --full
	warren peek positions-3 --since 10m`
}

func (c *peekCmd) Validate() error {
	if c.Limit < 1 || c.Limit > 10_000 {
		return errors.New("--limit must be from 1 to 10000")
	}
	return nil
}

func (c *peekCmd) Run(ctx context.Context, s *session) error {
	found, err := c.fetch(ctx, s)
	switch {
	case isMissing(err):
		return s.adviseQueue(ctx, c.Queue, err)
	case err != nil:
		return err
	case s.asJSON:
		return writeJSON(s.out, found)
	case len(found.Items) == 0:
		return s.say("No messages found.")
	case c.Full:
		for _, m := range found.Items {
			if err := printMessage(s.printer, m); err != nil {
				return err
			}
		}
	case found.Items[0].Offset != nil:
		err = table(s.printer, found.Items, row{"OFFSET", "AGE", "KEY", "SIZE", "BODY"}, func(m model.Peeked) row {
			return row{*m.Offset, since(m.ArrivedAt), m.RoutingKey, size(int64(m.PayloadBytes)), preview(m)}
		})
	default:
		err = table(s.printer, found.Items, row{"ID", "STATE", "AGE", "EXCHANGE", "KEY", "SIZE", "BODY"}, func(m model.Peeked) row {
			return row{m.ID, m.State, since(m.ArrivedAt), exchangeName(m.Exchange), m.RoutingKey, size(int64(m.PayloadBytes)), preview(m)}
		})
	}
	if err != nil || found.Next == "" {
		return err
	}
	return s.say("Go on with --from %s.", found.Next)
}

// fetch joins pages, which a search ends early.
func (c *peekCmd) fetch(ctx context.Context, s *session) (model.PeekPage, error) {
	truncate := previewSize
	if c.Full || s.asJSON {
		truncate = 0
	}
	found := model.PeekPage{Items: []model.Peeked{}, Next: c.From}
	for {
		query := url.Values{
			"cursor": {found.Next}, "search": {c.Search}, "truncate": {strconv.Itoa(truncate)},
			"limit": {strconv.Itoa(min(c.Limit-len(found.Items), maxPeekPage))},
		}
		if c.Offset != nil {
			query.Set("offset", fmt.Sprint(*c.Offset))
		} else if c.Since != nil {
			query.Set("time", fmt.Sprint(*c.Since))
		}
		var page model.PeekPage
		if err := s.get(ctx, s.queue(c.Queue).at("/messages?"+query.Encode()).beyondRabbitMQ(), &page); err != nil {
			return found, err
		}
		found = model.PeekPage{Items: append(found.Items, page.Items...), Next: page.Next, Scanned: found.Scanned + page.Scanned}
		if found.Next == "" || len(found.Items) >= c.Limit {
			return found, nil
		}
	}
}

func preview(m model.Peeked) string {
	switch {
	case m.PayloadEncoding == model.Base64:
		return "(binary)"
	case len(m.Payload) < m.PayloadBytes:
		return m.Payload + "..."
	}
	return m.Payload
}

// printMessage indents the body, so that none can pass for another message.
func printMessage(p printer, m model.Peeked) error {
	err := p.columns(
		row{"Message", m.ID},
		row{"State", fmt.Sprintf("%s, arrived %v ago, delivery count %d", m.State, since(m.ArrivedAt), m.DeliveryCount)},
		row{"Exchange", exchangeName(m.Exchange)},
		row{"Key", m.RoutingKey},
		row{"Properties", inline(m.Properties)},
		row{"Body", size(int64(m.PayloadBytes)) + ", as " + m.PayloadEncoding})
	if err != nil {
		return err
	}
	for line := range strings.Lines(m.Payload) {
		if err := p.say("    %s", strings.TrimSuffix(line, "\n")); err != nil {
			return err
		}
	}
	return p.say("")
}
