package vhost

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/vfs/memfs"
	"github.com/warren/warren/queue"
)

var topology = Definitions{
	Queues: []QueueDef{
		durableQueue("work", `{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead", "x-max-priority": 2}`),
		durableQueue("retry", `{"x-queue-type": "quorum", "x-delayed-retry-type": "all", "x-delayed-retry-min": 30}`),
		durableQueue("expiring", `{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}`),
		durableQueue("dead", `{}`), durableQueue("late", `{}`), durableQueue("left", `{}`), durableQueue("right", `{}`),
	},
	Exchanges: []ExchangeDef{{VHost: "/", Name: "later", Type: DelayedType, Durable: true, Arguments: args(`{"x-delayed-type": "fanout"}`)}},
	Bindings: []BindingDef{
		{VHost: "/", Source: "later", Destination: "late"},
		{VHost: "/", Source: "amq.fanout", Destination: "left"}, {VHost: "/", Source: "amq.fanout", Destination: "right"},
	},
}

var errViolation = errors.New("violation")

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errViolation, fmt.Sprintf(format, args...))
}

// event is something that was asked of the broker, and may have been confirmed.
type event struct {
	asked bool
	index journal.Index // it is confirmed if the journal had this synced
	sure  bool          // set when the life ends
}

// unknown is the index of an event that failed, and so may or may not have happened.
const unknown = journal.Index(math.MaxUint64)

func eventAfter(err error) event {
	if err != nil {
		return event{asked: true, index: unknown}
	}
	return event{asked: true}
}

type copyKey struct {
	id    int
	right bool // the second copy of a fanout
}

// fate is what may have become of one copy of a message.
type fate struct {
	home      string
	priority  uint8
	transient bool
	delivered bool
	published event
	gone      event
	moved     event // to the queue dead
}

// transaction is changes that have to survive together or not at all.
type transaction struct {
	published, acked []copyKey
	records          []*entry
}

type held struct {
	key  copyKey
	from *Queue
	seq  queue.Seq
}

type model struct {
	*node
	random       *rand.Rand
	lastID       int
	fates        map[copyKey]*fate
	transactions []transaction
	unsettled    []held
	declared     event // of the queue scratch
	deleted      event
	logs         map[string]*logModel
}

func newModel(random *rand.Rand) *model {
	return &model{random: random, fates: map[copyKey]*fate{}, logs: newLogModels()}
}

