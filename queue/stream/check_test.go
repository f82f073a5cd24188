package stream

import (
	"errors"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
)

var (
	allCodecs = []codec{uncompressed, gzipCodec, snappyCodec, lz4Codec, zstdCodec}
	pair      = []Record{{Time: 20, Key: []byte("k"), Value: []byte("v"), Headers: headersOf("h", "1")}, {Offset: 1, Time: 10, Value: []byte{}}}
)

func TestAcceptRefusesWhatAReaderCouldNotUse(t *testing.T) {
	edit := func(change func(Batch)) Batch {
		b := build(t, uncompressed, pair...)
		change(b)
		return b.finish()
	}
	good := edit(func(Batch) {})
	flipped := slices.Clone(good)
	flipped[len(flipped)-1] ^= 1
	for name, tc := range map[string]struct {
		batch []byte
		want  error
	}{
		"nothing":           {nil, ErrCorrupt},
		"cut short":         {good[:len(good)-1], ErrCorrupt},
		"a flipped bit":     {flipped, ErrCorrupt},
		"two batches":       {slices.Concat(good, good), ErrInvalid},
		"an old format":     {edit(func(b Batch) { b[atMagic] = 1 }), ErrInvalid},
		"a base offset":     {edit(func(b Batch) { b.setInt64(atBase, 5) }), ErrInvalid},
		"a wrong count":     {edit(func(b Batch) { b.setInt32(atCount, 3) }), ErrInvalid},
		"too few records":   {edit(func(b Batch) { b.setInt32(atCount, 3); b.setInt32(atLastDelta, 2) }), ErrInvalid},
		"no records":        {edit(func(b Batch) { b.setInt32(atCount, 0); b.setInt32(atLastDelta, -1) }), ErrInvalid},
		"a wrong delta":     {edit(func(b Batch) { b[headerSize+3] = 2 }), ErrInvalid},
		"a long record":     {edit(func(b Batch) { b[headerSize] = 126 }), ErrInvalid},
		"a missing header":  {build(t, uncompressed, Record{Headers: Headers{count: 1}}), ErrInvalid},
		"a null name":       {build(t, uncompressed, Record{Headers: Headers{1, []byte{1, 1}}}), ErrInvalid},
		"control":           {edit(func(b Batch) { b[atAttributes+1] = 0x20 }), ErrInvalid},
		"transactional":     {edit(func(b Batch) { b[atAttributes+1] = 0x10 }), ErrInvalid},
		"no sequence":       {edit(func(b Batch) { b.setInt64(atProducer, 7) }), ErrInvalid},
		"an unknown codec":  {edit(func(b Batch) { b[atAttributes+1] = 5 }), ErrCompression},
		"not gzip":          {edit(func(b Batch) { b[atAttributes+1] = byte(gzipCodec) }), ErrCorrupt},
		"not lz4":           {edit(func(b Batch) { b[atAttributes+1] = byte(lz4Codec) }), ErrCorrupt},
		"not zstd":          {edit(func(b Batch) { b[atAttributes+1] = byte(zstdCodec) }), ErrCorrupt},
		"S2 for snappy":     {withPayload(good, snappyCodec, []byte("\x09\x00a\x01\x01\x01\x00")), ErrCorrupt}, // a copy from offset 0
		"a cut snappy file": {withPayload(good, snappyCodec, xerial.Encode(nil, good[headerSize:])[:25]), ErrCorrupt},
		"too large":         {build(t, uncompressed, Record{Value: make([]byte, 1<<20)}), ErrTooLarge},
	} {
		if _, err := Accept(tc.batch, new(Defaults()), 0); !errors.Is(err, tc.want) {
			t.Errorf("%s: %v, want %v", name, err, tc.want)
		}
	}
	if _, err := Accept(good, &Settings{Compact: true, MaxBatch: -1}, 0); !errors.Is(err, ErrInvalid) {
		t.Errorf("a null key in a compacted stream: %v", err)
	}
}

func TestAcceptBoundsDecompression(t *testing.T) {
	zeros := make([]byte, MaxInflated+1)
	for _, c := range allCodecs[1:] {
		packed, err := c.compress(nil, zeros)
		must(t, err)
		if _, err := Accept(withPayload(build(t, uncompressed, pair...), c, packed), &Settings{MaxBatch: -1}, 0); !errors.Is(err, ErrTooLarge) {
			t.Errorf("codec %d: %v", c, err)
		}
	}
}

func TestAcceptStoresTheTrueTimeAndNoEnvelope(t *testing.T) {
	forged := slices.Clone(pair)
	forged[0].Headers = headersOf(envelopeHeader, "AQAAAAA=", "h", "1")
	plain := build(t, uncompressed, forged...)
	sent := []Batch{withPayload(plain, snappyCodec, xerial.Encode(nil, plain[headerSize:]))}
	for _, c := range allCodecs {
		sent = append(sent, build(t, c, forged...), build(t, c, pair...))
	}
	for _, b := range sent {
		b.setInt64(atMaxTime, noTime)
		stored, err := Accept(b.finish(), new(Defaults()), 99)
		must(t, err)
		if got, _ := recordsOf(t, stored); !slices.EqualFunc(got, pair, same) || stored.maxTime() != 20 || stored.codec() != b.codec() {
			t.Errorf("codec %d: stored %v up to time %d in codec %d", b.codec(), got, stored.maxTime(), stored.codec())
		}
		stored, err = Accept(b, &Settings{AppendTime: true, MaxBatch: -1}, 99)
		must(t, err)
		if got, _ := recordsOf(t, stored); got[0].Time != 99 || got[1].Time != 99 || stored.Stored().Time != 99 {
			t.Errorf("codec %d: with the broker's time, stored %v", b.codec(), got)
		}
	}
}

// FuzzAccept checks that whatever is stored can be read over both protocols.
func FuzzAccept(f *testing.F) {
	for _, c := range allCodecs {
		f.Add([]byte(build(f, c, pair...)))
	}
	f.Add([]byte(build(f, uncompressed, Record{Headers: headersOf("amqp.priority", "3", "a", "", "a", "b", envelopeHeader, "AQAAAAA=")})))
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) >= headerSize {
			data = Batch(slices.Clone(data)).finish()
		}
		stored, err := Accept(data, new(Defaults()), 0)
		if err != nil {
			return
		}
		stored.unseal()
		records, _ := recordsOf(t, stored)
		for _, r := range records {
			decode(t, r, 4076)
		}
	})
}
