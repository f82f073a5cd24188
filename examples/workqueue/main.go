// Workqueue shares tasks between two workers. A worker gets its next task only
// when it has acknowledged the last, so a slow one holds nobody up.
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
	const queue, durable = "example.tasks", true
	if _, err := ch.QueueDeclare(queue, durable, false, false, false, nil); err != nil {
		return err
	}
	if err := ch.Qos(1, 0, false); err != nil { // one unacknowledged task for each worker
		return err
	}
	for _, task := range []string{"video", "photo 1", "photo 2", "photo 3"} {
		if err := example.Publish(ctx, ch, "", queue, task); err != nil {
			return err
		}
	}

	slow, err := ch.Consume(queue, "slow", false, false, false, false, nil)
	if err != nil {
		return err
	}
	video, err := example.Next(ctx, slow)
	if err != nil {
		return err
	}
	fast, err := ch.Consume(queue, "fast", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for range 3 {
		photo, err := example.Next(ctx, fast)
		if err != nil {
			return err
		}
		if err := finish(photo, out); err != nil {
			return err
		}
	}
	return finish(video, out)
}

// finish acknowledges after the work, so the task of a worker that dies goes to another.
func finish(task amqp.Delivery, out io.Writer) error {
	fmt.Fprintf(out, "the %s worker finished %s\n", task.ConsumerTag, task.Body)
	return task.Ack(false)
}
