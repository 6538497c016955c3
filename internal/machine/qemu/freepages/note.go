package freepages

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"cubby/internal/sys/disk"
)

// The note starts a page. It is an ELF note: the lengths of its name and its text, a type, the name, and the text.
const (
	noteName       = "VMCOREINFO\x00\x00"
	noteNameAt     = 12
	noteHeaderSize = noteNameAt + len(noteName)
)

// FindNote searches places for the kernel's VMCOREINFO note, and returns its offset. It returns 0 unless exactly one
// page starts like the note.
func FindNote(ram io.ReaderAt, places []disk.Extent) (found int64, err error) {
	header := make([]byte, noteHeaderSize)
	for _, place := range places {
		for offset := place.Offset &^ (pageSize - 1); offset < place.Offset+place.Length; offset += pageSize {
			if _, err := ram.ReadAt(header, offset); err != nil {
				return 0, fmt.Errorf("search the guest's memory: %w", err)
			}
			if !isNote(header) || offset == found {
				continue
			}
			if found != 0 {
				return 0, nil
			}
			found = offset
		}
	}
	return found, nil
}

func isNote(page []byte) bool { return bytes.HasPrefix(page[noteNameAt:], []byte(noteName)) }

// layout describes where a kernel keeps its record of each page (struct page), and the offsets of a record's fields.
type layout struct {
	// tables is the physical address of the top page table, and levels their depth.
	tables, levels uint64
	// records is the virtual address of the first record.
	records, recordSize uint64
	// A free run's first record has freeMark at markAt, and the logarithm of its length at orderAt.
	markAt, orderAt, usersAt uint64
	freeMark                 uint32
}

func readLayout(ram io.ReaderAt, note int64) (layout, error) {
	page := make([]byte, pageSize)
	if _, err := ram.ReadAt(page, note); err != nil {
		return layout{}, err
	}
	if !isNote(page) {
		return layout{}, errors.New("the kernel's note has gone")
	}
	text := page[noteHeaderSize:]
	return parseLayout(string(text[:min(len(text), int(binary.LittleEndian.Uint32(page[4:])))]))
}

func parseLayout(text string) (_ layout, err error) {
	const kernelMapping, maxRecordSize = 0xffffffff80000000, 256
	values := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, found := strings.Cut(line, "="); found && strings.HasSuffix(value, "\n") {
			values[key] = strings.TrimSpace(value)
		}
	}
	symbol := func(name string) uint64 {
		value, failure := strconv.ParseUint(values["SYMBOL("+name+")"], 16, 64)
		if failure != nil {
			err = fmt.Errorf("the kernel's note does not locate %s", name)
		}
		return value
	}
	number := func(key string) uint64 {
		value, failure := strconv.ParseInt(values[key], 10, 64)
		if failure != nil {
			err = fmt.Errorf("the kernel's note has no %s", key)
		}
		return uint64(value)
	}
	l := layout{
		tables:     symbol("init_top_pgt") - kernelMapping + number("NUMBER(phys_base)"),
		levels:     4 + number("NUMBER(pgtable_l5_enabled)"),
		records:    symbol("vmemmap"),
		recordSize: number("SIZE(page)"),
		markAt:     number("OFFSET(page._mapcount)"),
		orderAt:    number("OFFSET(page.private)"),
		usersAt:    number("OFFSET(page._refcount)"),
		freeMark:   uint32(number("NUMBER(PAGE_BUDDY_MAPCOUNT_VALUE)")),
	}
	guestPageSize := number("PAGESIZE")
	if err != nil {
		return layout{}, err
	}
	fits := l.recordSize >= 8 && l.recordSize <= maxRecordSize && max(l.markAt, l.orderAt, l.usersAt) <= l.recordSize-8
	if !fits || (l.levels != 4 && l.levels != 5) || guestPageSize != pageSize {
		return layout{}, errors.New("the kernel's note has a layout that no kernel does")
	}
	return l, nil
}
