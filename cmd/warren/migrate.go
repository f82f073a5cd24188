package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/cmd/warren/migrate"
)

type migrateCmd struct {
	From             string `group:"Brokers" required:"" placeholder:"URL" help:"The source's management API, as http://USER@HOST:15672."`
	To               string `group:"Brokers" required:"" placeholder:"URL" help:"The target's, likewise. Both users are administrators."`
	FromPasswordFile string `group:"Brokers" placeholder:"FILE" help:"The source's password; without it, the URL's, WARREN_FROM_PASSWORD or a prompt."`
	ToPasswordFile   string `group:"Brokers" placeholder:"FILE" help:"The target's password; without it, the URL's, WARREN_TO_PASSWORD or a prompt."`
	FromAMQP         string `group:"Brokers" name:"from-amqp" placeholder:"URL" help:"The source's amqp[s]://HOST:PORT, if it is not where its API says."`
	ToAMQP           string `group:"Brokers" name:"to-amqp" placeholder:"URL" help:"The same for a target that is RabbitMQ."`
	CA               string `group:"Brokers" name:"ca" env:"WARREN_CA" placeholder:"FILE" help:"PEM certificates to trust, for both."`

	DryRun        bool          `help:"Print the plan, and stop."`
	Yes           bool          `short:"y" help:"Do not ask before emptying the source's queues."`
	Follow        bool          `help:"Keep moving what arrives, until interrupted."`
	VHost         []string      `short:"p" name:"vhost" sep:"none" placeholder:"NAME" help:"Only this vhost, with its users. It may be repeated."`
	Queues        string        `placeholder:"PATTERN" help:"Move only the messages of queues whose names match this regular expression."`
	AllQueues     bool          `help:"Also move the messages that the plan skips because moving may harm them."`
	NoDefinitions bool          `help:"Move messages only, and leave the target's definitions as they are."`
	Patience      time.Duration `default:"1m" help:"How long to wait for a broker that fails, or for room in a queue."`
	format
}

func (*migrateCmd) Help() string {
	return `It prints a plan, asks, copies the definitions, and then moves the messages. That empties
the source's queues; streams are copied. It can be interrupted, and run again.

	warren migrate --from http://admin@rabbit:15672 --to http://admin@warren:15672 --dry-run
	warren migrate --from http://admin@rabbit:15672 --to http://admin@warren:15672 --follow`
}

// requestTimeout leaves room for the import of very many definitions.
const requestTimeout = 5 * time.Minute

func (c *migrateCmd) access(ctx context.Context, stdio console, side, api, passwordFile, amqp string) (a migrate.Access, err error) {
	flag := "--" + side
	if amqp != "" {
		if a.AMQP, err = url.Parse(amqp); err != nil || a.AMQP.Scheme != "amqp" && a.AMQP.Scheme != "amqps" || a.AMQP.Port() == "" ||
			strings.Contains(amqp, "@") {
			return a, fmt.Errorf("%s-amqp must be amqp://HOST:PORT or amqps://HOST:PORT; the user is that of %[1]s", flag)
		}
	}
	t := target{URL: api, PasswordFile: passwordFile, CA: c.CA}
	a.Config, err = t.configBy(ctx, stdio, signInHints{
		user: "write it as http://USER@HOST:15672", fileFlag: flag + "-password-file", variable: "WARREN_" + strings.ToUpper(side) + "_PASSWORD",
	})
	if a.Timeout = requestTimeout; err != nil {
		return a, fmt.Errorf("%s: %w", flag, err)
	}
	return a, nil
}

func (c *migrateCmd) options(ctx context.Context, stdio console) (o migrate.Options, err error) {
	o = migrate.Options{VHosts: c.VHost, AllQueues: c.AllQueues, NoDefinitions: c.NoDefinitions, Follow: c.Follow, Patience: c.Patience}
	if c.From == "" || c.To == "" {
		return o, errors.New("--from and --to cannot be empty")
	}
	if o.Queues, err = regexp.Compile(c.Queues); err != nil {
		return o, fmt.Errorf("--queues: %w", err)
	}
	if o.From, err = c.access(ctx, stdio, "from", c.From, c.FromPasswordFile, c.FromAMQP); err != nil {
		return o, err
	}
	o.To, err = c.access(ctx, stdio, "to", c.To, c.ToPasswordFile, c.ToAMQP)
	return o, err
}

// migrateReport is what --json prints.
type migrateReport struct {
	Plan   migrate.Plan     `json:"plan"`
	Counts []*migrate.Count `json:"counts,omitzero"`
}

func (c *migrateCmd) Run(ctx context.Context, stdio console) error {
	options, err := c.options(ctx, stdio)
	if err != nil {
		return err
	}
	p, meter := c.printer(stdio), newMeter(stdio)
	options.Notice = meter.notice
	m, err := migrate.Prepare(ctx, options)
	if err != nil {
		return orInterrupted(ctx, err)
	}
	defer m.Close()
	if err := printPlan(p, &m.Plan); err != nil {
		return err
	}
	if c.DryRun {
		return p.result(migrateReport{Plan: m.Plan}, "Nothing has been changed.")
	}
	if err := c.confirm(ctx, stdio); err != nil {
		return err
	}
	if err := m.CopyDefinitions(ctx); err != nil {
		return orInterrupted(ctx, err)
	}
	stopMeter := meter.start(ctx, m, c.Follow)
	lost := m.MoveMessages(ctx)
	stopMeter()
	return c.conclude(ctx, p, m, lost)
}

func orInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

func (c *migrateCmd) confirm(ctx context.Context, stdio console) error {
	if c.Yes {
		return nil
	}
	if _, ok := stdio.terminal(); !ok {
		return errors.New("moving empties the source's queues, and there is no terminal to ask: add --yes")
	}
	return stdio.confirm(ctx, "Moving empties the source's queues. Go on?")
}

// conclude prints the counts, and fails unless the plan has been carried out.
func (c *migrateCmd) conclude(ctx context.Context, p printer, m *migrate.Migration, lost error) error {
	counting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	counts := m.Count(counting)
	if err := printCounts(p, migrateReport{m.Plan, counts}); err != nil {
		return err
	}
	const again = "run the same command again to go on"
	failed := slices.DeleteFunc(counts, func(c *migrate.Count) bool { return c.Failure == "" })
	switch {
	case lost != nil:
		return fmt.Errorf("%w: %s", lost, again)
	case ctx.Err() != nil && !c.Follow:
		return fmt.Errorf("%w: %s", errInterrupted, again)
	case len(failed) > 0:
		return fmt.Errorf("%s could not be finished, such as %q: %s", count(len(failed), "queue"), failed[0].Name, failed[0].Failure)
	}
	return nil
}
