package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

func destinationType(toExchange bool) string {
	if toExchange {
		return model.ToExchange
	}
	return model.ToQueue
}

func bindingDefinition(def vhost.BindingDef) model.Binding {
	return model.Binding{
		Source: def.Source, VHost: def.VHost, Destination: def.Destination, DestinationType: destinationType(def.ToExchange),
		RoutingKey: def.Key, Arguments: def.Arguments,
	}
}

func viewBinding(def vhost.BindingDef) model.Binding {
	view := bindingDefinition(def)
	view.PropertiesKey = propertiesKey(def)
	return view
}

// propertiesKey tells apart the bindings between the same two ends.
func propertiesKey(def vhost.BindingDef) string {
	key := strings.ReplaceAll(url.QueryEscape(def.Key), "~", "%7E")
	if key == "." || key == ".." { // a path would lose these
		key = strings.Repeat("%2E", len(key))
	}
	if hash := argumentsHash(def); hash != "" || key == "" {
		return key + "~" + hash
	}
	return key
}

func argumentsHash(def vhost.BindingDef) string {
	if len(def.Arguments) == 0 {
		return ""
	}
	sum := sha256.Sum256(def.Arguments.Canonical())
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

func defaultBinding(q *vhost.Queue) vhost.BindingDef {
	def := q.Def()
	return vhost.BindingDef{VHost: def.VHost, Destination: def.Name, Key: def.Name}
}

func bindingsFrom(v *vhost.VHost, x *vhost.Exchange) []vhost.BindingDef {
	if exchangeName(x) == "" {
		return mapped(v.Queues(), defaultBinding)
	}
	return x.Outgoing()
}

func bindingsTo(q *vhost.Queue) []vhost.BindingDef {
	return append([]vhost.BindingDef{defaultBinding(q)}, q.Bindings()...)
}

func (c *call) replyBindings(defs []vhost.BindingDef) error {
	return listing[vhost.BindingDef, model.Binding]{
		sources: defs,
		name:    func(def vhost.BindingDef) string { return def.Destination },
		view:    func(def vhost.BindingDef, _ window) model.Binding { return viewBinding(def) },
	}.reply(c)
}

func listBindings(c *call) error {
	var bySource [][]vhost.BindingDef
	for _, v := range c.vhosts(c.sees) {
		for _, x := range v.Exchanges() {
			bySource = append(bySource, bindingsFrom(v, x))
		}
	}
	return c.replyBindings(slices.Concat(bySource...))
}

func listBindingsFrom(c *call) error {
	x, err := c.exchange()
	if err != nil {
		return err
	}
	return c.replyBindings(bindingsFrom(c.vhost, x))
}

func listBindingsTo(c *call) error {
	x, err := c.exchange()
	if err != nil {
		return err
	}
	return c.replyBindings(x.Incoming())
}

func listQueueBindings(c *call) error {
	q := c.vhost.Queue(c.param("name"))
	if q == nil {
		return errNotFound
	}
	return c.replyBindings(bindingsTo(q))
}

// ends returns a binding between the two ends that the path names.
func (c *call) ends() (vhost.BindingDef, error) {
	def := vhost.BindingDef{Source: c.exchangeParam("source"), Destination: c.param("destination")}
	switch c.param("kind") {
	case "q":
	case "e":
		def.ToExchange, def.Destination = true, c.exchangeParam("destination")
	default:
		return def, errNotFound
	}
	return def, nil
}

func (c *call) bindingsBetween() ([]vhost.BindingDef, error) {
	ends, err := c.ends()
	var defs []vhost.BindingDef
	if x := c.vhost.Exchange(ends.Destination); x != nil && ends.ToExchange {
		defs = x.Incoming()
	} else if q := c.vhost.Queue(ends.Destination); q != nil && !ends.ToExchange {
		defs = bindingsTo(q)
	}
	return filtered(defs, func(def vhost.BindingDef) bool { return def.Source == ends.Source }), err
}

// binding finds the binding of the path, however its routing key is escaped.
func (c *call) binding() (vhost.BindingDef, error) {
	defs, err := c.bindingsBetween()
	escaped, hash, _ := strings.Cut(c.param("key"), "~")
	key, badKey := url.QueryUnescape(escaped)
	at := slices.IndexFunc(defs, func(def vhost.BindingDef) bool { return def.Key == key && argumentsHash(def) == hash })
	if err != nil || badKey != nil || at < 0 {
		return vhost.BindingDef{}, errNotFound
	}
	return defs[at], nil
}

func listBindingsBetween(c *call) error {
	defs, err := c.bindingsBetween()
	if err != nil {
		return err
	}
	return c.replyBindings(defs)
}

func getBinding(c *call) error {
	def, err := c.binding()
	if err != nil {
		return err
	}
	return reply(c, viewBinding(def))
}

func postBinding(c *call) error {
	s, given, err := sessionAndBody[model.Binding](c)
	def, missing := c.ends()
	if err = cmp.Or(err, missing); err != nil {
		return err
	}
	def.Key, def.Arguments = given.RoutingKey, given.Arguments
	if err = s.Bind(def); err == nil {
		c.w.Header().Set("Location", segment(def.Destination)+"/"+segment(propertiesKey(def)))
	}
	return c.stored(true, err)
}

// segment escapes a name so that it reads the same as a path and as a form value.
func segment(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

func deleteBinding(c *call) error {
	s, err := c.session()
	def, missing := c.binding()
	if err = cmp.Or(err, missing); err != nil {
		return err
	}
	return c.done(s.Unbind(def))
}
