package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/server/shovel"
)

type shovelsCmd struct {
	List    shovelsList    `cmd:"" default:"1" aliases:"ls" help:"List shovels with their state (the default)."`
	Set     shovelsSet     `cmd:"" aliases:"add,create" secret:"and only the flags that its help lists" help:"Add or replace a shovel."`
	Pause   shovelsPause   `cmd:"" help:"Stop a shovel until it is resumed."`
	Resume  shovelsResume  `cmd:"" help:"Start a paused shovel."`
	Restart shovelsRestart `cmd:"" help:"Have a shovel connect again."`
	Delete  shovelsDelete  `cmd:"" aliases:"rm,remove,clear" help:"Delete a shovel."`
	inVHost
}

func (*shovelsCmd) Help() string {
	return `An end with no URI is this broker, in the shovel's vhost. Other users of this host can see a
command line, so give a URI with a password in WARREN_SRC_URI or WARREN_DEST_URI.

	warren shovels set drain --src-queue orders --dest-uri amqps://app:secret@far --dest-queue orders
	warren shovels set once --src-queue parked --dest-queue orders --set src-delete-after=queue-length`
}

type shovelsList struct{}

func (shovelsList) Run(ctx context.Context, s *session) error {
	return list(ctx, s, s.all("shovels"), row{"VHOST", "NAME", "STATE", "FROM", "TO", "FORWARDED", "REASON"}, func(v model.Shovel) row {
		from, to := shovelEnd(v.SrcURI, v.SrcQueue, &v.SrcExchange), shovelEnd(v.DestURI, v.DestQueue, v.DestExchange)
		return row{v.VHost, v.Name, v.State, from, to, v.Forwarded, v.Reason}
	})
}

func shovelEnd(uri, queue string, exchange *string) string {
	switch {
	case queue != "":
		return uri + " queue " + queue
	case exchange != nil:
		return uri + " exchange " + cmp.Or(*exchange, "amq.default")
	}
	return uri
}

type shovelName struct {
	Name string `arg:"" help:"The shovel."`
}

func (n shovelName) at(s *session, segments ...string) resource {
	return resource{client.Path(append(segments, s.vhost(), n.Name)...), s.object("shovels", "shovel", n.Name).missing}
}

type shovelsSet struct {
	shovelName
	SrcURI       string  `name:"src-uri" env:"WARREN_SRC_URI" placeholder:"URI" help:"The source's broker."`
	SrcQueue     string  `placeholder:"NAME" help:"The queue to empty."`
	SrcExchange  string  `placeholder:"NAME" help:"Or the exchange to listen to."`
	SrcKey       string  `name:"src-exchange-key" placeholder:"KEY" help:"With this binding key."`
	DestURI      string  `name:"dest-uri" env:"WARREN_DEST_URI" placeholder:"URI" help:"The destination's broker."`
	DestQueue    string  `placeholder:"NAME" help:"The queue to fill."`
	DestExchange *string `placeholder:"NAME" help:"Or the exchange to publish to; with neither, each message's own."`
	DestKey      *string `name:"dest-exchange-key" placeholder:"KEY" help:"With this routing key, and not each message's own."`
	Paused       bool    `help:"Do not start it yet."`
	Keys         pairs   `name:"set" mapsep:"none" placeholder:"KEY=VALUE" help:"Any other key of a shovel's definition."`
}

func (c *shovelsSet) Run(ctx context.Context, s *session) error {
	if c.DestURI == "" && c.SrcURI == "" && c.DestQueue == "" && c.DestExchange == nil && c.DestKey == nil && len(c.Keys) == 0 {
		return errors.New("say where messages go, or they would go round for ever: give --dest-queue, --dest-exchange or --dest-uri")
	}
	here := "amqp:///" + client.Path(s.vhost())
	flags := model.ShovelDefinition{
		SrcURI: model.URIs{cmp.Or(c.SrcURI, here)}, SrcQueue: c.SrcQueue, SrcExchange: c.SrcExchange, SrcExchangeKey: c.SrcKey,
		DestURI: model.URIs{cmp.Or(c.DestURI, here)}, DestQueue: c.DestQueue, DestExchange: c.DestExchange, DestExchangeKey: c.DestKey,
		Paused: model.Bool(c.Paused),
	}
	keys, err := c.Keys.table()
	if err != nil {
		return err
	}
	value, _ := json.Marshal(flags) // the types of package model always encode
	for name, v := range keys.All() {
		if value, err = shovel.Edit(value, string(name), &v); err != nil {
			return err
		}
	}
	return s.put(ctx, c.at(s, "parameters", "shovel"), model.Parameter{Value: value}, "Set the shovel %q. See its state with warren shovels.", c.Name)
}

type shovelsPause struct{ shovelName }

func (c *shovelsPause) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodPut, c.at(s, "warren", "shovels").at("/paused"), nil, "Paused the shovel %q.", c.Name)
}

type shovelsResume struct{ shovelName }

func (c *shovelsResume) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodDelete, c.at(s, "warren", "shovels").at("/paused"), nil, "Resumed the shovel %q.", c.Name)
}

type shovelsRestart struct{ shovelName }

func (c *shovelsRestart) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodDelete, c.at(s, "shovels", "vhost").at("/restart"), nil, "Restarted the shovel %q.", c.Name)
}

type shovelsDelete struct{ shovelName }

func (c *shovelsDelete) Run(ctx context.Context, s *session) error {
	return s.change(ctx, http.MethodDelete, c.at(s, "parameters", "shovel"), nil, "Deleted the shovel %q.", c.Name)
}
