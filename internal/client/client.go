// Package client calls the management API, at a URL or through the socket in a
// data directory. It talks only to the address that it was given, for HTTPS through
// any proxy that the environment names. It follows no redirect, and
// no error of its own holds a password.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	maxReply      = 1 << 30
	maxErrorReply = 64 << 10
)

// Config says where the API is: at Socket, unless URL is set.
type Config struct {
	Socket         string
	URL            *url.URL // of the UI, with any path prefix
	User, Password string
	Roots          *x509.CertPool // nil for the system's
	Timeout        time.Duration  // for a reply, or for the start of a backup; 0 for none
}

// Client is safe for concurrent use.
type Client struct {
	config Config
	base   string
	http   *http.Client
}

// New returns a client, which keeps no connection open between calls.
func New(config Config) *Client {
	transport := &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: config.Roots},
		TLSHandshakeTimeout: config.Timeout, ResponseHeaderTimeout: config.Timeout,
	}
	dialer := &net.Dialer{Timeout: config.Timeout}
	base := "http://localhost"
	if u := config.URL; u != nil {
		base = u.Scheme + "://" + u.Host + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/api")
		transport.DialContext = dialer.DialContext
		if u.Scheme == "https" { // over plain HTTP, a proxy would read the password
			transport.Proxy = http.ProxyFromEnvironment
		}
	} else {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", config.Socket)
		}
	}
	return &Client{config, base + "/api/", &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Path joins names into a path under /api/, each as one segment.
func Path(names ...string) string {
	segments := make([]string, len(names))
	for i, name := range names {
		segments[i] = url.PathEscape(name)
	}
	return strings.Join(segments, "/")
}

// Refusal is a reply with a status other than 2xx.
type Refusal struct {
	Status int    `json:"-"`
	Kind   string `json:"error"`
	Reason string `json:"reason"` // empty if the reply is not the API's
}

func (r *Refusal) Error() string {
	return cmp.Or(r.Reason, fmt.Sprintf("HTTP %d %s", r.Status, http.StatusText(r.Status)))
}

// IsNotFound reports whether the API said that an object does not exist.
func IsNotFound(err error) bool {
	r, ok := errors.AsType[*Refusal](err)
	return ok && r.Status == http.StatusNotFound && r.Reason != ""
}

// IsLeaderless reports whether a node answered that it has no broker to pass the request to.
func IsLeaderless(err error) bool {
	r, ok := errors.AsType[*Refusal](err)
	return ok && r.Kind == "unavailable"
}

// Unreachable means that no reply came.
type Unreachable struct{ Err error }

func (u *Unreachable) Error() string { return u.Err.Error() }
func (u *Unreachable) Unwrap() error { return u.Err }

// Get decodes the JSON at path into reply.
func (c *Client) Get(ctx context.Context, path string, reply any) error {
	return c.Do(ctx, http.MethodGet, path, nil, reply)
}

// Do sends body as JSON, or as it is if it is a []byte, and decodes the answer
// into reply. Either may be nil.
func (c *Client) Do(ctx context.Context, method, path string, body, reply any) (err error) {
	if c.config.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.config.Timeout)
		defer cancel()
	}
	content, raw := body.([]byte)
	if !raw && body != nil {
		if content, err = json.Marshal(body); err != nil {
			return err
		}
	}
	answer, err := c.open(ctx, method, path, content)
	if err != nil {
		return err
	}
	defer answer.Close()
	if reply == nil {
		return nil
	}
	if content, err = io.ReadAll(http.MaxBytesReader(nil, answer, maxReply)); err != nil {
		return &Unreachable{err}
	}
	if err := json.Unmarshal(content, reply); err != nil {
		return fmt.Errorf("the reply is not the management API's (%w): check the URL", err)
	}
	return nil
}

func (c *Client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	// Without its last name, a path stands for every object of the kind.
	if route, _, _ := strings.Cut(path, "?"); slices.Contains(strings.Split(route, "/"), "") {
		return nil, errors.New("a name cannot be empty")
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Requested-With", "warren") // makes a 401 tell a bad sign-in from a lacking right
	if c.config.URL != nil {
		request.SetBasicAuth(c.config.User, c.config.Password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, &Unreachable{errors.Unwrap(err)} // the wrapper only repeats the URL
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &Refusal{Status: response.StatusCode}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorReply)).Decode(refusal) // a proxy answers in HTML
	return nil, refusal
}
