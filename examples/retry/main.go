// Retry has the broker bring a failed message back after a wait that grows, and
// set it aside when it has failed too often.
package main

import (
	"context"
	"fmt"
	"io"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/examples/example"
)

func main() { example.Main(run) }

const queue, failedQueue = "example.payments", "example.payments.failed"

func declare(ch *amqp.Channel) error {
	const durable = true
	if _, err := ch.QueueDeclare(failedQueue, durable, false, false, false, nil); err != nil {
		return err
	}
	_, err := ch.QueueDeclare(queue, durable, false, false, false, amqp.Table{
		"x-delayed-retry-type":      "all",
		"x-delayed-retry-min":       100, // milliseconds, times the number of attempts
		"x-delivery-limit":          3,
		"x-dead-letter-exchange":    "",
		"x-dead-letter-routing-key": failedQueue,
	})
	return err
}

func run(ctx context.Context, ch *amqp.Channel, out io.Writer) error {
	if err := declare(ch); err != nil {
		return err
	}
	payments, err := ch.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	failed, err := ch.Consume(failedQueue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	if err := example.Publish(ctx, ch, "", queue, "payment 42"); err != nil {
		return err
	}
	for {
		select {
		case d := <-payments:
			earlier, _ := d.Headers["x-delivery-count"].(int64) // absent at first
			const requeue = true
			if err := d.Reject(requeue); err != nil {
				return err
			}
			fmt.Fprintf(out, "attempt %d at %s failed\n", earlier+1, d.Body)
		case d := <-failed:
			if err := d.Ack(false); err != nil {
				return err
			}
			fmt.Fprintf(out, "%s was set aside: %s\n", d.Body, d.Headers["x-first-death-reason"])
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