func (m *model) step() error {
	switch roll := m.random.IntN(130); {
	case roll >= 100:
		return m.streamStep()
	case roll < 45:
		return m.commit(false)
	case roll < 55:
		return m.commit(true)
	case roll < 80:
		return m.receive()
	case roll < 85:
		return m.move()
	case roll < 90:
		return m.toggleScratch()
	case roll < 99:
		time.Sleep(time.Duration(m.random.IntN(40)) * time.Millisecond)
	default:
		time.Sleep(7 * time.Second)
	}
	return nil
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// commit publishes and settles a few messages.
func (m *model) commit(atomically bool) error {
	var (
		batch  queue.Batch
		events []*event
		tx     transaction
	)
	for range m.random.IntN(8) {
		keys, err := m.addPublish(&batch)
		if err != nil {
			return err
		}
		for _, key := range keys {
			events, tx.published = append(events, &m.fates[key].published), append(tx.published, key)
		}
	}
	for range m.random.IntN(3) {
		e, err := m.addRecord(&batch)
		if err != nil {
			return err
		}
		events, tx.records = append(events, &e.written), append(tx.records, e)
	}
	for n := m.random.IntN(6); n > 0 && len(m.unsettled) > 0; n-- {
		at := m.random.IntN(len(m.unsettled))
		h, outcome := m.unsettled[at], pick(m.random, queue.Acked, queue.Acked, queue.Returned, queue.Refused)
		m.unsettled = slices.Delete(m.unsettled, at, at+1)
		batch.Settle(h.from.Queue, nil, queue.Run{First: h.seq, Count: 1}, outcome)
		if f := m.fates[h.key]; outcome == queue.Refused && f.home == "work" {
			events = append(events, &f.moved)
		} else if outcome != queue.Returned {
			events, tx.acked = append(events, &f.gone), append(tx.acked, h.key)
		}
	}
	commit := batch.Commit
	if atomically {
		commit, m.transactions = batch.CommitAtomically, append(m.transactions, tx)
	}
	receipt := commit()
	for _, e := range events {
		*e = event{asked: true, index: receipt.All}
	}
	if m.random.IntN(3) == 0 {
		return nil
	}
	return m.Store().Journal().Sync(receipt.All)
}

func (m *model) addPublish(batch *queue.Batch) ([]copyKey, error) {
	m.lastID++
	f := &fate{home: pick(m.random, "work", "work", "retry", "expiring", "late", "left", "scratch"), transient: m.random.IntN(8) == 0}
	if f.home == "scratch" && !m.declared.asked {
		f.home = "work"
	}
	exchange, properties, keys := "", persistent(), []copyKey{{id: m.lastID}}
	if f.transient {
		properties = message.NoProperties()
	}
	switch m.fates[keys[0]] = f; f.home {
	case "work":
		f.priority = uint8(m.random.IntN(3))
		properties = properties.With(message.Priority, []byte{f.priority})
	case "retry":
		f.transient = false
	case "expiring":
		properties = properties.With(message.Expiration, []byte(strconv.Itoa(m.random.IntN(500))))
		f.moved = event{asked: true}
	case "late":
		exchange, f.transient = "later", false
		properties = properties.With(message.Headers, field.Table(nil).Append("x-delay", field.Int(1+m.random.Int64N(500))))
	case "left":
		exchange, keys = "amq.fanout", append(keys, copyKey{m.lastID, true})
		m.fates[keys[1]] = &fate{home: "right", transient: f.transient}
	}
	size := pick(m.random, 10, 10, 200, 200, 1000, 3000)
	if m.random.IntN(300) == 0 {
		size = 100 << 10
	}
	return keys, m.add(batch, exchange, f.home, properties, body(m.lastID, size))
}

type nobody struct{}

func (nobody) Wake() {}

// receive takes messages with a consumer, or one with a get.
func (m *model) receive() (err error) {
	name := pick(m.random, "work", "work", "retry", "left", "right", "late")
	note := func(q *Queue, d queue.Delivery) {
		id, failure := idOf(d.Message)
		key := copyKey{id, name == "right"}
		if failure != nil || m.fates[key] == nil || m.fates[key].gone.asked {
			err = violation("%s delivered %v, which it should not have (%v)", name, key, failure)
			return
		}
		m.fates[key].delivered, m.unsettled = true, append(m.unsettled, held{key, q, d.Seq})
	}
	if m.random.IntN(2) == 0 {
		q, d, _, failure := m.Get(name, false)
		if d.Message != nil {
			note(q, d)
		}
		return errors.Join(err, failure)
	}
	c, err := m.Consume(name, queue.Subscription{Prefetch: 1 + m.random.IntN(30), Waiter: nobody{}}, nil)
	if err != nil {
		return err
	}
	defer c.Cancel()
	for range 1 + m.random.IntN(3) {
		c.Pull(1<<20, func(d *queue.Delivery) int {
			note(c.From, *d)
			return len(d.Message)
		})
		synctest.Wait()
	}
	return err
}

func (m *model) move() error {
	entries, _, err := m.vhost.Queue("work").Browse(queue.Start, 1+m.random.IntN(10))
	entries = slices.DeleteFunc(entries, func(e queue.Entry) bool { return e.State == queue.Out })
	if err != nil || len(entries) == 0 {
		return err
	}
	var seqs []queue.Seq
	for _, e := range entries {
		seqs = append(seqs, e.Seq)
	}
	_, err = m.Move(m.vhost.Queue("work"), seqs, Destination{Queue: "dead"})
	for _, e := range entries {
		id, _ := idOf(e.Message)
		m.fates[copyKey{id: id}].moved = eventAfter(err)
	}
	return err
}

func (m *model) toggleScratch() (err error) {
	if !m.declared.asked {
		_, _, err = m.DeclareQueue(durableQueue("scratch", `{}`))
		m.declared, m.deleted = eventAfter(err), event{}
		return err
	}
	_, err = m.DeleteQueue("scratch", queue.Guard{})
	m.declared, m.deleted = event{}, eventAfter(err)
	for _, f := range m.fates {
		if f.home == "scratch" && !f.gone.asked {
			f.gone = m.deleted
		}
	}
	return err
}

// end works out what had been confirmed when the broker stopped.
func (m *model) end(stopErr error) error {
	events := []*event{&m.declared, &m.deleted}
	for _, f := range m.fates {
		events = append(events, &f.published, &f.gone, &f.moved)
	}
	for _, l := range m.logs {
		events = append(events, l.events()...)
	}
	for _, e := range events {
		if e.sure = e.sure || e.asked && m.Store().Journal().Durable(e.index); !e.sure {
			e.index = unknown // the next life numbers its entries anew
		}
	}
	m.unsettled = nil
	return stopErr
}

type finding struct {
	queue       string
	redelivered bool
}

// verify checks a recovered broker against the model, then makes the model say
// what was found.
func (m *model) verify(dir *memfs.FS) error {
	time.Sleep(time.Minute) // for all that expires or is delayed
	synctest.Wait()
	found, err := m.survey()
	records := map[string]map[int64]bool{}
	for i := 0; i < len(modelStreams) && err == nil; i++ {
		records[modelStreams[i]], err = m.surveyStream(modelStreams[i])
	}
	if err != nil || dir.Stopped() {
		return err
	}
	if damage := m.Store().Damage(); len(damage) > 0 {
		return violation("a power cut passes for damage: %v", damage)
	}
	scratch := m.vhost.Queue("scratch") != nil
	if m.declared.sure && !scratch || m.deleted.sure && scratch {
		return violation("the queue scratch exists: %v; declared: %+v; deleted: %+v", scratch, m.declared, m.deleted)
	}
	if err := errors.Join(m.verifyStream(trimmed, records[trimmed]), m.verifyStream(compacted, records[compacted]),
		m.verifyFates(found), m.verifyTransactions(found)); err != nil {
		return err
	}
	m.declared, m.deleted, m.transactions = event{asked: scratch, sure: scratch}, event{asked: !scratch, sure: !scratch}, nil
	maps.DeleteFunc(m.fates, func(key copyKey, f *fate) bool {
		at, present := found[key]
		moved := at.queue == "dead"
		f.published, f.gone, f.moved = event{asked: true, sure: true}, event{}, event{asked: moved, sure: moved}
		return !present
	})
	return m.retryProducers()
}

// survey finds every message, and checks its order and that it is there once.
func (m *model) survey() (map[copyKey]finding, error) {
	found := map[copyKey]finding{}
	for _, q := range m.vhost.Queues() {
		if q.def.Type == Stream {
			continue
		}
		entries, err := browse(q)
		if err != nil {
			return nil, err
		}
		name, lastIDs := q.def.Name, map[uint8]int{}
		for _, e := range entries {
			id, err := idOf(e.Message)
			key := copyKey{id, name == "right"}
			f := m.fates[key]
			if _, twice := found[key]; err != nil || f == nil || twice {
				return nil, violation("%s has %v, which is a repeat (%v), or was gone or never published (%v)", name, key, twice, err)
			}
			if name == f.home && name != "late" && id < lastIDs[f.priority] {
				return nil, violation("%s has %d after %d", name, id, lastIDs[f.priority])
			}
			found[key], lastIDs[f.priority] = finding{name, e.Redelivered}, id
		}
	}
	return found, nil
}

func (m *model) verifyFates(found map[copyKey]finding) error {
	for key, f := range m.fates {
		at, present := found[key]
		var wrong string
		switch {
		case !present && f.published.sure && !f.transient && !f.gone.asked:
			wrong = "is lost"
		case !present:
		case f.transient || f.gone.sure:
			wrong = "is back"
		case at.queue == "dead" && !f.moved.asked, at.queue != "dead" && (at.queue != f.home || f.moved.sure):
			wrong = "is in the wrong queue"
		case at.queue == f.home && f.delivered && !at.redelivered:
			wrong = "is not marked redelivered"
		}
		if wrong != "" {
			return violation("%v %s: %+v, found %+v", key, wrong, *f, at)
		}
	}
	return nil
}

func (m *model) verifyTransactions(found map[copyKey]finding) error {
	for _, tx := range m.transactions {
		happened := map[bool][]copyKey{}
		for _, key := range tx.published {
			if _, present := found[key]; !m.fates[key].transient && !m.fates[key].gone.asked {
				happened[present] = append(happened[present], key)
			}
		}
		for _, e := range tx.records { // which verifyStream has made sure if they are there
			happened[e.written.sure] = append(happened[e.written.sure], copyKey{id: e.id})
		}
		for _, key := range tx.acked {
			if _, present := found[key]; !m.fates[key].transient && m.fates[key].published.sure {
				happened[!present] = append(happened[!present], key)
			}
		}
		if len(happened) > 1 {
			return violation("half of a transaction happened: %v", happened)
		}
	}
	return nil
}
