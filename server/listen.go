package server

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/pires/go-proxyproto"
	"golang.org/x/net/netutil"
)

// Protocol is what a listener speaks, by the name that the management API gives it.
type Protocol string

// The protocols.
const (
	AMQP     Protocol = "amqp"
	AMQPS    Protocol = "amqp/ssl"
	Kafka    Protocol = "kafka"
	KafkaTLS Protocol = "kafka/ssl"
	HTTP     Protocol = "http"
	HTTPS    Protocol = "https"
	Metrics  Protocol = "http/prometheus"
)

type listener struct {
	net.Listener
	protocol Protocol
}

// endpoint is the configuration of one protocol's listeners.
type endpoint struct {
	protocol    Protocol
	addrs, flag string
	proxied     bool
	tls         *TLS
	tlsFlags    string
}

// listenAll binds every address before recovery, so that a busy one fails at once.
func (s *Server) listenAll() error {
	c := &s.config
	for _, e := range []endpoint{
		{protocol: AMQP, addrs: c.AMQPAddr, flag: "--amqp-addr", proxied: c.ProxyProtocol},
		{protocol: AMQPS, addrs: c.AMQPSAddr, flag: "--amqps-addr", proxied: c.ProxyProtocol, tls: &c.AMQPTLS, tlsFlags: "--tls"},
		{protocol: Kafka, addrs: c.KafkaAddr, flag: "--kafka-addr"},
		{protocol: KafkaTLS, addrs: c.KafkaTLSAddr, flag: "--kafka-tls-addr", tls: &c.AMQPTLS, tlsFlags: "--tls"},
		{protocol: HTTP, addrs: c.HTTPAddr, flag: "--http-addr"},
		{protocol: HTTPS, addrs: c.HTTPSAddr, flag: "--https-addr", tls: &c.HTTPTLS, tlsFlags: "--https"},
		{protocol: Metrics, addrs: c.MetricsAddr, flag: "--metrics-addr"},
	} {
		if e.addrs == "" || e.addrs == None {
			continue
		}
		if err := s.listen(e); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) listen(e endpoint) (err error) {
	var keys *keyring
	if e.tls != nil {
		if keys, err = newKeyring(*e.tls, e.tlsFlags, s.config.Logger); err != nil {
			return err
		}
		s.keyrings = append(s.keyrings, keys)
	}
	for addr := range strings.SplitSeq(e.addrs, ",") {
		network := "tcp"
		if ip, err := netip.ParseAddrPort(addr); err == nil && ip.Addr().Is4() {
			network = "tcp4" // or 0.0.0.0 would open IPv6 too
		}
		l, err := net.Listen(network, addr)
		if err != nil {
			return fmt.Errorf("%w: free that address, or choose another with %s", err, e.flag)
		}
		if e.protocol == HTTP || e.protocol == HTTPS || e.protocol == Metrics { // leaves descriptors for the disk, as MaxConnections does
			l = netutil.LimitListener(l, max(2, descriptorLimit()/16))
		}
		if e.proxied {
			l = proxyListener{l}
		}
		if keys != nil {
			l = tls.NewListener(l, keys.serverConfig())
		}
		s.listeners = append(s.listeners, listener{l, e.protocol})
		s.onClose(func() { _ = l.Close() }) // its server may have closed it
	}
	return nil
}

// Addr returns the first address that a protocol is served on, or nil.
func (s *Server) Addr(protocol Protocol) net.Addr {
	for _, l := range s.listeners {
		if l.protocol == protocol {
			return l.Addr()
		}
	}
	return nil
}

// AMQPAddr returns the address that AMQP is served on without TLS, or nil.
func (s *Server) AMQPAddr() net.Addr { return s.Addr(AMQP) }

// HTTPAddr returns the address that the management API and the UI are served on
// without TLS, or nil.
func (s *Server) HTTPAddr() net.Addr { return s.Addr(HTTP) }

func (s *Server) certificateExpiry() (first time.Time) {
	for _, keys := range s.keyrings {
		if expiry := keys.latest().Certificates[0].Leaf.NotAfter; first.IsZero() || expiry.Before(first) {
			first = expiry
		}
	}
	return first
}

// proxyListener requires a PROXY header of each connection.
type proxyListener struct{ net.Listener }

func (l proxyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// The deadline of the AMQP handshake covers the header.
	return proxiedConn{proxyproto.NewConn(conn, proxyproto.WithPolicy(proxyproto.REQUIRE), proxyproto.SetReadHeaderTimeout(0))}, nil
}

type proxiedConn struct{ *proxyproto.Conn }

// RemoteAddr believes the header, except that another host's loopback is not ours.
func (c proxiedConn) RemoteAddr() net.Addr {
	if source, ok := c.Conn.RemoteAddr().(*net.TCPAddr); ok && source.IP.IsLoopback() {
		return c.Raw().RemoteAddr()
	}
	return c.Conn.RemoteAddr()
}
