package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/perf"
)

type perfCmd struct {
	URLs     []string       `arg:"" optional:"" name:"url" sep:"none" default:"amqp://localhost" help:"Brokers to measure, each URL or NAME=URL. Ratios compare the first with the others."`
	Workload []string       `short:"w" placeholder:"NAME" help:"Workloads or groups to run. The default is core, or one made of the load flags."`
	List     bool           `help:"List the workloads and their groups."`
	Runs     int            `default:"3" help:"Runs of each workload on each broker; the median is shown."`
	Duration time.Duration  `short:"d" default:"3s" help:"Time measured in each run."`
	Warmup   time.Duration  `default:"1s" help:"Time under load before measuring."`
	Patience time.Duration  `default:"15s" help:"Time without progress after which missing messages count as lost."`
	Relay    bool           `help:"Also measure a plain TCP relay in this process, as the ceiling."`
	PID      map[string]int `name:"pid" placeholder:"NAME=PID" help:"Process of a local broker, to measure its CPU time and memory (Linux)."`
	CA       string         `name:"ca" type:"existingfile" placeholder:"FILE" help:"PEM certificates to trust for amqps URLs."`
	JSON     bool           `name:"json" help:"Print JSON, with the figure of every run."`
	SVG      string         `name:"svg" type:"path" placeholder:"FILE" help:"Write the chart to a file."`

	Load loadFlags `embed:"" group:"Load flags, which change the chosen workloads"`
}

// loadFlags are nil unless given.
type loadFlags struct {
	Size       *int              `placeholder:"BYTES" help:"Body size, at least 16."`
	Producers  *int              `placeholder:"N" help:"Publishing connections."`
	Consumers  *int              `placeholder:"N" help:"Consuming connections."`
	Channels   *int              `placeholder:"N" help:"Channels on each connection."`
	Queues     *int              `placeholder:"N" help:"Queues, which producers address in turn."`
	QueueType  *string           `placeholder:"TYPE" help:"The x-queue-type, such as classic or quorum."`
	QueueArg   map[string]string `placeholder:"NAME=VALUE" mapsep:"none" help:"A queue argument; JSON, or else text."`
	Exchange   *string           `enum:"direct,fanout,topic,headers,x-consistent-hash,x-delayed-message" placeholder:"TYPE" help:"Publish through an exchange: ${enum}."`
	Headers    *int              `placeholder:"N" help:"Headers on each message."`
	Persistent *bool             `negatable:"" help:"Publish persistent messages."`
	Confirm    *int              `placeholder:"N" help:"Unconfirmed messages for each producer; 0 for no confirms."`
	Tx         *int              `placeholder:"N" help:"Messages in a transaction; 0 for none."`
	Rate       *int              `placeholder:"N" help:"Messages a second from all producers; also measures latency."`
	InFlight   *int              `placeholder:"N" help:"Messages sent and not yet received at which producers pause (50,000, or 64 MiB of bodies)."`
	Unbatched  *bool             `negatable:"" help:"Write each message and each ack on its own."`
	Prefetch   *int              `placeholder:"N" help:"Unacked messages for each consumer; 0 for no limit."`
	AutoAck    *bool             `negatable:"" help:"Consume without acks."`
	Get        *bool             `negatable:"" help:"Poll with basic.get."`
	Count      *int              `placeholder:"N" help:"Size of the workloads backlog, connections and declares."`
}

func (c *perfCmd) Run(ctx context.Context) error {
	if c.List {
		return listWorkloads()
	}
	plan := perf.Plan{Relay: c.Relay, Runs: c.Runs, Warmup: c.Warmup, Duration: c.Duration, Patience: c.Patience}
	var err error
	if plan.Targets, err = c.targets(); err != nil {
		return err
	}
	if plan.Workloads, err = c.workloads(); err != nil {
		return err
	}
	const clearLine = "\r\x1b[K"
	if isTerminal(os.Stderr) {
		plan.Progress = func(s perf.Status) {
			fmt.Fprintf(os.Stderr, clearLine+"%s on %s, run %d of %d: %s/s", s.Workload, s.Target, s.Run, c.Runs, perf.Figure(s.Rate))
		}
	}
	report, err := perf.Run(ctx, plan)
	if plan.Progress != nil {
		fmt.Fprint(os.Stderr, clearLine)
	}
	if report == nil {
		return err
	}
	return errors.Join(err, c.print(report))
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func listWorkloads() error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "WORKLOAD\tGROUPS\tLOAD")
	for _, w := range perf.Catalog() {
		fmt.Fprintf(out, "%s\t%s\t%s\n", w.Name, strings.Join(w.Groups, ","), w.About)
	}
	return out.Flush()
}

