// Package freepages finds the pages that a stopped Linux guest on a microvm has free, so that a capture can leave them out.
//
// It reads the kernel's own record of each page, by the description that a kernel publishes for crash dumps.
// Linux assumes nothing of a free page's content. A guest that lies spoils only its own snapshot.
package freepages

import (
	"encoding/binary"
	"errors"
	"io"

	"cubby/internal/sys/disk"
)

const (
	pageSize = 4096
	// No free run is longer than a block, or crosses into the next.
	maxOrder   = 10
	blockPages = 1 << maxOrder
	// A microvm's memory leaves the fourth gibibyte of addresses to devices.
	gapStart, gapSize = 3 << 30, 1 << 30
)

// Drop returns the given whole pages, which are in order, without the free ones. The note is FindNote's.
func Drop(ram io.ReaderAt, note int64, pages []disk.Extent) (kept []disk.Extent, err error) {
	l, err := readLayout(ram, note)
	if err != nil {
		return nil, err
	}
	k := kernel{l, ram}
	records, block := make([]byte, blockPages*k.recordSize), int64(-1)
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

func addressOf(offset int64) int64 {
	if offset >= gapStart {
		return offset + gapSize
	}
	return offset
}

// freeIn believes a run only if it is aligned, and none of its pages has a user.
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
		if table = entry & addressBits; shift == 12 || entry&large != 0 {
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
