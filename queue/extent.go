package queue

import (
	"hash/crc32"

	"github.com/warren/warren/internal/buffer"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/segment"
)

// extent is where a block lies in a segment. Integers are little-endian:
//
//	index  for each message: start (4), end (4), body size (4), expiry (8) and
//	       their CRC-32C; then a CRC-32C of all that, which is quicker to check.
//	       Each is seeded with the queue and the first message that it covers
//	data   for each message that was live: its CRC-32C, then the message
//
// Starts and ends count from the data. So one message can be read and checked
// alone, and damage to it costs no other.
type extent struct {
	_        struct{} `cbor:",toarray"`
	Segment  segment.ID
	Offset   int64
	Count    int32 // 0 if the block has not been written
	Live     int32 // when it was written
	DataSize int64
}

const (
	indexEntrySize = 24
	checksumSize   = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (e extent) indexSize() int    { return int(e.Count)*indexEntrySize + checksumSize }
func (e extent) dataOffset() int64 { return e.Offset + int64(e.indexSize()) }
func (e extent) size() int64       { return int64(e.indexSize()) + e.DataSize }

func indexChecksum(b []byte, id ID, first Seq) uint32 {
	return crc32.Update(uint32(id)<<16^uint32(first), castagnoli, b[:len(b)-checksumSize])
}

// seal writes the checksum that b ends in, and sealed checks it.
func seal(b []byte, id ID, first Seq) {
	le.PutUint32(b[len(b)-checksumSize:], indexChecksum(b, id, first))
}

func sealed(b []byte, id ID, first Seq) bool {
	return le.Uint32(b[len(b)-checksumSize:]) == indexChecksum(b, id, first)
}

// appendBlock encodes the live messages of a block that is in memory. The
// extent lacks its segment and offset.
func appendBlock(dst []byte, id ID, b *block) ([]byte, extent) {
	e := extent{Count: int32(b.count), Live: int32(b.liveCount)}
	dst = buffer.Bytes.Grow(dst, e.indexSize()+len(b.data)+checksumSize*b.liveCount)
	index := dst[len(dst) : len(dst)+e.indexSize()]
	clear(index)
	dst = dst[:len(dst)+len(index)]
	dataStart := len(dst)
	for i := range b.live.all {
		entry := index[i*indexEntrySize:]
		le.PutUint32(entry[8:], b.sizes[i])
		le.PutUint64(entry[12:], uint64(b.slots[i].expires))
		if m := b.message(i); m != nil {
			dst = le.AppendUint32(dst, crc32.Checksum(m, castagnoli))
			le.PutUint32(entry, uint32(len(dst)-dataStart))
			dst = append(dst, m...)
			le.PutUint32(entry[4:], uint32(len(dst)-dataStart))
		}
	}
	for i := range b.count {
		seal(index[i*indexEntrySize:][:indexEntrySize], id, b.seq(i))
	}
	seal(index, id, b.first)
	e.DataSize = int64(len(dst) - dataStart)
	return dst, e
}

// parseIndex decodes an index. A damaged entry gives an empty slot that is long
// overdue, so that it leaves even a queue that only timers empty.
func parseIndex(index []byte, e extent, id ID, first Seq) (slots []slot, sizes []uint32, damaged int) {
	count := int(e.Count)
	slots, sizes = slotPool.Get(count)[:count], sizePool.Get(count)[:count]
	intact := len(index) == e.indexSize() && sealed(index, id, first)
	for i := range slots {
		entry := index[min(i*indexEntrySize, len(index)):]
		if intact || len(entry) >= indexEntrySize && sealed(entry[:indexEntrySize], id, first+Seq(i)) {
			slots[i] = slot{le.Uint32(entry), le.Uint32(entry[4:]), int64(le.Uint64(entry[12:]))}
			sizes[i] = le.Uint32(entry[8:])
		} else {
			slots[i], sizes[i], damaged = slot{expires: 1}, 0, damaged+1
		}
	}
	return slots, sizes, min(damaged, int(e.Live))
}

// checked returns the message of a slot, or nil if it is damaged. The bytes
// given begin at offset base of the extent's data.
func checked(data []byte, base uint32, s slot) message.Message {
	if s.start < base+checksumSize || s.start >= s.end || int64(s.end-base) > int64(len(data)) {
		return nil
	}
	start, end := s.start-base, s.end-base
	if m, ok := message.First(data[start:end]); ok && le.Uint32(data[start-checksumSize:]) == crc32.Checksum(m, castagnoli) {
		return m
	}
	return nil
}
