// Rpc calls a service and waits for its answer, which comes by direct reply-to and
// so needs no queue.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/examples/example"
)

func main() { example.Main(run) }

func run(ctx context.Context, ch *amqp.Channel, out io.Writer) error {
	const queue, replyTo = "example.upper", "amq.rabbitmq.reply-to"
	const durable, autoDelete, autoAck = true, true, true
	if _, err := ch.QueueDeclare(queue, durable, autoDelete, false, false, nil); err != nil {
		return err
	}
	requests, err := ch.Consume(queue, "", autoAck, false, false, false, nil)
	if err != nil {
		return err
	}
	go serve(ch, requests)

	// A caller consumes its replies first, and on the channel that it publishes on.
	replies, err := ch.Consume(replyTo, "", autoAck, false, false, false, nil)
	if err != nil {
		return err
	}
	for i, word := range []string{"hello", "warren"} {
		request := amqp.Publishing{ReplyTo: replyTo, CorrelationId: fmt.Sprint(i + 1), Body: []byte(word)}
		if err := ch.Publish("", queue, false, false, request); err != nil {
			return err
		}
		reply, err := example.Next(ctx, replies)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "call %s returned %s\n", reply.CorrelationId, reply.Body)
	}
	return nil
}

func serve(ch *amqp.Channel, requests <-chan amqp.Delivery) {
	for request := range requests {
		reply := amqp.Publishing{CorrelationId: request.CorrelationId, Body: []byte(strings.ToUpper(string(request.Body)))}
		if err := ch.Publish("", request.ReplyTo, false, false, reply); err != nil {
			log.Print(err)
		}
	}
}
