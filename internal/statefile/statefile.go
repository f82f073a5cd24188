// Package statefile encodes the files that are replaced whole, such as a
// checkpoint: one value in CBOR, then its CRC-32C, little-endian. Nothing is
// decoded before the checksum has matched.
package statefile

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// ErrChecksum means that a file is not as it was written.
var ErrChecksum = errors.New("the checksum does not match")

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// Whatever could be written has to be read again. The options are valid.
	decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32}.DecMode()
)

// Encode returns the content of a file that holds value.
func Encode[T any](value *T) ([]byte, error) {
	data, err := cbor.Marshal(value)
	if err != nil {
		return nil, err
	}
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)), nil
}

// Decode returns the value in the content of a file.
func Decode[T any](content []byte) (*T, error) {
	end := len(content) - crc32.Size
	if end < 0 || binary.LittleEndian.Uint32(content[end:]) != crc32.Checksum(content[:end], castagnoli) {
		return nil, ErrChecksum
	}
	value := new(T)
	return value, decoder.Unmarshal(content[:end], value)
}
