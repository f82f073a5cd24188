package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/vhost"
)

const (
	// None is the address of a listener that is turned off.
	None = "none"
	// Never is a timeout or a heartbeat that is turned off.
	Never time.Duration = -1
	// DefaultKafkaAddr is where warren serve listens for Kafka clients.
	DefaultKafkaAddr = "127.0.0.1:9092"
	// MessageSizeCeiling is the most that [Config.MaxMessageSize] can be.
	MessageSizeCeiling = 512 << 20

	// manyDescriptors stands in for no limit on open files.
	manyDescriptors = 1 << 20
)

// Config configures a node. The zero value of each field stands for its default.
type Config struct {
	DataDir     string // default ./warren-data
	ClusterName string // default warren@ and the host's name
	Logger      *slog.Logger

	// An address is HOST:PORT, several of those with commas between, or [None].
	AMQPAddr    string // default :5672
	HTTPAddr    string // default :15672
	AMQPSAddr   string // default none
	HTTPSAddr   string // default none
	MetricsAddr string // serves /metrics with no sign-in; default none
	AMQPTLS     TLS    // serves Kafka too
	HTTPTLS     TLS
	PathPrefix  string // of the API and the UI, such as /warren
	// ProxyProtocol has every AMQP connection open with a PROXY header.
	ProxyProtocol bool

	KafkaAddr    string // default none, though warren serve has [DefaultKafkaAddr]
	KafkaTLSAddr string // default none
	// Kafka clients are told to dial these: HOST, HOST:PORT or :PORT. What is left
	// out is taken from the address by which each client has come.
	KafkaAdvertisedAddr, KafkaTLSAdvertisedAddr string
	// KafkaAnonymousUser is USER or VHOST:USER for Kafka clients that skip SASL, or
	// [None]. By default they present guest/guest, from loopback only.
	KafkaAnonymousUser  string
	KafkaMaxConnections int // default an eighth of the limit on open files

	Heartbeat        time.Duration // offered to clients, or [Never]; default 60 s
	ChannelMax       uint16        // default 2047
	MaxConnections   int           // over AMQP; default three quarters of the limit on open files
	MaxMessageSize   int           // of a body, in bytes; default 16 MiB
	HandshakeTimeout time.Duration // default 10 s
	HTTPTimeout      time.Duration // for a whole request to arrive, and for each piece of a reply to leave; default 2 min
	ConsumerTimeout  time.Duration // for acknowledging a delivery, or [Never]; default 30 min
	DefaultQueueType vhost.QueueType

	// MemoryLimit is that of the whole process, in bytes; default 60% of [TotalMemory].
	MemoryLimit int64
	// QueueMemory is how many bytes of messages a queue keeps in memory before it
	// pages to disk; default 8 MiB.
	QueueMemory   int64
	DiskFreeLimit int64 // publishers are blocked below it; default 128 MiB

	PasswordHashing auth.Algorithm // for new passwords; default PBKDF2
	// Mechanisms are the ways to sign in over AMQP; default ANONYMOUS, PLAIN and
	// AMQPLAIN. With EXTERNAL, a client certificate stands for a password.
	Mechanisms      []string
	CertificateUser CertificateUser
	// LoopbackUsers says of some users whether they sign in from this host only.
	LoopbackUsers map[string]bool

	// A new data directory gets FirstVHost (default /) and, unless there are
	// Definitions, FirstUsers (default [Guest]).
	FirstVHost string
	FirstUsers []FirstUser
	// Definitions is a definitions file, or a directory of them, to load at each start.
	Definitions string
	// OnSeeded is called when FirstUsers have been created.
	OnSeeded func()

	Cluster Cluster

	// Warren's own tests put a simulated disk and network here.
	FS       vfs.FS
	fileSize int64
	dial     func(ctx context.Context, network, addr string) (net.Conn, error)
}

func (c *Config) setDefaults() {
	c.DataDir = cmp.Or(c.DataDir, "./warren-data")
	c.ClusterName = cmp.Or(c.ClusterName, nodeName())
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.AMQPAddr = cmp.Or(c.AMQPAddr, ":5672")
	c.HTTPAddr = cmp.Or(c.HTTPAddr, ":15672")
	c.PathPrefix = strings.TrimSuffix("/"+strings.Trim(c.PathPrefix, "/"), "/")
	c.Heartbeat = cmp.Or(c.Heartbeat, time.Minute)
	c.ChannelMax = cmp.Or(c.ChannelMax, 2047)
	c.MaxConnections = cmp.Or(c.MaxConnections, descriptorLimit()/4*3)
	c.KafkaMaxConnections = cmp.Or(c.KafkaMaxConnections, descriptorLimit()/8)
	c.MaxMessageSize = cmp.Or(c.MaxMessageSize, 16<<20)
	c.HandshakeTimeout = cmp.Or(c.HandshakeTimeout, 10*time.Second)
	c.HTTPTimeout = cmp.Or(c.HTTPTimeout, 2*time.Minute)
	c.ConsumerTimeout = cmp.Or(c.ConsumerTimeout, 30*time.Minute)
	c.MemoryLimit = cmp.Or(c.MemoryLimit, TotalMemory()/10*6)
	c.PasswordHashing = cmp.Or(c.PasswordHashing, auth.PBKDF2)
	c.fileSize = cmp.Or(c.fileSize, queue.DefaultFileSize)
	if c.dial == nil {
		c.dial = new(net.Dialer).DialContext
	}
	c.FirstVHost = cmp.Or(c.FirstVHost, "/")
	if c.Mechanisms == nil {
		c.Mechanisms = []string{"ANONYMOUS", "PLAIN", "AMQPLAIN"}
	}
	if c.FirstUsers == nil {
		c.FirstUsers = []FirstUser{Guest()}
	}
}

func (c *Config) check() error {
	if c.MaxMessageSize < 0 || c.MaxMessageSize > MessageSizeCeiling {
		return fmt.Errorf("MaxMessageSize is %d, and can be at most %d", c.MaxMessageSize, MessageSizeCeiling)
	}
	_, err := c.kafkaBroker()
	return cmp.Or(err, c.PasswordHashing.Check(), c.Cluster.check())
}

func nodeName() string {
	host, _ := os.Hostname() // a node can do without
	return "warren@" + host
}
