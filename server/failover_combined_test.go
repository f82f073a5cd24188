package server

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

func declare(t *testing.T, ch *amqp091.Channel, name string, arguments amqp091.Table) {
	t.Helper()
	_, err := ch.QueueDeclare(name, true, false, false, false, arguments)
	check(t, err)
}

func subscribe(t *testing.T, ch *amqp091.Channel, name string, arguments amqp091.Table) <-chan amqp091.Delivery {
	t.Helper()
	deliveries, err := ch.Consume(name, "", false, false, false, false, arguments)
	check(t, err)
	return deliveries
}

// ready also shows that the channel has been resumed, and is open.
func ready(t *testing.T, ch *amqp091.Channel, name string) int {
	t.Helper()
	q, err := ch.QueueDeclarePassive(name, true, false, false, false, nil)
	check(t, err)
	return q.Messages
}

// holdsNumbers takes the bodies 0 to n-1 from a queue, which is to have no more.
func holdsNumbers(t *testing.T, ch *amqp091.Channel, name string, n int, inOrder bool) {
	t.Helper()
	deliveries, err := ch.Consume(name, name, true, false, false, false, nil)
	check(t, err)
	got := make([]int, n)
	for i := range got {
		got[i], err = strconv.Atoi(string(receive(t, deliveries).Body))
		check(t, err)
	}
	if !inOrder {
		slices.Sort(got)
	}
	for i, number := range got {
		if number != i {
			t.Fatalf("%s has %d in place of %d", name, number, i)
		}
	}
	check(t, ch.Cancel(name, false))
	if d, more := <-deliveries; more || ready(t, ch, name) > 0 {
		t.Fatalf("%s has more: %q", name, d.Body)
	}
}

func TestTimersAndDeadLettersCrossAFailover(t *testing.T) {
	t.Parallel()
	const n = 300
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	ch := s.confirming((old+1)%3, "delayed", "expired")
	check(t, ch.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp091.Table{"x-delayed-type": "fanout"}))
	check(t, ch.QueueBind("delayed", "", "later", false, nil))
	declare(t, ch, "expiring", amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "expired"})
	declare(t, ch, "retried", amqp091.Table{"x-delayed-retry-type": "returned", "x-delayed-retry-min": 3_600_000})
	declare(t, ch, "idle", amqp091.Table{"x-expires": 1000})
	put(t, ch, "", "retried", "not for an hour")
	d, _, err := ch.Get("retried", false)
	check(t, errors.Join(err, d.Nack(false, true)))
	for i := range n {
		body := []byte(strconv.Itoa(i))
		check(t, ch.Publish("later", "", false, false, amqp091.Publishing{Body: body, Headers: amqp091.Table{"x-delay": 3 * i}}))
		check(t, ch.Publish("", "expiring", false, false, amqp091.Publishing{Body: body, Expiration: strconv.Itoa(3 * i)}))
	}
	s.await("the first dead letters", func() bool { return ready(t, ch, "expired") > n/10 })
	flood(t, ch, "idle", 1)
	s.kill(old)
	holdsNumbers(t, ch, "delayed", n, false)
	holdsNumbers(t, ch, "expired", n, false)
	v := s.node(s.leader()).server.Broker().VHost("/")
	if stats := v.Queue("retried").Stats(); stats.Ready != 0 || stats.Delayed != 1 {
		t.Errorf("the retry no longer waits: %+v", stats)
	}
	s.await("the idle queue to expire", func() bool { return v.Queue("idle") == nil })
}

