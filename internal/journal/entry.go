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
//	16     8    index
//	24     8    length of the file that was synced before this entry was written
//	32     4    CRC-32C of the above
//
// Each write is padded with zeros to [vfs.Alignment], so that a torn write
// cannot harm an earlier one. An entry with no payload only vouches for those
// before it.
const headerSize = 36

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Group is consecutive entries that become durable together. Until they are
// written to a file, their headers hold only the length and the index.
type Group []byte

// All yields the entries.
func (g Group) All(yield func(Index, []byte) bool) {
	for len(g) > 0 {
		end := headerSize + int(le.Uint32(g[8:]))
		if !yield(Index(le.Uint64(g[16:])), g[headerSize:end]) {
			return
		}
		g = g[end:]
	}
}

// End returns the index after the last entry.
func (g Group) End() (end Index) {
	for index := range g.All {
		end = index + 1
	}
	return end
}

// appendHeader starts an entry, which sealEntries completes.
func appendHeader(dst []byte, index Index, size int) []byte {
	var h [headerSize]byte
	le.PutUint32(h[8:], uint32(size))
	le.PutUint64(h[16:], uint64(index))
	return append(dst, h[:]...)
}

// sealEntries completes the entries in b, which is about to be written at the
// given offset, up to which the file is synced.
func sealEntries(b []byte, fileID uint64, offset int64) {
	for len(b) > 0 {
		end := headerSize + int(le.Uint32(b[8:]))
		le.PutUint64(b, fileID)
		le.PutUint32(b[12:], crc32.Checksum(b[headerSize:end], castagnoli))
		le.PutUint64(b[24:], uint64(offset))
		le.PutUint32(b[32:], crc32.Checksum(b[:32], castagnoli))
		b = b[end:]
	}
}

func aligned(offset int) int { return (offset + vfs.Alignment - 1) & -vfs.Alignment }

// hasRemnant reports whether b starts with what is left of the given entry's header.
func hasRemnant(b []byte, fileID uint64, index Index) bool {
	return len(b) >= headerSize && (le.Uint64(b) == fileID || le.Uint64(b[16:]) == uint64(index))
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
		if le.Uint32(h[32:]) != crc32.Checksum(h[:32], castagnoli) {
			at++
			continue
		}
		e := entry{index: Index(le.Uint64(h[16:])), start: at, synced: int(le.Uint64(h[24:]))}
		e.end = min(at+headerSize+int(le.Uint32(h[8:])), len(content))
		e.payload = content[at+headerSize : e.end]
		e.intact = le.Uint32(h[12:]) == crc32.Checksum(e.payload, castagnoli)
		entries, at = append(entries, e), e.end
	}
}
