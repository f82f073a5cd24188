package amqp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/internal/wire"
)

const (
	frameMax = 128 << 10
	// handshakeFrameMax is what a client that has not signed in can make us hold.
	handshakeFrameMax = 32 << 10
)

var errNotOffered = errors.New("that mechanism is not offered")

func (c *Config) properties() field.Table {
	var capabilities field.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = capabilities.Append(name, field.Bool(true))
	}
	return field.Table(nil).
		Append("capabilities", field.Nested(capabilities)).
		Append("cluster_name", field.String(c.ClusterName)).
		// Clients switch behaviour on these two.
		Append("product", field.String("RabbitMQ")).
		Append("version", field.String(version.RabbitMQ)).
		Append("platform", field.String("Warren "+version.Warren()+" on "+runtime.Version())).
		Append("information", field.String("This is Warren, a broker that is compatible with RabbitMQ")).
		Append("warren_version", field.String(version.Warren()))
}

func (c *conn) handshake() error {
	config := &c.server.config
	c.about.ConnectedAt = time.Now()
	c.in.frameMax, c.in.deadline = handshakeFrameMax, c.about.ConnectedAt.Add(config.HandshakeTimeout)
	_ = c.socket.SetDeadline(c.in.deadline)
	certificateUser, err := c.identify()
	if err != nil {
		return err
	}
	c.about.Name, c.about.Protocol = fmt.Sprintf("%v -> %v", c.about.Peer, c.about.Local), "AMQP 0-9-1"
	if c.relay != nil && c.relay.Opened != nil {
		return c.resume()
	}
	if err := c.readProtocolHeader(); err != nil {
		return err
	}
	offered := slices.DeleteFunc(slices.Clone(config.Mechanisms), func(m string) bool { return m == "EXTERNAL" && certificateUser == "" })
	if _, local := c.socket.(*localSocket); local {
		offered = []string{"PLAIN"}
	}
	c.send(0, &wire.ConnectionStart{Minor: 9, Properties: c.server.hello, Mechanisms: []byte(strings.Join(offered, " ")), Locales: []byte("en_US")})
	if err := expect(c, func(m *wire.ConnectionStartOk) error { return c.signIn(m, offered, certificateUser) }); err != nil {
		return err
	}
	c.send(0, &wire.ConnectionTune{ChannelMax: config.ChannelMax, FrameMax: frameMax, Heartbeat: uint16(config.Heartbeat / time.Second)})
	if err := expect(c, c.tune); err != nil {
		return err
	}
	return expect(c, c.open)
}

// identify fills in what the socket says of the client, and returns the user that its
// certificate stands for, if any.
func (c *conn) identify() (certificateUser string, err error) {
	a := &c.about
	if r := c.relay; r != nil {
		a.Local, a.Peer, a.TLS = r.Local, r.Peer, r.TLS
		return r.CertificateUser, nil
	}
	a.Local, a.Peer = c.socket.LocalAddr(), c.socket.RemoteAddr()
	a.TLS, certificateUser, err = c.server.config.secure(c.socket)
	return certificateUser, err
}

// secure completes the TLS handshake, if there is one.
func (c *Config) secure(socket net.Conn) (isTLS bool, certificateUser string, err error) {
	secured, ok := socket.(*tls.Conn)
	if !ok {
		return false, "", nil
	}
	if err := secured.Handshake(); err != nil {
		return true, "", err
	}
	if chains := secured.ConnectionState().VerifiedChains; len(chains) > 0 && c.CertificateUser != nil {
		return true, c.CertificateUser(chains[0][0]), nil
	}
	return true, "", nil
}

func (c *conn) readProtocolHeader() error {
	for len(c.in.unparsed()) < len(wire.ProtocolHeader) {
		if err := c.fill(); err != nil {
			return err
		}
	}
	header := string(c.in.unparsed()[:len(wire.ProtocolHeader)])
	c.in.parsed += len(header)
	c.relay.parsed(len(header))
	// Old clients of the same protocol open with the second.
	if header == wire.ProtocolHeader || header == "AMQP\x01\x01\x00\x09" {
		return nil
	}
	c.mu.Lock()
	c.out = append(c.out, wire.ProtocolHeader...)
	c.mu.Unlock()
	c.Wake()
	return fmt.Errorf("the client opened with %q, and not with AMQP 0-9-1", header)
}