func (c *perfCmd) targets() ([]perf.Target, error) {
	roots, err := readRoots(c.CA)
	if err != nil {
		return nil, err
	}
	var targets []perf.Target
	for i, url := range c.URLs {
		t, err := perf.ParseTarget(url)
		if err != nil {
			return nil, fmt.Errorf("URL %d: %w", i+1, err)
		}
		t.PID, t.Roots = c.PID[t.Name], roots
		targets = append(targets, t)
	}
	for name := range c.PID {
		if !slices.ContainsFunc(targets, func(t perf.Target) bool { return t.Name == name }) {
			return nil, errors.New("--pid names no broker; give the broker as NAME=URL and its process as --pid NAME=PID")
		}
	}
	return targets, nil
}

func (c *perfCmd) workloads() ([]perf.Workload, error) {
	if len(c.Workload) == 0 {
		custom := perf.Custom()
		if changed, err := c.Load.apply(&custom); changed || err != nil {
			return []perf.Workload{custom}, err
		}
		return perf.Select([]string{"core"})
	}
	workloads, err := perf.Select(c.Workload)
	if err != nil {
		return nil, err
	}
	for i := range workloads {
		if changed, err := c.Load.apply(&workloads[i]); err != nil {
			return nil, err
		} else if changed {
			workloads[i].Name += " (changed)"
			workloads[i].About += "; changed by flags"
		}
	}
	return workloads, nil
}

// apply changes w, and reports whether any flag was given.
func (f *loadFlags) apply(w *perf.Workload) (bool, error) {
	for _, name := range slices.Sorted(maps.Keys(f.QueueArg)) {
		if len(name) > field.MaxName {
			return false, fmt.Errorf("the name of a queue argument has at most %d bytes", field.MaxName)
		}
		var value field.Value
		if json.Unmarshal([]byte(f.QueueArg[name]), &value) != nil {
			value = field.String(f.QueueArg[name])
		}
		w.QueueArgs = w.QueueArgs.With(name, value)
	}
	return slices.Contains([]bool{
		len(f.QueueArg) > 0,
		override(&w.Size, f.Size), override(&w.Producers, f.Producers), override(&w.Consumers, f.Consumers),
		override(&w.Channels, f.Channels), override(&w.Queues, f.Queues), override(&w.QueueType, f.QueueType),
		override(&w.Exchange, f.Exchange), override(&w.Headers, f.Headers), override(&w.Persistent, f.Persistent),
		override(&w.Confirm, f.Confirm), override(&w.Tx, f.Tx), override(&w.Rate, f.Rate),
		override(&w.InFlight, f.InFlight), override(&w.Unbatched, f.Unbatched), override(&w.Prefetch, f.Prefetch),
		override(&w.AutoAck, f.AutoAck), override(&w.Get, f.Get), override(&w.Count, f.Count),
	}, true), nil
}

func override[T any](setting, flag *T) (given bool) {
	if flag != nil {
		*setting = *flag
	}
	return flag != nil
}

func (c *perfCmd) print(report *perf.Report) (err error) {
	switch {
	case c.JSON:
		err = writeJSON(os.Stdout, report)
	case len(report.Targets) > 1 && isTerminal(os.Stdout):
		_, err = fmt.Print(report.Chart(), "\n", report.Table())
	default:
		_, err = fmt.Print(report.Table())
	}
	if c.SVG != "" {
		err = errors.Join(err, os.WriteFile(c.SVG, []byte(report.SVG()), 0o644))
	}
	return err
}
