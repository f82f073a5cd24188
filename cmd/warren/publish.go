package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/warren/warren/server/api/model"
)

// address is what decides where a message goes.
type address struct {
	Key      string `arg:"" help:"The routing key. Without --exchange, that is the name of a queue."`
	Exchange string `short:"e" placeholder:"NAME" help:"The exchange to publish to."`
	Header   pairs  `short:"H" placeholder:"NAME=VALUE" mapsep:"none" help:"A header; JSON, or else text."`
}

type publishCmd struct {
	address
	Body          *string `arg:"" optional:"" help:"The body. Without it, the standard input."`
	ContentType   *string `placeholder:"TYPE" help:"Such as application/json."`
	MessageID     *string `placeholder:"ID" help:"The message-id property."`
	CorrelationID *string `placeholder:"ID" help:"The correlation-id property."`
	ReplyTo       *string `placeholder:"QUEUE" help:"The reply-to property."`
	Expiration    *string `placeholder:"MS" help:"Milliseconds after which it expires."`
	Priority      *int64  `placeholder:"N" help:"The priority property."`
	Transient     bool    `help:"Do not make it persistent."`
	inVHost
}

func (*publishCmd) Help() string {
	return `It fails if the message reaches no queue.

	warren publish orders 'hello'
	warren publish -e events order.paid -H tenant=acme < order.json`
}

func (c *publishCmd) Run(ctx context.Context, s *session) error {
	message, err := c.message(ctx, s.console)
	if err != nil {
		return err
	}
	var published model.Published
	if err := s.call(ctx, http.MethodPost, s.exchange(c.Exchange).at("/publish"), message, &published); err != nil {
		return err
	}
	switch {
	case published.Routed:
		return s.result(published, "Published.")
	case c.Exchange == "":
		return fmt.Errorf("the message was dropped, because %w", s.adviseQueue(ctx, c.Key, s.queue(c.Key).missing))
	}
	return fmt.Errorf("the message was dropped, because %q leads to no queue with the key %q: see warren explain", c.Exchange, c.Key)
}

func (c *publishCmd) message(ctx context.Context, stdio console) (model.Publish, error) {
	headers, err := c.Header.table()
	if err != nil {
		return model.Publish{}, err
	}
	var body []byte
	if c.Body != nil {
		body = []byte(*c.Body)
	} else {
		if _, typing := stdio.terminal(); typing {
			fmt.Fprintln(stdio.err, "Type the body, then Ctrl-D.")
		}
		body, err = stdio.read(ctx, "-", maxInput)
	}
	mode := model.Int(2)
	if c.Transient {
		mode = 1
	}
	return model.Publish{
		RoutingKey: c.Key, Payload: base64.StdEncoding.EncodeToString(body), PayloadEncoding: model.Base64,
		Properties: model.Properties{
			Headers: headers, DeliveryMode: &mode, ContentType: c.ContentType, MessageID: c.MessageID,
			CorrelationID: c.CorrelationID, ReplyTo: c.ReplyTo, Expiration: c.Expiration, Priority: (*model.Int)(c.Priority),
		},
	}, err
}

type explainCmd struct {
	address
	inVHost
}

func (*explainCmd) Help() string {
	return `It takes the same words as publish.

	warren explain -e events order.paid
	warren explain -e amq.headers '' -H kind=invoice`
}

func (c *explainCmd) Run(ctx context.Context, s *session) error {
	headers, err := c.Header.table()
	if err != nil {
		return err
	}
	var route model.Explanation
	question := model.Explain{RoutingKey: c.Key, Headers: headers}
	if err := s.call(ctx, http.MethodPost, s.exchange(c.Exchange).at("/explain").beyondRabbitMQ(), question, &route); err != nil {
		return err
	}
	if len(route.Hops) > 0 {
		if err := table(s.printer, route.Hops, row{"FROM", "TO", "TYPE", "VIA", "KEY", "ARGUMENTS"}, func(h model.Hop) row {
			return row{exchangeName(h.Source), h.Destination, h.DestinationType, h.Via, h.RoutingKey, inline(h.Arguments)}
		}); err != nil {
			return err
		}
	}
	outcome := "It reaches no queue."
	if len(route.Queues) > 0 {
		outcome = fmt.Sprintf("It reaches %s: %s.", count(len(route.Queues), "queue"), strings.Join(route.Queues, ", "))
	}
	for _, exchange := range route.DeadEnds {
		outcome += fmt.Sprintf(" Nothing matches it at %s.", exchangeName(exchange))
	}
	return s.result(route, "%s", outcome)
}