func TestPublishesOfEveryKindCrossTwoFailovers(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 5).startAll()
	first := s.leader()
	through := (first + 1) % 5
	plain, tx, mandatory := s.channel(through), s.channel(through), s.confirming(through, "plain", "tx", "mandatory")
	check(t, tx.Tx())
	returns := mandatory.NotifyReturn(make(chan amqp091.Return, 1<<16))
	var confirms []*amqp091.DeferredConfirmation
	numbered := func(i int) amqp091.Publishing { return amqp091.Publishing{Body: []byte(strconv.Itoa(i))} }
	var sent [3]atomic.Int64
	var publishers sync.WaitGroup
	stop := make(chan struct{})
	for kind, publish := range []func(int) error{
		func(i int) error {
			err := plain.Publish("", "plain", false, false, numbered(i))
			if i%20 == 19 {
				err = errors.Join(err, plain.QueueBind("plain", "", "amq.fanout", false, nil))
			}
			return err
		},
		func(i int) error { return errors.Join(tx.Publish("", "tx", false, false, numbered(i)), tx.TxCommit()) },
		func(i int) error {
			err := mandatory.Publish("", "mandatory", true, false, numbered(i))
			confirm, refusal := mandatory.PublishWithDeferredConfirm("", "nowhere", true, false, numbered(i))
			if confirms = append(confirms, confirm); refusal == nil && i%10 == 9 {
				confirm.Wait()
			}
			return errors.Join(err, refusal)
		},
	} {
		publishers.Go(func() {
			for ; ; sent[kind].Add(1) {
				select {
				case <-stop:
					return
				default:
				}
				if err := publish(int(sent[kind].Load())); err != nil {
					t.Errorf("publisher %d: %v", kind, err)
					return
				}
			}
		})
	}
	finish := sync.OnceFunc(func() { close(stop); publishers.Wait() })
	defer finish()
	flow := func() {
		from := [3]int64{sent[0].Load(), sent[1].Load(), sent[2].Load()}
		s.await("an answer to each publisher", func() bool {
			return t.Failed() || sent[0].Load() > from[0]+20 && sent[1].Load() > from[1]+1 && sent[2].Load() > from[2]+10
		})
	}
	flow()
	// A node that has missed an entry cannot be elected, so its clients outlast both leaders.
	s.cut(first, through)
	s.confirming(first, "missed")
	s.kill(first)
	second := s.leader()
	flow()
	s.kill(second)
	s.leader()
	flow()
	finish()
	ready(t, plain, "plain")
	for _, confirm := range confirms {
		confirm.Wait()
	}
	returned := map[string]int{}
	for len(returns) > 0 {
		returned[string((<-returns).Body)]++
	}
	for i, confirm := range confirms {
		if times := returned[strconv.Itoa(i)]; times > 1 || times == 0 && confirm.Acked() {
			t.Errorf("the unroutable message %d was returned %d times; acked: %v", i, times, confirm.Acked())
		}
	}
	for kind, name := range []string{"plain", "tx", "mandatory"} {
		holdsNumbers(t, plain, name, int(sent[kind].Load()), true)
	}
}

// interrupted is a socket that calls back in the middle of a write, once that many bytes have passed.
type interrupted struct {
	net.Conn
	after int
	then  func()
}

func (c *interrupted) Write(p []byte) (int, error) {
	at := c.after
	if c.after -= len(p); at < 0 || c.after >= 0 {
		return c.Conn.Write(p)
	}
	head, err := c.Conn.Write(p[:at])
	c.then()
	tail, tailErr := c.Conn.Write(p[at:])
	return head + tail, errors.Join(err, tailErr)
}

func TestLargeBodiesCutByAFailoverArriveWhole(t *testing.T) {
	t.Parallel()
	const size, channels = 2 << 20, 3
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	conn, err := amqp091.DialConfig(s.url((old+1)%3), amqp091.Config{Dial: func(network, addr string) (net.Conn, error) {
		socket, err := net.Dial(network, addr)
		return &interrupted{socket, size * 7 / 4, func() { s.kill(old) }}, err
	}})
	check(t, err)
	defer conn.Close()
	reader := s.confirming((old+2)%3, "q")
	body := func(i uint8) []byte { return bytes.Repeat([]byte{i, 1, 2, 3, 4, 5, 6}, size/7) }
	var publishers sync.WaitGroup
	for i := range uint8(channels) {
		ch, err := conn.Channel()
		check(t, errors.Join(err, ch.Confirm(false)))
		publishers.Go(func() {
			if confirm, err := ch.PublishWithDeferredConfirm("", "q", false, false, amqp091.Publishing{Body: body(i), Priority: i}); err != nil || !confirm.Wait() {
				t.Errorf("message %d is not confirmed: %v", i, err)
			}
		})
	}
	publishers.Wait()
	if got := ready(t, reader, "q"); got != channels {
		t.Fatalf("got %d messages", got)
	}
	deliveries, seen := subscribe(t, reader, "q", nil), map[uint8]bool{}
	for range channels {
		d := receive(t, deliveries)
		if seen[d.Priority] || !bytes.Equal(d.Body, body(d.Priority)) {
			t.Errorf("message %d is repeated or damaged", d.Priority)
		}
		seen[d.Priority] = true
	}
}

