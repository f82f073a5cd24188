package api

import (
	"cmp"
	"net/http"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

func vhostDefinition(def vhost.VHostDef) model.VHostDefinition {
	metadata := model.VHostMetadata{
		Description: def.Description, Tags: def.Tags, Protected: model.Bool(def.Protected), DefaultQueueType: string(def.DefaultQueueType),
	}
	return model.VHostDefinition{Name: def.Name, VHostMetadata: metadata, Metadata: metadata}
}

// vhostDef takes each setting from whichever of its two places has it.
func vhostDef(given model.VHostDefinition) vhost.VHostDef {
	def := vhost.VHostDef{
		Name: given.Name, Description: cmp.Or(given.Metadata.Description, given.Description), Tags: given.Metadata.Tags,
		Protected: bool(given.Metadata.Protected || given.Protected),
	}
	if len(def.Tags) == 0 {
		def.Tags = given.Tags
	}
	// RabbitMQ 3 exports the word "undefined" where none is set.
	if kind := keyword(cmp.Or(given.Metadata.DefaultQueueType, given.DefaultQueueType)); kind != "undefined" {
		def.DefaultQueueType = vhost.QueueType(kind)
	}
	return def
}

func (c *call) vhostListing() listing[*vhost.VHost, model.VHost] {
	vhosts := c.vhosts(c.watches)
	byVHost, _ := c.census(vhosts, totalsOnly)
	return listing[*vhost.VHost, model.VHost]{sources: vhosts, name: (*vhost.VHost).Name, view: func(v *vhost.VHost, w window) model.VHost {
		def, r, t := v.Def(), &byVHost[v.Name()].reading, c.history.trend(w, v.Name())
		def.DefaultQueueType = cmp.Or(def.DefaultQueueType, c.broker.DefaultQueueType())
		return model.VHost{
			VHostDefinition: vhostDefinition(def), ClusterState: map[string]string{c.config.NodeName: "running"},
			Depth: t.depth(r), MessageStats: t.messageStats(r),
		}
	}}
}

func listVHosts(c *call) error { return c.vhostListing().reply(c) }

func getVHost(c *call) error {
	w, err := c.window()
	if err != nil {
		return err
	}
	return reply(c, c.vhostListing().view(c.vhost, w))
}

func putVHost(c *call) error {
	given, err := body[model.VHostDefinition](c)
	if err != nil {
		return err
	}
	given.Name = c.param("vhost")
	d := vhost.Definitions{VHosts: []vhost.VHostDef{vhostDef(given)}}
	existing := c.broker.VHost(given.Name)
	if existing != nil {
		// A PUT that only makes sure of the vhost must not change the type of its next queues.
		d.VHosts[0].DefaultQueueType = cmp.Or(d.VHosts[0].DefaultQueueType, existing.Def().DefaultQueueType)
	} else if c.user.Name != vhost.Operator {
		d.Permissions = []auth.Permission{{User: c.user.Name, VHost: given.Name, Configure: ".*", Write: ".*", Read: ".*"}}
	}
	return c.stored(existing == nil, c.put(d))
}

func deleteVHost(c *call) error {
	return c.done(c.delete(vhost.Definitions{VHosts: []vhost.VHostDef{c.vhost.Def()}}))
}

func protectVHost(c *call) error {
	c.editing.Lock()
	defer c.editing.Unlock()
	if c.broker.VHost(c.vhost.Name()) != c.vhost {
		return errNotFound
	}
	def := c.vhost.Def()
	def.Protected = c.r.Method == http.MethodPost
	return c.done(c.broker.Put(vhost.Definitions{VHosts: []vhost.VHostDef{def}}))
}
