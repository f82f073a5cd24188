// Package migrate moves a broker's definitions and messages to another broker,
// where one of the two at least is Warren.
//
// [Prepare] changes nothing. What follows can be interrupted at any point and
// run again: definitions are only added or replaced, a message leaves the source
// only once the target has it on disk, and the target remembers how far each
// stream has been copied.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/internal/client"
	"github.com/warren/warren/server/api/model"
)

// Options say what is to be migrated.
type Options struct {
	From, To      Access
	VHosts        []string       // all if there are none
	Queues        *regexp.Regexp // those whose messages move
	AllQueues     bool           // also those that moving may harm
	NoDefinitions bool
	Follow        bool
	Patience      time.Duration // with a broker that fails, or a queue that is full
	// Notice is told of a setback, from any goroutine.
	Notice func(string)
}

// Plan is what a migration will do.
type Plan struct {
	From        string   `json:"from"`
	To          string   `json:"to"`
	Definitions []Amount `json:"definitions"`
	Queues      []*Queue `json:"queues"`
	Lacks       []string `json:"lacks"` // what the source uses and the target has not
	Notes       []string `json:"notes"`
}

// Amount is a number of things of one kind.
type Amount struct {
	Kind  string `json:"kind"`
	Count int    `json:"count"`
}

// Migration is a plan that can be carried out.
type Migration struct {
	Plan
	options     Options
	from, to    *broker
	definitions model.Definitions // as the target will be given them
	omitted     map[place]bool    // queues that are not copied, on purpose
	identity    string            // of the source, for the target's bookmarks
}

// Prepare reads both brokers and makes a plan. The result has to be closed.
func Prepare(ctx context.Context, options Options) (m *Migration, err error) {
	m = &Migration{options: options}
	if m.from, err = openBroker(ctx, options.From, "source", "--from"); err != nil {
		return nil, err
	}
	if m.to, err = openBroker(ctx, options.To, "target", "--to"); err != nil {
		return nil, err
	}
	if !m.from.isWarren() && !m.to.isWarren() {
		return nil, errors.New("neither broker is Warren: check --to")
	}
	m.Plan = Plan{From: m.from.String(), To: m.to.String(), Definitions: []Amount{}, Queues: []*Queue{}, Lacks: []string{}, Notes: []string{}}
	if err := m.plan(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close hangs up.
func (m *Migration) Close() {
	m.from.close()
	m.to.close()
}

func (m *Migration) lack(format string, args ...any) {
	m.Lacks = append(m.Lacks, fmt.Sprintf(format, args...))
}

func (m *Migration) note(format string, args ...any) {
	m.Notes = append(m.Notes, fmt.Sprintf(format, args...))
}

func (m *Migration) chosen(vhost string) bool {
	return len(m.options.VHosts) == 0 || slices.Contains(m.options.VHosts, vhost)
}

func (m *Migration) plan(ctx context.Context) error {
	var source, target model.Definitions
	if err := cmp.Or(m.from.get(ctx, "definitions", &source), m.to.get(ctx, "definitions", &target), m.from.findAMQP()); err != nil {
		return err
	}
	for _, name := range m.options.VHosts {
		if !slices.ContainsFunc(source.VHosts, func(v model.VHostDefinition) bool { return v.Name == name }) {
			return fmt.Errorf("the source has no vhost %q: check --vhost", name)
		}
	}
	m.identity = fmt.Sprintf("%.200s", m.from.about.ClusterName)
	for _, p := range source.GlobalParameters {
		if p.Name == clusterID {
			m.identity = fmt.Sprintf("%.200s", p.Value)
		}
	}
	policies := policiesOf(&source)
	m.findOmitted(ctx, source.Queues)
	m.planDefinitions(source, &target)
	if err := m.planQueues(ctx, policies, &target); err != nil {
		return err
	}
	return cmp.Or(m.checkAddresses(ctx, &target), m.survey(ctx))
}

// checkAddresses makes sure that messages will come from the source and go to another broker, the target.
func (m *Migration) checkAddresses(ctx context.Context, target *model.Definitions) error {
	for _, conn := range m.from.scouts {
		if err := m.from.checkAMQP(ctx, conn); err != nil {
			return err
		}
		if same, err := m.to.hasClient(ctx, m.from.mark); err != nil || same {
			return cmp.Or(err, errors.New("--from and --to are the same broker"))
		}
		break
	}
	if m.to.isWarren() {
		return nil
	}
	if err := m.to.findAMQP(); err != nil {
		return err
	}
	for _, p := range target.Permissions {
		if p.User == m.to.User {
			conn, err := m.to.scout(ctx, p.VHost)
			if err != nil {
				return fmt.Errorf("%w: %s", err, m.to.amqpAdvice())
			}
			return m.to.checkAMQP(ctx, conn)
		}
	}
	return fmt.Errorf("%q has no permission in any vhost of the target, so cannot publish there: give it one", m.to.User)
}

// pluginsBuiltIn are those whose work Warren does.
var pluginsBuiltIn = []string{
	"rabbitmq_management", "rabbitmq_management_agent", "rabbitmq_web_dispatch", "rabbitmq_prometheus", "amqp_client",
	"rabbitmq_shovel", "rabbitmq_shovel_management", "rabbitmq_consistent_hash_exchange", "rabbitmq_delayed_message_exchange",
	"rabbitmq_auth_mechanism_ssl",
}

// survey looks for what is in use at the source and is not in its definitions.
func (m *Migration) survey(ctx context.Context) error {
	var nodes []struct {
		Plugins []string `json:"enabled_plugins"`
	}
	clients, err := m.from.connections(ctx)
	if err = cmp.Or(err, m.from.get(ctx, "nodes?columns=enabled_plugins", &nodes)); err != nil {
		return err
	}
	plugins, protocols := map[string]bool{}, map[string]int{}
	for _, node := range nodes {
		for _, name := range node.Plugins {
			plugins[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		if !slices.Contains(pluginsBuiltIn, name) {
			m.lack("the plugin %s", name)
		}
	}
	for _, c := range clients {
		if c.Protocol != "" && !strings.HasPrefix(c.Protocol, "AMQP 0-9") && !strings.HasPrefix(c.Protocol, "Direct") {
			protocols[c.Protocol]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(protocols)) {
		m.lack("the protocol %s, on which %d of the source's clients are connected", name, protocols[name])
	}
	return m.surveyShovels(ctx)
}

func (m *Migration) surveyShovels(ctx context.Context) error {
	var shovels []struct{ Name, Type string }
	err := m.from.get(ctx, "shovels", &shovels)
	if _, refused := errors.AsType[*client.Refusal](err); refused { // its plugin is off
		return nil
	}
	for _, s := range shovels {
		if s.Type == "static" {
			m.lack("static shovels: set %q again as a dynamic one", s.Name)
		}
	}
	return err
}
