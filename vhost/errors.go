package vhost

import (
	"errors"
	"fmt"
)

// The kinds of refusal. Every error that a client can cause is one of them, by
// [errors.Is], and has a text for that client. Each protocol maps the kinds once.
var (
	ErrNotFound   = errors.New("not found")
	ErrForbidden  = errors.New("access refused")
	ErrLocked     = errors.New("exclusive to another connection")
	ErrInvalid    = errors.New("precondition failed")
	ErrNotAllowed = errors.New("not allowed") // to connect, or to open a channel
	ErrProtected  = errors.New("protected from deletion")
	// ErrUnsupported is the kind of [ErrInvalid] that asks a stream for what only other queues do.
	ErrUnsupported = fmt.Errorf("%w: not supported", ErrInvalid)
)

type refusal struct {
	kind error
	text string
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

// resource names a queue or an exchange as RabbitMQ's error texts do.
type resource struct{ kind, name, vhost string }

func (r resource) String() string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", r.kind, r.name, r.vhost)
}

func (r resource) notFound() error { return refuse(ErrNotFound, "no %v", r) }

func queueResource(vhost, name string) resource    { return resource{"queue", name, vhost} }
func exchangeResource(vhost, name string) resource { return resource{"exchange", name, vhost} }
