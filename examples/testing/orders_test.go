// Package orders shows a test of your own code against a broker of its own.
package orders

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server/servertest"
)

// placeOrder stands for the code under test.
func placeOrder(ch *amqp.Channel, order string) error {
	if _, err := ch.QueueDeclare("orders", true, false, false, false, nil); err != nil {
		return err
	}
	if err := ch.Tx(); err != nil {
		return err
	}
	if err := ch.Publish("", "orders", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(order)}); err != nil {
		return err
	}
	return ch.TxCommit()
}

func TestOrderOutlivesARestart(t *testing.T) {
	broker := servertest.New(t) // closed and deleted when the test ends
	if err := placeOrder(connect(t, broker.URL), "order 42"); err != nil {
		t.Fatal(err)
	}

	broker.Restart()

	got, found, err := connect(t, broker.URL).Get("orders", true)
	if err != nil || !found || string(got.Body) != "order 42" {
		t.Fatalf("got %q, found %v, error %v", got.Body, found, err)
	}
}

func connect(t *testing.T, url string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	if err != nil {
		t.Fatal(err)
	}
	return ch
}
