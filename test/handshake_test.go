package test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/server"
)

func TestServerPropertiesReadAsRabbitMQ4(t *testing.T) {
	properties := setup(t).conn.Properties
	equal(t, "product", properties["product"], "RabbitMQ")
	if version, _ := properties["version"].(string); !regexp.MustCompile(`^4\.\d+\.\d+$`).MatchString(version) {
		t.Errorf("version is %q, want three dotted integers from 4", version)
	}
	capabilities, _ := properties["capabilities"].(amqp.Table)
	for _, name := range []string{
		"publisher_confirms", "basic.nack", "exchange_exchange_bindings", "consumer_cancel_notify", "connection.blocked",
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
	} {
		equal(t, name, capabilities[name], true)
	}
}

func TestServerPropertiesNameWarren(t *testing.T) {
	warrenOnly(t, "its own name")
	for _, value := range setup(t).conn.Properties {
		if s, _ := value.(string); strings.Contains(s, "Warren") {
			return
		}
	}
	t.Error("no server property names Warren")
}

func TestHandshakeOffer(t *testing.T) {
	c := setup(t)
	r := c.dialRaw()
	r.write([]byte(protocolHeader))
	start := r.expect(0, connectionStart)
	equal(t, "protocol version", start.take(2), []byte{0, 9})
	start.longString() // the server properties
	mechanisms := slices.Sorted(strings.FieldsSeq(start.longString()))
	equal(t, "mechanisms", mechanisms, []string{"AMQPLAIN", "ANONYMOUS", "PLAIN"})
	equal(t, "locales", start.longString(), "en_US")
	equal(t, "tuning", c.dialRaw().signIn(), tuning{offeredChannelMax, offeredFrameMax, 60})
}

func amqplainResponse(user, password string) []byte {
	return append(field("LOGIN", 'S', sized([]byte(user))), field("PASSWORD", 'S', sized([]byte(password)))...)
}

func TestSignIn(t *testing.T) {
	each(t, map[string]func(user, password string) []byte{
		"PLAIN":    plainResponse,
		"AMQPLAIN": amqplainResponse,
	}, func(t *testing.T, c *client, response func(user, password string) []byte) {
		_, mechanism, _ := strings.Cut(t.Name(), "/")
		uri := c.uri()

		r := c.dialRaw()
		r.authenticate(mechanism, response(uri.Username, uri.Password))
		r.expect(0, connectionTune)
		r.tuneAndOpen(usualTuning, uri.Vhost)
		r.expect(0, connectionOpenOk)

		for user, password := range map[string]string{uri.Username: "wrong", "nobody": uri.Password} {
			r = c.dialRaw()
			r.authenticate(mechanism, response(user, password))
			r.wantClose(0, amqp.AccessRefused)
		}
	})
}

func TestAnonymousSignIn(t *testing.T) {
	r := setup(t).dialRaw()
	r.authenticate("ANONYMOUS", nil)
	r.expect(0, connectionTune)
}

func TestBadSignInEndsTheConnection(t *testing.T) {
	type signIn struct{ mechanism, response string }
	each(t, map[string]signIn{
		"unknown mechanism":   {"TELEPATHY", "guest"},
		"PLAIN without NULs":  {"PLAIN", "guest"},
		"truncated AMQPLAIN":  {"AMQPLAIN", "\x05LOGINS\x00\x00\x00\x09gu"},
		"AMQPLAIN, no fields": {"AMQPLAIN", ""},
	}, func(_ *testing.T, c *client, tc signIn) {
		r := c.dialRaw()
		r.authenticate(tc.mechanism, []byte(tc.response))
		r.wantHangUp()
	})
}

func TestUnknownProtocolGetsAHeaderAndAHangUp(t *testing.T) {
	each(t, map[string]string{
		"future version": "AMQP\x00\x00\x0a\x00",
		"not AMQP":       "GET / HT",
	}, func(t *testing.T, c *client, header string) {
		r := c.dialRaw()
		r.write([]byte(header))
		answer, err := r.readBytes(len(protocolHeader))
		must(t, err)
		equal(t, "start of the answer", string(answer[:4]), "AMQP")
		r.wantHangUp()
	})
}

func TestTuningOutsideTheOfferEndsTheConnection(t *testing.T) {
	each(t, map[string]tuning{
		"more channels": {channelMax: offeredChannelMax + 1, frameMax: offeredFrameMax},
		"larger frames": {channelMax: offeredChannelMax, frameMax: offeredFrameMax + 1},
		"tiny frames":   {channelMax: offeredChannelMax, frameMax: 512},
	}, func(_ *testing.T, c *client, tune tuning) {
		r := c.dialRaw()
		r.signIn()
		r.tuneAndOpen(tune, c.uri().Vhost)
		r.wantHangUp()
	})
}

func TestUnknownVhost(t *testing.T) {
	r := setup(t).dialRaw()
	r.signIn()
	r.tuneAndOpen(usualTuning, "no-such-vhost")
	reason, _ := r.wantClose(0, amqp.NotAllowed)
	equal(t, "the text names the vhost: "+reason, strings.Contains(reason, "no-such-vhost"), true)
}

func TestChannelMax(t *testing.T) {
	r := setup(t).rawTuned(tuning{channelMax: 4, frameMax: offeredFrameMax})
	for channel := uint16(2); channel <= 4; channel++ {
		r.openChannel(channel)
	}
	r.write(openFrame(5))
	r.wantClose(0, amqp.NotAllowed)
}

func TestChannelBeforeTheHandshakeEndsTheConnection(t *testing.T) {
	r := setup(t).dialRaw()
	r.write([]byte(protocolHeader))
	r.expect(0, connectionStart)
	r.write(openFrame(1))
	r.wantHangUp()
}

func TestUnfinishedHandshakeTimesOut(t *testing.T) {
	warrenOnly(t, "sets the timeout")
	const timeout = 2 * time.Second
	c := setup(t, func(config *server.Config) { config.HandshakeTimeout = timeout })
	start := time.Now()
	silent, halfHeader, untuned := c.dialRaw(), c.dialRaw(), c.dialRaw()
	halfHeader.write([]byte("AMQP"))
	untuned.signIn()
	for _, r := range []*rawClient{silent, halfHeader, untuned} {
		r.wantHangUp()
		notBefore(t, "hung up", start, timeout)
	}
	c.roundTrip() // This one finished its handshake, and is older than the timeout.
}
