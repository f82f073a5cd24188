package api

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// client is a connection as it was described.
type client struct {
	vhost.Connection
	session *vhost.Session
}

// channel is a channel of a client.
type channel struct {
	*vhost.Channel
	of *client
}

type channelKey struct {
	session *vhost.Session
	number  uint16
}

func describe(s *vhost.Session) *client { return &client{s.Client().Describe(), s} }

func (cl *client) name() string { return cl.Name }

func (cl *client) givenName() string {
	name, _ := cl.ClientProperties.Get("connection_name").Text()
	return name
}

func (cl *client) bothNames() string { return cl.Name + "\n" + cl.givenName() }

func (cl *client) peer() model.Peer {
	host, port := hostAndPort(cl.Peer)
	return model.Peer{Name: cl.Name, PeerHost: host, PeerPort: port}
}

func (cl *client) state() string {
	if cl.Blocked {
		return "blocked"
	}
	return "running"
}

func (ch channel) name() string { return fmt.Sprintf("%s (%d)", ch.of.Name, ch.Number) }

func hostAndPort(addr net.Addr) (string, int) {
	host, digits, _ := net.SplitHostPort(addr.String()) // other kinds of address have neither
	port, _ := strconv.Atoi(digits)
	return host, port
}

// clients returns the connections that are wanted and that the path selects, by vhost and name.
func (c *call) clients(wanted func(*vhost.Session) bool) []*client {
	sessions, _ := c.broker.Clients()
	sessions = filtered(sessions, func(s *vhost.Session) bool {
		return c.selects("vhost", s.VHost().Name()) && c.selects("user", s.User()) && wanted(s)
	})
	clients := filtered(mapped(sessions, describe), func(cl *client) bool { return c.selects("connection", cl.Name) })
	slices.SortFunc(clients, func(a, b *client) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name)) })
	return clients
}

// ownOr reports whether a connection is the user's own, or the tag opens those of others.
func (c *call) ownOr(tag string) func(*vhost.Session) bool {
	return func(s *vhost.Session) bool { return s.User() == c.user.Name || c.user.Is(tag) }
}

// clientsFor returns the clients of the path, and fails if it names ones that
// the user may not reach without the tag, or a connection that is not there.
func (c *call) clientsFor(tag string) ([]*client, error) {
	if !c.selects("user", c.user.Name) && !c.user.Is(tag) {
		return nil, needTag(c.user, tag)
	}
	if c.param("connection") == "" {
		return c.clients(c.ownOr(tag)), nil
	}
	named := c.clients(func(*vhost.Session) bool { return true })
	if len(named) == 0 {
		return nil, errNotFound
	} else if !c.ownOr(tag)(named[0].session) {
		return nil, needTag(c.user, tag)
	}
	return named[:1], nil
}

func channelsOf(clients []*client) (channels []channel) {
	for _, cl := range clients {
		for i := range cl.Channels {
			channels = append(channels, channel{&cl.Channels[i], cl})
		}
	}
	return channels
}

func (c *call) viewConnection(cl *client, w window) model.Connection {
	r, t := readConnection(&cl.Connection), c.history.trend(w, cl.session)
	host, port := hostAndPort(cl.Local)
	return model.Connection{
		Peer: cl.peer(), Host: host, Port: port, Node: c.nodeOf(cl), VHost: cl.VHost, User: cl.User,
		Type: "network", State: cl.state(), Protocol: cl.Protocol, AuthMechanism: cl.Mechanism, SSL: cl.TLS,
		ConnectedAt: cl.ConnectedAt.UnixMilli(), Timeout: int(cl.Heartbeat.Seconds()), FrameMax: cl.FrameMax,
		ChannelMax: cl.ChannelMax, Channels: len(cl.Channels), UserProvidedName: cl.givenName(), ClientProperties: cl.ClientProperties,
		RecvOct: r[bytesIn], RecvOctDetails: t.details(bytesIn), SendOct: r[bytesOut], SendOctDetails: t.details(bytesOut),
		MessageStats: t.messageStats(&r),
	}
}

