// Trucks publish their positions to a Kafka topic. A dashboard and a notifier
// read them as two consumer groups, and an audit replays them over AMQP.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/warren/warren/examples/example"
)

const (
	topic      = "example.positions"
	partitions = 3
	stops      = 4 // at which each truck reports
	stopKm     = 10
)

var trucks = []string{"truck-1", "truck-2", "truck-3"}

type position struct {
	Km int `json:"km"`
}

// routes are the kilometres that a reader has seen of each truck, in order.
type routes map[string][]int

func (r routes) add(truck string, value []byte) error {
	var p position
	err := json.Unmarshal(value, &p)
	r[truck] = append(r[truck], p.Km)
	return err
}

func main() { example.Main(run) }

func run(ctx context.Context, ch *amqp.Channel, out io.Writer) error {
	broker := kgo.SeedBrokers(cmp.Or(os.Getenv("KAFKA_ADDR"), "localhost:9092"))
	if err := drive(ctx, broker); err != nil {
		return err
	}
	dashboard, err := readAsGroup(ctx, broker, "example.dashboard")
	if err != nil {
		return err
	}
	notifier, err := readAsGroup(ctx, broker, "example.notifier")
	if err != nil {
		return err
	}
	audit, err := replay(ctx, ch)
	if err != nil {
		return err
	}
	for _, truck := range trucks {
		fmt.Fprintf(out, "dashboard: %s passed km %v\n", truck, dashboard[truck])
		fmt.Fprintf(out, "notifier: %s arrived at km %d\n", truck, notifier[truck][stops-1])
		fmt.Fprintf(out, "audit over AMQP: %s passed km %v\n", truck, audit[truck])
	}
	return nil
}

// drive keys each position by its truck. So all of one truck's go to one
// partition, and stay in order.
func drive(ctx context.Context, broker kgo.Opt) error {
	client, err := kgo.NewClient(broker, kgo.DefaultProduceTopic(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	// Each run starts afresh. The groups' offsets go with the topic.
	if _, err := admin.DeleteTopic(ctx, topic); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	if _, err := admin.CreateTopic(ctx, partitions, -1, nil, topic); err != nil {
		return err
	}
	var records []*kgo.Record
	for stop := range stops {
		for _, truck := range trucks {
			value, err := json.Marshal(position{Km: stop * stopKm})
			if err != nil {
				return err
			}
			records = append(records, &kgo.Record{Key: []byte(truck), Value: value})
		}
	}
	return client.ProduceSync(ctx, records...).FirstErr()
}

// readAsGroup reads every position, whatever other groups have read, and commits how far it got.
func readAsGroup(ctx context.Context, broker kgo.Opt, group string) (routes, error) {
	client, err := kgo.NewClient(broker, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	seen := routes{}
	for left := stops * len(trucks); left > 0; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for _, record := range fetches.Records() {
			if err := seen.add(string(record.Key), record.Value); err != nil {
				return nil, err
			}
			left--
		}
	}
	return seen, client.CommitUncommittedOffsets(ctx)
}

// replay reads each partition as the stream queue that it is. A record's key is its routing key.
func replay(ctx context.Context, ch *amqp.Channel) (routes, error) {
	if err := ch.Qos(100, 0, false); err != nil {
		return nil, err
	}
	seen := routes{}
	for partition := range partitions {
		queue, err := ch.QueueDeclarePassive(fmt.Sprint(topic, "-", partition), true, false, false, false, nil)
		if err != nil {
			return nil, err
		}
		deliveries, err := ch.Consume(queue.Name, "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
		if err != nil {
			return nil, err
		}
		for range queue.Messages {
			d, err := example.Next(ctx, deliveries)
			if err != nil {
				return nil, err
			}
			if err := errors.Join(seen.add(d.RoutingKey, d.Body), d.Ack(false)); err != nil {
				return nil, err
			}
		}
	}
	return seen, nil
}
