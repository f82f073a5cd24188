package api

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/server/shovel"
	"github.com/warren/warren/vhost"
)

// ParseShovel reads and checks the value of a shovel's parameter. It refuses a
// key that it does not know, or whose case is wrong, so no second key can stand for the owner.
func ParseShovel(value json.RawMessage) (def model.ShovelDefinition, err error) {
	var keys map[string]json.RawMessage
	if err := cmp.Or(decode(value, &def, "src-uri", "dest-uri"), decode(value, &keys)); err != nil {
		return def, err
	}
	if err := shovel.Check(def); err != nil {
		return def, badRequest("%v", err)
	}
	known := jsonFields(reflect.TypeOf(def))
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if _, ok := known[key]; !ok {
			return def, badRequest("'%s' is not a key of a shovel", key)
		}
	}
	return def, nil
}

// storedShovel reads a parameter that has been checked.
func storedShovel(value json.RawMessage) (def model.ShovelDefinition) {
	_ = json.Unmarshal(value, &def)
	return def
}

// owns reports whether the user may see a shovel's passwords, and set it going.
func (c *call) owns(def model.ShovelDefinition) bool {
	return c.user.Is(auth.Administrator) || def.Owner == c.user.Name
}

// claimShovel bounds a shovel by the rights of the user who sets it.
func (c *call) claimShovel(value json.RawMessage) (json.RawMessage, error) {
	if c.user.Is(auth.Administrator) {
		return value, nil
	}
	value, err := shovel.Edit(value, "owner", &c.user.Name)
	if err != nil {
		return nil, badRequest("value: %v", err)
	}
	if def, err := ParseShovel(value); err == nil { // its error comes later, as anyone's does
		for _, name := range shovel.LocalVHosts(def) {
			if !c.sees(name) {
				return nil, notAuthorised("access to vhost '%s' refused for user '%s'", name, c.user.Name)
			}
		}
	}
	return value, nil
}

// hidePasswords shows another's shovel as its status does.
func (c *call) hidePasswords(p model.Parameter) model.Parameter {
	if def := storedShovel(p.Value); p.Component == model.ShovelComponent && !c.owns(def) {
		p.Value, _ = shovel.Edit(p.Value, "src-uri", new(shovel.Redacted(def.SrcURI)))
		p.Value, _ = shovel.Edit(p.Value, "dest-uri", new(shovel.Redacted(def.DestURI)))
	}
	return p
}

// shovels returns the status of those that the path selects.
func (c *call) shovels() ([]model.Shovel, error) {
	if !c.user.Is(auth.Policymaker) && !c.user.Is(auth.Monitoring) {
		return nil, notAuthorised("Not policymaker or monitoring user")
	}
	found := filtered(c.config.Shovels.Status(), func(s model.Shovel) bool {
		return c.selects("vhost", s.VHost) && c.selects("name", s.Name) && c.watches(s.VHost)
	})
	for i := range found {
		found[i].Node = c.config.NodeName
	}
	slices.SortFunc(found, func(a, b model.Shovel) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name)) })
	return found, nil
}

func listShovels(c *call) error {
	found, err := c.shovels()
	if err != nil {
		return err
	}
	return list(c, found)
}

func getShovel(c *call) error {
	found, err := c.shovels()
	if err != nil {
		return err
	}
	return replyFirst(c, found)
}

// shovelParameter returns that of the path.
func (c *call) shovelParameter() (vhost.Parameter, error) {
	for _, p := range c.broker.Parameters() {
		if p.Component == model.ShovelComponent && p.VHost == c.vhost.Name() && p.Name == c.param("name") {
			return p, nil
		}
	}
	return vhost.Parameter{}, errNotFound
}

func deleteShovel(c *call) error {
	p, err := c.shovelParameter()
	if err != nil {
		return err
	}
	return c.done(c.delete(vhost.Definitions{Parameters: []vhost.Parameter{p}}))
}

func restartShovel(c *call) error {
	p, err := c.shovelParameter()
	if err == nil {
		c.config.Shovels.Restart(p.VHost, p.Name)
	}
	return c.done(err)
}

func pauseShovel(c *call) error {
	return c.done(c.edit(func() error {
		p, err := c.shovelParameter()
		if err != nil {
			return err
		}
		pause := c.r.Method == put
		if !pause && !c.owns(storedShovel(p.Value)) {
			return notAuthorised("only a shovel's owner or an administrator may resume it")
		}
		if p.Value, err = shovel.Edit(p.Value, "paused", optional(true, pause)); err != nil {
			return err
		}
		return c.broker.Put(vhost.Definitions{Parameters: []vhost.Parameter{p}})
	}))
}