func TestWhatTookEffectUnheardIsNotRepeated(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	deaf := (old + 1) % 3
	direct := s.confirming(old, "purged", "deleted", "committed")
	flood(t, direct, "purged", 1)
	purger, deleter, tx := s.channel(deaf), s.channel(deaf), s.channel(deaf)
	check(t, tx.Tx())
	put(t, tx, "", "committed", "0")
	s.cut(old, deaf)
	outcomes, committed := make(chan error, 2), make(chan error, 1)
	go func() { _, err := purger.QueuePurge("purged", false); outcomes <- err }()
	go func() { _, err := deleter.QueueDelete("deleted", false, false, false); outcomes <- err }()
	go func() { committed <- tx.TxCommit() }()
	v := s.node(old).server.Broker().VHost("/")
	s.await("the methods", func() bool {
		return ready(t, direct, "purged") == 0 && v.Queue("deleted") == nil && ready(t, direct, "committed") == 1
	})
	declare(t, direct, "deleted", nil)
	flood(t, direct, "purged", 1)
	flood(t, direct, "deleted", 1)
	s.kill(old)
	for range 2 {
		refused(t, receive(t, outcomes), amqp091.PreconditionFailed, "may or may not")
	}
	check(t, receive(t, committed))
	for _, name := range []string{"purged", "deleted", "committed"} {
		if got := ready(t, tx, name); got != 1 {
			t.Errorf("%s has %d messages", name, got)
		}
	}
}

func TestPublishThatWasReturnedAndNotConfirmedIsNotReturnedAgain(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	ch := s.confirming((old + 1) % 3)
	returns := ch.NotifyReturn(make(chan amqp091.Return, 2))
	releases := []func(){hang(s.node((old + 1) % 3).disk), hang(s.node((old + 2) % 3).disk)}
	confirm, err := ch.PublishWithDeferredConfirm("", "no queue", true, false, amqp091.Publishing{})
	check(t, err)
	receive(t, returns)
	s.kill(old)
	for _, release := range releases {
		release()
	}
	if acked := confirm.Wait(); !acked || len(returns) > 0 {
		t.Errorf("acked: %v; returned %d more times", acked, len(returns))
	}
}

func TestRefusedPublishThatFollowsAReturnedOneIsNacked(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	deaf := (old + 1) % 3
	ch, direct := s.confirming(deaf), s.channel(old)
	declare(t, ch, "full", amqp091.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	returns := ch.NotifyReturn(make(chan amqp091.Return, 2))
	releases := []func(){hang(s.node(deaf).disk), hang(s.node((old + 2) % 3).disk)}
	check(t, ch.Publish("", "no queue", true, false, amqp091.Publishing{}))
	receive(t, returns)
	s.cut(old, deaf)
	for _, release := range releases {
		release()
	}
	confirm, err := ch.PublishWithDeferredConfirm("", "full", false, false, amqp091.Publishing{})
	check(t, err)
	full := s.node(old).server.Broker().VHost("/").Queue("full")
	s.await("the refusal", func() bool { return full.Stats().Refused > 0 })
	declare(t, direct, "committed after it", nil)
	s.kill(old)
	if confirm.Wait() {
		t.Error("a message that no queue took was acked")
	}
}

func TestConnectionThatIsResumingOutlastsAnotherFailover(t *testing.T) {
	t.Parallel()
	const messages = 200
	s := simulate(t, 1, 5).startAll()
	first := s.leader()
	gateway := (first + 1) % 5
	ch := s.channel(gateway)
	declare(t, ch, "q", nil)
	declare(t, ch, "sign", nil)
	signs := subscribe(t, ch, "sign", nil)
	check(t, ch.Tx())
	for i := range messages { // which the gateway has to send to each leader
		check(t, ch.Publish("", "q", false, false, amqp091.Publishing{Body: fmt.Append(nil, i), Headers: amqp091.Table{"ballast": make([]byte, 8<<10)}}))
	}
	ready(t, ch, "q")

	s.stallLinksFrom(gateway, 256<<10)
	s.loseLeaderToOtherThan(gateway)
	put(t, s.channel(s.leader()), "", "sign", "resuming")
	expect(t, signs, "resuming", false)
	s.loseLeaderToOtherThan(gateway)
	s.heal()
	check(t, ch.TxCommit())
	holdsNumbers(t, s.channel(s.leader()), "q", messages, true)
}

func TestConsumersKeepTheirLimitsAndRanksAcrossAFailover(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 3).startAll()
	old := s.leader()
	ch, other := s.confirming((old+1)%3, "a", "b", "ranked", "exclusive"), s.channel((old+2)%3)
	windowed := s.channel((old + 1) % 3)
	check(t, windowed.Qos(3, 0, true))
	flood(t, ch, "a", 5)
	flood(t, ch, "b", 5)
	subscribe(t, windowed, "a", nil)
	subscribe(t, windowed, "b", nil)
	subscribe(t, other, "ranked", nil)
	preferred := subscribe(t, ch, "ranked", amqp091.Table{"x-priority": 5})
	exclusive, err := ch.Consume("exclusive", "", false, true, false, false, nil)
	check(t, err)

	s.kill(old)
	s.await("the window to fill", func() bool { return ready(t, windowed, "a")+ready(t, windowed, "b") <= 7 })
	ready(t, ch, "ranked")
	for i := range 4 {
		put(t, other, "", "ranked", fmt.Sprint(i))
		expect(t, preferred, fmt.Sprint(i), false)
	}
	put(t, other, "", "exclusive", "mine")
	expect(t, exclusive, "mine", false)
	if got := ready(t, windowed, "a") + ready(t, windowed, "b"); got != 7 {
		t.Errorf("%d of 10 messages are ready behind a prefetch of 3", got)
	}
	_, err = other.Consume("exclusive", "", false, false, false, false, nil)
	refused(t, err, amqp091.AccessRefused, "exclusive")
}

