package shovel

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// explain words a failure for a shovel's status, with the next step if one is known.
func explain(err error) string {
	text := err.Error()
	refusal, refused := errors.AsType[*amqp.Error](err)
	if refused {
		text = strings.Replace(text, refusal.Error(), refusal.Reason, 1)
	}
	var advice string
	switch {
	case refused && refusal.Code == amqp.AccessRefused:
		advice = "check the user and the password in the URI, and that user's permissions"
	case refused && refusal.Code == amqp.NotAllowed:
		advice = "check the vhost in the URI, and that the user has a permission there"
	case refused && refusal.Code == amqp.NotFound:
		advice = "declare it, or correct the shovel"
	case is[*tls.CertificateVerificationError](err):
		advice = "use a host name that the certificate has, and name its authority with ?cacertfile=FILE"
	case is[tls.RecordHeaderError](err):
		advice = "give the broker's port for TLS, or write amqp://"
	case is[*net.OpError](err), errors.Is(err, context.DeadlineExceeded), refused && refusal.Code == amqp.FrameError:
		advice = "check that the broker runs, and that this is its AMQP port"
	default:
		return text
	}
	return text + ": " + advice
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
