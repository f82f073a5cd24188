package journal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/warren/warren/internal/vfs"
)

// An entry is a header and a payload. Integers are little-endian:
//
//	offset size
//	0      8    id of the file: random, so that neither an earlier life of the
//	            file nor the body of a message can pass for an entry
//	8      4    payload length
//	12     4    CRC-32C of the payload
//	16     4    consensus group (0 on a single node)
//	20     8    consensus term (0 on a single node)
//	28     8    index
//	36     8    length of the file that was synced before this entry was written
//	44     4    CRC-32C of the above
//
// Each write is padded with zeros to [vfs.Alignment], so that a torn write
// cannot harm an earlier one. An entry with no payload only vouches for those
// before it.
const headerSize = 48

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// appendHeader starts an entry, which sealEntries completes.
func appendHeader(dst []byte, index Index, size int) []byte {
	var h [headerSize]byte
	le.PutUint32(h[8:], uint32(size))
	le.PutUint64(h[28:], uint64(index))
	return append(dst, h[:]...)
}

// sealEntries completes the entries in b, which is about to be written at the
// given offset, up to which the file is synced.
func sealEntries(b []byte, fileID uint64, offset int64) {
	for len(b) > 0 {
		end := headerSize + int(le.Uint32(b[8:]))
		le.PutUint64(b, fileID)
		le.PutUint32(b[12:], crc32.Checksum(b[headerSize:end], castagnoli))
		le.PutUint64(b[36:], uint64(offset))
		le.PutUint32(b[44:], crc32.Checksum(b[:44], castagnoli))
		b = b[end:]
	}
}

func aligned(offset int) int { return (offset + vfs.Alignment - 1) & -vfs.Alignment }

// hasRemnant reports whether b starts with what is left of the given entry's header.
func hasRemnant(b []byte, fileID uint64, index Index) bool {
	return len(b) >= headerSize && (le.Uint64(b) == fileID || le.Uint64(b[28:]) == uint64(index))
}

type entry struct {
	index      Index
	start, end int // in the file
	synced     int
	payload    []byte
	intact     bool // the payload is; the header always is
}

// scan returns the entries of a file whose headers are intact.
func scan(content []byte, fileID uint64) []entry {
	var entries []entry
	id := le.AppendUint64(nil, fileID)
	for at := 0; ; {
		skip := bytes.Index(content[at:], id)
		if at += skip; skip < 0 || len(content)-at < headerSize {
			return entries
		}
		h := content[at:]
		if le.Uint32(h[44:]) != crc32.Checksum(h[:44], castagnoli) {
			at++
			continue
		}
		e := entry{index: Index(le.Uint64(h[28:])), start: at, synced: int(le.Uint64(h[36:]))}
		e.end = min(at+headerSize+int(le.Uint32(h[8:])), len(content))
		e.payload = content[at+headerSize : e.end]
		e.intact = le.Uint32(h[12:]) == crc32.Checksum(e.payload, castagnoli)
		entries, at = append(entries, e), e.end
	}
}
