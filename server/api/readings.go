package api

import (
	"time"

	"github.com/warren/warren/queue"
	"github.com/warren/warren/server/api/model"
	"github.com/warren/warren/vhost"
)

// measure is a number that has a history.
type measure int

const (
	published measure = iota
	routed
	confirmed
	returned
	dropped
	handedOut // the sum of the next four
	delivered
	deliveredNoAck
	got
	gotNoAck
	gotEmpty
	redelivered
	acked
	discarded
	bytesIn
	bytesOut

	// These are levels, and the ones above counters.
	messages
	messagesReady
	messagesUnacked
	messagesDying

	measures
)

func (m measure) isCounter() bool { return m < messages }

// reading is an object's measures at one instant. Those that it lacks are zero.
type reading [measures]int64

func (r *reading) add(other *reading) {
	for m, n := range other {
		r[m] += n
	}
}

func readTraffic(t vhost.Traffic) reading {
	return reading{
		published: int64(t.Published), confirmed: int64(t.Confirmed), returned: int64(t.Returned), dropped: int64(t.Dropped),
		handedOut: int64(t.Delivered + t.DeliveredNoAck + t.Got + t.GotNoAck),
		delivered: int64(t.Delivered), deliveredNoAck: int64(t.DeliveredNoAck),
		got: int64(t.Got), gotNoAck: int64(t.GotNoAck), gotEmpty: int64(t.GotEmpty),
		redelivered: int64(t.Redelivered), acked: int64(t.Acked),
	}
}

func readQueue(s *queue.Stats) reading {
	r := readTraffic(vhost.Traffic{
		Published: s.Published, Delivered: s.Delivered, DeliveredNoAck: s.DeliveredNoAck,
		Got: s.Got, GotNoAck: s.GotNoAck, GotEmpty: s.GotEmpty, Redelivered: s.Redelivered, Acked: s.Acked,
	})
	for _, n := range s.Discarded {
		r[discarded] += int64(n)
	}
	r.addDepth(s)
	return r
}

func (r *reading) addDepth(s *queue.Stats) {
	r[messages] += s.Ready + s.Unacked + s.Delayed + s.Dying
	r[messagesReady] += s.Ready
	r[messagesUnacked] += s.Unacked
	r[messagesDying] += s.Dying
}

func readExchange(s *vhost.ExchangeStats) reading {
	// In is counted a batch later than Unroutable.
	in := max(s.In, s.Unroutable)
	return reading{published: int64(in), routed: int64(in - s.Unroutable)}
}

func readConnection(c *vhost.Connection) reading {
	r := readTraffic(c.Traffic)
	r[bytesIn], r[bytesOut] = int64(c.BytesIn), int64(c.BytesOut)
	return r
}

// totals sum up one or more vhosts.
type totals struct {
	reading
	objects model.ObjectTotals
}

// census reads the given vhosts, and passes each of their parts to visit.
func (a *API) census(vhosts []*vhost.VHost, visit func(subject, *reading)) (byVHost map[string]*totals, sum totals) {
	sessions, past := a.broker.Clients()
	byVHost = make(map[string]*totals, len(vhosts))
	for _, v := range vhosts {
		byVHost[v.Name()] = &totals{reading: readTraffic(past[v.Name()])}
		byVHost[v.Name()].addContents(v, visit)
	}
	for _, s := range sessions {
		if t := byVHost[s.VHost().Name()]; t != nil {
			t.addClient(s, visit)
		}
	}
	for name, t := range byVHost {
		visit(name, &t.reading)
		sum.add(&t.reading)
		sum.objects.Connections += t.objects.Connections
		sum.objects.Channels += t.objects.Channels
		sum.objects.Consumers += t.objects.Consumers
		sum.objects.Exchanges += t.objects.Exchanges
		sum.objects.Queues += t.objects.Queues
	}
	return byVHost, sum
}

func totalsOnly(subject, *reading) {}

func (t *totals) addContents(v *vhost.VHost, visit func(subject, *reading)) {
	queues, exchanges := v.Contents()
	t.objects.Queues, t.objects.Exchanges = len(queues), len(exchanges)
	var r reading
	for _, q := range queues {
		stats := q.Stats()
		t.addDepth(&stats)
		r = readQueue(&stats)
		visit(q, &r)
	}
	for _, x := range exchanges {
		stats := x.Stats()
		r = readExchange(&stats)
		visit(x, &r)
	}
}

func (t *totals) addClient(s *vhost.Session, visit func(subject, *reading)) {
	about := s.Client().Describe()
	r := readConnection(&about)
	visit(s, &r)
	t.add(&r)
	t.objects.Connections++
	t.objects.Channels += len(about.Channels)
	for _, ch := range about.Channels {
		t.objects.Consumers += len(ch.Consumers)
		r = readTraffic(ch.Traffic)
		visit(channelKey{s, ch.Number}, &r)
	}
}

func (a *API) keepSampling() {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			a.sample(time.Now())
		case <-a.stop:
			return
		}
	}
}

func (a *API) sample(now time.Time) {
	_, sum := a.census(a.broker.VHosts(), a.history.record)
	a.history.record(wholeBroker{}, &sum.reading)
	a.history.finish(now)
}

func (t *trend) depth(r *reading) model.Depth {
	return model.Depth{
		Messages: r[messages], MessagesDetails: t.details(messages),
		MessagesReady: r[messagesReady], MessagesReadyDetails: t.details(messagesReady),
		MessagesUnacked: r[messagesUnacked], MessagesUnackedDetails: t.details(messagesUnacked),
	}
}

func (t *trend) queueStats(r *reading) model.QueueStats {
	return model.QueueStats{
		Publish: r[published], PublishDetails: t.details(published),
		DeliverGet: r[handedOut], DeliverGetDetails: t.details(handedOut),
		Deliver: r[delivered], DeliverDetails: t.details(delivered),
		DeliverNoAck: r[deliveredNoAck], DeliverNoAckDetails: t.details(deliveredNoAck),
		Get: r[got], GetDetails: t.details(got),
		GetNoAck: r[gotNoAck], GetNoAckDetails: t.details(gotNoAck),
		GetEmpty: r[gotEmpty], GetEmptyDetails: t.details(gotEmpty),
		Redeliver: r[redelivered], RedeliverDetails: t.details(redelivered),
		Ack: r[acked], AckDetails: t.details(acked),
	}
}

func (t *trend) messageStats(r *reading) model.MessageStats {
	return model.MessageStats{
		QueueStats: t.queueStats(r),
		Confirm:    r[confirmed], ConfirmDetails: t.details(confirmed),
		ReturnUnroutable: r[returned], ReturnUnroutableDetails: t.details(returned),
		DropUnroutable: r[dropped], DropUnroutableDetails: t.details(dropped),
	}
}
