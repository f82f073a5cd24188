package server

import (
	"io"

	"github.com/fxamacker/cbor/v2"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/vhost"
)

// definitionsRelay carries a node's [Config.Definitions] to the leader.
const definitionsRelay Protocol = "definitions"

// sendDefinitions has the leader load this node's definitions, as a single node does at its start.
func (h *host) sendDefinitions(d vhost.Definitions) {
	preface, err := cbor.Marshal(d)
	for err == nil && h.leaving.Err() == nil {
		link, err := h.node.Relay(h.leaving, string(definitionsRelay), preface)
		if err != nil {
			return
		}
		outcome, err := io.ReadAll(link)
		if _ = link.Close(); err == nil && string(outcome) == imported {
			return
		} else if err == nil && len(outcome) > 0 {
			h.config.Logger.Error("cannot load definitions", "path", h.config.Definitions, "error", string(outcome))
			return
		}
	}
}

const imported = "imported"

// importDefinitions answers nothing if it is for the next leader to try.
func (v *services) importDefinitions(r *cluster.Relayed) {
	d, err := vhost.DecodeDefinitions(r.Preface)
	if err == nil {
		err = v.broker.Import(d, v.config.guestIsOpen())
	}
	if err == nil {
		_, _ = io.WriteString(r, imported)
	} else if v.broker.Store().Journal().Err() == nil {
		_, _ = io.WriteString(r, err.Error())
	}
}
