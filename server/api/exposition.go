package api

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// metric is one series of each thing of some kind. It is a counter if its name
// ends in _total, and otherwise a gauge.
type metric[T any] struct {
	name, help string
	value      func(*T) float64
}

// metricSet writes Prometheus's text format itself. The client library builds,
// checks and sorts an object for each series, which with ten thousand queues
// takes many times as long as all the rest of a scrape.
type metricSet[T any] []metric[T]

// labelled is a thing with the result of [labels].
type labelled[T any] struct {
	labels string
	thing  T
}

// write keeps the series of each metric together, as the format requires.
func (set metricSet[T]) write(out *bufio.Writer, things ...labelled[T]) {
	if len(things) == 0 {
		return
	}
	for _, m := range set {
		kind := "gauge"
		if strings.HasSuffix(m.name, "_total") {
			kind = "counter"
		}
		fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", m.name, m.help, kind)
		for i := range things {
			line := append(append(append(out.AvailableBuffer(), m.name...), things[i].labels...), ' ')
			line = strconv.AppendFloat(line, m.value(&things[i].thing), 'f', -1, 64)
			if _, err := out.Write(append(line, '\n')); err != nil {
				return // the client has gone
			}
		}
	}
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// labels takes one or more names, each followed by its value.
func labels(pairs ...string) string {
	text := append(make([]byte, 0, 128), '{')
	for i := 0; i < len(pairs); i += 2 {
		value := pairs[i+1]
		if !utf8.ValidString(value) { // AMQP names are any bytes
			value = strconv.Quote(value)
		}
		text = append(text, pairs[i]+`="`+labelEscaper.Replace(value)+`",`...)
	}
	return string(text[:len(text)-1]) + "}"
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
