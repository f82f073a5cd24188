// Package settings turns flags, variables and rabbitmq.conf files into the
// configuration of a node.
//
// Each setting is one field of [Settings]. Its flag is the field's, its variable
// is the flag's name after WARREN_, and its tags add the rest:
//
//	also  a variable of RabbitMQ's with the same meaning
//	empty what an empty variable stands for, if not for one that is unset
//	keys  its keys in rabbitmq.conf, strongest first; a final .* stands for any name
package settings

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server"
	"github.com/warren/warren/vhost"
)

// Settings are the flags of warren serve, for kong. What is not given stays zero,
// and so gets the default of [server.Config].
type Settings struct {
	Config          string    `placeholder:"PATH" help:"A file in the syntax of rabbitmq.conf, or a directory with rabbitmq.conf and conf.d."`
	DataDir         string    `placeholder:"./warren-data" help:"Where messages and definitions are kept."`
	LoadDefinitions string    `placeholder:"PATH" keys:"definitions.local.path load_definitions management.load_definitions" help:"A definitions file, or a directory of them, to load at each start."`
	ClusterName     string    `placeholder:"NAME" keys:"cluster_name" help:"The name that clients and the UI are told."`
	LogLevel        logLevel  `placeholder:"info" keys:"log.console.level log.default.level log.file.level" help:"debug, info, warning, error or none."`
	LogFormat       logFormat `placeholder:"text" keys:"log.console.formatter log.file.formatter" help:"text or json."`

	AMQPAddr      addresses `group:"Listeners" name:"amqp-addr" placeholder:":5672" keys:"listeners.tcp listeners.tcp.*" help:"Addresses for AMQP, or none."`
	AMQPSAddr     addresses `group:"Listeners" name:"amqps-addr" placeholder:"none" keys:"listeners.ssl listeners.ssl.*" help:"Addresses for AMQP over TLS."`
	HTTPAddr      addresses `group:"Listeners" name:"http-addr" placeholder:":15672" port:"15672" keys:"management.tcp.port management.listener.port management.tcp.ip management.listener.ip" help:"Addresses for the management API and the UI, or none."`
	HTTPSAddr     addresses `group:"Listeners" name:"https-addr" placeholder:"none" port:"15671" keys:"management.ssl.port management.ssl.ip" help:"Addresses for them over TLS. Plain HTTP is then off unless it has an address too."`
	MetricsAddr   addresses `group:"Listeners" placeholder:"none" port:"15692" keys:"prometheus.tcp.listener prometheus.tcp.port prometheus.tcp.ip" help:"Addresses for /metrics with no sign-in."`
	PathPrefix    urlPath   `group:"Listeners" placeholder:"PATH" keys:"management.path_prefix" help:"The path that the API and the UI are served under."`
	ProxyProtocol bool      `group:"Listeners" keys:"proxy_protocol" help:"Require a PROXY header on AMQP connections."`

	Cluster clusterSettings `embed:"" group:"Cluster"`

	KafkaAddr              optionalAddresses `group:"Kafka" placeholder:"127.0.0.1:9092" empty:"none" help:"Addresses for Kafka clients; none or empty for off."`
	KafkaTLSAddr           optionalAddresses `group:"Kafka" name:"kafka-tls-addr" placeholder:"none" help:"Addresses for them over TLS, with the files of --tls-cert and --tls-key."`
	KafkaAdvertisedAddr    string            `group:"Kafka" placeholder:"HOST[:PORT]" help:"What clients are told to dial; by default the address that each has reached."`
	KafkaTLSAdvertisedAddr string            `group:"Kafka" name:"kafka-tls-advertised-addr" placeholder:"HOST[:PORT]" help:"The same for clients that use TLS."`
	KafkaAnonymousUser     string            `group:"Kafka" placeholder:"[VHOST:]USER" help:"The user of clients that skip SASL, or none; by default guest/guest, from this host only."`
	KafkaConnectionMax     connectionMax     `group:"Kafka" placeholder:"N" help:"Kafka connections; by default an eighth of the limit on open files."`

	AMQPTLS tlsFiles `embed:"" group:"TLS for AMQP and Kafka" prefix:"tls-" set:"section=ssl_options"`
	HTTPTLS tlsFiles `embed:"" group:"TLS for HTTP" prefix:"https-" set:"section=management.ssl"`

	Heartbeat        heartbeat     `group:"Limits" placeholder:"60s" keys:"heartbeat" help:"The heartbeat offered to clients, or none. A bare number is seconds."`
	ChannelMax       channelMax    `group:"Limits" placeholder:"2047" keys:"channel_max" help:"Channels on a connection."`
	ConnectionMax    connectionMax `group:"Limits" placeholder:"N" keys:"connection_max" help:"AMQP connections; by default three quarters of the limit on open files."`
	MaxMessageSize   messageSize   `group:"Limits" placeholder:"16MiB" keys:"max_message_size" help:"The largest body, at most 512MiB."`
	HandshakeTimeout timeout       `group:"Limits" placeholder:"10s" keys:"handshake_timeout" help:"Time to open a connection. A bare number is milliseconds."`
	ConsumerTimeout  patience      `group:"Limits" placeholder:"30m" keys:"consumer_timeout" help:"Time to acknowledge a delivery, or none. A bare number is milliseconds."`
	MemoryLimit      memoryLimit   `group:"Limits" placeholder:"60%" keys:"vm_memory_high_watermark.absolute vm_memory_high_watermark.relative" help:"A size, or a share of the machine's or the cgroup's memory."`
	DiskFreeLimit    diskLimit     `group:"Limits" placeholder:"128MiB" keys:"disk_free_limit.absolute disk_free_limit.relative" help:"Free space below which publishers are blocked."`
	DefaultQueueType queueType     `group:"Limits" placeholder:"classic" keys:"default_queue_type" help:"classic, quorum or stream, where a queue and its vhost name no type."`

	PasswordHashing   hashing    `group:"Signing in" placeholder:"pbkdf2" keys:"password_hashing_module" help:"For new passwords: pbkdf2, or RabbitMQ's sha256, sha512 or md5."`
	LoopbackUsers     toggles    `group:"Signing in" placeholder:"guest" keys:"loopback_users loopback_users.*" help:"Users who sign in from this host only. guest=false, or none, lets guest in from anywhere."`
	AuthMechanisms    mechanisms `group:"Signing in" placeholder:"LIST" keys:"auth_mechanisms.*" help:"Some of PLAIN, AMQPLAIN, ANONYMOUS and EXTERNAL; by default all but EXTERNAL."`
	CertLoginFrom     loginFrom  `group:"Signing in" placeholder:"distinguished_name" keys:"ssl_cert_login_from" help:"What names the user under EXTERNAL: that, common_name or subject_alternative_name."`
	CertLoginSANType  sanType    `group:"Signing in" name:"cert-login-san-type" placeholder:"dns" keys:"ssl_cert_login_san_type" help:"dns, email, ip or uri."`
	CertLoginSANIndex uint8      `group:"Signing in" name:"cert-login-san-index" placeholder:"0" keys:"ssl_cert_login_san_index" help:"Which alternative name of that type."`

	DefaultUser      string  `group:"A new data directory" placeholder:"guest" also:"RABBITMQ_DEFAULT_USER" keys:"default_user" help:"The first user."`
	DefaultPass      string  `group:"A new data directory" placeholder:"guest" also:"RABBITMQ_DEFAULT_PASS" keys:"default_pass" help:"Its password. Others on the host can read a flag, so prefer the variable."`
	DefaultVHost     string  `group:"A new data directory" name:"default-vhost" placeholder:"/" also:"RABBITMQ_DEFAULT_VHOST" keys:"default_vhost" help:"The first vhost."`
	DefaultTags      toggles `group:"A new data directory" placeholder:"administrator" keys:"default_user_tags.*" help:"The user's tags."`
	DefaultConfigure *string `group:"A new data directory" placeholder:".*" keys:"default_permissions.configure" help:"Names that it may configure."`
	DefaultWrite     *string `group:"A new data directory" placeholder:".*" keys:"default_permissions.write" help:"Names that it may write."`
	DefaultRead      *string `group:"A new data directory" placeholder:".*" keys:"default_permissions.read" help:"Names that it may read."`
	RandomAdmin      bool    `group:"A new data directory" help:"If only this host could sign in, add the user admin and print its password once."`

	// userIsChosen is set if a flag or a variable gives the first user. In a file,
	// guest is mostly a copy of RabbitMQ's example, where it stays on loopback.
	userIsChosen bool
}

