package perf

import (
	"encoding/xml"
	"errors"
	"strings"
	"testing"
)

func exampleReport() *Report {
	rate, p99 := Measure{Unit: "msg/s", HigherIsBetter: true}, Measure{Name: "p99", Unit: "µs"}
	small, retry := Result{Workload: "small"}, Result{Workload: "retry"}
	for _, v := range []float64{9e6, 1e6, 2e6} {
		small.add("a", []sample{{rate, v}, {p99, 50}})
	}
	small.add("b|<c", []sample{{rate, 1e5}, {p99, 250}})
	small.add(RelayName, []sample{{rate, 8e6}})
	retry.add("a", []sample{{rate, 1}})
	retry.fail("a", errors.New("lost"))
	retry.fail("b|<c", errUnsupported)
	return &Report{
		Machine: "a laptop", Runs: 3, WarmupSeconds: 1, DurationSeconds: 2,
		Targets: []string{"a", "b|<c", RelayName}, Relay: true, Results: []Result{small, retry},
	}
}

func TestTable(t *testing.T) {
	const want = `| Workload  | Unit  |         a |      b\|\<c |     relay | a ÷ b\|\<c | a ÷ relay |
| --------- | ----- | --------: | ----------: | --------: | ---------: | --------: |
| small     | msg/s | 2,000,000 |     100,000 | 8,000,000 |      20.0× |     25.0% |
| small p99 | µs    |      50.0 |         250 |           |      1/5.0 |           |
| retry     |       |    FAILED | unsupported |           |            |           |

Median of 3 runs; timed workloads measure 2 s after 1 s of warm-up. Generator on a laptop.

- retry on a: lost
- retry on b\|\<c: unsupported
`
	if got := exampleReport().Table(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestUnsupportedIsNoFailure(t *testing.T) {
	if err := exampleReport().failures(); err == nil || err.Error() != "retry failed on a: lost" {
		t.Errorf("got %v", err)
	}
}

func TestChartsAreToScale(t *testing.T) {
	report := exampleReport()
	if chart := report.Chart(); !strings.Contains(chart, " "+strings.Repeat("█", 12)+" 2,000,000\n") ||
		!strings.Contains(chart, " "+strings.Repeat("█", 48)+" 8,000,000\n") {
		t.Errorf("got\n%s", chart)
	}
	var svg struct {
		Texts []string `xml:"text"`
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(report.SVG()), &svg); err != nil {
		t.Fatal(err)
	}
	if svg.Rects[1].Width != "120" || svg.Rects[3].Width != "480" || svg.Texts[3] != "b|<c" {
		t.Errorf("got %+v", svg)
	}
}
