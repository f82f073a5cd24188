package deploy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.yaml.in/yaml/v3"

	"github.com/warren/warren/server/servertest"
)

type rule struct {
	Record string `yaml:"record"`
	Expr   string `yaml:"expr"`
}

type group struct {
	Name  string `yaml:"name"`
	Rules []rule `yaml:"rules"`
}

type ruleFile struct {
	Groups []group `yaml:"groups"`
}

type dashboard struct {
	Templating struct {
		List []struct{ Type, Query string }
	}
	Panels []struct{ Targets []struct{ Expr string } }
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load[T any](t *testing.T, path string, unmarshal func([]byte, any) error) (value T) {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	check(t, unmarshal(content, &value))
	return value
}

func alertQueries(t *testing.T) (queries []string) {
	for _, g := range load[ruleFile](t, "prometheus/alerts.yml", yaml.Unmarshal).Groups {
		for _, r := range g.Rules {
			queries = append(queries, r.Expr)
		}
	}
	return queries
}

func dashboardQueries(t *testing.T) (panels, variables []string) {
	d := load[dashboard](t, "grafana/dashboard.json", json.Unmarshal)
	for _, panel := range d.Panels {
		for _, target := range panel.Targets {
			panels = append(panels, target.Expr)
		}
	}
	for _, variable := range d.Templating.List {
		if variable.Type == "query" {
			variables = append(variables, variable.Query)
		}
	}
	return panels, variables
}

// scrape returns the metrics of a broker in which messages have died and a group
// has an offset, since some series begin only then.
func scrape(t *testing.T) string {
	broker := servertest.New(t)
	conn, err := amqp.Dial(broker.URL)
	check(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	check(t, err)
	check(t, ch.Confirm(false))
	_, err = ch.QueueDeclare("full", true, false, false, false, amqp.Table{"x-max-length": 1})
	check(t, err)
	for range 2 {
		confirm, err := ch.PublishWithDeferredConfirm("", "full", false, false, amqp.Publishing{})
		check(t, err)
		confirm.Wait()
	}
	call(t, http.MethodPut, broker.HTTPURL+"/api/warren/streams/%2F/log", "")
	call(t, http.MethodPost, broker.HTTPURL+"/api/warren/groups/%2F/readers/reset", `{"stream": "log", "to": "earliest"}`)
	return call(t, http.MethodGet, broker.HTTPURL+"/metrics", "")
}

func call(t *testing.T, method, url, content string) string {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(content))
	check(t, err)
	request.SetBasicAuth("guest", "guest")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode >= http.StatusBadRequest {
		t.Fatalf("%s %s: %s", method, url, body)
	}
	return string(body)
}

var (
	// metricName takes a word before a brace, or any with the prefix of an exporter.
	metricName = regexp.MustCompile(`\b(\w+)\{|\b((?:rabbitmq|warren|process|go)_\w+)`)
	selector   = regexp.MustCompile(`(\w+)\{([^}]*)\}`)
	labelName  = regexp.MustCompile(`(\w+)[=!]~?=?"`)
)

func TestEveryMetricAndLabelIsServed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the process's metrics differ by system")
	}
	served := map[string]string{"up": ""} // a line of each name; Prometheus makes up
	for line := range strings.Lines(scrape(t)) {
		served[line[:strings.IndexAny(line, "{ \n")]] = line
	}
	panels, variables := dashboardQueries(t)
	for source, queries := range map[string][]string{"alerts": alertQueries(t), "panels": panels, "variables": variables} {
		if len(queries) == 0 {
			t.Errorf("no queries in the %s", source)
		}
		for _, query := range queries {
			for _, m := range metricName.FindAllStringSubmatch(query, -1) {
				if _, ok := served[m[1]+m[2]]; !ok {
					t.Errorf("%s: %s is not served", source, m[1]+m[2])
				}
			}
			for _, s := range selector.FindAllStringSubmatch(query, -1) {
				for _, label := range labelName.FindAllStringSubmatch(s[2], -1) {
					if name := label[1]; name != "job" && name != "instance" && !strings.Contains(served[s[1]], name+`="`) {
						t.Errorf("%s: %s has no label %s", source, s[1], name)
					}
				}
			}
		}
	}
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	program, err := exec.LookPath("promtool")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	check(t, err)
	if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool: %v\n%s", err, output)
	}
}

func TestAlertsFire(t *testing.T) {
	promtool(t, "check", "rules", "prometheus/alerts.yml")
	promtool(t, "test", "rules", "prometheus/alerts_test.yml")
}

func TestPanelsAreValidPromQL(t *testing.T) {
	panels, _ := dashboardQueries(t)
	g := group{Name: "panels"}
	for i, query := range panels {
		g.Rules = append(g.Rules, rule{fmt.Sprint("panel", i), strings.ReplaceAll(query, "$__rate_interval", "1m")})
	}
	content, err := yaml.Marshal(ruleFile{[]group{g}})
	check(t, err)
	path := filepath.Join(t.TempDir(), "panels.yml")
	check(t, os.WriteFile(path, content, 0o600))
	promtool(t, "check", "rules", path)
}
