package migrate

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/internal/mover"
	"github.com/warren/warren/server/api/model"
)

// Access is how to reach a broker, as an administrator.
type Access struct {
	client.Config
	AMQP *url.URL // amqp[s]://HOST:PORT, or nil to ask the API
}

// overview is the part of [model.Overview] that every release of RabbitMQ writes alike.
type overview struct {
	WarrenVersion   string               `json:"warren_version"`
	RabbitMQVersion string               `json:"rabbitmq_version"`
	ClusterName     string               `json:"cluster_name"`
	Node            string               `json:"node"`
	ExchangeTypes   []model.ExchangeType `json:"exchange_types"`
	Listeners       []model.Listener     `json:"listeners"`
}

// broker is the source or the target.
type broker struct {
	Access
	role, flag string // "source" and "--from", or "target" and "--to"
	api        *client.Client
	about      overview
	mark       string // names this run's connections

	mu     sync.Mutex             // guards scouts
	scouts map[string]*mover.Conn // by vhost, for counting
}

// unreachable is a failure that may pass, and that every queue would meet.
type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

func isUnreachable(err error) bool {
	_, is := errors.AsType[unreachable](err)
	return is
}

func openBroker(ctx context.Context, access Access, role, flag string) (*broker, error) {
	b := &broker{Access: access, role: role, flag: flag, api: client.New(access.Config), mark: "warren migrate " + rand.Text(), scouts: map[string]*mover.Conn{}}
	var self model.WhoAmI
	if err := b.get(ctx, "whoami", &self); err != nil {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			err = fmt.Errorf("%w: use a host name that the certificate has, and give its authority with --ca FILE", err)
		} else if refusal, refused := errors.AsType[*client.Refusal](err); !refused || refusal.Status != http.StatusUnauthorized {
			err = fmt.Errorf("%w: check that the broker runs, and that %s is the address of its UI, often on port 15672", err, flag)
		}
		return nil, err
	}
	if !slices.Contains(self.Tags, auth.Administrator) {
		return nil, fmt.Errorf("%q is no administrator of the %s: name one in %s", b.User, role, flag)
	}
	return b, b.get(ctx, "overview", &b.about)
}

func (b *broker) isWarren() bool { return b.about.WarrenVersion != "" }

func (b *broker) product() string {
	if b.isWarren() {
		return "Warren"
	}
	return "RabbitMQ"
}

func (b *broker) String() string {
	return fmt.Sprintf("%s %s at %s", b.product(), cmp.Or(b.about.WarrenVersion, b.about.RabbitMQVersion), b.URL.Host)
}

func (b *broker) get(ctx context.Context, path string, reply any) error {
	return b.call(ctx, http.MethodGet, path, nil, reply)
}

func (b *broker) call(ctx context.Context, method, path string, body, reply any) error {
	err := b.api.Do(ctx, method, path, body, reply)
	refusal, refused := errors.AsType[*client.Refusal](err)
	_, silent := errors.AsType[*client.Unreachable](err)
	switch {
	case err == nil:
		return nil
	case silent:
		return unreachable{fmt.Errorf("cannot reach the %s's management API at %s: %w", b.role, b.URL.Host, err)}
	case refused && refusal.Status >= http.StatusInternalServerError:
		return unreachable{fmt.Errorf("the %s is unavailable: %w", b.role, err)}
	case refused && refusal.Status == http.StatusUnauthorized:
		return fmt.Errorf("the %s does not let %q in (%w): check the user and the password of %s", b.role, b.User, err, b.flag)
	}
	return fmt.Errorf("the %s at %s answered: %w", b.role, b.URL.Host, err)
}

// findAMQP takes the host from the API's URL. It does not fall back from TLS, since the password is the same.
func (b *broker) findAMQP() error {
	if b.AMQP != nil {
		return nil
	}
	protocols := []string{"amqp", "amqp/ssl"}
	if b.URL.Scheme == "https" {
		protocols = protocols[1:]
	}
	for _, protocol := range protocols {
		for _, l := range b.about.Listeners {
			if l.Protocol == protocol && l.Node == b.about.Node {
				scheme := map[string]string{"amqp": "amqp", "amqp/ssl": "amqps"}[protocol]
				b.AMQP = &url.URL{Scheme: scheme, Host: net.JoinHostPort(b.URL.Hostname(), strconv.Itoa(l.Port))}
				return nil
			}
		}
	}
	return fmt.Errorf("the %s lists no %s listener: %s", b.role, protocols[0], b.amqpAdvice())
}