// The consumers' node is the last to reach the new leader.
func TestConsumersThatResumeLateKeepTheirPlace(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 5).startAll()
	old := s.leader()
	slow := (old + 1) % 5
	ch, standby := s.confirming(slow, "exclusive"), s.channel((old+2)%5)
	declare(t, ch, "single", amqp091.Table{"x-single-active-consumer": true})
	declare(t, ch, "expiring", amqp091.Table{"x-expires": 300})
	expiring := subscribe(t, ch, "expiring", nil)
	active := subscribe(t, ch, "single", nil)
	waiting := subscribe(t, standby, "single", nil)
	exclusive, err := ch.Consume("exclusive", "", false, true, false, false, nil)
	check(t, err)
	for name, deliveries := range map[string]<-chan amqp091.Delivery{"single": active, "expiring": expiring, "exclusive": exclusive} {
		put(t, ch, "", name, "job")
		expect(t, deliveries, "job", false)
	}

	s.isolate(slow)
	s.kill(old)
	newcomer := s.channel(s.leader())
	admitted := make(chan error, 2)
	for _, exclusive := range []bool{true, false} {
		rival := s.channel(s.leader())
		go func() { _, err := rival.Consume("exclusive", "", false, exclusive, false, false, nil); admitted <- err }()
	}
	declare(t, newcomer, "clock", amqp091.Table{"x-expires": 400})
	v := s.node(s.leader()).server.Broker().VHost("/")
	s.await("a younger queue to expire", func() bool { return v.Queue("clock") == nil })
	if v.Queue("expiring") == nil {
		t.Error("a queue has expired under its consumer")
	}
	if ready(t, standby, "single"); len(waiting) > 0 || v.Queue("single").Stats().Ready != 1 {
		t.Fatal("the standby is served while the active consumer has the same message")
	}
	s.heal()
	for range 2 {
		refused(t, receive(t, admitted), amqp091.AccessRefused, "exclusive")
	}
	for _, deliveries := range []<-chan amqp091.Delivery{active, expiring, exclusive} {
		expect(t, deliveries, "job", true)
	}
	check(t, ch.Close())
	expect(t, waiting, "job", true)
}

func TestAutoDeleteWaitsForConsumersThatMayResume(t *testing.T) {
	t.Parallel()
	s := simulate(t, 1, 5).startAll()
	old := s.leader()
	slow := (old + 1) % 5
	ch, other := s.confirming(slow), s.channel((old+2)%5)
	_, err := ch.QueueDeclare("q", true, true, false, false, nil)
	check(t, err)
	deliveries := subscribe(t, ch, "q", nil)
	put(t, ch, "", "q", "job")
	expect(t, deliveries, "job", false)
	_, err = other.Consume("q", "other", false, false, false, false, nil)
	check(t, err)
	s.isolate(slow)
	s.kill(old)
	check(t, other.Close())
	s.heal()
	expect(t, deliveries, "job", true)
}
