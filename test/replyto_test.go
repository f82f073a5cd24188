package test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

const replyTo = "amq.rabbitmq.reply-to"

var request = amqp.Publishing{ReplyTo: replyTo, Body: []byte("request")}

func TestDirectReplyTo(t *testing.T) {
	responder := setup(t)
	queue := responder.queue()
	equal(t, "passive declare", responder.inspect(replyTo), amqp.Queue{Name: replyTo, Consumers: 1})

	callers := []*client{responder.connect(), responder.connect()}
	var replies []*consumer
	var addresses []string
	for _, caller := range callers {
		replies = append(replies, caller.consume(replyTo, noAck, nil))
		caller.publish("", queue, request)
		address := responder.get(queue, "request").ReplyTo
		equal(t, address+" is rewritten", strings.HasPrefix(address, replyTo+"."), true)
		equal(t, "passive declare", responder.inspect(address), amqp.Queue{Name: address, Consumers: 1})
		addresses = append(addresses, address)
	}
	for _, address := range addresses {
		responder.put(address, address)
	}
	for i, address := range addresses {
		equal(t, "envelope", envelopeOf(replies[i].want(address)), envelope{"", address})
	}

	callers[0].reopen()
	callers[1].do(cancel(replies[1].tag))
	for _, address := range addresses {
		responder.wantGone(findQueue(address))
		responder.do(send("", address, 0, text("too late")))
		responder.roundTrip()
	}
}

func TestDirectReplyToRules(t *testing.T) {
	c := setup(t)
	c.refuses(amqp.PreconditionFailed, subscribe(replyTo, "", 0, nil))
	c.do(subscribe(replyTo, "", noAck, nil))
	c.channel().refuses(amqp.PreconditionFailed, send("", c.queue(), 0, request))
	c.refuses(amqp.PreconditionFailed, subscribe(replyTo, "", noAck, nil))
}
