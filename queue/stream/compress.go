package stream

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/warren/warren/internal/buffer"
)

// MaxInflated is the most that the records of one batch may decompress to.
const MaxInflated = 64 << 20

// inflating bounds how many batches producers and cursors are working on
// decompressed. Its holder waits for nothing else.
var inflating = make(chan struct{}, max(2, runtime.GOMAXPROCS(0)))

type codec uint8

const (
	uncompressed codec = iota
	gzipCodec
	snappyCodec
	lz4Codec
	zstdCodec
)

var (
	errInflated = refuse(ErrTooLarge, "its records decompress to more than %d MiB: send less at once", MaxInflated>>20)

	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	// With these options, neither can fail or starts a goroutine.
	zstdReaders = sync.Pool{New: func() any {
		r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*MaxInflated))
		return r
	}}
	zstdWriters = sync.Pool{New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
		return w
	}}
)

// inflate returns the decompressed data in pooled memory.
func (c codec) inflate(packed []byte) (plain []byte, err error) {
	plain = buffer.Bytes.Get(min(4*len(packed), 1<<20))
	switch c {
	case gzipCodec:
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		if err = r.Reset(bytes.NewReader(packed)); err == nil {
			plain, err = readAll(plain, r)
		}
	case snappyCodec:
		plain, err = inflateSnappy(plain, packed)
	case lz4Codec:
		r := lz4Readers.Get().(*lz4.Reader)
		defer lz4Readers.Put(r)
		r.Reset(bytes.NewReader(packed))
		plain, err = readAll(plain, r)
	case zstdCodec:
		r := zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(r)
		if err = r.Reset(bytes.NewReader(packed)); err == nil {
			plain, err = readAll(plain, r)
		}
	default:
		return nil, refuse(ErrCompression, "codec %d is none of gzip, snappy, lz4 and zstd", c)
	}
	switch {
	case err == nil:
		return plain, nil
	case errors.Is(err, errInflated), errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, zstd.ErrWindowSizeExceeded):
		return nil, errInflated
	}
	return nil, refuse(ErrCorrupt, "its records do not decompress: %v", err)
}

func readAll(dst []byte, r io.Reader) ([]byte, error) {
	for len(dst) < MaxInflated {
		dst = buffer.Bytes.Grow(dst, 1)
		n, err := r.Read(dst[len(dst):min(cap(dst), MaxInflated)])
		if dst = dst[:len(dst)+n]; err == io.EOF {
			return dst, nil
		} else if err != nil {
			return nil, err
		}
	}
	if _, err := io.ReadFull(r, make([]byte, 1)); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, errInflated)
	}
	return dst, nil
}

// inflateSnappy reads one block, or Java's framing: a magic number, two versions,
// and blocks that each follow their length. The library's reader of that framing
// also takes S2, which no Kafka client could read back.
func inflateSnappy(dst, packed []byte) (_ []byte, err error) {
	const framingMagic, framingSize = "\x82SNAPPY\x00", 16
	if len(packed) < framingSize || string(packed[:len(framingMagic)]) != framingMagic {
		return inflateSnappyBlock(dst, packed)
	}
	for rest := packed[framingSize:]; len(rest) > 0 && err == nil; {
		if len(rest) < 4 || int64(be.Uint32(rest)) > int64(len(rest)-4) {
			return nil, io.ErrUnexpectedEOF
		}
		end := 4 + int(be.Uint32(rest))
		dst, err = inflateSnappyBlock(dst, rest[4:end])
		rest = rest[end:]
	}
	return dst, err
}

func inflateSnappyBlock(dst, block []byte) ([]byte, error) {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return nil, err
	} else if size > MaxInflated-len(dst) {
		return nil, errInflated
	}
	start := len(dst)
	dst = buffer.Bytes.Grow(dst, size)[:start+size]
	_, err = snappy.DecodeStrict(dst[start:], block)
	return dst, err
}

// compress appends the compressed form of plain.
func (c codec) compress(dst, plain []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	var w io.WriteCloser
	switch c {
	case snappyCodec:
		return append(dst, snappy.Encode(nil, plain)...), nil
	case zstdCodec:
		encoder := zstdWriters.Get().(*zstd.Encoder)
		defer zstdWriters.Put(encoder)
		return encoder.EncodeAll(plain, dst), nil
	case gzipCodec:
		encoder := gzipWriters.Get().(*gzip.Writer)
		defer gzipWriters.Put(encoder)
		encoder.Reset(out)
		w = encoder
	default:
		encoder := lz4.NewWriter(out)
		if err := encoder.Apply(lz4.BlockSizeOption(lz4.Block64Kb)); err != nil {
			return dst, err
		}
		w = encoder
	}
	_, err := w.Write(plain)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}
