package api

import (
	"cmp"
	"slices"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/exchange"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// exchangeParam returns the name of an exchange in the path, where the default
// one cannot go by its own.
func (c *call) exchangeParam(part string) string {
	if name := c.param(part); name != "amq.default" {
		return name
	}
	return ""
}

func (c *call) exchange() (*vhost.Exchange, error) {
	if x := c.vhost.Exchange(c.exchangeParam("name")); x != nil {
		return x, nil
	}
	return nil, errNotFound
}

func exchangeDefinition(def vhost.ExchangeDef) model.ExchangeDefinition {
	return model.ExchangeDefinition{
		Name: def.Name, VHost: def.VHost, Type: def.Type, Arguments: def.Arguments,
		Durable: model.Bool(def.Durable), AutoDelete: model.Bool(def.AutoDelete), Internal: model.Bool(def.Internal),
	}
}

func exchangeDef(given model.ExchangeDefinition) vhost.ExchangeDef {
	return vhost.ExchangeDef{
		Name: given.Name, VHost: given.VHost, Type: given.Type, Arguments: given.Arguments,
		Durable: bool(given.Durable), AutoDelete: bool(given.AutoDelete), Internal: bool(given.Internal),
	}
}

// mayRead guards routing keys, which are part of messages.
func (c *call) mayRead(x *vhost.Exchange) bool {
	def := x.Def()
	return c.user.Name == vhost.Operator || c.broker.Users().Allows(c.user.Name, def.VHost, auth.Read, cmp.Or(def.Name, "amq.default"))
}

func (c *call) viewExchange(x *vhost.Exchange, w window) model.Exchange {
	stats := x.Stats()
	if len(stats.Misses) > 0 && !c.mayRead(x) {
		stats.Misses = nil
	}
	view := model.Exchange{
		ExchangeDefinition: exchangeDefinition(x.Def()), Policy: x.Applied().Policy, AlternateExchange: optional(x.Alternate()),
		MessagesDelayed: stats.Delayed, Unroutable: stats.Unroutable,
		UnroutableKeys: mapped(stats.Misses, func(m vhost.Miss) model.UnroutableKey {
			return model.UnroutableKey{RoutingKey: m.Key, At: m.At.UnixMilli()}
		}),
	}
	if !c.flag("disable_stats") {
		r, t := readExchange(&stats), c.history.trend(w, x)
		view.MessageStats = &model.ExchangeStats{
			PublishIn: r[published], PublishInDetails: t.details(published), PublishOut: r[routed], PublishOutDetails: t.details(routed),
		}
	}
	return view
}

func exchangeName(x *vhost.Exchange) string { return x.Def().Name }

func listExchanges(c *call) error {
	exchanges := slices.Concat(mapped(c.vhosts(c.sees), (*vhost.VHost).Exchanges)...)
	return listing[*vhost.Exchange, model.Exchange]{sources: exchanges, name: exchangeName, view: c.viewExchange}.reply(c)
}

func getExchange(c *call) error {
	x, missing := c.exchange()
	w, err := c.window()
	if err = cmp.Or(missing, err); err != nil {
		return err
	}
	return reply(c, c.viewExchange(x, w))
}

func putExchange(c *call) error {
	s, given, err := sessionAndBody[model.ExchangeDefinition](c)
	if err != nil {
		return err
	}
	given.Name, given.Type = c.exchangeParam("name"), cmp.Or(given.Type, exchange.Direct)
	return c.stored(s.DeclareExchange(exchangeDef(given)))
}

func deleteExchange(c *call) error {
	s, err := c.session()
	x, missing := c.exchange()
	if err = cmp.Or(err, missing); err != nil {
		return err
	}
	return c.done(s.DeleteExchange(exchangeName(x), c.flag("if-unused")))
}

func explain(c *call) error {
	s, given, err := sessionAndBody[model.Explain](c)
	if err != nil {
		return err
	}
	start := c.exchangeParam("name")
	hops, err := s.Explain(start, given.RoutingKey, given.Headers)
	if err != nil {
		return err
	}
	queues, exchanges, passing := []string{}, []string{start}, map[string]bool{}
	for _, hop := range hops {
		if passing[hop.From] = true; hop.ToExchange {
			exchanges = append(exchanges, hop.To)
		} else {
			queues = append(queues, hop.To)
		}
	}
	return reply(c, model.Explanation{
		Queues: distinct(queues), Hops: mapped(hops, viewHop),
		DeadEnds: filtered(distinct(exchanges), func(name string) bool { return !passing[name] }),
	})
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

func viewHop(hop vhost.Hop) model.Hop {
	view := model.Hop{Source: hop.From, Destination: hop.To, DestinationType: destinationType(hop.ToExchange)}
	switch {
	case hop.Binding != nil:
		view.Via, view.RoutingKey, view.Arguments = "binding", hop.Binding.Key, hop.Binding.Arguments
	case hop.Alternate:
		view.Via = "alternate"
	default:
		view.Via, view.RoutingKey = "default", hop.To
	}
	return view
}
