// Package servertest gives a test a broker of its own, as net/http/httptest
// gives it a web server.
package servertest

import (
	"log/slog"
	"testing"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server"
)

// Broker is a broker on loopback, with an empty data directory.
type Broker struct {
	URL       string // for an AMQP client, as guest
	HTTPURL   string // of the management API and the UI, with no trailing slash
	KafkaAddr string // HOST:PORT for a Kafka client, which needs no SASL
	*server.Server

	t      testing.TB
	config server.Config
}

// New starts a broker that is closed when the test ends. Options may change its
// configuration.
func New(t testing.TB, options ...func(*server.Config)) *Broker {
	t.Helper()
	b := &Broker{t: t, config: server.Config{
		DataDir: t.TempDir(), AMQPAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0", KafkaAddr: "127.0.0.1:0",
		PasswordHashing: auth.SHA256, // a slow hash would only slow the test
		Logger:          slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}}
	for _, option := range options {
		option(&b.config)
	}
	b.start()
	t.Cleanup(b.stop)
	return b
}

// Restart stops the broker cleanly, and starts it again with the same data and
// on the same ports.
func (b *Broker) Restart() {
	b.t.Helper()
	b.stop()
	b.start()
}

func (b *Broker) start() {
	b.t.Helper()
	s, err := server.Start(b.config)
	if err != nil {
		b.t.Fatalf("start a broker: %v", err)
	}
	c := &b.config
	for protocol, addr := range map[server.Protocol]*string{
		server.AMQP: &c.AMQPAddr, server.AMQPS: &c.AMQPSAddr, server.HTTP: &c.HTTPAddr, server.HTTPS: &c.HTTPSAddr, server.Metrics: &c.MetricsAddr,
		server.Kafka: &c.KafkaAddr, server.KafkaTLS: &c.KafkaTLSAddr,
	} {
		if bound := s.Addr(protocol); bound != nil {
			*addr = bound.String()
		}
	}
	b.Server, b.URL, b.HTTPURL = s, "amqp://guest:guest@"+c.AMQPAddr+"/", "http://"+c.HTTPAddr
	b.KafkaAddr = c.KafkaAddr
}

func (b *Broker) stop() {
	if err := b.Close(); err != nil {
		b.t.Errorf("close the broker: %v", err)
	}
}
