package shovel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/server/api/model"
)

const (
	protocol              = "amqp091"
	defaultPrefetch       = 1000
	defaultReconnectDelay = 5 * time.Second
	maxReconnectDelay     = 24 * 60 * 60 // seconds
	maxURIs               = 16
)

// definition is a shovel's definition, checked and with its defaults.
type definition struct {
	model.ShovelDefinition
	from, to       []address
	overrides      message.Properties
	reconnectDelay time.Duration
}

// Check returns an error that names the key at fault, and never quotes a URI.
func Check(given model.ShovelDefinition) error {
	_, err := define(given)
	return err
}

// Edit returns the value of a shovel's parameter with one key set, or without it if to is nil.
func Edit[T any](value json.RawMessage, key string, to *T) (json.RawMessage, error) {
	var keys map[string]json.RawMessage
	err := json.Unmarshal(value, &keys)
	if err != nil || keys == nil {
		return nil, errors.New("expected a JSON object")
	}
	if delete(keys, key); to != nil {
		if keys[key], err = json.Marshal(to); err != nil {
			return nil, err
		}
	}
	return json.Marshal(keys)
}

func define(given model.ShovelDefinition) (d definition, err error) {
	d = definition{ShovelDefinition: given, overrides: message.NoProperties(), reconnectDelay: defaultReconnectDelay}
	d.SrcPrefetchCount = cmp.Or(d.SrcPrefetchCount, d.PrefetchCount, defaultPrefetch)
	d.SrcDeleteAfter = cmp.Or(d.SrcDeleteAfter, d.DeleteAfter, model.Never)
	d.DestAddForwardHeaders = d.DestAddForwardHeaders || d.AddForwardHeaders
	if d.ReconnectDelay != nil {
		d.reconnectDelay = time.Duration(*d.ReconnectDelay) * time.Second
	}
	if properties := cmp.Or(d.DestPublishProperties, d.PublishProperties); properties != nil {
		if d.overrides, err = properties.Encode(); err != nil {
			return d, fmt.Errorf("dest-publish-properties.%w", err)
		}
	}
	if d.from, err = addresses("src", d.SrcProtocol, d.SrcURI, d.Owner); err != nil {
		return d, err
	}
	if d.to, err = addresses("dest", d.DestProtocol, d.DestURI, d.Owner); err != nil {
		return d, err
	}
	return d, cmp.Or(d.checkEnds(), d.checkNames(), d.checkOptions())
}

func addresses(end, speaks string, uris model.URIs, owner string) ([]address, error) {
	// RabbitMQ's "local" is a shortcut that it takes within one cluster.
	if !slices.Contains([]string{"", protocol, "local"}, speaks) {
		return nil, fmt.Errorf("%s-protocol: Warren's shovels speak only %s, not '%s'", end, protocol, speaks)
	}
	if len(uris) == 0 || len(uris) > maxURIs {
		return nil, fmt.Errorf("%s-uri: expected 1 to %d URIs, such as amqp:// for this broker", end, maxURIs)
	}
	all := make([]address, len(uris))
	for i, uri := range uris {
		var err error
		if all[i], err = parseAddress(uri, owner); err != nil {
			return nil, fmt.Errorf("%s-uri: %w", end, err)
		}
	}
	return all, nil
}

func (d *definition) checkEnds() error {
	switch {
	case (d.SrcQueue == "") == (d.SrcExchange == ""):
		return errors.New("src-queue: give either that or src-exchange")
	case d.DestQueue != "" && d.DestExchange != nil:
		return errors.New("dest-queue: give that or dest-exchange, but not both")
	case d.SrcExchange != "" && d.SrcDeleteAfter == model.QueueLength:
		return errors.New("src-delete-after: an exchange has no queue-length")
	case d.SrcQueue != "" && d.SrcQueue == d.DestQueue && d.SrcDeleteAfter == model.Never && d.from[0].sameVHost(d.to[0]):
		return errors.New("dest-queue: it is the source, so messages would go round for ever")
	case d.SrcExchange != "" && d.DestQueue == "" && *cmp.Or(d.DestExchange, &d.SrcExchange) == d.SrcExchange && d.DestExchangeKey == nil &&
		d.SrcDeleteAfter == model.Never && d.from[0].sameVHost(d.to[0]):
		return errors.New("dest-exchange: it is the source, with the same key, so messages would go round for ever")
	}
	return nil
}

func (d *definition) checkNames() error {
	for _, name := range []struct {
		key   string
		value *string
	}{
		{"src-queue", &d.SrcQueue}, {"src-exchange", &d.SrcExchange}, {"src-exchange-key", &d.SrcExchangeKey},
		{"dest-queue", &d.DestQueue}, {"dest-exchange", d.DestExchange}, {"dest-exchange-key", d.DestExchangeKey},
	} {
		if name.value != nil && len(*name.value) > model.MaxShort {
			return fmt.Errorf("%s: it is longer than %d bytes", name.key, model.MaxShort)
		}
	}
	return nil
}

func (d *definition) checkOptions() error {
	switch {
	case !slices.Contains([]string{"", "on-confirm", "on-publish", "no-ack"}, d.AckMode):
		return fmt.Errorf("ack-mode: expected on-confirm, on-publish or no-ack, got '%s'", d.AckMode)
	case d.SrcPrefetchCount < 0 || d.SrcPrefetchCount > math.MaxUint16:
		return fmt.Errorf("src-prefetch-count: expected a number from 1 to %d", math.MaxUint16)
	case d.ReconnectDelay != nil && (*d.ReconnectDelay < 0 || *d.ReconnectDelay > maxReconnectDelay):
		return fmt.Errorf("reconnect-delay: expected a number of seconds from 0 to %d", maxReconnectDelay)
	}
	return nil
}

// LocalVHosts returns the vhosts of this broker that a valid shovel uses with its owner's rights.
func LocalVHosts(given model.ShovelDefinition) (names []string) {
	d, _ := define(given)
	for _, a := range slices.Concat(d.from, d.to) {
		if a.local() && !a.hasPassword() {
			names = append(names, a.vhost)
		}
	}
	return names
}
