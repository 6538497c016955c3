package freepages

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/sys/disk"
)

// The tables are at 0x2000, and lead to records at 0x200000. The driver's test has a real kernel.
const (
	someNote = `PAGESIZE=4096
SYMBOL(vmemmap)=ffffea0000000000
SIZE(page)=64
OFFSET(page._refcount)=52
OFFSET(page._mapcount)=48
OFFSET(page.private)=40
NUMBER(PAGE_BUDDY_MAPCOUNT_VALUE)=-268435456
NUMBER(phys_base)=-16777216
SYMBOL(init_top_pgt)=ffffffff81002000
NUMBER(pgtable_l5_enabled)=0
`
	noteAt, tablesAt, recordsAt = 0x1000, 0x2000, 0x200000
	modelPages                  = 2 * blockPages
)

var allPages = []disk.Extent{{Length: modelPages * pageSize}}

type model []byte

func newModel(levels int, largePages bool) model {
	m := make(model, recordsAt+modelPages*64)
	if levels == 5 {
		m.putNote(noteAt, strings.Replace(someNote, "enabled)=0", "enabled)=1", 1))
	} else {
		m.putNote(noteAt, someNote)
	}
	table := uint64(tablesAt)
	for _, index := range []uint64{511, 468, 0}[5-levels:] {
		binary.LittleEndian.PutUint64(m[table+index*8:], table+pageSize|1)
		table += pageSize
	}
	const noExecute, largePAT = 1 << 63, 1 << 12
	if largePages {
		binary.LittleEndian.PutUint64(m[table:], recordsAt|noExecute|largePAT|0x81)
		return m
	}
	binary.LittleEndian.PutUint64(m[table:], table+pageSize|1)
	for i := range uint64(512) {
		binary.LittleEndian.PutUint64(m[table+pageSize+i*8:], recordsAt+i*pageSize|noExecute|1)
	}
	return m
}

func (m model) putNote(at int, text string) {
	binary.LittleEndian.PutUint32(m[at+4:], uint32(len(text)))
	copy(m[at+noteNameAt:], noteName+text)
}

func (m model) markFree(page, order int) {
	binary.LittleEndian.PutUint32(m[recordsAt+page*64+48:], 0xf0000000)
	binary.LittleEndian.PutUint64(m[recordsAt+page*64+40:], uint64(order))
}

func (m model) use(page int) { m[recordsAt+page*64+52] = 1 }

func (m model) reader() io.ReaderAt { return bytes.NewReader(m) }

func TestOnlyFreeRunsAreDropped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(rapid.IntRange(4, 5).Draw(t, "levels"), rapid.Bool().Draw(t, "large pages"))
		var given, want []disk.Extent
		for page := 0; page < modelPages; {
			order := rapid.IntRange(0, maxOrder).Draw(t, "order")
			for page%(1<<order) != 0 {
				order--
			}
			kind := rapid.SampledFrom([]string{"free", "in use", "marked, but in use", "too long"}).Draw(t, "kind")
			switch kind {
			case "free":
				m.markFree(page, order)
			case "in use":
				m.use(page)
			case "marked, but in use":
				m.markFree(page, order)
				m.use(page + 1<<order - 1)
			default:
				m.markFree(page, maxOrder+1)
			}
			skipped := rapid.IntRange(0, 1<<order).Draw(t, "not written")
			if offset, length := int64(page+skipped)*pageSize, int64(1<<order-skipped)*pageSize; length > 0 {
				if given = disk.AppendExtent(given, offset, length); kind != "free" {
					want = disk.AppendExtent(want, offset, length)
				}
			}
			page += 1 << order
		}
		if got, err := Drop(m.reader(), noteAt, given); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestWhatCannotBeReadIsAnError(t *testing.T) {
	for want, damage := range map[string]func(model){
		"has gone":                func(m model) { m[noteAt+noteNameAt]++ },
		"does not locate vmemmap": func(m model) { m.putNote(noteAt, strings.Replace(someNote, "vmemmap", "other", 1)) },
		"no NUMBER(pgtable_l5":    func(m model) { m.putNote(noteAt, strings.TrimSpace(someNote)) },
		"a layout that no kernel": func(m model) { m.putNote(noteAt, strings.Replace(someNote, "=52", "=-1", 1)) },
		"not mapped":              func(m model) { clear(m[tablesAt:][:pageSize]) },
		"lead outside its memory": func(m model) { binary.LittleEndian.PutUint64(m[tablesAt+468*8:], gapStart|1) },
	} {
		m := newModel(4, true)
		damage(m)
		if _, err := Drop(m.reader(), noteAt, allPages); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestANoteIsFoundOnlyIfItIsAlone(t *testing.T) {
	m := newModel(4, true)
	places := []disk.Extent{{Length: int64(len(m))}}
	m.putNote(0x10008, someNote)
	if found, err := FindNote(m.reader(), places); found != noteAt || err != nil {
		t.Errorf("got %#x, %v", found, err)
	}
	m.putNote(0x20000, someNote)
	if found, err := FindNote(m.reader(), places); found != 0 || err != nil {
		t.Errorf("of two, got %#x, %v", found, err)
	}
}

func FuzzDrop(f *testing.F) {
	f.Add(someNote, uint32(tablesAt+468*8), []byte{0x81})
	f.Add(someNote, uint32(recordsAt+40), []byte{3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xf0})
	f.Fuzz(func(t *testing.T, note string, at uint32, patch []byte) {
		m := newModel(4, false)
		m.putNote(noteAt, note)
		copy(m[int(at)%len(m):], patch)
		kept, _ := Drop(m.reader(), noteAt, allPages)
		var end int64
		for _, extent := range kept {
			if extent.Offset < end || extent.Length <= 0 || extent.Offset+extent.Length > allPages[0].Length {
				t.Fatalf("got %v", kept)
			}
			end = extent.Offset + extent.Length
		}
	})
}
