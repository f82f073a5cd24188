package wire

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/warren/warren/internal/field"
	"github.com/warren/warren/internal/message"
)

// Whatever parses is written back to mean the same.
func FuzzFrames(f *testing.F) {
	table := field.Table(nil).Append("x", field.Int(1))
	for _, known := range methods {
		f.Add(AppendMethod(nil, 1, known.create()))
	}
	f.Add(AppendMethod(nil, 1, &QueueDeclare{Queue: "q", Durable: true, Arguments: table}))
	f.Add(AppendContent(nil, 1, message.NoProperties().With(message.Headers, table).With(message.ReplyTo, []byte("r")), []byte("body"), MinFrameSize))
	f.Fuzz(func(t *testing.T, data []byte) {
		for data = bytes.Clone(data); ; {
			frame, size, err := ParseFrame(data, MinFrameSize)
			if err != nil || size == 0 {
				return
			}
			if data = data[size:]; frame.Type == FrameHeader {
				checkHeader(t, frame.Payload)
			} else {
				checkMethod(t, frame.Payload)
			}
		}
	})
}

func checkMethod(t *testing.T, payload []byte) {
	method, err := ParseMethod(payload)
	if err != nil {
		return
	}
	frame, _, err := ParseFrame(AppendMethod(nil, 1, method), MinFrameSize)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := ParseMethod(frame.Payload); err != nil || !reflect.DeepEqual(method, again) {
		t.Fatalf("%+v became %+v: %v", method, again, err)
	}
}

func checkHeader(t *testing.T, payload []byte) {
	_, raw, err := ParseContentHeader(payload)
	if err != nil {
		return
	}
	properties, err := message.CheckProperties(raw)
	if err != nil {
		return
	}
	for p := message.ContentType; p <= message.ClusterID; p++ {
		if properties.Has(p) && !bytes.Equal(properties.Without(p).With(p, properties.Get(p)), properties) {
			t.Fatalf("taking out property %d and putting it back changed %x", p, properties)
		}
	}
}

func TestLongErrorTextIsCutBetweenCharacters(t *testing.T) {
	frame, _, err := ParseFrame(AppendMethod(nil, 1, &ChannelClose{Text: strings.Repeat("é", 200)}), MinFrameSize)
	if err != nil {
		t.Fatal(err)
	}
	m, err := ParseMethod(frame.Payload)
	if closing, ok := m.(*ChannelClose); err != nil || !ok || closing.Text != strings.Repeat("é", 127) {
		t.Errorf("got %+v, %v", m, err)
	}
}
