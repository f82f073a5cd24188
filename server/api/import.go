package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"reflect"
	"slices"
	"strings"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// definitionsFile is [model.Definitions] with its entries unread, so that an
// error can name the one at fault.
type definitionsFile struct {
	RabbitVersion    string            `json:"rabbit_version"`
	Users            []json.RawMessage `json:"users"`
	VHosts           []json.RawMessage `json:"vhosts"`
	Permissions      []json.RawMessage `json:"permissions"`
	TopicPermissions []json.RawMessage `json:"topic_permissions"`
	GlobalParameters []json.RawMessage `json:"global_parameters"`
	Parameters       []json.RawMessage `json:"parameters"`
	Policies         []json.RawMessage `json:"policies"`
	Queues           []json.RawMessage `json:"queues"`
	Exchanges        []json.RawMessage `json:"exchanges"`
	Bindings         []json.RawMessage `json:"bindings"`
}

// read refuses a misspelt section, and an object that is something else, such as the saved error of an export.
func (f *definitionsFile) read(data []byte) error {
	var fields map[string]json.RawMessage
	if err := cmp.Or(decodeText(data, f), decodeText(data, &fields)); err != nil {
		return err
	}
	if unknown := unknownSections(fields); unknown != nil {
		return badRequest("unknown sections '%.200s': correct their names, such as to queues, exchanges or bindings, or remove them", strings.Join(unknown, "', '"))
	}
	if len(fields) > 0 && reflect.DeepEqual(*f, definitionsFile{RabbitVersion: f.RabbitVersion}) {
		return badRequest("these are not definitions: there is no section such as queues, exchanges or users")
	}
	return nil
}