func (b *broker) amqpAdvice() string {
	return fmt.Sprintf("give its AMQP address with %s-amqp amqp[s]://HOST:PORT", b.flag)
}

// dial fails with [forbidden] if the user has no permission in the vhost.
func (b *broker) dial(ctx context.Context, vhost string) (*mover.Conn, error) {
	e := mover.Endpoint{
		Open: func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", b.AMQP.Host)
		},
		SASL: &amqp.PlainAuth{Username: b.User, Password: b.Password}, VHost: vhost, Name: b.mark,
	}
	if b.AMQP.Scheme == "amqps" {
		e.TLS = &tls.Config{RootCAs: b.Roots, ServerName: b.AMQP.Hostname()}
	}
	conn, err := e.Dial(ctx)
	if err == nil {
		return conn, nil
	}
	err = fmt.Errorf("cannot connect to the %s at %v: %w", b.role, b.AMQP, err)
	if reason, ok := errors.AsType[*amqp.Error](err); ok && (reason.Code == amqp.NotAllowed || errors.Is(err, amqp.ErrVhost)) {
		return nil, forbidden{err}
	}
	return nil, unreachable{err}
}

// forbidden means that a vhost is closed to the user.
type forbidden struct{ error }

// scout returns a connection that is shared.
func (b *broker) scout(ctx context.Context, vhost string) (conn *mover.Conn, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if conn = b.scouts[vhost]; conn == nil || conn.IsClosed() {
		if conn, err = b.dial(ctx, vhost); err == nil {
			b.scouts[vhost] = conn
		}
	}
	return conn, err
}

// inspect counts over AMQP, since the counts of RabbitMQ's API lag by seconds.
func (b *broker) inspect(ctx context.Context, vhost, queue string) (q amqp.Queue, err error) {
	conn, err := b.scout(ctx, vhost)
	if err != nil {
		return q, err
	}
	q, err = conn.Inspect(ctx, queue)
	return q, b.blame(conn, err)
}

// isMissing reports whether a queue does not exist. RabbitMQ has the same code, and another text, for one whose node is down.
func isMissing(err error) bool {
	reason, ok := errors.AsType[*amqp.Error](err)
	return ok && reason.Code == amqp.NotFound && strings.Contains(reason.Reason, "no queue")
}

// blame marks an error as [unreachable] if the connection has been lost.
func (b *broker) blame(conn *mover.Conn, err error) error {
	if reason, ok := errors.AsType[*amqp.Error](err); err != nil && conn.IsClosed() && (!ok || reason.Code != amqp.NotImplemented) {
		return unreachable{fmt.Errorf("the connection to the %s is lost: %w", b.role, err)}
	}
	return err
}

// checkAMQP makes sure that the port, which a container may have mapped to
// another number, leads to this broker and not to some other.
func (b *broker) checkAMQP(ctx context.Context, conn *mover.Conn) (err error) {
	same := conn.Properties["warren_version"] == nil && conn.Properties["cluster_name"] == b.about.ClusterName
	if b.isWarren() {
		same, err = b.hasClient(ctx, b.mark)
	}
	if err == nil && !same {
		return fmt.Errorf("%v is another broker than the %s: %s", b.AMQP, b.role, b.amqpAdvice())
	}
	return err
}

type connection struct {
	Name     string `json:"user_provided_name"`
	Protocol string `json:"protocol"`
}

func (b *broker) connections(ctx context.Context) (all []connection, err error) {
	err = b.get(ctx, "connections?columns=user_provided_name,protocol", &all)
	return all, err
}

func (b *broker) hasClient(ctx context.Context, name string) (bool, error) {
	all, err := b.connections(ctx)
	return slices.ContainsFunc(all, func(c connection) bool { return c.Name == name }), err
}

func (b *broker) close() {
	for _, conn := range b.scouts {
		conn.Close()
	}
}
