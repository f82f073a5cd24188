package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// failure is an error as a client gets it.
type failure struct {
	status       int
	code, reason string
}

const notAuthenticated = "not_authenticated"

var errNotFound = failure{http.StatusNotFound, "Object Not Found", "Not Found"}

func (f failure) Error() string { return f.reason }

func badRequest(format string, args ...any) failure {
	return failure{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

// notAuthorised has the status 401, not 403, as in RabbitMQ.
func notAuthorised(format string, args ...any) failure {
	return failure{http.StatusUnauthorized, "not_authorised", fmt.Sprintf(format, args...)}
}

func unavailable(reason string) failure {
	return failure{http.StatusServiceUnavailable, "service_unavailable", reason}
}

// failureOf is the one place where the broker's errors get their statuses.
func (a *API) failureOf(err error) failure {
	if f, ok := errors.AsType[failure](err); ok {
		f.reason = err.Error()
		return f
	}
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return failure{http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is larger than %d bytes", large.Limit)}
	}
	switch {
	case errors.Is(err, auth.ErrCredentials), errors.Is(err, auth.ErrLoopbackOnly):
		return failure{http.StatusUnauthorized, notAuthenticated, err.Error()}
	case errors.Is(err, vhost.ErrForbidden), errors.Is(err, vhost.ErrNotAllowed):
		return notAuthorised("%v", err)
	case errors.Is(err, vhost.ErrNotFound), errors.Is(err, queue.ErrDeleted):
		return failure{http.StatusNotFound, "not_found", err.Error()}
	case errors.Is(err, vhost.ErrInvalid), errors.Is(err, vhost.ErrLocked):
		return badRequest("%v", err)
	case errors.Is(err, vhost.ErrProtected):
		return failure{http.StatusPreconditionFailed, "precondition_failed", err.Error()}
	case errors.Is(err, auth.ErrBusy):
		return unavailable(err.Error())
	}
	a.config.Logger.Error("a management request failed", "error", err)
	return failure{http.StatusInternalServerError, "internal_error", err.Error()}
}

func (f failure) write(w http.ResponseWriter, r *http.Request) {
	// A challenge to a script would open the browser's own password dialog.
	if f.code == notAuthenticated && r.Header.Get("X-Requested-With") == "" {
		w.Header().Set("WWW-Authenticate", `Basic realm="RabbitMQ Management"`)
	}
	writeJSON(w, f.status, model.Error{Error: f.code, Reason: f.reason})
}