// unknownSections names the lists of objects that nothing would read. Fields of other
// shapes describe the file, and each release of RabbitMQ has more of them.
func unknownSections(fields map[string]json.RawMessage) (names []string) {
	known := map[string]bool{"limits": true} // of one vhost, whose export repeats them as a parameter
	for field := range reflect.TypeFor[definitionsFile]().Fields() {
		known[field.Tag.Get("json")] = true
	}
	for name, value := range fields {
		var entries []struct{}
		if !known[strings.ToLower(name)] && json.Unmarshal(value, &entries) == nil && len(entries) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// ParseDefinitions reads a definitions file of all vhosts. It hashes plain
// passwords with the given algorithm.
func ParseDefinitions(data []byte, algorithm auth.Algorithm) (vhost.Definitions, error) {
	return parseDefinitions(data, algorithm, "")
}

// parseDefinitions reads only what belongs in a vhost, if one is given to put that into.
func parseDefinitions(data []byte, algorithm auth.Algorithm, into string) (vhost.Definitions, error) {
	p := parser{into: into}
	if p.err = p.file.read(data); p.err == nil {
		if p.readTopology(); into == "" {
			p.readAccess(algorithm) // last, since hashing is slow
		}
	}
	p.tidy()
	return p.Definitions, p.err
}

// tidy mends what people type, wherever it can mean only one thing.
func (p *parser) tidy() {
	for i, policy := range p.Policies {
		p.Policies[i].ApplyTo, p.Policies[i].Definition = keyword(policy.ApplyTo), vhost.Tidy(policy.Definition)
	}
	for i, q := range p.Queues {
		p.Queues[i].Arguments = vhost.Tidy(q.Arguments)
	}
	for i, x := range p.Exchanges {
		p.Exchanges[i].Type = keyword(x.Type)
	}
}

func keyword(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

type parser struct {
	vhost.Definitions
	file definitionsFile
	into string
	err  error
}

// section reads entries of one kind over their defaults, unless an earlier one has failed.
func section[T any](p *parser, kind string, entries []json.RawMessage, defaults T, required []string, add func(T) error) {
	for i := 0; i < len(entries) && p.err == nil; i++ {
		entry := defaults
		err := decode(entries[i], &entry, required...)
		if err == nil {
			err = add(entry)
		}
		if err != nil {
			var names struct{ Name, User, Source string }
			_ = json.Unmarshal(entries[i], &names) // it may have none
			p.err = fmt.Errorf("%s[%d] '%s': %w", kind, i, cmp.Or(names.Name, names.User, names.Source), err)
		}
	}
}

// place settles which vhost an entry goes into.
func (p *parser) place(vhost *string) error {
	if *vhost = cmp.Or(p.into, *vhost); *vhost == "" {
		return badRequest("vhost: it is missing; import the export of a single vhost into a vhost")
	}
	return nil
}

func (p *parser) readTopology() {
	section(p, "policies", p.file.Policies, model.Policy{}, policyFields, func(policy model.Policy) error {
		err := p.place(&policy.VHost)
		p.Policies = append(p.Policies, ordinaryPolicies.def(policy))
		return err
	})
	section(p, "parameters", p.file.Parameters, model.Parameter{}, []string{"component", "value"}, func(parameter model.Parameter) error {
		if err := p.place(&parameter.VHost); err != nil {
			return err
		}
		return addParameter(&p.Definitions, parameter)
	})
	section(p, "queues", p.file.Queues, model.QueueDefinition{Durable: true}, nil, func(q model.QueueDefinition) error {
		err := p.place(&q.VHost)
		def := queueDef(q)
		def.Kafka = (*vhost.KafkaSettings)(q.Kafka)
		p.Queues = append(p.Queues, def)
		return err
	})
	section(p, "exchanges", p.file.Exchanges, model.ExchangeDefinition{Durable: true}, []string{"name", "type"}, func(x model.ExchangeDefinition) error {
		err := p.place(&x.VHost)
		p.Exchanges = append(p.Exchanges, exchangeDef(x))
		return err
	})
	section(p, "bindings", p.file.Bindings, model.Binding{}, []string{"source", "destination"}, func(b model.Binding) error {
		if b.DestinationType = keyword(b.DestinationType); b.DestinationType != model.ToQueue && b.DestinationType != model.ToExchange {
			return badRequest("destination_type: expected queue or exchange, got '%s'", b.DestinationType)
		}
		err := p.place(&b.VHost)
		p.Bindings = append(p.Bindings, vhost.BindingDef{
			VHost: b.VHost, Source: b.Source, Destination: b.Destination, ToExchange: b.DestinationType == model.ToExchange,
			Key: b.RoutingKey, Arguments: b.Arguments,
		})
		return err
	})
}

func (p *parser) readAccess(algorithm auth.Algorithm) {
	section(p, "vhosts", p.file.VHosts, model.VHostDefinition{}, nil, func(v model.VHostDefinition) error {
		p.VHosts = append(p.VHosts, vhostDef(v))
		return nil
	})
	section(p, "permissions", p.file.Permissions, model.Permission{}, permissionFields, func(given model.Permission) error {
		p.Permissions = append(p.Permissions, auth.Permission(given))
		return nil
	})
	section(p, "topic_permissions", p.file.TopicPermissions, model.TopicPermission{}, topicPermissionFields, func(given model.TopicPermission) error {
		p.TopicPermissions = append(p.TopicPermissions, auth.TopicPermission(given))
		return nil
	})
	section(p, "global_parameters", p.file.GlobalParameters, model.Parameter{}, []string{"value"}, func(given model.Parameter) error {
		p.Parameters = append(p.Parameters, vhost.Parameter{Name: given.Name, Value: given.Value})
		return nil
	})
	h := hashing{algorithm, unnamedAlgorithm(p.file.RabbitVersion)}
	section(p, "users", p.file.Users, model.User{}, nil, func(u model.User) error { return addUser(&p.Definitions, u, h) })
}

// unnamedAlgorithm returns how a release of RabbitMQ hashed passwords by default.
func unnamedAlgorithm(release string) auth.Algorithm {
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err == nil && (major < 3 || major == 3 && minor < 6) {
		return auth.MD5
	}
	return auth.SHA256
}

func importDefinitions(c *call) error {
	data, err := c.read(maxDefinitions)
	if err != nil {
		return err
	}
	if kind, params, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		if data, err = formFile(multipart.NewReader(bytes.NewReader(data), params["boundary"])); err != nil {
			return badRequest("file: cannot read that field of the form: %v", err)
		}
	}
	d, err := parseDefinitions(data, c.config.PasswordHashing, c.param("vhost"))
	if err != nil {
		return err
	}
	return c.done(c.putAll(d))
}

func formFile(form *multipart.Reader) ([]byte, error) {
	for {
		part, err := form.NextPart()
		if err != nil {
			return nil, err
		}
		if part.FormName() == "file" {
			return io.ReadAll(part)
		}
	}
}
