package perf

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Table returns the medians side by side, as aligned Markdown. Each ratio is
// the first target's figure over another's.
func (r *Report) Table() string {
	header := slices.Concat([]string{"Workload", "Unit"}, r.Targets)
	for i := 1; i < len(r.Targets); i++ {
		header = append(header, r.Targets[0]+" ÷ "+r.Targets[i])
	}
	rows := [][]string{header}
	var notes strings.Builder
	for _, result := range r.Results {
		metrics := result.Metrics
		if len(metrics) == 0 && len(result.Problems) > 0 {
			metrics = []Metric{{}}
		}
		for _, m := range metrics {
			rows = append(rows, r.row(&result, m))
		}
		for _, p := range result.Problems {
			fmt.Fprintf(&notes, "- %s\n", markdown.Replace(result.Workload+" on "+p.Target+": "+p.Message))
		}
	}
	text := align(rows) + "\n" + r.caption() + "\n"
	if notes.Len() > 0 {
		text += "\n" + notes.String()
	}
	return text
}

func (r *Report) caption() string {
	runs := "One run"
	if r.Runs > 1 {
		runs = fmt.Sprintf("Median of %d runs", r.Runs)
	}
	return fmt.Sprintf("%s; timed workloads measure %g s after %g s of warm-up. Generator on %s.", runs, r.DurationSeconds, r.WarmupSeconds, r.Machine)
}

func (r *Report) row(result *Result, m Metric) []string {
	row := []string{result.label(m), m.Unit}
	for _, target := range r.Targets {
		row = append(row, result.cell(m, target))
	}
	for i := 1; i < len(r.Targets); i++ {
		first, other := m.Values[r.Targets[0]].Median, m.Values[r.Targets[i]].Median
		switch {
		case first == 0 || other == 0:
			row = append(row, "")
		case r.isRelay(i) && m.HigherIsBetter:
			row = append(row, fmt.Sprintf("%.1f%%", 100*first/other))
		case first < other && !m.HigherIsBetter:
			row = append(row, fmt.Sprintf("1/%.1f", other/first))
		default:
			row = append(row, Figure(first/other)+"×")
		}
	}
	return row
}

func (r *Report) isRelay(target int) bool { return r.Relay && target == len(r.Targets)-1 }

func (r *Result) cell(m Metric, target string) string {
	if v, ok := m.Values[target]; ok {
		return Figure(v.Median)
	}
	switch p := r.problem(target); {
	case p == nil:
		return ""
	case p.Unsupported:
		return "unsupported"
	}
	return "FAILED"
}

// Figure writes a number with about three significant digits or as a whole
// number, whose thousands are separated.
func Figure(v float64) string {
	if v > 0 && v < 99.95 {
		return strconv.FormatFloat(v, 'f', min(4, 2-int(math.Floor(math.Log10(v)))), 64)
	}
	return humanize.Comma(int64(math.Round(v)))
}

// markdown keeps names and brokers' messages from being read as markup.
var markdown = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "[", `\[`, "*", `\*`, "`", "\\`", "\n", " ")

// align lays out a table whose first two columns are text and the rest numbers.
func align(rows [][]string) string {
	const textColumns = 2
	widths, rule := make([]int, len(rows[0])), make([]string, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = markdown.Replace(row[i])
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]), 3)
		}
	}
	for i, width := range widths {
		if rule[i] = strings.Repeat("-", width); i < textColumns {
			widths[i] = -width // pads on the right
		} else {
			rule[i] = rule[i][1:] + ":"
		}
	}
	var b strings.Builder
	for _, row := range slices.Insert(rows, 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %*s ", widths[i], cell)
		}
		b.WriteString("|\n")
	}
	return b.String()
}
