package migrate

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// policies are a broker's, by falling priority. They are applied here because
// RabbitMQ's API says nothing of a queue's policy until it has gathered statistics.
type policies []policy

type policy struct {
	model.Policy
	operator bool
	selects  func(name string, kind vhost.QueueType) bool
}

func policyIn(p model.Parameter) (inner model.Policy) {
	_ = json.Unmarshal(p.Value, &inner) // the source has checked it
	inner.VHost, inner.Name = p.VHost, p.Name
	return inner
}

func policiesOf(d *model.Definitions) policies {
	var operator []model.Policy
	for _, p := range d.Parameters {
		if p.Component == operatorPolicy {
			operator = append(operator, policyIn(p))
		}
	}
	return rank(d.Policies, operator)
}

func rank(ordinary, operator []model.Policy) (all policies) {
	for i, p := range slices.Concat(ordinary, operator) {
		// The plan names a pattern that Warren cannot read.
		if selects, err := (vhost.Policy{Pattern: p.Pattern, ApplyTo: cmp.Or(p.ApplyTo, "all")}).Selector(); err == nil {
			all = append(all, policy{Policy: p, operator: i >= len(ordinary), selects: selects})
		}
	}
	slices.SortStableFunc(all, func(a, b policy) int { return cmp.Compare(b.Priority, a.Priority) })
	return all
}

// settings are the arguments of a queue and the definitions of its policies.
type settings struct {
	arguments field.Table
	policies  []field.Table
}

func (all policies) settingsOf(q *listedQueue) settings {
	s := settings{arguments: q.Arguments}
	for _, operator := range []bool{false, true} {
		applies := func(p policy) bool {
			return p.operator == operator && p.VHost == q.VHost && p.selects(q.Name, vhost.QueueType(q.Type))
		}
		if at := slices.IndexFunc(all, applies); at >= 0 {
			s.policies = append(s.policies, all[at].Definition)
		}
	}
	return s
}

func (s settings) values(key string) []field.Value {
	found := []field.Value{s.arguments.Get("x-" + key)}
	for _, definition := range s.policies {
		found = append(found, definition.Get(key))
	}
	return slices.DeleteFunc(found, func(v field.Value) bool { return v == nil })
}

func (s settings) has(key string) bool { return len(s.values(key)) > 0 }

// limit returns the lowest value that is not negative, or nil.
func (s settings) limit(key string) (lowest *int64) {
	for _, v := range s.values(key) {
		if n, ok := v.Int(); ok && n >= 0 && (lowest == nil || n < *lowest) {
			lowest = &n
		}
	}
	return lowest
}
