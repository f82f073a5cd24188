package api

import (
	_ "embed"
	"encoding/json"
	"runtime/metrics"

	"github.com/warren/warren/auth"
	"github.com/warren/warren/exchange"
	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

const (
	productName          = "Warren"
	clusterNameParameter = "cluster_name"
)

//go:embed openapi.yaml
var openAPI []byte

func getOpenAPI(c *call) error {
	c.w.Header().Set("Content-Type", "application/yaml")
	_, _ = c.w.Write(openAPI) // it fails only if the client has gone
	return nil
}

var exchangeTypes = []model.ExchangeType{
	{Name: exchange.Direct, Description: "Routes by the whole routing key", Enabled: true},
	{Name: exchange.Fanout, Description: "Routes to every binding", Enabled: true},
	{Name: exchange.Headers, Description: "Routes by headers", Enabled: true},
	{Name: exchange.Topic, Description: "Routes by a pattern of the routing key's words", Enabled: true},
	{Name: exchange.ConsistentHash, Description: "Spreads routing keys over its bindings", Enabled: true},
	{Name: vhost.DelayedType, Description: "Holds each message for as long as its x-delay header says", Enabled: true},
}

func getOverview(c *call) error {
	w, err := c.window()
	if err != nil {
		return err
	}
	vhosts := c.vhosts(c.watches)
	_, sum := c.census(vhosts, totalsOnly)
	subjects, listeners := []subject{wholeBroker{}}, c.config.Listeners
	if !c.user.Is(auth.Monitoring) {
		subjects, listeners = mapped(vhosts, func(v *vhost.VHost) subject { return v.Name() }), nil
	}
	t := c.history.trend(w, subjects...)
	return reply(c, model.Overview{
		ProductName: productName, ProductVersion: version.Warren(), WarrenVersion: version.Warren(),
		RabbitMQVersion: version.RabbitMQ, ManagementVersion: version.RabbitMQ,
		ClusterName: c.clusterName(), Node: c.config.NodeName, RatesMode: "basic",
		DefaultQueueType: string(c.broker.DefaultQueueType()), ExchangeTypes: exchangeTypes, Alarms: c.alarms(),
		MessageStats: t.messageStats(&sum.reading), QueueTotals: t.depth(&sum.reading), ObjectTotals: sum.objects,
		Listeners: mapped(listeners, func(l Listener) model.Listener {
			return model.Listener{Node: c.config.NodeName, Protocol: l.Protocol, IPAddress: l.Addr.IP.String(), Port: l.Addr.Port}
		}),
	})
}

// alarms returns the resources that the node is short of.
func (a *API) alarms() []string {
	raised, names := a.broker.Store().Alarms(), []string{}
	if raised.Disk {
		names = append(names, "disk")
	}
	if raised.Memory {
		names = append(names, "memory")
	}
	return names
}

func (a *API) clusterName() string {
	name := a.config.ClusterName
	for _, p := range a.globalParameters(clusterNameParameter) {
		_ = json.Unmarshal(p.Value, &name) // anything but a string is no name
	}
	return name
}

func getClusterName(c *call) error { return reply(c, model.ClusterName{Name: c.clusterName()}) }

func putClusterName(c *call) error {
	given, err := body[model.ClusterName](c, "name")
	if err != nil {
		return err
	}
	value, _ := json.Marshal(given.Name) // a string always encodes
	return c.done(c.put(vhost.Definitions{Parameters: []vhost.Parameter{{Name: clusterNameParameter, Value: value}}}))
}

// MemoryUsed returns what the runtime has from the system and has not given back.
func MemoryUsed() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

func listFeatureFlags(c *call) error {
	flag := func(name, description string) model.FeatureFlag {
		return model.FeatureFlag{Name: name, Desc: description, State: "enabled", Stability: "required", ProvidedBy: "warren"}
	}
	return list(c, []model.FeatureFlag{
		flag("implicit_default_bindings", "Every queue is bound to the default exchange"),
		flag("quorum_queue", "Queues of type quorum"),
		// NServiceBus takes this flag as the sign of a broker that is recent enough.
		flag("stream_queue", "Queues of type stream"),
		flag("user_limits", "Limits on a user's connections and channels"),
		flag("virtual_host_metadata", "Descriptions and tags of vhosts"),
	})
}
