package server

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/server/kafka"
)

// startKafka adds the Kafka protocol to v.streams, and its closing to v.undo.
func (v *services) startKafka() {
	self, _ := v.config.kafkaBroker() // it has been checked
	s := kafka.NewServer(v.broker, v.config.kafka(kafka.Alone(self)))
	v.streams[Kafka], v.streams[KafkaTLS] = s.ServeConn, s.ServeTLSConn
	v.undo = append(v.undo, s.Close)
}

func (c *Config) kafka(cluster func() kafka.View) kafka.Config {
	return kafka.Config{
		Logger: c.Logger, ClusterName: c.ClusterName, MaxConnections: c.KafkaMaxConnections, HandshakeTimeout: c.HandshakeTimeout,
		Passwords: slices.Contains(c.Mechanisms, "PLAIN"), AnonymousUser: c.KafkaAnonymousUser, Cluster: cluster,
	}
}

// kafkaBroker returns this node as it is advertised, with the id 0.
func (c *Config) kafkaBroker() (b kafka.Broker, err error) {
	if b.Host, b.Port, err = splitAdvertised(c.KafkaAdvertisedAddr, "--kafka-advertised-addr"); err == nil {
		b.TLSHost, b.TLSPort, err = splitAdvertised(c.KafkaTLSAdvertisedAddr, "--kafka-tls-advertised-addr")
	}
	return b, err
}

// splitAdvertised reads HOST, HOST:PORT or :PORT.
func splitAdvertised(addr, flag string) (string, int32, error) {
	host, port, valid := strings.Trim(addr, "[]"), uint64(0), true
	if h, p, err := net.SplitHostPort(addr); err == nil {
		port, err = strconv.ParseUint(p, 10, 16)
		host, valid = h, err == nil && port > 0
	}
	ip := net.ParseIP(host)
	if !valid || ip.IsUnspecified() || ip == nil && (strings.ContainsAny(host, ":/, ") || host != "" && strings.Trim(host, "0123456789") == "") {
		return "", 0, fmt.Errorf("%s: expected the one HOST, HOST:PORT or :PORT that clients can dial, got %q", flag, addr)
	}
	return host, int32(port), nil
}
