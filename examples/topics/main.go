// Topics picks messages by patterns of their routing keys, in which * stands for
// one word and # for any number.
package main

import (
	"context"
	"fmt"
	"io"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/examples/example"
)

func main() { example.Main(run) }

func run(ctx context.Context, ch *amqp.Channel, out io.Writer) error {
	const exchange, autoDelete = "example.logs", true
	err := ch.ExchangeDeclare(exchange, amqp.ExchangeTopic, false, autoDelete, false, false, nil)
	if err != nil {
		return err
	}
	patterns := []string{"*.error", "billing.#"}
	inboxes := make([]<-chan amqp.Delivery, len(patterns))
	for i, pattern := range patterns {
		if inboxes[i], err = example.Subscribe(ch, exchange, pattern); err != nil {
			return err
		}
	}

	for _, key := range []string{"shop.info", "shop.error", "billing.cards.error", "billing.error"} {
		if err := example.Publish(ctx, ch, exchange, key, "a line of the log"); err != nil {
			return err
		}
	}

	for i, pattern := range patterns {
		for range 2 {
			d, err := example.Next(ctx, inboxes[i])
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "%s got %s\n", pattern, d.RoutingKey)
		}
	}
	return nil
}
