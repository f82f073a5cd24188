package test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
)

var soak = flag.Duration("soak", 0, "how long the soak test runs; it does not with 0")

// The soak runs every kind of queue under clients that come and go. Each message
// has to arrive, and what the process holds must not grow.
func TestSoak(t *testing.T) {
	warrenOnly(t, "measures this process")
	if *soak == 0 {
		t.Skip("needs -soak, such as 20m")
	}
	dir := t.TempDir()
	c := newBroker(t, func(config *server.Config) { config.DataDir, config.QueueMemory = dir, 256<<10 }).connect()
	work := c.queue(amqp.Table{"x-max-priority": 3})
	retried := c.queue(deadLetterTo(work), amqp.Table{"x-queue-type": "quorum", "x-delayed-retry-type": "all", "x-delayed-retry-min": 20, "x-delivery-limit": 2})
	expiring := c.queue(deadLetterTo(work), amqp.Table{"x-message-ttl": 2000})
	later := c.exchange("x-delayed-message", amqp.Table{"x-delayed-type": "fanout"})
	c.do(bind(later, "", retried, nil))

	s := &soaker{t: t, url: c.url, routes: [][2]string{{"", work}, {"", retried}, {"", expiring}, {later, ""}}}
	publishing, stopPublishing := context.WithTimeout(t.Context(), *soak)
	defer stopPublishing()
	consuming, stopConsuming := context.WithCancel(t.Context())
	var publishers, consumers sync.WaitGroup
	for seed := range uint64(2) {
		publishers.Go(func() { s.churn(publishing, seed, s.publish) })
		for _, queue := range []string{work, retried} {
			consumers.Go(func() { s.churn(consuming, seed, s.consumer(queue)) })
		}
	}
	samples := sampleUntil(publishing, dir)
	publishers.Wait()
	c.awaitProgress("the last messages", s.missing)
	stopConsuming()
	consumers.Wait()

	t.Logf("%d messages over %d connections", s.lastID.Load(), s.connections.Load())
	for what, all := range samples {
		quarter := len(all) / 4
		early, late := slices.Max(all[quarter:2*quarter]), slices.Max(all[3*quarter:])
		t.Logf("%s: at most %d in the second quarter, %d in the last", what, early, late)
		if late > early+early/2 {
			t.Errorf("%s grew", what)
		}
	}
}

func sampleUntil(ctx context.Context, dir string) map[string][]int64 {
	samples := map[string][]int64{}
	for ticks := time.Tick(time.Second); ctx.Err() == nil; <-ticks {
		var disk int64
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				disk += info.Size()
			}
		}
		descriptors, _ := os.ReadDir("/dev/fd")
		for what, n := range map[string]int64{
			"live heap": int64(liveHeap()), "goroutines": int64(runtime.NumGoroutine()), "descriptors": int64(len(descriptors)), "disk": disk,
		} {
			samples[what] = append(samples[what], n)
		}
	}
	return samples
}

type soaker struct {
	t                   *testing.T
	url                 string
	routes              [][2]string // exchange and key
	lastID, connections atomic.Int64
	outstanding         sync.Map // of ids
}

func (s *soaker) missing() (n int) {
	for range s.outstanding.Range {
		n++
	}
	return n
}

// churn runs a job again and again, each time on a new connection with a queue of its own.
func (s *soaker) churn(ctx context.Context, seed uint64, job func(*amqp.Channel, *rand.Rand) error) {
	for random := rand.New(rand.NewPCG(seed, 1)); ctx.Err() == nil; s.connections.Add(1) {
		conn, err := amqp.Dial(s.url)
		if err != nil {
			s.t.Error(err)
			return
		}
		ch, err := conn.Channel()
		if err == nil {
			err = declareQueue("", exclusive, nil)(ch)
		}
		if err == nil {
			err = job(ch, random)
		}
		if _ = conn.Close(); err != nil {
			s.t.Error(err)
			return
		}
	}
}

func (s *soaker) publish(ch *amqp.Channel, random *rand.Rand) error {
	err := ch.Confirm(false)
	for range 100 + random.IntN(200) {
		id, route := s.lastID.Add(1), s.routes[random.IntN(len(s.routes))]
		msg := persistent(fmt.Sprint(id, " ", strings.Repeat(".", random.IntN(4000))))
		msg.Priority, msg.Headers = uint8(random.IntN(4)), amqp.Table{"x-delay": random.Int32N(2000)}
		if s.outstanding.Store(id, true); err == nil {
			err = send(route[0], route[1], 0, msg)(ch)
		}
	}
	time.Sleep(200 * time.Millisecond) // sets the rate
	return err
}

// consumer settles most of what it gets for a while, and leaves with the rest.
func (s *soaker) consumer(queue string) func(*amqp.Channel, *rand.Rand) error {
	return func(ch *amqp.Channel, random *rand.Rand) error {
		if err := ch.Qos(100, 0, false); err != nil {
			return err
		}
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		for leave := time.After(time.Duration(random.IntN(1000)) * time.Millisecond); err == nil; {
			select {
			case <-leave:
				return nil
			case d := <-deliveries:
				text, _, _ := strings.Cut(string(d.Body), " ")
				id, _ := strconv.ParseInt(text, 10, 64)
				if roll := random.IntN(100); roll < 10 {
					err = d.Nack(false, true)
				} else if roll > 10 {
					s.outstanding.Delete(id)
					err = d.Ack(false)
				}
			}
		}
		return err
	}
}
