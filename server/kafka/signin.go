package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/vhost"
)

const mechanismPlain = "PLAIN"

var errSignedIn = faultf(kerr.IllegalSaslState, "this connection has signed in already")

// signIn serves the requests that need no user, until there is one. The first
// that needs one shows that the client skips SASL.
func (c *conn) signIn() error {
	now, node := time.Now(), ""
	if relayed, ok := c.socket.(interface{ RelayedBy() string }); ok {
		node = relayed.RelayedBy()
	}
	_ = c.socket.SetDeadline(now.Add(c.server.config.HandshakeTimeout))
	if err := c.secure(); err != nil {
		return err
	}
	local, peer := c.socket.LocalAddr(), c.socket.RemoteAddr()
	c.about = vhost.Connection{Name: fmt.Sprintf("%v -> %v", peer, local), Node: node, Protocol: "Kafka", Local: local, Peer: peer, ConnectedAt: now, TLS: c.tls}
	for c.session == nil {
		if err := c.greet(); err != nil {
			return err
		}
		if c.farewell != nil {
			c.linger()
			_, _ = io.Copy(io.Discard, c.in)
			return c.farewell
		}
	}
	return c.socket.SetDeadline(time.Time{})
}

func (c *conn) secure() (err error) {
	if secured, ok := c.socket.(*tls.Conn); ok {
		err = secured.Handshake()
		c.tls, c.serverName = true, secured.ConnectionState().ServerName
	}
	return err
}

func (c *conn) greet() error {
	l, err := c.peek()
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded) && c.mechanism == "" && c.in.Buffered() == 0:
		return c.signInAnonymously() // clients open connections well before they need them
	case err != nil:
		return err
	case l.key == kmsg.ApiVersions || l.key == kmsg.SASLHandshake || l.key == kmsg.SASLAuthenticate:
		if err := l.checkSize(maxGreetingSize); err != nil {
			return err
		}
		r, err := c.read(l)
		if err != nil {
			return err
		}
		return c.handle(r)
	case c.mechanism != "":
		return fmt.Errorf("the client sent %s in the middle of SASL", l.key.Name())
	}
	return c.signInAnonymously()
}

func (c *conn) signInAnonymously() error {
	config := &c.server.config
	vhostName, user := splitUser(config.AnonymousUser)
	var err error
	switch {
	case config.AnonymousUser == Nobody, config.AnonymousUser == "" && !config.Passwords:
		err = errors.New("this broker admits no such client")
	case config.AnonymousUser != "":
		_, err = c.server.broker.Users().Admit(user, c.loopback())
	case !c.loopback():
		err = errors.New("only a client on the broker's own host may")
	default:
		user = auth.Guest
		err = c.checkPassword(user, auth.Guest)
	}
	if err == nil {
		err = c.connect(vhostName, user, "ANONYMOUS")
	}
	if err != nil {
		return fmt.Errorf("the client skipped SASL, and is refused (%w): have it use SASL PLAIN, or see --kafka-anonymous-user", err)
	}
	return nil
}

// splitUser reads USER or VHOST:USER.
func splitUser(name string) (vhostName, user string) {
	if colon := strings.LastIndexByte(name, ':'); colon >= 0 {
		return name[:colon], name[colon+1:]
	}
	return "/", name
}

func (c *conn) loopback() bool {
	peer, ok := c.socket.RemoteAddr().(*net.TCPAddr)
	return ok && peer.IP.IsLoopback()
}

func (c *conn) checkPassword(user, password string) error {
	ctx, cancel := context.WithTimeout(c.alive, c.server.config.HandshakeTimeout)
	defer cancel()
	_, err := c.server.broker.Users().SignIn(ctx, user, password, c.loopback())
	return err
}

func (c *conn) connect(vhostName, user, mechanism string) (err error) {
	c.describe(func() { c.about.User, c.about.VHost, c.about.Mechanism = user, vhostName, mechanism })
	c.session, err = c.server.broker.Connect(user, vhostName, c)
	return err
}

func (c *conn) saslHandshake(req *kmsg.SASLHandshakeRequest, resp *kmsg.SASLHandshakeResponse) {
	if c.server.config.Passwords {
		resp.SupportedMechanisms = []string{mechanismPlain} // some clients look for it after a success too
	}
	switch {
	case c.session != nil:
		c.farewell = errSignedIn
	case req.Version == 0:
		c.farewell = faultf(kerr.UnsupportedVersion, "version 0 of SaslHandshake is not supported")
	case req.Mechanism != mechanismPlain || !c.server.config.Passwords:
		c.farewell = faultf(kerr.UnsupportedSaslMechanism, "the SASL mechanism %q is not offered: use PLAIN, which the broker has to have among its mechanisms", req.Mechanism)
	default:
		c.mechanism = mechanismPlain
	}
	resp.ErrorCode = codeOf(c.farewell)
}

func (c *conn) saslAuthenticate(req *kmsg.SASLAuthenticateRequest, resp *kmsg.SASLAuthenticateResponse) {
	switch {
	case c.session != nil:
		c.farewell = errSignedIn
	case c.mechanism == "":
		c.farewell = faultf(kerr.IllegalSaslState, "SaslHandshake has to come first")
	default:
		if err := c.signInPlainly(string(req.SASLAuthBytes)); errors.Is(err, auth.ErrBusy) {
			c.end(err) // clients retry a lost connection, and not a refusal
		} else if err != nil {
			c.farewell = faultf(kerr.SaslAuthenticationFailed, "Login was refused: %v", err)
		}
	}
	resp.ErrorCode, resp.ErrorMessage = explain(c.farewell)
}

func (c *conn) signInPlainly(message string) error {
	parts := strings.SplitN(message, "\x00", 3)
	if len(parts) != 3 {
		return errors.New("the response is malformed")
	}
	actAs, name, password := parts[0], parts[1], parts[2]
	if actAs != "" && actAs != name {
		return errors.New("the authorization id has to be empty, or the user's own name")
	}
	vhostName, user := splitUser(name)
	c.describe(func() { c.about.User = user })
	if err := c.checkPassword(user, password); err != nil {
		return err
	}
	return c.connect(vhostName, user, mechanismPlain)
}
