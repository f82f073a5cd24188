package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"syscall"

	"github.com/warren/warren/internal/client"
)

// session is what a command works with.
type session struct {
	printer
	config      client.Config
	api         *client.Client
	chosenVHost string // "" if none was named
}

func (s *session) vhost() string { return cmp.Or(s.chosenVHost, "/") }

// resource is a path of the API, with what to say if nothing is there.
type resource struct {
	path    string
	missing error
}

// missingError says that an object does not exist.
type missingError struct{ kind, text string }

func (m *missingError) Error() string { return m.text }

// unlessMissing lets a script delete what is already gone.
func unlessMissing(err error) error {
	if isMissing(err) {
		return nil
	}
	return err
}

func isMissing(err error) bool {
	_, ok := errors.AsType[*missingError](err)
	return ok
}

// plain is a resource that always exists.
func plain(path string) resource { return resource{path: path} }

// named is a user, a vhost or a connection.
func named(kind, name string) resource {
	return resource{client.Path(kind+"s", name), &missingError{kind, fmt.Sprintf("there is no %s %q: see warren %ss", kind, name, kind)}}
}

// object is something with a name in the session's vhost.
func (s *session) object(collection, kind, name string) resource {
	text := fmt.Sprintf("there is no %s %q in vhost %q: see warren %s", kind, name, s.vhost(), collection)
	return resource{client.Path(collection, s.vhost(), name), &missingError{kind, text}}
}

// all is a collection in the chosen vhost, or else in every one.
func (s *session) all(collection string) resource {
	if s.chosenVHost == "" {
		return plain(collection)
	}
	return resource{client.Path(collection, s.chosenVHost), named("vhost", s.chosenVHost).missing}
}

// at adds to the end of the path.
func (r resource) at(suffix string) resource { return resource{r.path + suffix, r.missing} }

// beyondRabbitMQ moves the path to Warren's own part of the API.
func (r resource) beyondRabbitMQ() resource { return resource{"warren/" + r.path, r.missing} }

func (s *session) call(ctx context.Context, method string, r resource, body, reply any) error {
	err := s.api.Do(ctx, method, r.path, body, reply)
	if client.IsNotFound(err) && r.missing != nil {
		return r.missing
	}
	return s.advise(err)
}

func (s *session) get(ctx context.Context, r resource, reply any) error {
	return s.call(ctx, http.MethodGet, r, nil, reply)
}

// change calls the API, and says what was done.
func (s *session) change(ctx context.Context, method string, r resource, body any, done string, args ...any) error {
	if err := s.call(ctx, method, r, body, nil); err != nil {
		return err
	}
	return s.say(done, args...)
}

// put creates or replaces an object in the session's vhost, which alone can be missing.
func (s *session) put(ctx context.Context, r resource, body any, done string, args ...any) error {
	return s.change(ctx, http.MethodPut, resource{r.path, named("vhost", s.vhost()).missing}, body, done, args...)
}

// show prints a resource as the API's own JSON, or else hands it to forPeople.
func show[T any](ctx context.Context, s *session, r resource, forPeople func(T) error) error {
	if s.asJSON {
		var raw json.RawMessage
		if err := s.get(ctx, r, &raw); err != nil {
			return err
		}
		return writeJSON(s.out, raw)
	}
	var value T
	if err := s.get(ctx, r, &value); err != nil {
		return err
	}
	return forPeople(value)
}

func list[T any](ctx context.Context, s *session, r resource, header row, cells func(T) row) error {
	return show(ctx, s, r, func(items []T) error { return table(s.printer, items, header, cells) })
}

// advise adds the next step to an error of the client.
func (s *session) advise(err error) error {
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		switch {
		case refusal.Kind == "not_authenticated":
			return fmt.Errorf("cannot sign in as %q (%w): check the password, or set a new one on the broker's host with warren users password", s.config.User, err)
		case refusal.Status == http.StatusUnauthorized && s.config.URL != nil:
			return fmt.Errorf("refused to %q (%w): an administrator can check warren users and warren permissions", s.config.User, err)
		case client.IsLeaderless(err):
			return fmt.Errorf("the broker cannot serve this now: %w", err)
		case refusal.Reason == "" && s.config.URL != nil:
			return fmt.Errorf("%s answered %w: check the URL, with its scheme and path", s.config.URL.Host, err)
		}
	} else if _, ok := errors.AsType[*client.Unreachable](err); ok {
		return s.adviseUnreachable(err)
	}
	return err
}

func (s *session) adviseUnreachable(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return errInterrupted
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no reply in time (%w), though the broker may still act on the request: check, or raise --timeout", err)
	case untrusted:
		return fmt.Errorf("%w: use a host name that the certificate has, and give its authority with --ca FILE", err)
	case s.config.URL != nil:
		return fmt.Errorf("cannot reach %s (%w): check that the broker runs, and that this is its HTTP port", s.config.URL.Host, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w: run this as the owner of the data directory, or sign in with --url", err)
	case errors.Is(err, syscall.EINVAL):
		return fmt.Errorf("%w: that path is too long for a socket, so give a shorter --data-dir, or sign in with --url", err)
	}
	return fmt.Errorf("no broker answers (%w): start one with warren serve, or name yours with --data-dir or --url", err)
}

// adviseForce adds the next step to the failed condition of a delete.
func adviseForce(err error, forced bool) error {
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Status == http.StatusBadRequest && !forced {
		return fmt.Errorf("%w: add --force to delete it anyway", err)
	}
	return err
}
