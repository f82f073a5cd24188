package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/server/api/model"
)

type streamsCmd struct {
	List    streamsList    `cmd:"" default:"1" aliases:"ls" help:"List streams (the default)."`
	Show    streamsShow    `cmd:"" help:"Show a stream with its partitions and groups."`
	Declare streamsDeclare `cmd:"" aliases:"add,create" help:"Declare a stream, as a Kafka client creates a topic."`
	Delete  streamsDelete  `cmd:"" aliases:"rm,remove" help:"Delete a stream with all its partitions."`
	inVHost
}

func (*streamsCmd) Help() string {
	return `Each partition is a queue, which warren peek reads.

	warren streams declare positions --partitions 12 --max-age 72h
	warren streams show positions
	warren peek positions-3 --since 10m`
}

func (s *session) stream(name string) resource {
	return s.object("streams", "stream", name).beyondRabbitMQ()
}

// adviseQueue says what to give in place of a missing queue that is a stream of several.
func (s *session) adviseQueue(ctx context.Context, name string, missing error) error {
	var partitions []model.Partition
	if s.get(ctx, s.stream(name).at("/partitions"), &partitions) != nil || len(partitions) == 0 {
		return missing
	}
	return fmt.Errorf("the stream %q has partitions: name one, such as %q; warren streams show lists them", name, partitions[0].Queue)
}

func keeps(r model.Retention) string {
	var limits []string
	if r.MaxAgeMS >= 0 {
		limits = append(limits, span(r.MaxAgeMS))
	}
	if r.MaxBytes >= 0 {
		limits = append(limits, size(r.MaxBytes)+" a partition")
	}
	if r.Compact {
		limits = append(limits, "the last of each key")
	}
	if limits == nil {
		return "everything"
	}
	return strings.Join(limits, ", ")
}

func span(milliseconds int64) string {
	const day = 24 * 60 * 60 * 1000
	if milliseconds >= day && (milliseconds%day == 0 || milliseconds > 365*day) {
		return count(milliseconds/day, "day")
	}
	return (time.Duration(milliseconds) * time.Millisecond).String()
}

type streamsList struct{}

func (streamsList) Run(ctx context.Context, s *session) error {
	return list(ctx, s, s.all("streams").beyondRabbitMQ(), row{"VHOST", "NAME", "PARTITIONS", "MESSAGES", "SIZE", "KEEPS"}, func(v model.Stream) row {
		return row{v.VHost, v.Name, v.Partitions, v.Messages, size(v.Bytes), keeps(v.Retention)}
	})
}

type streamName struct {
	Name string `arg:"" help:"The stream."`
}

type streamsShow struct{ streamName }

func (c *streamsShow) Run(ctx context.Context, s *session) error {
	var all struct {
		Stream     model.Stream      `json:"stream"`
		Partitions []model.Partition `json:"partitions"`
		Groups     []model.Group     `json:"groups"`
	}
	r, v := s.stream(c.Name), &all.Stream
	if err := inTurn(
		func() error { return s.get(ctx, r, v) },
		func() error { return s.get(ctx, r.at("/partitions"), &all.Partitions) },
		func() error { return s.get(ctx, r.at("/groups"), &all.Groups) },
	); err != nil {
		return err
	} else if s.asJSON {
		return writeJSON(s.out, all)
	}
	rows := []row{
		{"Stream", fmt.Sprintf("%s in vhost %s", v.Name, v.VHost)},
		{"Holds", count(v.Messages, "message") + ", " + size(v.Bytes)},
		{"Keeps", keeps(v.Retention)},
	}
	for _, g := range all.Groups {
		rows = append(rows, row{"Group", fmt.Sprintf("%s: %s, lag %d", g.Name, count(g.Members, "member"), g.Lag)})
	}
	if err := s.columns(append(rows, row{})...); err != nil {
		return err
	}
	return table(s.printer, all.Partitions, row{"PARTITION", "QUEUE", "FIRST", "NEXT", "MESSAGES", "SIZE"}, func(p model.Partition) row {
		return row{p.Partition, p.Queue, p.FirstOffset, p.NextOffset, p.Messages, size(p.Bytes)}
	})
}

// inTurn stops at the first step that fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

type streamsDeclare struct {
	streamName
	Partitions int64             `default:"1" help:"How many partitions it has."`
	MaxAge     *period           `placeholder:"DURATION" help:"How long it keeps messages, such as 12h or 30d; 0 for ever. A week by default."`
	MaxBytes   *byteCount        `placeholder:"SIZE" help:"How much each partition keeps, such as 2GiB."`
	Compact    bool              `help:"Keep the last message of each key, whatever its age."`
	Config     map[string]string `placeholder:"NAME=VALUE" mapsep:"none" help:"A topic config, by Kafka's name."`
}

func (c *streamsDeclare) Validate() error {
	switch {
	case c.MaxAge != nil && *c.MaxAge != 0 && time.Duration(*c.MaxAge) < time.Millisecond:
		return errors.New("--max-age must be 1ms or more, or 0 for ever")
	case c.Compact && (c.MaxAge != nil || c.MaxBytes != nil):
		return errors.New("--compact has no limit of age or size: for both, give --config cleanup.policy=compact,delete in its place")
	}
	return nil
}

func (c *streamsDeclare) configs() map[string]string {
	configs := map[string]string{}
	maps.Copy(configs, c.Config)
	if c.MaxAge != nil && *c.MaxAge == 0 {
		configs["retention.ms"] = "-1"
	} else if c.MaxAge != nil {
		configs["retention.ms"] = strconv.FormatInt(time.Duration(*c.MaxAge).Milliseconds(), 10)
	}
	if c.MaxBytes != nil {
		configs["retention.bytes"] = strconv.FormatInt(int64(*c.MaxBytes), 10)
	}
	if c.Compact {
		configs["cleanup.policy"] = "compact"
	}
	return configs
}

func (c *streamsDeclare) Run(ctx context.Context, s *session) error {
	r, body := s.stream(c.Name), model.NewStream{Partitions: new(model.Int(c.Partitions)), Configs: c.configs()}
	if err := s.call(ctx, http.MethodPut, resource{r.path, named("vhost", s.vhost()).missing}, body, nil); err != nil {
		return err
	}
	return show(ctx, s, r, func(v model.Stream) error {
		return s.say("Declared the stream %q, with %s. It keeps %s.", v.Name, count(v.Partitions, "partition"), keeps(v.Retention))
	})
}

type streamsDelete struct {
	streamName
	Force bool `short:"f" help:"Delete it even if it has messages."`
}

func (c *streamsDelete) Run(ctx context.Context, s *session) error {
	var v model.Stream
	if err := s.get(ctx, s.stream(c.Name), &v); err != nil {
		return err
	} else if v.Messages > 0 && !c.Force {
		return errHolds("stream", c.Name, v.Messages)
	}
	return s.change(ctx, http.MethodDelete, s.stream(c.Name), nil, "Deleted the stream %q.", c.Name)
}
