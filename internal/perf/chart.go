package perf

import (
	"fmt"
	"html"
	"strings"
	"unicode/utf8"
)

// panel is one metric of a chart, on a scale of its own.
type panel struct {
	title string
	bars  []bar
}

type bar struct {
	target int
	length float64 // from 0 to 1
	text   string
}

// panels leaves out CPU time, which explains the other figures.
func (r *Report) panels() []panel {
	var panels []panel
	for _, result := range r.Results {
		for _, m := range result.Metrics {
			if !strings.HasSuffix(m.Name, brokerCPU) && !strings.HasSuffix(m.Name, generatorCPU) {
				panels = append(panels, r.panel(&result, m))
			}
		}
	}
	return panels
}

func (r *Report) panel(result *Result, m Metric) panel {
	p := panel{title: result.label(m) + ", " + m.Unit}
	if !m.HigherIsBetter {
		p.title += " (less is better)"
	}
	longest := 1e-9
	for _, v := range m.Values {
		longest = max(longest, v.Median)
	}
	for i, target := range r.Targets {
		if text := result.cell(m, target); text != "" {
			p.bars = append(p.bars, bar{i, m.Values[target].Median / longest, text})
		}
	}
	return p
}

func (r *Report) nameWidth() (width int) {
	for _, name := range r.Targets {
		width = max(width, utf8.RuneCountInString(name))
	}
	return width
}

// Chart returns a bar chart for a terminal.
func (r *Report) Chart() string {
	const columns = 48
	tips := []string{"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"}
	var b strings.Builder
	for _, p := range r.panels() {
		fmt.Fprintln(&b, p.title)
		for _, bar := range p.bars {
			eighths := int(bar.length * (8*columns - 1))
			fmt.Fprintf(&b, "  %-*s %s%s %s\n", r.nameWidth(), r.Targets[bar.target], strings.Repeat("█", eighths/8), tips[eighths%8], bar.text)
		}
	}
	return b.String()
}

// SVG returns the bar chart as an image.
func (r *Report) SVG() string {
	const margin, line, longest, figures = 16, 20, 480, 100
	colours := []string{"#0b6e99", "#d9822b", "#3f8f4f", "#8b5fbf", "#c2435c"}
	left, y := 2*margin+8*r.nameWidth(), margin
	var b strings.Builder
	text := func(x int, attributes, s string) {
		fmt.Fprintf(&b, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y+13, attributes, html.EscapeString(s))
	}
	for _, p := range r.panels() {
		text(margin, ` font-weight="bold"`, p.title)
		for _, bar := range p.bars {
			y += line
			colour, width := colours[bar.target%len(colours)], max(1, int(bar.length*longest))
			if r.isRelay(bar.target) {
				colour = "#b4bac1"
			}
			text(left-8, ` text-anchor="end"`, r.Targets[bar.target])
			fmt.Fprintf(&b, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"16\" fill=\"%s\"/>\n", left, y, width, colour)
			text(left+width+6, "", bar.text)
		}
		y += line + line/2
	}
	text(margin, ` fill="#59636e"`, r.caption())
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>warren perf</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, left+longest+figures, y+line+margin, b.String())
}
