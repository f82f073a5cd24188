package api

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/vhost"
)

// call is one request that is being served.
type call struct {
	*API
	w       http.ResponseWriter
	r       *http.Request
	query   url.Values
	user    auth.User
	claimed string       // the name that came with a password
	vhost   *vhost.VHost // that the path names, if it does
	placed  *placement
}

// param returns a decoded part of the path, or "" if the route has no such part.
func (c *call) param(name string) string { return c.r.PathValue(name) }

// selects reports whether the path has that value for the part, or lacks the part.
func (c *call) selects(part, value string) bool { return c.param(part) == "" || c.param(part) == value }

func (c *call) flag(name string) bool { return strings.EqualFold(c.query.Get(name), "true") }

// checkConditions refuses a DELETE whose condition would be misread as none.
func (c *call) checkConditions() error {
	if _, err := url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return badRequest("cannot read the query: %v", err)
	}
	for _, name := range []string{"if-empty", "if-unused"} {
		given := strings.Join(c.query[name], ",")
		if c.query.Has(name) && !strings.EqualFold(given, "true") && !strings.EqualFold(given, "false") {
			return badRequest("%s: expected true or false, got '%s'", name, given)
		}
	}
	return nil
}

// number reads a whole number from the query.
func (c *call) number(name string, absent, low, high int) (int, error) {
	text := c.query.Get(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < low || n > high {
		return 0, badRequest("%s: expected a whole number from %d to %d, got '%s'", name, low, high, text)
	}
	return n, nil
}

// sees reports whether the user may see the objects of a vhost.
func (c *call) sees(vhost string) bool {
	return c.user.Is(auth.Administrator) || c.broker.Users().Admits(c.user.Name, vhost)
}

// watches reports whether the user may see the totals and the clients of a vhost.
func (c *call) watches(vhost string) bool { return c.user.Is(auth.Monitoring) || c.sees(vhost) }

// vhosts returns the vhost of the path, or else all that are within reach.
func (c *call) vhosts(reach func(vhost string) bool) []*vhost.VHost {
	if c.vhost != nil {
		return []*vhost.VHost{c.vhost}
	}
	return slices.DeleteFunc(c.broker.VHosts(), func(v *vhost.VHost) bool { return !reach(v.Name()) })
}

// session acts in the vhost of the path, with the user's rights.
func (c *call) session() (*vhost.Session, error) {
	return c.broker.Session(c.user.Name, c.vhost.Name())
}

// reply answers with one object, or the columns of it that were asked for.
func reply[T any](c *call, object T) error {
	if columns := c.columns(); columns != nil {
		writeJSON(c.w, http.StatusOK, columns.of(object))
	} else {
		writeJSON(c.w, http.StatusOK, object)
	}
	return nil
}

// replyFirst answers with the first of the objects that were found.
func replyFirst[T any](c *call, found []T) error {
	if len(found) == 0 {
		return errNotFound
	}
	return reply(c, found[0])
}

// done answers a change that has no more to say, unless it has failed.
func (c *call) done(err error) error { return c.stored(false, err) }

// stored answers a PUT, unless it has failed.
func (c *call) stored(created bool, err error) error {
	switch {
	case err != nil:
		return err
	case created:
		c.w.WriteHeader(http.StatusCreated)
	default:
		c.w.WriteHeader(http.StatusNoContent)
	}
	return nil
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = newEncoder(w).Encode(body) // it fails only if the client has gone
}

// newEncoder leaves the '>' of connections' names as it is. No browser takes
// a reply for HTML, since all are labelled and forbid sniffing.
func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// mapped returns a list that is never nil, so that it is never written as null.
func mapped[S, T any](sources []S, view func(S) T) []T {
	views := make([]T, len(sources))
	for i, source := range sources {
		views[i] = view(source)
	}
	return views
}

// filtered returns those of the items that are wanted, in the memory of all.
func filtered[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(all, func(item T) bool { return !wanted(item) })
}

// optional returns the value if it is set, and otherwise nil.
func optional[T any](value T, set bool) *T {
	if !set {
		return nil
	}
	return new(value)
}
