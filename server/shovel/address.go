package shovel

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/mover"
)

var defaultPorts = map[string]string{"amqp": "5672", "amqps": "5671"}

// errThisHost keeps an owner from borrowing the trust that the broker's host enjoys, as guest does.
var errThisHost = errors.New("only an administrator's shovel may connect to a loopback or link-local address; write amqp:// for this broker")

// address is a URI, as a shovel of some owner may use it.
type address struct {
	*url.URL
	owner              string
	vhost              string
	heartbeat, timeout time.Duration
}

// parseAddress returns errors that quote nothing, since any part may be a misplaced password.
func parseAddress(uri, owner string) (a address, err error) {
	uri = strings.TrimSpace(uri)
	u, err := url.Parse(uri)
	if err != nil || defaultPorts[u.Scheme] == "" || !strings.HasPrefix(uri[len(u.Scheme):], "://") ||
		strings.Contains(u.EscapedPath()+u.RawQuery, "@") || strings.Contains(uri, "#") {
		return a, errors.New("expected amqp[s]://USER:PASSWORD@HOST:PORT/VHOST, with any of / ? # % @ in those parts percent-encoded")
	}
	a = address{URL: u, owner: owner, vhost: cmp.Or(strings.TrimPrefix(u.Path, "/"), "/")}
	if a.heartbeat, err = a.duration("heartbeat", time.Second, 16); err != nil {
		return a, err
	}
	if a.timeout, err = a.duration("connection_timeout", time.Millisecond, 31); err != nil || owner == "" {
		return a, err
	}
	options, user := u.Query(), u.User.Username()
	switch {
	case options.Has("cacertfile") || options.Has("certfile") || options.Has("keyfile"):
		return a, errors.New("only an administrator's shovel may name files on the broker's host")
	case a.local() && user != "" && user != owner && !a.hasPassword():
		return a, errors.New("only an administrator's shovel may act as another user without that user's password")
	case strings.EqualFold(u.Hostname(), "localhost") || onThisHost(u.Hostname()):
		return a, errThisHost
	}
	return a, nil
}

func (a address) duration(option string, unit time.Duration, bits int) (time.Duration, error) {
	n, err := strconv.ParseUint(cmp.Or(a.Query().Get(option), "0"), 10, bits)
	if err != nil {
		return 0, fmt.Errorf("its %s has to be a whole number under %d", option, uint64(1)<<bits)
	}
	return time.Duration(n) * unit, nil
}

func onThisHost(ip string) bool {
	addr, err := netip.ParseAddr(ip)
	addr = addr.Unmap().WithZone("")
	return err == nil && (addr.IsLoopback() || addr.IsUnspecified() || addr.IsLinkLocalUnicast())
}

// local reports whether it means this broker.
func (a address) local() bool { return a.Host == "" }

func (a address) hasPassword() bool {
	_, has := a.User.Password()
	return has
}

func (a address) sameVHost(b address) bool { return a.Host == b.Host && a.vhost == b.vhost }

// String leaves out the password, and the options, which may hold that of a key.
func (a address) String() string {
	user := ""
	if name := a.User.Username(); name != "" {
		user = url.User(name).String() + "@"
	}
	return a.Scheme + "://" + user + a.Host + a.EscapedPath()
}

// Redacted returns URIs as anyone may see them.
func Redacted(uris []string) []string {
	shown := make([]string, len(uris))
	for i, uri := range uris {
		if a, err := parseAddress(uri, ""); err == nil {
			shown[i] = a.String()
		}
	}
	return shown
}

func (r *Runner) endpoint(a address) (e mover.Endpoint, err error) {
	password, _ := a.User.Password()
	credentials := &amqp.PlainAuth{Username: cmp.Or(a.User.Username(), auth.Guest), Password: cmp.Or(password, auth.Guest)}
	e = mover.Endpoint{Open: a.open, SASL: credentials, VHost: a.vhost, Heartbeat: a.heartbeat, Timeout: a.timeout}
	if a.local() {
		e.Open = func(ctx context.Context) (net.Conn, error) { return r.openLocal(ctx, a) }
		return e, nil
	}
	if strings.EqualFold(a.Query().Get("auth_mechanism"), "external") {
		e.SASL = &amqp.ExternalAuth{}
	}
	if a.Scheme == "amqps" {
		e.TLS, err = a.tls()
	}
	return e, err
}

func (r *Runner) openLocal(ctx context.Context, a address) (net.Conn, error) {
	user := cmp.Or(a.User.Username(), a.owner) // with neither, it is [vhost.Operator]
	if password, has := a.User.Password(); has {
		if _, err := r.broker.Users().SignIn(ctx, a.User.Username(), password, a.owner == ""); err != nil {
			return nil, err
		}
	}
	return r.config.Connect(user), nil
}

func (a address) open(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	if a.owner != "" { // a name may stand for any address
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			if ip, _, _ := net.SplitHostPort(resolved); ip == "" || onThisHost(ip) {
				return errThisHost
			}
			return nil
		}
	}
	return dialer.DialContext(ctx, "tcp", net.JoinHostPort(a.Hostname(), cmp.Or(a.Port(), defaultPorts[a.Scheme])))
}

// tls reads its files at each connection, and so picks up renewed ones.
func (a address) tls() (*tls.Config, error) {
	options := a.Query()
	config := &tls.Config{ServerName: a.Hostname(), InsecureSkipVerify: options.Get("verify") == "verify_none"}
	if name := options.Get("server_name_indication"); name != "" && name != "disable" {
		config.ServerName = name
	}
	if path := options.Get("cacertfile"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	if path := options.Get("certfile"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, cmp.Or(options.Get("keyfile"), path))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
