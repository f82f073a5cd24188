package mover

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/field"
)

const (
	defaultTimeout   = 30 * time.Second
	defaultHeartbeat = 30 * time.Second
	frameMax         = 128 << 10
	closeTimeout     = 5 * time.Second
)

// Endpoint is a vhost of a broker, and how to sign in there.
type Endpoint struct {
	Open      func(context.Context) (net.Conn, error)
	TLS       *tls.Config // nil for none
	SASL      amqp.Authentication
	VHost     string
	Name      string        // by which the broker lists the connection
	Timeout   time.Duration // for connecting; 0 for 30 s
	Heartbeat time.Duration // 0 for 30 s
}

// Conn is a connection whose messages keep their properties in wire form. Only
// this package can publish or consume on it.
type Conn struct {
	*amqp.Connection
	socket  net.Conn
	unmoved *allowance
	spare   chan *amqp.Channel // open, and not in use
}

// Dial connects.
func (e Endpoint) Dial(ctx context.Context) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(e.Timeout, defaultTimeout))
	defer cancel()
	socket, err := e.Open(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, unmoved: newAllowance(), spare: make(chan *amqp.Channel, 8)}
	defer c.AbortOn(ctx)()
	if e.TLS != nil {
		secured := tls.Client(socket, e.TLS)
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, err
		}
		socket = secured
	}
	c.Connection, err = amqp.Open(newVerbatim(socket, c.unmoved), amqp.Config{
		SASL: []amqp.Authentication{e.SASL}, Vhost: e.VHost, Locale: "en_US", FrameSize: frameMax,
		Heartbeat: cmp.Or(e.Heartbeat, defaultHeartbeat), Properties: amqp.Table{"product": "Warren", "connection_name": e.Name},
	})
	if err != nil {
		_ = c.socket.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return c, nil
}

// AbortOn hangs up once ctx ends, which is the only way to interrupt a call of
// amqp091-go. It returns a function that calls this off.
func (c *Conn) AbortOn(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		_ = c.socket.Close()
		c.unmoved.cancel()
	})
}

// Close takes a few seconds at most, whatever the broker does.
func (c *Conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	c.AbortOn(ctx)
	_ = c.Connection.Close() // nothing is left to lose
}

// Do calls use with a channel of its own, since a refusal closes it.
func (c *Conn) Do(ctx context.Context, use func(*amqp.Channel) error) (err error) {
	defer c.AbortOn(ctx)()
	var ch *amqp.Channel
	select {
	case ch = <-c.spare:
	default:
		if ch, err = c.Channel(); err != nil {
			return err
		}
	}
	if err := use(ch); err != nil {
		_ = ch.Close()
		return err
	}
	select {
	case c.spare <- ch:
		return nil
	default:
		return ch.Close()
	}
}

// Inspect counts the ready messages and the consumers of a queue.
func (c *Conn) Inspect(ctx context.Context, queue string) (q amqp.Queue, err error) {
	err = c.Do(ctx, func(ch *amqp.Channel) (err error) {
		q, err = ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err
	})
	return q, err
}

// Arguments converts a table that was read from JSON.
func Arguments(t field.Table) amqp.Table {
	table := amqp.Table{}
	for name, value := range t.All() {
		table[string(name)] = argument(value)
	}
	return table
}

func argument(v field.Value) any {
	if n, ok := v.Int(); ok {
		return n
	}
	if f, ok := v.Float(); ok {
		return f
	}
	if b, ok := v.Bool(); ok {
		return b
	}
	if text, ok := v.Text(); ok {
		return text
	}
	if t, ok := v.Table(); ok {
		return Arguments(t)
	}
	if !v.IsArray() {
		return nil
	}
	var items []any
	for item := range v.Items() {
		items = append(items, argument(item))
	}
	return items
}
