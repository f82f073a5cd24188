package server

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/server/kafka"
)

// startKafka adds the Kafka protocol to v.streams, and its closing to v.undo.
func (v *services) startKafka() {
	self, _ := v.config.kafkaBroker() // it has been checked
	view := kafka.Alone(self)
	if v.host != nil {
		view = v.host.kafkaView
	}
	s := kafka.NewServer(v.broker, v.config.kafka(view))
	v.streams[Kafka], v.streams[KafkaTLS] = s.ServeConn, s.ServeTLSConn
	v.undo = append(v.undo, s.Close)
}

func (h *host) kafkaView() kafka.View {
	status := h.node.Status()
	view := kafka.View{Epoch: int32(status.Term)}
	for _, n := range status.Nodes {
		plain, secure := n.Health.Kafka, n.Health.KafkaTLS
		if n.Name == status.Self {
			view.Leader = n.Number
		}
		if n.Name == status.Self || n.Running && plain.Port+secure.Port > 0 {
			view.Brokers = append(view.Brokers, kafka.Broker{ID: n.Number, Host: plain.Host, Port: plain.Port, TLSHost: secure.Host, TLSPort: secure.Port})
		}
		if n.Votes {
			view.Replicas = append(view.Replicas, n.Number)
		}
		if n.InSync {
			view.InSync = append(view.InSync, n.Number)
		}
	}
	return view
}

// advertised fills in what the settings leave open, since the clients of other nodes
// are told too: from the listener, and else with the host by which the nodes know this one.
func (h *host) advertised() (plain, secure cluster.Advertised) {
	c := &h.config.Cluster
	known, _, _ := net.SplitHostPort(c.Peers[slices.IndexFunc(c.Peers, func(p Peer) bool { return p.Name == c.NodeName })].Addr)
	complete := func(protocol Protocol, host string, port int32) cluster.Advertised {
		addr, listens := h.Addr(protocol).(*net.TCPAddr)
		if !listens {
			return cluster.Advertised{}
		}
		if host == "" && !addr.IP.IsUnspecified() {
			host = addr.IP.String()
		}
		return cluster.Advertised{Host: cmp.Or(host, known), Port: cmp.Or(port, int32(addr.Port))}
	}
	b, _ := h.config.kafkaBroker() // it has been checked, as has the node's own entry
	return complete(Kafka, b.Host, b.Port), complete(KafkaTLS, b.TLSHost, b.TLSPort)
}

func (c *Config) kafka(view func() kafka.View) kafka.Config {
	return kafka.Config{
		Logger: c.Logger, ClusterName: c.ClusterName, MaxConnections: c.KafkaMaxConnections, HandshakeTimeout: c.HandshakeTimeout,
		Passwords: slices.Contains(c.Mechanisms, "PLAIN"), AnonymousUser: c.KafkaAnonymousUser, Cluster: view,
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
