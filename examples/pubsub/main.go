// Pubsub gives each subscriber a copy of a message, through a fanout exchange.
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
	const exchange, autoDelete = "example.orders", true
	err := ch.ExchangeDeclare(exchange, amqp.ExchangeFanout, false, autoDelete, false, false, nil)
	if err != nil {
		return err
	}
	names := []string{"billing", "shipping"}
	inboxes := make([]<-chan amqp.Delivery, len(names))
	for i := range names {
		if inboxes[i], err = example.Subscribe(ch, exchange, ""); err != nil {
			return err
		}
	}

	if err := example.Publish(ctx, ch, exchange, "", "order 42"); err != nil {
		return err
	}

	for i, name := range names {
		d, err := example.Next(ctx, inboxes[i])
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s got %s\n", name, d.Body)
	}
	return nil
}
