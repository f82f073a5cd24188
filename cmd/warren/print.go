package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

type format struct {
	JSON bool `name:"json" help:"Print JSON, for scripts."`
}

func (f format) printer(stdio console) printer { return printer{stdio, f.JSON} }

// printer writes for people, or JSON. All that people read passes through [harmless].
type printer struct {
	console
	asJSON bool
}

// harmless escapes what a terminal would act on or would not show.
func harmless(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// say prints a line for people. Scripts have the exit code.
func (p printer) say(format string, args ...any) error {
	if p.asJSON {
		return nil
	}
	_, err := fmt.Fprintln(p.out, harmless(fmt.Sprintf(format, args...)))
	return err
}

// result prints value as JSON, or else a line.
func (p printer) result(value any, format string, args ...any) error {
	if p.asJSON {
		return writeJSON(p.out, value)
	}
	return p.say(format, args...)
}

func writeJSON(w io.Writer, value any) error {
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	out.SetIndent("", "  ")
	return out.Encode(value)
}

type row []any

// columns aligns rows for people.
func (p printer) columns(rows ...row) error {
	if p.asJSON {
		return nil
	}
	buffered := bufio.NewWriter(p.out) // or each cell would be a system call
	out := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			if texts[i] = harmless(fmt.Sprint(cell)); texts[i] == "" {
				texts[i] = "-"
			}
		}
		fmt.Fprintln(out, strings.Join(texts, "\t"))
	}
	return cmp.Or(out.Flush(), buffered.Flush())
}

// table prints a row for each item, under a header.
func table[T any](p printer, items []T, header row, cells func(T) row) error {
	rows := []row{header}
	for _, item := range items {
		rows = append(rows, cells(item))
	}
	return p.columns(rows...)
}

// inline shows a value as JSON on one line, or as nothing if it is empty.
func inline(value any) string {
	var b strings.Builder
	out := json.NewEncoder(&b)
	out.SetEscapeHTML(false)
	if err := out.Encode(value); err != nil {
		return err.Error()
	}
	if text := strings.TrimSpace(b.String()); text != "{}" && text != "null" {
		return text
	}
	return ""
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func age(milliseconds int64) time.Duration {
	return (time.Duration(milliseconds) * time.Millisecond).Round(time.Second)
}

func since(unixMilli int64) time.Duration { return age(time.Now().UnixMilli() - unixMilli) }
