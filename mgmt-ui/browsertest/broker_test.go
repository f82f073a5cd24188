package browsertest

import (
	"io"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server/servertest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// call makes a request as guest, which has to succeed, and returns the answer.
func call(t *testing.T, b *servertest.Broker, method, path, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, b.HTTPURL+"/api/"+path, strings.NewReader(body))
	check(t, err)
	request.SetBasicAuth("guest", "guest")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		t.Fatalf("%s %s: %s %s %v", method, path, response.Status, answer, err)
	}
	return answer
}

func dial(t *testing.T, url string, properties amqp.Table) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, err := amqp.DialConfig(url, amqp.Config{Properties: properties})
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	check(t, err)
	return conn, ch
}

// fillQueue declares a queue, and returns once it holds the messages.
func fillQueue(t *testing.T, ch *amqp.Channel, name string, messages ...amqp.Publishing) {
	t.Helper()
	_, err := ch.QueueDeclare(name, true, false, false, false, nil)
	check(t, err)
	for _, m := range messages {
		check(t, ch.Publish("", name, false, false, m))
	}
	_, err = ch.QueueDeclarePassive(name, true, false, false, false, nil)
	check(t, err)
}

func take(t *testing.T, ch *amqp.Channel, queue string) amqp.Delivery {
	t.Helper()
	d, found, err := ch.Get(queue, false)
	if !found {
		t.Fatalf("no message in %s: %v", queue, err)
	}
	return d
}
