package amqp

import (
	"errors"
	"fmt"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/vhost"
)

// fault is a reason to close a channel or a connection, as the client is told it.
type fault struct {
	code  wire.ReplyCode
	text  string
	cause wire.MethodID
}

func faultf(code wire.ReplyCode, format string, args ...any) *fault {
	return &fault{code: code, text: fmt.Sprintf(format, args...)}
}

func (f *fault) Error() string { return f.code.String() + " - " + f.text }

// soft reports whether the connection can survive it.
func (f *fault) soft() bool { return wire.AccessRefused <= f.code && f.code <= wire.PreconditionFailed }

func (f *fault) close() *wire.ConnectionClose {
	return &wire.ConnectionClose{Code: f.code, Text: f.Error(), Cause: f.cause}
}

var replyCodes = map[error]wire.ReplyCode{
	vhost.ErrNotFound:     wire.NotFound,
	vhost.ErrForbidden:    wire.AccessRefused,
	vhost.ErrLocked:       wire.ResourceLocked,
	vhost.ErrInvalid:      wire.PreconditionFailed,
	vhost.ErrNotAllowed:   wire.NotAllowed,
	journal.ErrClosed:     wire.ConnectionForced,
	wire.ErrUnknownMethod: wire.CommandInvalid,
}

// faultFor maps the error of a method to what the client is told.
func faultFor(err error, cause wire.MethodID) *fault {
	f, ok := errors.AsType[*fault](err)
	if !ok {
		f = &fault{code: wire.InternalError, text: err.Error()}
		for kind, code := range replyCodes {
			if errors.Is(err, kind) {
				f.code = code
			}
		}
		if errors.Is(err, vhost.ErrUnsupported) { // which is invalid too
			f.code = wire.NotImplemented
		}
	}
	if f.cause == 0 {
		f.cause = cause
	}
	return f
}

// malformed is the fault of bytes that do not parse.
func malformed(err error) error {
	if errors.Is(err, wire.ErrUnknownMethod) {
		return err
	}
	return faultf(wire.FrameError, "%v", err)
}
