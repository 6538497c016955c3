// Package freepages finds the free pages of a paused Linux guest on a microvm, so that a capture can leave them out.
//
// The package is frozen. It serves only the QEMU driver, which is not the production driver. Fix its bugs, but do not
// teach it other kernels or architectures: for those, let it fail, so that every page is saved.
//
// It reads the kernel's array of page records (struct page) from the guest's memory. The VMCOREINFO note, which a
// kernel publishes for crash dumps, says where that array and its fields are.
//
// # What it assumes of the guest's kernel
//
//   - The kernel runs on x86-64, with 4 KiB pages and 4 or 5 levels of page tables.
//   - It is the kernel that was baked. The note's place is found once, at the bake.
//   - It has one VMCOREINFO note, at the start of a page. The note locates init_top_pgt, and the array as vmemmap.
//   - The first record of a free run has PAGE_BUDDY_MAPCOUNT_VALUE in _mapcount, and the run's order in private.
//   - It does not rely on a free page's content. There is no page poisoning, and the driver passes init_on_free=0.
//
// # What guards against a misread
//
//   - FindNote returns 0 unless exactly one page starts like the note.
//   - Drop reads the note again at each capture. It fails if the note has gone, lacks a field or has an impossible
//     value, or if the page tables cannot be followed.
//   - A run counts as free only if it has the mark, has an order of at most 10, is aligned to its length, and has a
//     reference count of zero on every page.
//
// If FindNote returns 0 or Drop fails, the driver saves every written page, so the snapshot is larger but correct.
// The result is the same for a kernel that marks free pages in another way, because no run is recognised.
//
// # What nothing guards against
//
// A kernel's note and marks may pass these checks and mean something else, or a kernel may rely on the content of
// free pages. Pages that it needs are then dropped with no error, and the restored guest finds the template's bytes in
// them. So run the driver's contract (machinetest) after any change of kernel. A guest that forges its records corrupts
// only its own snapshots: this package only reads, and only that guest's memory.
package freepages

import (
	"encoding/binary"
	"errors"
	"io"

	"cubby/internal/sys/disk"
)

const (
	pageSize = 4096
	// A free run is at most one block of 2^maxOrder pages, and never crosses into the next block.
	maxOrder   = 10
	blockPages = 1 << maxOrder
	// A microvm's memory leaves the fourth gibibyte of addresses to devices.
	gapStart, gapSize = 3 << 30, 1 << 30
)

// Drop returns pages, which must be sorted and page-aligned, without the free ones. note is the result of FindNote.
func Drop(ram io.ReaderAt, note int64, pages []disk.Extent) (kept []disk.Extent, err error) {
	l, err := readLayout(ram, note)
	if err != nil {
		return nil, err
	}
	k := kernel{l, ram}
	records := make([]byte, blockPages*k.recordSize)
	block := int64(-1) // the block that records and free describe
	var free [blockPages]bool
	for _, extent := range pages {
		for offset := extent.Offset; offset < extent.Offset+extent.Length; offset += pageSize {
			page := addressOf(offset) / pageSize
			if page/blockPages != block {
				block = page / blockPages
				if err := k.readVirtual(records, k.records+uint64(block)*uint64(len(records))); err != nil {
					return nil, err
				}
				free = k.freeIn(records)
			}
			if !free[page%blockPages] {
				kept = disk.AppendExtent(kept, offset, pageSize)
			}
		}
	}
	return kept, nil
}

// addressOf returns the guest's physical address for an offset in its memory file.
func addressOf(offset int64) int64 {
	if offset >= gapStart {
		return offset + gapSize
	}
	return offset
}

// freeIn returns which pages of a block are free. It accepts a run only if it is aligned and no page is referenced.
func (l layout) freeIn(records []byte) (free [blockPages]bool) {
	field := func(page, at uint64) []byte { return records[page*l.recordSize+at:] }
	for page, length := uint64(0), uint64(0); page < blockPages; page += length {
		length = 1
		order := binary.LittleEndian.Uint64(field(page, l.orderAt))
		if binary.LittleEndian.Uint32(field(page, l.markAt)) != l.freeMark || order > maxOrder || page%(1<<order) != 0 {
			continue
		}
		length = 1 << order
		unused := true
		for i := range length {
			unused = unused && binary.LittleEndian.Uint32(field(page+i, l.usersAt)) == 0
		}
		for i := range length {
			free[page+i] = unused
		}
	}
	return free
}

// kernel reads memory as the guest's kernel addresses it.
type kernel struct {
	layout
	ram io.ReaderAt
}

func (k kernel) readVirtual(data []byte, address uint64) error {
	for len(data) > 0 {
		physical, length, err := k.translate(address)
		if err != nil {
			return err
		}
		length = min(length, uint64(len(data)))
		if err := k.readPhysical(data[:length], physical); err != nil {
			return err
		}
		data, address = data[length:], address+length
	}
	return nil
}

// translate walks x86-64's page tables, and also returns how many bytes follow in the same page.
func (k kernel) translate(address uint64) (physical, length uint64, err error) {
	const present, large, addressBits = 1, 1 << 7, 0x000f_ffff_ffff_f000
	var word [8]byte
	for table, shift := k.tables, 3+9*k.levels; ; shift -= 9 {
		if err := k.readPhysical(word[:], table+address>>shift%512*8); err != nil {
			return 0, 0, err
		}
		entry := binary.LittleEndian.Uint64(word[:])
		if entry&present == 0 {
			return 0, 0, errors.New("the kernel's records of its pages are not mapped")
		}
		table = entry & addressBits
		if shift == 12 || entry&large != 0 {
			size := uint64(1) << shift
			return table&^(size-1) + address%size, size - address%size, nil
		}
	}
}

func (k kernel) readPhysical(data []byte, address uint64) error {
	if address >= gapStart+gapSize {
		address -= gapSize
	} else if address >= gapStart {
		return errors.New("the kernel's page tables lead outside its memory")
	}
	_, err := k.ram.ReadAt(data, int64(address))
	return err
}
