package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/warren/warren/cmd/warren/migrate"
)

func printPlan(p printer, plan *migrate.Plan) error {
	var amounts []string
	for _, a := range plan.Definitions {
		amounts = append(amounts, fmt.Sprint(a.Kind, " ", a.Count))
	}
	var moved, skipped []row
	var total int64
	for _, q := range plan.Queues {
		if q.Skipped != "" {
			skipped = append(skipped, row{q.VHost, q.Name, q.Ready, q.Skipped})
		} else if total += q.Ready; q.Ready > 0 || q.IsStream() {
			moved = append(moved, row{q.VHost, q.Name, q.Type, q.Ready})
		}
	}
	staying := "Messages that stay at the source:"
	if slices.ContainsFunc(plan.Queues, func(q *migrate.Queue) bool { return q.Optional }) {
		staying = "Messages that stay at the source (see --all-queues):"
	}
	return errors.Join(
		p.say("From %s to %s.", plan.From, plan.To), p.say(""),
		p.say("Definitions to copy: %s.", cmp.Or(strings.Join(amounts, ", "), "none")), p.say(""),
		p.say("Messages to move: %d. Queues are emptied, and streams copied.", total),
		p.section("", row{"VHOST", "QUEUE", "TYPE", "MESSAGES"}, moved),
		p.section(staying, row{"VHOST", "QUEUE", "MESSAGES", "WHY"}, skipped),
		p.points("The target lacks:", plan.Lacks), p.points("Notes:", plan.Notes), p.say(""),
	)
}

// section prints a table, unless it is empty.
func (p printer) section(title string, header row, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	return errors.Join(p.title(title), p.columns(append([]row{header}, rows...)...))
}

func (p printer) title(text string) error {
	if text == "" {
		return nil
	}
	return errors.Join(p.say(""), p.say("%s", text))
}

// points prints a list, unless it is empty.
func (p printer) points(title string, points []string) (err error) {
	if len(points) > 0 {
		err = p.title(title)
	}
	for _, point := range points {
		err = errors.Join(err, p.say("- %s", point))
	}
	return err
}

func printCounts(p printer, report migrateReport) error {
	var rows []row
	var moved, left int64
	complete := true
	for _, c := range report.Counts {
		atSource := *cmp.Or(c.AtSource, new(int64))
		if moved += c.Moved; !c.IsStream() {
			left, complete = left+atSource, complete && c.AtSource != nil
		}
		if c.Moved > 0 || atSource > 0 || c.Failure != "" || c.Consumers > 0 || *cmp.Or(c.AtTarget, new(int64)) > 0 {
			rows = append(rows, row{c.VHost, c.Name, c.Moved, known(c.AtSource), known(c.AtTarget), remark(c)})
		}
	}
	rest := fmt.Sprintf("The source's queues have %d left.", left)
	if !complete {
		rest = "Some of the source's queues could not be counted."
	}
	return errors.Join(
		p.section("", row{"VHOST", "QUEUE", "MOVED", "AT SOURCE", "AT TARGET", "REMARK"}, rows),
		p.result(report, "Moved %s. %s", count(moved, "message"), rest),
	)
}

func known(n *int64) any {
	if n == nil {
		return "?"
	}
	return *n
}

func remark(c *migrate.Count) string {
	switch {
	case c.Failure != "":
		return c.Failure
	case c.Skipped != "":
		return "skipped: " + c.Skipped
	case c.IsStream():
		return "a stream, which is copied"
	case c.Consumers > 0:
		return count(c.Consumers, "consumer") + " at the source may hold more"
	}
	return ""
}

// meter shows progress on the standard error: in one line on a terminal, and otherwise now and then.
type meter struct {
	out     io.Writer
	inPlace bool

	mu     sync.Mutex // guards out, and the fields below
	shown  string
	latest string // notice
}

func newMeter(stdio console) *meter {
	f, ok := stdio.err.(*os.File)
	return &meter{out: stdio.err, inPlace: ok && term.IsTerminal(int(f.Fd()))}
}

// notice prints a line, unless it is the same again: every queue may meet one setback.
func (m *meter) notice(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if text != m.latest {
		m.erase()
		m.latest = text
		fmt.Fprintln(m.out, harmless(text))
	}
}

func (m *meter) erase() {
	if m.inPlace && m.shown != "" {
		fmt.Fprint(m.out, "\r", strings.Repeat(" ", len(m.shown)), "\r")
		m.shown = ""
	}
}

func (m *meter) show(line string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if line == m.shown {
		return
	}
	m.erase()
	if m.shown, m.latest = line, ""; m.inPlace {
		fmt.Fprint(m.out, line)
	} else if line != "" {
		fmt.Fprintln(m.out, line)
	}
}

// start shows progress until stop is called.
func (m *meter) start(ctx context.Context, migration *migrate.Migration, follow bool) (stop func()) {
	interval := 2 * time.Second
	if m.inPlace {
		interval = 200 * time.Millisecond
	}
	if follow {
		m.notice("Following the source. Stop with Ctrl-C once the applications are switched over.")
	}
	forget := context.AfterFunc(ctx, func() { m.notice("Stopping, once the messages in flight are safe.") })
	ticker, done := time.NewTicker(interval), make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for {
			select {
			case <-ticker.C:
				moved, planned := migration.Progress()
				m.show(fmt.Sprintf("Moved %d of %d.", moved, max(moved, planned)))
			case <-done:
				return
			}
		}
	})
	return func() {
		forget()
		ticker.Stop()
		close(done)
		showing.Wait()
		m.show("")
	}
}