// expect passes the next method, which has to be an M, to handle.
func expect[M wire.Method](c *conn, handle func(M) error) error {
	var expected M
	f, _, err := c.nextFrame()
	for err == nil && f.Type == wire.FrameHeartbeat {
		f, _, err = c.nextFrame()
	}
	if err != nil {
		return err
	}
	if f.Type != wire.FrameMethod || f.Channel != 0 {
		return unexpected(f)
	}
	method, err := wire.ParseMethod(f.Payload)
	if err != nil {
		return faultFor(malformed(err), wire.PeekMethod(f.Payload))
	}
	switch m := method.(type) {
	case *wire.ConnectionClose:
		return errClientClosed
	case M:
		err = handle(m)
	default:
		err = faultf(wire.CommandInvalid, "expected %v, got %v", expected.ID(), method.ID())
	}
	if err != nil {
		return faultFor(err, method.ID())
	}
	return nil
}

func (c *conn) signIn(m *wire.ConnectionStartOk, offered []string, certificateUser string) error {
	c.about.ClientProperties, c.about.Mechanism = m.Properties, m.Mechanism
	capabilities, _ := m.Properties.Get("capabilities").Table()
	c.cancelNotify, _ = capabilities.Get("consumer_cancel_notify").Bool()
	c.blockedNotify, _ = capabilities.Get("connection.blocked").Bool()

	ctx, cancel := context.WithDeadline(c.server.stopping, c.in.deadline)
	defer cancel()
	peer, _ := c.about.Peer.(*net.TCPAddr)
	users, loopback := c.server.broker.Users(), peer != nil && peer.IP.IsLoopback()
	name, password, err := credentials(m)
	switch local, isLocal := c.socket.(*localSocket); {
	case !slices.Contains(offered, m.Mechanism):
		err = errNotOffered
	case isLocal:
		name, err = local.user, nil
	case m.Mechanism == "EXTERNAL":
		name = certificateUser
		if _, err = users.Admit(name, loopback); errors.Is(err, auth.ErrCredentials) {
			err = fmt.Errorf("the certificate names the user '%s', who does not exist", name)
		}
	case err == nil:
		_, err = users.SignIn(ctx, name, password, loopback)
	}
	if c.about.User = name; errors.Is(err, auth.ErrBusy) {
		return faultf(wire.ConnectionForced, "%v", err) // which clients, unlike a refusal, retry
	} else if err != nil {
		return faultf(wire.AccessRefused, "Login was refused using authentication mechanism %s: %v", m.Mechanism, err)
	}
	return nil
}

func credentials(m *wire.ConnectionStartOk) (name, password string, err error) {
	switch m.Mechanism {
	case "ANONYMOUS":
		return "guest", "guest", nil
	case "PLAIN":
		if parts := bytes.SplitN(m.Response, []byte{0}, 3); len(parts) == 3 {
			return string(parts[1]), string(parts[2]), nil
		}
		return "", "", errors.New("the response is malformed")
	case "AMQPLAIN":
		table, err := field.Check(m.Response)
		if err != nil {
			return "", "", err
		}
		name, _ = table.Get("LOGIN").Text()
		password, _ = table.Get("PASSWORD").Text()
		return name, password, nil
	}
	return "", "", errNotOffered
}

func (c *conn) tune(m *wire.ConnectionTuneOk) error {
	offer := c.server.config.ChannelMax
	switch {
	case m.FrameMax > frameMax:
		return faultf(wire.NotAllowed, "negotiated frame_max = %d is higher than the maximum allowed value (%d)", m.FrameMax, frameMax)
	case m.FrameMax != 0 && m.FrameMax < wire.MinFrameSize:
		return faultf(wire.NotAllowed, "negotiated frame_max = %d is lower than the minimum allowed value (%d)", m.FrameMax, wire.MinFrameSize)
	case m.ChannelMax > offer:
		return faultf(wire.NotAllowed, "negotiated channel_max = %d is higher than the maximum allowed value (%d)", m.ChannelMax, offer)
	}
	c.about.FrameMax, c.about.ChannelMax = int(cmp.Or(m.FrameMax, frameMax)), int(cmp.Or(m.ChannelMax, offer))
	c.about.Heartbeat = time.Duration(m.Heartbeat) * time.Second
	return nil
}

func (c *conn) open(m *wire.ConnectionOpen) error {
	c.about.VHost = m.VHost
	if err := c.connect(); err != nil {
		return err
	}
	if err := c.opened(); err != nil {
		return err
	}
	c.send(0, &wire.ConnectionOpenOk{})
	return nil
}

func (c *conn) connect() (err error) {
	_ = c.socket.SetWriteDeadline(time.Time{})
	if c.session, err = c.server.broker.Connect(c.about.User, c.about.VHost, c); err != nil {
		return err
	}
	c.in.frameMax, c.in.deadline = c.about.FrameMax, time.Time{}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.about.Heartbeat > 0 {
		c.heartbeat = time.AfterFunc(c.about.Heartbeat/2, c.beat)
	}
	return nil
}
