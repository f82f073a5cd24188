package kafka

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/warren/warren/vhost"
)

type describedConfig = kmsg.DescribeConfigsResponseResourceConfig

var errNotATopic = faultf(kerr.InvalidRequest, "only a topic has such configs; a broker is configured by its flags")

func (c *conn) describeConfigs(req *kmsg.DescribeConfigsRequest, resp *kmsg.DescribeConfigsResponse) {
	view := c.server.config.Cluster()
	key := func(r kmsg.DescribeConfigsRequestResource) string { return r.ResourceType.String() + r.ResourceName }
	for _, r := range distinct(req.Resources, key) {
		result := kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		configs, err := c.configsOf(&r, &view)
		result.Configs = slices.DeleteFunc(configs, func(config describedConfig) bool {
			return len(r.ConfigNames) > 0 && !slices.Contains(r.ConfigNames, config.Name)
		})
		result.ErrorCode, result.ErrorMessage = explain(err)
		resp.Resources = append(resp.Resources, result)
	}
}

func (c *conn) configsOf(r *kmsg.DescribeConfigsRequestResource, view *View) ([]describedConfig, error) {
	switch r.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		t, err := c.session.Topic(r.ResourceName)
		if err != nil {
			return nil, err
		}
		return topicConfigs(t, view), nil
	case kmsg.ConfigResourceTypeBroker:
		if r.ResourceName == "" { // what has been altered for all brokers
			return nil, nil
		}
		if !slices.ContainsFunc(view.Brokers, func(b Broker) bool { return strconv.Itoa(int(b.ID)) == r.ResourceName }) {
			return nil, faultf(kerr.InvalidRequest, "there is no broker %q", r.ResourceName)
		}
		return brokerConfigs(view), nil
	}
	return nil, errNotATopic
}

func topicConfigs(t *vhost.Topic, view *View) (all []describedConfig) {
	for _, config := range t.Configs() {
		source := kmsg.ConfigSourceDefaultConfig
		if config.Set {
			source = kmsg.ConfigSourceDynamicTopicConfig
		} else if config.Name == vhost.MinInSync {
			config.Value = strconv.Itoa(view.majority())
		}
		all = append(all, describedConfig{Name: config.Name, Value: &config.Value, Source: source})
	}
	return all
}

// brokerConfigs are those by which tools learn how topics are made.
func brokerConfigs(view *View) (all []describedConfig) {
	for _, config := range [][2]string{
		{"auto.create.topics.enable", "true"},
		{"default.replication.factor", strconv.Itoa(len(view.Replicas))},
		{"delete.topic.enable", "true"},
		{vhost.MinInSync, strconv.Itoa(view.majority())},
		{"num.partitions", "1"},
	} {
		all = append(all, describedConfig{Name: config[0], Value: &config[1], ReadOnly: true, Source: kmsg.ConfigSourceDefaultConfig})
	}
	return all
}

// setConfig checks what depends on the cluster, and leaves the rest to the vhost.
func (v *View) setConfig(configs map[string]string, name string, value *string) error {
	if value == nil {
		return faultf(kerr.InvalidConfig, "the config %s has no value", name)
	}
	if n, _ := strconv.Atoi(strings.TrimSpace(*value)); name == vhost.MinInSync && n > v.majority() {
		return faultf(kerr.InvalidConfig, "%s is %d, and can be at most %d: a record is acknowledged once a majority of the nodes has it, and there are %d",
			name, n, v.majority(), len(v.Replicas))
	}
	configs[name] = *value
	return nil
}

func (c *conn) alter(kind kmsg.ConfigResourceType, name string, dryRun bool, edit func(configs map[string]string) error) (int16, *string) {
	if kind != kmsg.ConfigResourceTypeTopic {
		return explain(errNotATopic)
	}
	return explain(c.session.ConfigureTopic(name, dryRun, edit))
}

func (c *conn) alterConfigs(req *kmsg.AlterConfigsRequest, resp *kmsg.AlterConfigsResponse) {
	view := c.server.config.Cluster()
	for r := range whileAlive(c, req.Resources) {
		result := kmsg.AlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		result.ErrorCode, result.ErrorMessage = c.alter(r.ResourceType, r.ResourceName, req.ValidateOnly, func(configs map[string]string) (err error) {
			clear(configs)
			for _, config := range r.Configs {
				err = cmp.Or(err, view.setConfig(configs, config.Name, config.Value))
			}
			return err
		})
		resp.Resources = append(resp.Resources, result)
	}
}

func (c *conn) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest, resp *kmsg.IncrementalAlterConfigsResponse) {
	view := c.server.config.Cluster()
	for r := range whileAlive(c, req.Resources) {
		result := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		result.ErrorCode, result.ErrorMessage = c.alter(r.ResourceType, r.ResourceName, req.ValidateOnly, func(configs map[string]string) (err error) {
			for _, config := range r.Configs {
				err = cmp.Or(err, view.editConfig(configs, &config))
			}
			return err
		})
		resp.Resources = append(resp.Resources, result)
	}
}

func (v *View) editConfig(configs map[string]string, edit *kmsg.IncrementalAlterConfigsRequestResourceConfig) error {
	switch edit.Op {
	case kmsg.IncrementalAlterConfigOpSet:
		return v.setConfig(configs, edit.Name, edit.Value)
	case kmsg.IncrementalAlterConfigOpDelete:
		delete(configs, edit.Name)
		return nil
	case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
		return vhost.EditListConfig(configs, edit.Name, orEmpty(edit.Value), edit.Op == kmsg.IncrementalAlterConfigOpAppend)
	}
	return faultf(kerr.InvalidRequest, "there is no operation %d on a config", edit.Op)
}
