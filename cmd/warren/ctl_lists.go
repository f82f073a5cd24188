package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ctlColumns are the columns that a list was asked for.
type ctlColumns struct {
	Columns []string `arg:"" optional:"" help:"The columns to print."`
}

// choose settles the columns, which commas may separate too.
func (c *ctlColumns) choose(usual, others string) error {
	if c.Columns = words(c.Columns...); len(c.Columns) == 0 {
		c.Columns = words(usual)
	}
	known := words(usual, others)
	for _, column := range c.Columns {
		if !slices.Contains(known, column) {
			return fmt.Errorf("there is no column %q, only %s", column, strings.Join(known, ", "))
		}
	}
	return nil
}

type ctlQueues struct {
	ctlColumns
	Online bool `hidden:""`
	Local  bool `hidden:""`
}

func (c *ctlQueues) Validate() error {
	return c.choose("name messages", "messages_ready messages_unacknowledged message_bytes message_bytes_ready consumers memory "+
		"durable auto_delete exclusive arguments policy operator_policy effective_policy_definition type state")
}

func (c *ctlQueues) Run(ctx context.Context, s ctlSession) error {
	// Scripts skip these lines by their number.
	s.inform("Timeout: %.1f seconds ...", s.config.Timeout.Seconds())
	s.inform("Listing queues for vhost %s ...", s.vhost())
	return s.list(ctx, s.all("queues"), c.Columns...)
}

type ctlExchanges struct{ ctlColumns }

func (c *ctlExchanges) Validate() error {
	return c.choose("name type", "durable auto_delete internal arguments policy")
}

func (c *ctlExchanges) Run(ctx context.Context, s ctlSession) error {
	s.inform("Listing exchanges for vhost %s ...", s.vhost())
	return s.list(ctx, s.all("exchanges"), c.Columns...)
}

type ctlVHosts struct{ ctlColumns }

func (c *ctlVHosts) Validate() error {
	return c.choose("name", "description tags default_queue_type tracing")
}

func (c *ctlVHosts) Run(ctx context.Context, s ctlSession) error {
	s.inform("Listing vhosts ...")
	return s.list(ctx, plain("vhosts"), c.Columns...)
}

type ctlUsers struct{}

func (ctlUsers) Run(ctx context.Context, s ctlSession) error {
	s.inform("Listing users ...")
	items, err := s.items(ctx, plain("users"))
	if err != nil {
		return err
	}
	for _, user := range items {
		user["user"] = user["name"]
	}
	return s.table(items, "user", "tags")
}

type ctlPermissions struct{}

func (ctlPermissions) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Listing permissions for vhost "%s" ...`, s.vhost())
	return s.list(ctx, named("vhost", s.vhost()).at("/permissions"), "user", "configure", "write", "read")
}

type ctlPolicies struct{}

func (ctlPolicies) Run(ctx context.Context, s ctlSession) error {
	s.inform(`Listing policies for vhost "%s" ...`, s.vhost())
	items, err := s.items(ctx, s.all("policies"))
	if err != nil {
		return err
	}
	for _, policy := range items {
		policy["definition"], _ = json.Marshal(string(policy["definition"])) // as JSON text, in either format
	}
	return s.table(items, "vhost", "name", "pattern", "apply-to", "definition", "priority")
}

// item is an object of the API, whose fields the user picks by name.
type item map[string]json.RawMessage

func (s ctlSession) items(ctx context.Context, r resource) (items []item, err error) {
	err = s.get(ctx, r, &items)
	return items, err
}

func (s ctlSession) list(ctx context.Context, r resource, columns ...string) error {
	items, err := s.items(ctx, r)
	if err != nil {
		return err
	}
	return s.table(items, columns...)
}

// table prints tab-separated rows, with no header over none, or JSON with a row on each line.
func (s ctlSession) table(items []item, columns ...string) error {
	var lines []string
	if !s.stdout.asJSON && len(items) > 0 && s.flags.TableHeaders && !s.flags.Silent {
		lines = append(lines, strings.Join(columns, "\t")+"\n")
	}
	for _, it := range items {
		cells := make([]string, len(columns))
		for i, column := range columns {
			value := it[column]
			if value == nil || string(value) == "null" {
				value = json.RawMessage(`""`)
			}
			if cells[i] = harmless(ctlCell(value)); s.stdout.asJSON {
				cells[i] = fmt.Sprintf("%q:%s", column, value)
			}
		}
		if s.stdout.asJSON {
			lines = append(lines, "{"+strings.Join(cells, ",")+"}\n")
		} else {
			lines = append(lines, strings.Join(cells, "\t")+"\n")
		}
	}
	text := strings.Join(lines, "")
	if s.stdout.asJSON {
		text = "[\n" + strings.Join(lines, ",") + "]\n"
	}
	_, err := fmt.Fprint(s.stdout.out, text)
	return err
}

// ctlCell writes text bare, tags as [a, b] and arguments as [{"name",value}].
func ctlCell(value json.RawMessage) string {
	var (
		text      string
		parts     []string
		arguments item
	)
	switch {
	case json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &arguments) == nil:
		for _, name := range slices.Sorted(maps.Keys(arguments)) {
			parts = append(parts, fmt.Sprintf("{%q,%s}", name, arguments[name]))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case json.Unmarshal(value, &parts) == nil:
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return string(value)
}
