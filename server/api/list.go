package api

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/pattern"
	"github.com/warren/warren/server/api/model"
)

const (
	defaultPageSize, maxPageSize = 100, 500
	replyBuffer                  = 64 << 10 // for a reply that is written as it is made
	// matchTimeout bounds the time that a client's pattern may take over a whole list.
	matchTimeout = 2 * time.Second
)

var errSlowPattern = badRequest("pattern: it takes more than %v to match", matchTimeout)

// listing is a list whose items are built only when they are needed, so that a
// page of a long one costs little.
type listing[S, T any] struct {
	sources []S // in the default order
	name    func(S) string
	view    func(S, window) T
	// quickKeys spare the building of every item, for the usual ways to sort.
	quickKeys map[string]func(S) float64
}

// list answers with items that are built already.
func list[T any](c *call, items []T) error {
	return listBy(c, items, func(item T) string { return sortKeyOf(child(reflect.ValueOf(item), "name")).text })
}

// listBy is list for items that have no field "name", and are searched by another.
func listBy[T any](c *call, items []T, name func(T) string) error {
	return listing[T, T]{sources: items, name: name, view: func(item T, _ window) T { return item }}.reply(c)
}

// reply filters, sorts and pages the list as the query says.
func (l listing[S, T]) reply(c *call) (err error) {
	total := len(l.sources)
	if l.sources, err = l.named(c.query.Get("name"), c.flag("use_regex")); err != nil {
		return err
	}
	l.sort(c.query.Get("sort"), c.flag("sort_reverse"))
	if c.query.Get("page") == "" {
		l.stream(c)
		return nil
	}
	page, err := c.page(len(l.sources), total)
	if err != nil {
		return err
	}
	w, err := c.window()
	if err != nil {
		return err
	}
	columns := c.columns()
	first := min((page.Page-1)*page.PageSize, len(l.sources))
	page.Items = mapped(l.sources[first:first+page.ItemCount], func(s S) json.RawMessage { return columns.of(l.view(s, w)) })
	writeJSON(c.w, http.StatusOK, page)
	return nil
}

// stream writes the whole list, and holds one item at a time.
func (l listing[S, T]) stream(c *call) {
	c.w.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriterSize(c.w, replyBuffer)
	defer out.Flush()
	encoder, columns, item := newEncoder(out), c.columns(), new(T)
	_ = out.WriteByte('[') // the writer keeps its error for the encoder
	for i, source := range l.sources {
		if *item = l.view(source, window{}); i > 0 {
			_ = out.WriteByte(',')
		}
		var err error
		if columns == nil {
			err = encoder.Encode(item)
		} else {
			_, err = out.Write(columns.of(item))
		}
		if err != nil {
			return // the client has gone
		}
	}
	_, _ = out.WriteString("]\n")
}

// page returns the page that the query asks for, without its items.
func (c *call) page(count, total int) (p model.Page[json.RawMessage], err error) {
	if p.Page, err = c.number("page", 1, 1, math.MaxInt32); err == nil {
		p.PageSize, err = c.number("page_size", defaultPageSize, 1, maxPageSize)
	}
	if err != nil {
		return p, failure{http.StatusBadRequest, "invalid_pagination_parameters", err.Error()}
	}
	p.PageCount, p.FilteredCount, p.TotalCount = (count+p.PageSize-1)/p.PageSize, count, total
	if p.Page > max(1, p.PageCount) {
		return p, failure{http.StatusBadRequest, "page_out_of_range", fmt.Sprintf("Page out of range, page: %d page size: %d, len: %d", p.Page, p.PageSize, count)}
	}
	p.ItemCount = min(p.PageSize, count-(p.Page-1)*p.PageSize)
	return p, nil
}

// named returns the sources whose names match, in any case.
func (l listing[S, T]) named(wanted string, isPattern bool) ([]S, error) {
	if wanted == "" {
		return l.sources, nil
	}
	if !isPattern {
		wanted = strings.ToLower(wanted)
		return filtered(l.sources, func(s S) bool { return strings.Contains(strings.ToLower(l.name(s)), wanted) }), nil
	}
	names, err := pattern.Compile("(?i)" + wanted)
	if err != nil {
		return nil, badRequest("name: %v", err)
	}
	return matching(l.sources, func(s S) bool { return names.Matches(l.name(s)) })
}

// matching is filtered for a test that a client's pattern may make slow.
func matching[T any](all []T, wanted func(T) bool) (_ []T, err error) {
	start := time.Now()
	all = filtered(all, func(item T) bool {
		if time.Since(start) > matchTimeout {
			err = errSlowPattern
		}
		return err == nil && wanted(item)
	})
	return all, err
}

type sortKey struct {
	number float64
	text   string
}

// sort orders by a path of JSON names. Items that lack it keep their order.
func (l listing[S, T]) sort(by string, reverse bool) {
	type keyed struct {
		sortKey
		position int
	}
	if by != "" {
		key, keys, unsorted := l.keyFunc(by), make([]keyed, len(l.sources)), slices.Clone(l.sources)
		for i, source := range l.sources {
			keys[i] = keyed{key(source), i}
		}
		slices.SortFunc(keys, func(a, b keyed) int {
			return cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text), a.position-b.position)
		})
		for i, k := range keys {
			l.sources[i] = unsorted[k.position]
		}
	}
	if reverse {
		slices.Reverse(l.sources)
	}
}

func (l listing[S, T]) keyFunc(by string) func(S) sortKey {
	if by == "name" {
		return func(source S) sortKey { return sortKey{text: l.name(source)} }
	}
	if quick := l.quickKeys[by]; quick != nil {
		return func(source S) sortKey { return sortKey{number: quick(source)} }
	}
	path, item := strings.SplitN(by, ".", maxColumnDepth), new(T)
	return func(source S) sortKey {
		*item = l.view(source, window{})
		v := reflect.ValueOf(item)
		for _, name := range path {
			v = child(v, name)
		}
		return sortKeyOf(v)
	}
}

func sortKeyOf(v reflect.Value) sortKey {
	switch v = reflect.Indirect(v); {
	case !v.IsValid():
		return sortKey{}
	case v.CanInt():
		return sortKey{number: float64(v.Int())}
	case v.CanUint():
		return sortKey{number: float64(v.Uint())}
	case v.CanFloat():
		return sortKey{number: v.Float()}
	case v.Kind() == reflect.String:
		return sortKey{text: v.String()}
	}
	if value, ok := reflect.TypeAssert[field.Value](v); ok {
		n, _ := value.Int()
		return sortKey{float64(n), value.String()}
	}
	return sortKey{text: fmt.Sprint(v)}
}