type tlsFiles struct {
	Cert        string      `placeholder:"FILE" keys:"${section}.certfile" help:"The certificate, in PEM."`
	Key         string      `placeholder:"FILE" keys:"${section}.keyfile" help:"Its key, not encrypted."`
	CA          string      `name:"ca" placeholder:"FILE" keys:"${section}.cacertfile" help:"The authorities that sign clients' certificates."`
	Verify      verify      `placeholder:"verify_none" keys:"${section}.verify" help:"verify_peer asks clients for a certificate."`
	RequirePeer *bool       `keys:"${section}.fail_if_no_peer_cert" help:"With =false, verify_peer admits clients that have none."`
	Depth       *uint8      `placeholder:"N" keys:"${section}.depth" help:"The most intermediates in a client's chain."`
	Versions    tlsVersions `placeholder:"tlsv1.2,tlsv1.3" keys:"${section}.versions.*" help:"The versions offered."`
}

func (f *tlsFiles) config() server.TLS {
	return server.TLS{
		CertFile: f.Cert, KeyFile: f.Key, CAFile: f.CA, Depth: f.Depth, MinVersion: f.Versions.min, MaxVersion: f.Versions.max,
		VerifyPeer: f.Verify == verifyPeer, PeerOptional: f.RequirePeer != nil && !*f.RequirePeer,
	}
}

