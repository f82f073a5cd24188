package amqp

import (
	"net"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

func TestGatewayForgetsReturnsWhileAnotherChannelsTransactionIsOpen(t *testing.T) {
	const returns = 1000
	s := newServer(t)
	s.config.ChannelMax = 2
	state := takeUp{Origin: 1, Local: new(net.TCPAddr), Peer: new(net.TCPAddr)}
	preface, err := cbor.Marshal(&state)
	check(t, err)
	link, leader := net.Pipe()
	defer link.Close()
	go s.ServeRelayed(leader, "gateway", preface)

	out := signingIn()
	publish := func(channel uint16) {
		out = wire.AppendMethod(out, channel, &wire.BasicPublish{Key: []byte("no queue"), Mandatory: true})
		out = wire.AppendContent(out, channel, message.NoProperties(), nil, frameMax)
	}
	out = wire.AppendMethod(wire.AppendMethod(out, 1, &wire.ChannelOpen{}), 1, &wire.TxSelect{})
	out = wire.AppendMethod(out, 2, &wire.ChannelOpen{})
	publish(1)
	for range returns {
		publish(2)
	}
	go func() { _, _ = link.Write(out) }() // or a read below fails

	for state.Channels[2].Answered < returns {
		chunk, split, err := readChunk(link)
		check(t, err)
		var next progress
		check(t, decoder.Unmarshal(chunk[split:], &next))
		state.add(&next)
	}
	if preface, err = cbor.Marshal(&state); err != nil || len(preface) > returns {
		t.Errorf("the gateway keeps %d bytes for the next leader: %v", len(preface), err)
	}
}
