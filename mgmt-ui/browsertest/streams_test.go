package browsertest

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/warren/warren/server/servertest"
)

func dialKafka(t *testing.T, b *servertest.Broker, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.KafkaAddr), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// fillPartition gives partition 1 of trucks a record for each of the last hours.
func fillPartition(t *testing.T, b *servertest.Broker, hours int) {
	t.Helper()
	producer := dialKafka(t, b)
	for i := range hours {
		at := time.Now().Add(time.Duration(i-hours) * time.Hour)
		record := &kgo.Record{Topic: "trucks", Partition: 1, Key: []byte("truck-7"), Value: fmt.Append(nil, "position ", i), Timestamp: at}
		check(t, producer.ProduceSync(t.Context(), record).FirstErr())
	}
}

func TestDeclareBrowseAndDeleteAStream(t *testing.T) {
	b := servertest.New(t)
	p := open(t, b.HTTPURL)
	p.visit("streams", "Streams")
	p.ask("Add stream")
	p.fill("Name", "trucks")
	p.fill("Partitions", "3")
	p.fill("Days to keep", "2")
	p.submit("Add stream")
	p.seeIn(".stat", "2 d")
	fillPartition(t, b, 5)
	p.seeIn("td.number", "5")

	p.click("trucks-1")
	p.see("partition 1 of trucks")
	p.until(`!%s`, find("button", "Purge"))
	p.visit("queues/%2F/trucks-1/messages", "trucks-1")
	p.see("5 messages shown")
	p.until(`!document.querySelector("[type=checkbox]") && !%s`, find("button", "Move"))
	p.fill("From offset", "3")
	p.see("2 messages shown")
	p.seeIn(".message", "position 3")
	p.until(`(e => (e.value = new Date(Date.now() - (new Date().getTimezoneOffset() + 90) * 60000).toISOString().slice(0, 16)) &&
		e.dispatchEvent(new Event("change")))(%s)`, find("input", "or time"))
	p.see("1 message shown")
	p.click("truck-7")
	p.seeIn(".message-detail", "position 4")

	p.visit("streams/%2F/trucks", "trucks")
	p.ask("Delete")
	p.expectFailure("api/warren/streams")
	p.submit("Delete")
	p.see("No streams yet.")
}

func TestAGroupShowsItsLagAndIsResetOnceItIsIdle(t *testing.T) {
	b := servertest.New(t)
	call(t, b, http.MethodPut, "warren/streams/%2F/trucks", `{"partitions":2}`)
	fillPartition(t, b, 5)
	consumer := dialKafka(t, b, kgo.ClientID("<b>map</b>"), kgo.ConsumerGroup("dashboard"), kgo.ConsumeTopics("trucks"), kgo.DisableAutoCommit())
	check(t, consumer.CommitRecords(t.Context(), consumer.PollRecords(t.Context(), 1).Records()...))

	p := open(t, b.HTTPURL)
	p.visit("connections", "Connections")
	p.seeIn("td", "<b>map</b>Kafka")
	p.visit("groups", "Groups")
	p.seeIn("td.number", "4")
	p.click("dashboard")
	p.see("Stop its consumers to reset or delete it.")
	p.seeIn("td", "<b>map</b>")

	consumer.Close()
	p.ask("Reset offsets")
	p.choose("To", "offset")
	p.fill("Offset", "3")
	p.submit("Reset")
	p.until(`document.querySelector(".stat strong").textContent === "2"`)
	p.click("3")
	p.see("2 messages shown")

	p.visit("groups/%2F/dashboard", "dashboard")
	p.ask("Delete")
	p.expectFailure("api/warren/groups")
	p.submit("Delete")
	p.see("No groups yet.")
}
