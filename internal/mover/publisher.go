package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
)

const (
	// OriginalUserID is the header that holds a user_id which the destination refuses.
	OriginalUserID = "x-original-user-id"

	maxWindow     = 1024
	maxKnownUsers = 1024
)

// ErrRefused means that the destination has answered a message with a nack.
var ErrRefused = errors.New("the destination refuses messages: a queue is full or unavailable")

// Address is how a message is published.
type Address struct {
	Exchange, Key string
	Properties    message.Properties
	// Required makes it a failure if the message reaches no queue.
	Required bool
}

// ToQueue addresses one queue, and so leaves out CC, which would add others.
func ToQueue(name string, properties message.Properties) Address {
	return Address{Key: name, Properties: WithoutHeader(properties, "CC"), Required: true}
}

// Publisher is a [Sink] that publishes with confirms, and reconnects when it has to.
type Publisher struct {
	Dial    func(context.Context) (*Conn, error)
	Address func(*Message) Address
	// Unroutable, if set, is told of each message that reached no queue and did not have to.
	Unroutable func()

	conn    *Conn
	ch      *amqp.Channel
	closed  chan *amqp.Error
	returns chan amqp.Return
	// window is how many are published at once. It starts again from one after a
	// failure, so that a message which keeps failing is not overtaken, and has no
	// others repeated with it.
	window int
	users  map[string]bool // whether the destination takes a user_id
}

// Ready is part of [Sink].
func (p *Publisher) Ready(ctx context.Context) (err error) {
	if p.ch != nil && !p.ch.IsClosed() {
		return nil
	}
	p.Close()
	if p.conn, err = p.Dial(ctx); err != nil {
		return err
	}
	p.users = map[string]bool{}
	defer p.conn.AbortOn(ctx)()
	return p.openChannel()
}

func (p *Publisher) openChannel() (err error) {
	if p.ch, err = p.conn.Channel(); err != nil {
		return err
	}
	p.closed, p.returns = p.ch.NotifyClose(make(chan *amqp.Error, 1)), p.ch.NotifyReturn(make(chan amqp.Return, maxWindow))
	return p.ch.Confirm(false)
}

// Close hangs up.
func (p *Publisher) Close() {
	if p.conn != nil {
		p.conn.Close()
	}
	p.conn, p.ch = nil, nil
}

// Put is part of [Sink].
func (p *Publisher) Put(ctx context.Context, batch []*Message) error {
	if err := p.Ready(ctx); err != nil {
		return err
	}
	defer p.conn.AbortOn(ctx)()
	addresses, untried := p.address(batch[:min(len(batch), max(1, p.window))])
	err := p.publish(batch, addresses)
	if untried != nil && (err == nil || refusesUserID(err)) {
		if len(p.users) >= maxKnownUsers {
			clear(p.users)
		}
		if p.users[string(untried)] = err == nil; err != nil {
			if err = p.openChannel(); err == nil {
				addresses, _ = p.address(batch[:1])
				err = p.publish(batch, addresses)
			}
		}
	}
	if p.window = min(2*max(1, p.window), maxWindow); err != nil {
		p.window = 1
	}
	if err != nil && !errors.Is(err, ErrRefused) && p.ch != nil {
		_ = p.ch.Close() // so that the next try starts afresh
	}
	return err
}

func refusesUserID(err error) bool {
	reason, ok := errors.AsType[*amqp.Error](err)
	return ok && reason.Code == amqp.PreconditionFailed && strings.Contains(reason.Reason, "user_id")
}

// address addresses the first messages. One with a user_id that is yet untried
// goes alone, since a refusal closes the channel.
func (p *Publisher) address(batch []*Message) (addresses []Address, untried []byte) {
	for _, m := range batch {
		a := p.Address(m)
		if id := a.Properties.Get(message.UserID); id != nil {
			switch taken, tried := p.users[string(id)]; {
			case !tried && addresses == nil:
				return []Address{a}, id
			case !tried:
				return addresses, nil
			case !taken:
				a.Properties = a.Properties.Without(message.UserID).With(message.Headers, a.Properties.Headers().With(OriginalUserID, field.String(id)))
			}
		}
		addresses = append(addresses, a)
	}
	return addresses, nil
}

// publish sends as many messages as there are addresses, and waits for the answers.
func (p *Publisher) publish(batch []*Message, addresses []Address) (err error) {
	var confirms []*amqp.DeferredConfirmation
	for i := 0; i < len(addresses) && err == nil; i++ {
		a := addresses[i]
		var confirm *amqp.DeferredConfirmation
		if confirm, err = p.ch.PublishWithDeferredConfirm(a.Exchange, a.Key, true, false, wrap(a.Properties, batch[i].Body)); err == nil {
			confirms = append(confirms, confirm)
		}
	}
	if err != nil {
		_ = p.ch.Close() // which answers whatever is still awaited
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			err = cmp.Or(err, ErrRefused)
		}
	}
	// A return precedes its confirm, but does not say which message it is.
	for range len(p.returns) {
		if returned := <-p.returns; addresses[0].Required {
			return fmt.Errorf("the destination has no queue '%s'", returned.RoutingKey)
		} else if p.Unroutable != nil {
			p.Unroutable()
		}
	}
	for i, confirm := range confirms {
		batch[i].Safe = confirm.Acked()
	}
	if err != nil && p.ch.IsClosed() {
		return reasonOr(p.closed, amqp.ErrClosed)
	}
	return err
}
