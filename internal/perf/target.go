package perf

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"strings"
)

// Target is a broker to measure.
type Target struct {
	// Name stands for the broker in all output, which never shows its URL.
	Name string
	// PID is the broker's process on this machine, or 0.
	PID int
	// Roots are the authorities that an amqps URL trusts; nil means the system's.
	Roots *x509.CertPool

	host, port, vhost string
	user, password    string
	secure            bool
	relay             bool // no broker, but the plain TCP relay
}

// The error quotes nothing: in a malformed URL any part may be the password.
var errURL = errors.New("expected [NAME=]amqp[s]://USER:PASSWORD@HOST[:PORT][/VHOST], with special characters percent-encoded")

// ParseTarget reads URL or NAME=URL. The default name is HOST:PORT.
func ParseTarget(arg string) (Target, error) {
	t := Target{user: "guest", password: "guest"}
	if name, rest, ok := strings.Cut(arg, "="); ok && !strings.ContainsAny(name, ":@") {
		t.Name, arg = name, rest
	}
	u, err := url.Parse(arg)
	if err != nil || u.Scheme != "amqp" && u.Scheme != "amqps" || u.Hostname() == "" ||
		u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		return Target{}, errURL
	}
	t.host, t.port = u.Hostname(), cmp.Or(u.Port(), "5672")
	if t.secure = u.Scheme == "amqps"; t.secure {
		t.port = cmp.Or(u.Port(), "5671")
	}
	if u.User != nil {
		t.user = u.User.Username()
		t.password, _ = u.User.Password()
	}
	t.vhost = cmp.Or(strings.TrimPrefix(u.Path, "/"), "/")
	t.Name = cmp.Or(t.Name, t.address())
	return t, nil
}

func (t *Target) address() string { return net.JoinHostPort(t.host, t.port) }

// wrap adds TLS to a socket if the URL asks for it.
func (t *Target) wrap(socket net.Conn) net.Conn {
	if !t.secure {
		return socket
	}
	return tls.Client(socket, &tls.Config{ServerName: t.host, RootCAs: t.Roots})
}
