package journal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/vfs/memfs"
)

const testFileSize = 4 * vfs.Alignment

type replayed struct {
	indexes      []Index
	wrong        bool
	damaged, cut bool
}

func payloadOf(index Index) []byte { return bytes.Repeat([]byte{byte(index)}, 300) }

func (r *replayed) Apply(index Index, payload []byte) error {
	r.indexes, r.wrong = append(r.indexes, index), r.wrong || !bytes.Equal(payload, payloadOf(index))
	return nil
}

func (r *replayed) Damaged(vfs.Damage)  { r.damaged = true }
func (r *replayed) Torn(string, []byte) { r.cut = true }

// written returns the one file of a journal with entries 1 to 6, synced in pairs.
func written(t testing.TB) (name string, content []byte) {
	dir := memfs.New()
	j := New(dir, testFileSize, func() {})
	err := errors.Join(j.Replay(1, new(replayed)), j.Start(0))
	for index := Index(1); index <= 6 && err == nil; index += 2 {
		j.Append(payloadOf(index))
		err = j.Sync(j.Append(payloadOf(index + 1)))
	}
	if err = errors.Join(err, j.Close()); err == nil {
		name = j.files[0].name()
		content, err = vfs.ReadFile(dir, name)
	}
	if err != nil {
		t.Fatal(err)
	}
	return name, content
}

func replay(t testing.TB, name string, content []byte) *replayed {
	dir, r := memfs.New(), new(replayed)
	if err := errors.Join(vfs.WriteFile(dir, name, content), New(dir, testFileSize, func() {}).Replay(1, r)); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestNoFlippedBitGoesUnnoticed(t *testing.T) {
	name, content := written(t)
	for at := range content {
		content[at] ^= 1
		r := replay(t, name, content)
		content[at] ^= 1
		if r.wrong || len(r.indexes) < 6 && !r.damaged && !r.cut {
			t.Fatalf("a flip at %d: %+v", at, r)
		}
		if vouchedFor := at < 2*vfs.Alignment; vouchedFor && (len(r.indexes) < 5 || r.cut) {
			t.Fatalf("a flip at %d cost more than its entry: %+v", at, r)
		}
	}
}

func TestRetiredLastFileIsNotMissedAfterAPowerCut(t *testing.T) {
	for seed := range uint64(32) {
		dir, r := memfs.New(), new(replayed)
		j := New(dir, testFileSize, func() {})
		err := errors.Join(j.Start(1), j.Sync(j.Append(payloadOf(1))), j.Close(), dir.SyncDir(), j.Retire(2))
		dir = dir.AfterPowerCut(rand.New(rand.NewPCG(seed, 0)))
		if err = errors.Join(err, New(dir, testFileSize, func() {}).Replay(2, r)); err != nil || r.damaged {
			t.Fatalf("seed %d: %+v, %v", seed, r, err)
		}
	}
}

func TestSparesThatSomeoneDeletedAreDropped(t *testing.T) {
	dir := memfs.New()
	j := New(dir, testFileSize, func() {})
	if err := errors.Join(j.Start(1), j.Close(), j.Retire(1)); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(dir.Remove(j.spares[0]), j.DropSpares(0)); err != nil {
		t.Error(err)
	}
}

// Whatever is spliced into a file, replay gives only true entries, in order.
func FuzzReplay(f *testing.F) {
	name, content := written(f)
	f.Add(uint16(10), uint16(0), uint16(0), []byte("junk"))
	f.Add(uint16(4096), uint16(0), uint16(400), []byte{})
	f.Fuzz(func(t *testing.T, at, from, length uint16, junk []byte) {
		changed := slices.Clone(content)
		source := content[int(from)%len(content):]
		copy(changed[int(at)%len(content):], slices.Concat(source[:min(int(length), len(source))], junk))
		if r := replay(t, name, changed); r.wrong || !slices.IsSorted(r.indexes) || len(slices.Compact(slices.Clone(r.indexes))) != len(r.indexes) {
			t.Fatalf("replayed %+v", r)
		}
	})
}