func (c *call) viewChannel(ch channel, w window) model.Channel {
	r, t := readTraffic(ch.Traffic), c.history.trend(w, channelKey{ch.of.session, ch.Number})
	return model.Channel{
		Name: ch.name(), Number: int(ch.Number), Node: c.nodeOf(ch.of), VHost: ch.of.VHost, User: ch.of.User,
		State: ch.of.state(), Connection: ch.of.peer(), Confirm: ch.Confirm, Transactional: ch.Transactional,
		PrefetchCount: ch.Prefetch, GlobalPrefetchCount: ch.GlobalPrefetch, ConsumerCount: len(ch.Consumers),
		MessagesUnacked: ch.Unacked, MessagesUnconfirmed: ch.Unconfirmed, MessagesUncommitted: ch.Uncommitted,
		MessageStats: t.messageStats(&r),
	}
}

func (c *call) viewConsumers(ch channel) []model.Consumer {
	on := model.ConsumerChannel{Peer: ch.of.peer(), Number: int(ch.Number), ConnectionName: ch.of.Name, Node: c.nodeOf(ch.of), User: ch.of.User}
	on.Name = ch.name()
	return mapped(ch.Consumers, func(consumer vhost.ConsumerInfo) model.Consumer {
		view := model.Consumer{
			ConsumerTag: consumer.Tag, Queue: model.QueueName{Name: queueName(consumer.From), VHost: ch.of.VHost}, Channel: on,
			AckRequired: !consumer.NoAck, Exclusive: consumer.Exclusive, Active: consumer.Active(), ActivityStatus: "up",
			PrefetchCount: consumer.Prefetch, ConsumerTimeout: consumer.AckTimeout.Milliseconds(), Arguments: consumer.Arguments,
		}
		if consumer.From.IsReply() { // its name is the secret that lets one reply to it
			view.Queue.Name = vhost.ReplyTo
		}
		if !view.Active {
			view.ActivityStatus = "waiting"
		} else if consumer.From.SingleActive() {
			view.ActivityStatus = "single_active"
		}
		return view
	})
}

// consumers returns those of every user in the vhosts within reach.
func (c *call) consumers() []model.Consumer {
	all := []model.Consumer{}
	for _, ch := range channelsOf(c.clients(func(s *vhost.Session) bool { return c.watches(s.VHost().Name()) })) {
		all = append(all, c.viewConsumers(ch)...)
	}
	return all
}

func listConsumers(c *call) error { return list(c, c.consumers()) }

func listConnections(c *call) error {
	clients, err := c.clientsFor(auth.Monitoring)
	if err != nil {
		return err
	}
	name := (*client).bothNames
	if c.flag("use_regex") { // a pattern may be anchored to the end of the address
		name = (*client).name
	}
	return listing[*client, model.Connection]{sources: clients, name: name, view: c.viewConnection}.reply(c)
}

func getConnection(c *call) error {
	clients, refused := c.clientsFor(auth.Monitoring)
	w, err := c.window()
	if err = cmp.Or(refused, err); err != nil {
		return err
	}
	return reply(c, c.viewConnection(clients[0], w))
}

func closeConnections(c *call) error {
	clients, err := c.clientsFor(auth.Administrator)
	for _, cl := range clients {
		cl.session.Client().Evict(cmp.Or(c.r.Header.Get("X-Reason"), "Closed via management plugin"))
	}
	return c.done(err)
}

func listChannels(c *call) error {
	clients, err := c.clientsFor(auth.Monitoring)
	if err != nil {
		return err
	}
	return listing[channel, model.Channel]{sources: channelsOf(clients), name: channel.name, view: c.viewChannel}.reply(c)
}

func getChannel(c *call) error {
	name := c.param("name")
	number := strings.LastIndex(name, " (")
	if number <= 0 {
		return errNotFound
	}
	c.r.SetPathValue("connection", name[:number])
	clients, refused := c.clientsFor(auth.Monitoring)
	w, err := c.window()
	if err = cmp.Or(refused, err); err != nil {
		return err
	}
	return replyFirst(c, mapped(filtered(channelsOf(clients), func(ch channel) bool { return ch.name() == name }), func(ch channel) model.Channel {
		view := c.viewChannel(ch, w)
		view.ConsumerDetails = c.viewConsumers(ch)
		return view
	}))
}
