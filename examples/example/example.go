// Package example has what the examples share: connecting, and waiting.
package example

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Func is an example.
type Func func(ctx context.Context, ch *amqp.Channel, out io.Writer) error

// Main runs an example against the broker that AMQP_URL names, or the local one.
func Main(run Func) {
	url := cmp.Or(os.Getenv("AMQP_URL"), "amqp://guest:guest@localhost")
	if err := Run(context.Background(), url, os.Stdout, run); err != nil {
		log.Fatal(err)
	}
}

// Run gives an example a channel in confirm mode, and a minute to finish.
func Run(ctx context.Context, url string, out io.Writer, run Func) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	conn, err := amqp.Dial(url)
	if err != nil {
		return fmt.Errorf("cannot connect (%w): start `warren serve`, or set AMQP_URL", err)
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	return run(ctx, ch, out)
}

// Publish sends a persistent message, and waits for the broker's confirm.
func Publish(ctx context.Context, ch *amqp.Channel, exchange, key, body string) error {
	confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)})
	if err != nil {
		return err
	}
	acked, err := confirm.WaitContext(ctx)
	if err == nil && !acked {
		return errors.New("the broker did not take the message")
	}
	return err
}

// Subscribe consumes from a new queue that goes with the connection, bound with key.
func Subscribe(ch *amqp.Channel, exchange, key string) (<-chan amqp.Delivery, error) {
	const exclusive, autoAck = true, true
	q, err := ch.QueueDeclare("", false, false, exclusive, false, nil)
	if err != nil {
		return nil, err
	}
	if err := ch.QueueBind(q.Name, key, exchange, false, nil); err != nil {
		return nil, err
	}
	return ch.Consume(q.Name, "", autoAck, false, false, false, nil)
}

// Next waits for a delivery.
func Next(ctx context.Context, deliveries <-chan amqp.Delivery) (amqp.Delivery, error) {
	select {
	case d, open := <-deliveries:
		if !open {
			return d, amqp.ErrClosed
		}
		return d, nil
	case <-ctx.Done():
		return amqp.Delivery{}, ctx.Err()
	}
}
