package vhost

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/pattern"
)

// Policy sets options of the queues and exchanges whose names match. Of each
// kind, ordinary and operator, the one with the highest priority applies.
type Policy struct {
	VHost, Name string
	Operator    bool
	Pattern     string
	ApplyTo     string // all, exchanges, queues, classic_queues, quorum_queues or streams
	Priority    int64
	Definition  field.Table
}

// Applied is the policies in effect on a queue or an exchange.
type Applied struct {
	Policy, OperatorPolicy string      // their names, or ""
	Definition             field.Table // both, merged
}

type policy struct {
	Policy
	selects func(name string, kind QueueType) bool
}

var policyTargets = []string{"all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"}

// ignoredKey reports whether a policy key is for a mechanism of RabbitMQ's that
// Warren does not need: mirroring, and the placing of mirrors.
func ignoredKey(key string) bool {
	return strings.HasPrefix(key, "ha-") || key == "queue-master-locator"
}

func policyOption(key string) (option, bool) {
	options := slices.Concat(queueOptions, exchangeOptions)
	at := slices.IndexFunc(options, func(o option) bool { return o.key == key && key != "" })
	if at < 0 {
		return option{}, false
	}
	return options[at], true
}

// Selector returns a test of whether the policy would apply to a queue of some
// name and type, or to an exchange if the type is "".
func (p Policy) Selector() (func(name string, kind QueueType) bool, error) {
	names, err := pattern.Compile(p.Pattern)
	if err != nil {
		return nil, fmt.Errorf("pattern: %w", err)
	}
	if !slices.Contains(policyTargets, p.ApplyTo) {
		return nil, fmt.Errorf("apply-to: expected one of %s, got '%s'", strings.Join(policyTargets, ", "), p.ApplyTo)
	}
	return func(name string, kind QueueType) bool { return name != "" && names.Matches(name) && p.covers(kind) }, nil
}

// Check returns why no broker would take the policy, or nil.
func (p Policy) Check() error {
	if _, err := p.Selector(); err != nil {
		return err
	}
	if len(p.Definition) == 0 {
		return errors.New("definition: it sets nothing")
	}
	for key, value := range p.Definition.All() {
		o, known := policyOption(string(key))
		switch {
		case ignoredKey(string(key)):
		case !known:
			return fmt.Errorf("definition: '%s' is not a recognised policy key", key)
		case !o.valid(value):
			return fmt.Errorf("definition: invalid '%s': expected %s, got %v", key, o.expected, value)
		case p.Operator && (strings.HasPrefix(o.key, "dead-letter-") || o.key == alternateExchange.key):
			return fmt.Errorf("definition: an operator policy cannot set '%s'", key)
		}
	}
	return nil
}

// covers reports whether the policy is for that type of queue, or for exchanges if it is "".
func (p *Policy) covers(kind QueueType) bool {
	if kind == "" {
		return !p.Operator && (p.ApplyTo == "all" || p.ApplyTo == "exchanges")
	}
	named := p.ApplyTo == string(kind)+"_queues" || p.ApplyTo == "streams" && kind == Stream
	return (p.ApplyTo == "all" || p.ApplyTo == "queues" || named) && p.fits(kind)
}

// Policies returns the policies of both kinds, by falling priority.
func (v *VHost) Policies() (all []Policy) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, p := range v.policies {
		all = append(all, p.Policy)
	}
	return all
}

// deletePolicy returns the policy that it has removed, if any.
func (v *VHost) deletePolicy(p Policy) (removed []policy) {
	if at := slices.IndexFunc(v.policies, func(own policy) bool { return own.Name == p.Name && own.Operator == p.Operator }); at >= 0 {
		removed = []policy{v.policies[at]}
		v.policies = slices.Delete(v.policies, at, at+1)
	}
	return removed
}

// putPolicy returns the policy, after the one that it replaces, if any.
func (v *VHost) putPolicy(p Policy) []policy {
	replaced := v.deletePolicy(p)
	selects, _ := p.Selector() // it has been checked
	at, _ := slices.BinarySearchFunc(v.policies, p, func(own policy, p Policy) int {
		return cmp.Or(cmp.Compare(p.Priority, own.Priority), cmp.Compare(own.Name, p.Name))
	})
	v.policies = slices.Insert(v.policies, at, policy{p, selects})
	return append(replaced, v.policies[at])
}

// applied finds the policies for a queue of that type, or an exchange if it is "".
func (v *VHost) applied(name string, kind QueueType) Applied {
	best := func(operator bool) Policy {
		for _, p := range v.policies {
			if p.Operator == operator && p.selects != nil && p.selects(name, kind) {
				return p.Policy
			}
		}
		return Policy{}
	}
	ordinary, operator := best(false), best(true)
	a := Applied{ordinary.Name, operator.Name, ordinary.Definition}
	for key, value := range operator.Definition.All() {
		o, _ := policyOption(string(key))
		a.Definition = a.Definition.With(string(key), o.prefer(value, ordinary.Definition.Get(string(key))))
	}
	return a
}
