package server

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/warren/warren/auth"
)

// Config configures a node. The zero value of each field stands for its default.
type Config struct {
	DataDir  string // default ./warren-data
	AMQPAddr string // default :5672
	HTTPAddr string // default :15672
	Logger   *slog.Logger

	MaxMessageSize   int           // of a body, in bytes; default 16 MiB
	HandshakeTimeout time.Duration // default 10 s
	ConsumerTimeout  time.Duration // for acknowledging a delivery; default 30 min
	// QueueMemory is how many bytes of messages a queue keeps in memory before it
	// pages to disk; default 12 MiB.
	QueueMemory int64

	PasswordHashing auth.Algorithm // for new passwords; default PBKDF2
}

func (c *Config) setDefaults() {
	c.DataDir = cmp.Or(c.DataDir, "./warren-data")
	c.AMQPAddr = cmp.Or(c.AMQPAddr, ":5672")
	c.HTTPAddr = cmp.Or(c.HTTPAddr, ":15672")
	c.PasswordHashing = cmp.Or(c.PasswordHashing, auth.PBKDF2)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.MaxMessageSize = cmp.Or(c.MaxMessageSize, 16<<20)
	c.HandshakeTimeout = cmp.Or(c.HandshakeTimeout, 10*time.Second)
	c.ConsumerTimeout = cmp.Or(c.ConsumerTimeout, 30*time.Minute)
}