// idleCertificates warns of one that no listener would serve.
func (s *Settings) idleCertificates() (warnings []string) {
	if s.AMQPTLS.Cert != "" && s.AMQPSAddr == "" && s.KafkaTLSAddr == "" {
		warnings = append(warnings, "AMQP has a certificate, but no TLS listener: set --amqps-addr, or listeners.ssl.default in the file")
	}
	if s.HTTPTLS.Cert != "" && s.HTTPSAddr == "" {
		warnings = append(warnings, "HTTP has a certificate, but no TLS listener: set --https-addr, or management.ssl.port in the file")
	}
	return warnings
}

// Logger returns a logger of the chosen level and format.
func (s *Settings) Logger(to io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.Level(s.LogLevel)}
	if s.LogFormat == jsonLog {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

// Server returns the node's configuration, and the password that it has made up
// for [RandomAdmin], if any.
func (s *Settings) Server() (c server.Config, adminPassword string, err error) {
	c = server.Config{
		DataDir: s.DataDir, ClusterName: s.ClusterName, Definitions: s.LoadDefinitions,
		AMQPAddr: string(s.AMQPAddr), AMQPSAddr: string(s.AMQPSAddr), HTTPAddr: string(s.HTTPAddr), HTTPSAddr: string(s.HTTPSAddr),
		MetricsAddr: string(s.MetricsAddr), PathPrefix: string(s.PathPrefix), ProxyProtocol: s.ProxyProtocol,
		KafkaAddr: cmp.Or(string(s.KafkaAddr), server.DefaultKafkaAddr), KafkaTLSAddr: string(s.KafkaTLSAddr),
		KafkaAdvertisedAddr: strings.TrimSpace(s.KafkaAdvertisedAddr), KafkaTLSAdvertisedAddr: strings.TrimSpace(s.KafkaTLSAdvertisedAddr),
		KafkaAnonymousUser: s.KafkaAnonymousUser, KafkaMaxConnections: int(s.KafkaConnectionMax),
		AMQPTLS: s.AMQPTLS.config(), HTTPTLS: s.HTTPTLS.config(),
		Heartbeat: time.Duration(s.Heartbeat), ChannelMax: uint16(s.ChannelMax), MaxConnections: int(s.ConnectionMax), MaxMessageSize: int(s.MaxMessageSize),
		HandshakeTimeout: time.Duration(s.HandshakeTimeout), ConsumerTimeout: time.Duration(s.ConsumerTimeout),
		MemoryLimit: int64(s.MemoryLimit), DiskFreeLimit: int64(s.DiskFreeLimit), DefaultQueueType: vhost.QueueType(s.DefaultQueueType),
		PasswordHashing: auth.Algorithm(s.PasswordHashing), Mechanisms: s.AuthMechanisms, LoopbackUsers: s.LoopbackUsers.over("guest"),
		CertificateUser: server.CertificateUser{From: server.NamePart(s.CertLoginFrom), Index: s.CertLoginSANIndex},
		Cluster:         s.Cluster.config(),
		FirstVHost:      s.DefaultVHost, FirstUsers: []server.FirstUser{s.firstUser()},
	}
	if c.HTTPAddr == "" && c.HTTPSAddr != "" && c.HTTPSAddr != server.None {
		c.HTTPAddr = server.None
	}
	if c.CertificateUser.From == server.DNSName {
		c.CertificateUser.From = cmp.Or(server.NamePart(s.CertLoginSANType), server.DNSName)
	}
	if confined, said := c.LoopbackUsers["guest"]; s.RandomAdmin && c.FirstUsers[0].LoopbackOnly && (confined || !said) {
		admin := server.Guest()
		admin.Name, admin.Password, admin.LoopbackOnly = RandomAdmin, rand.Text(), false
		c.FirstUsers, adminPassword = append(c.FirstUsers, admin), admin.Password
	}
	return c, adminPassword, s.check()
}

// RandomAdmin is the administrator that --random-admin adds.
const RandomAdmin = "admin"

func (s *Settings) firstUser() server.FirstUser {
	u := server.Guest()
	u.LoopbackOnly = !s.userIsChosen && cmp.Or(s.DefaultUser, u.Name) == u.Name
	u.Name, u.Password = cmp.Or(s.DefaultUser, u.Name), cmp.Or(s.DefaultPass, u.Password)
	u.Configure, u.Write, u.Read = *cmp.Or(s.DefaultConfigure, &u.Configure), *cmp.Or(s.DefaultWrite, &u.Write), *cmp.Or(s.DefaultRead, &u.Read)
	if s.DefaultTags != nil {
		u.Tags = s.DefaultTags.on()
	}
	return u
}

// check refuses settings that are each valid and together mislead.
func (s *Settings) check() error {
	if s.DefaultPass == "" && s.DefaultUser != "" && s.DefaultUser != "guest" {
		return fmt.Errorf("the default user %q has no password: set RABBITMQ_DEFAULT_PASS, or default_pass in the file", s.DefaultUser)
	}
	if slices.Equal(s.AuthMechanisms, mechanisms{"EXTERNAL"}) && s.AMQPTLS.Verify != verifyPeer {
		return errors.New("nobody could sign in with EXTERNAL alone: set ssl_options.verify (--tls-verify) to verify_peer")
	}
	return nil
}
