package qemu

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"cubby/internal/disk"
	"cubby/internal/machine"
	"cubby/internal/snapshot"
)

// memory is a guest's RAM, inside its QEMU's address space. It is one range
// there, however the guest sees it split around its devices.
type memory struct {
	process       *process
	address, size int64
}

// findMemory looks for the one private mapping of a file that has the guest's size.
func (p *process) findMemory(sizeMB int) (memory, error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.PID))
	if err != nil {
		return memory{}, explainAccess(err)
	}
	size := int64(sizeMB) << 20
	for line := range bytes.Lines(maps) {
		fields := bytes.Fields(line)
		if len(fields) < 6 || string(fields[1]) != "rw-p" || string(fields[4]) == "0" {
			continue
		}
		from, to, _ := bytes.Cut(fields[0], []byte("-"))
		start, startErr := strconv.ParseInt(string(from), 16, 64)
		end, endErr := strconv.ParseInt(string(to), 16, 64)
		if startErr == nil && endErr == nil && end-start == size {
			return memory{p, start, size}, nil
		}
	}
	return memory{}, errors.New("QEMU has no private mapping of the guest's memory")
}

// written returns the pages that the guest has its own copy of.
func (m memory) written() ([]disk.Extent, error) {
	const (
		entrySize                  = 8
		present, swapped, fromFile = 1 << 63, 1 << 62, 1 << 61
	)
	pagemap, err := os.Open(fmt.Sprintf("/proc/%d/pagemap", m.process.PID))
	if err != nil {
		return nil, explainAccess(err)
	}
	defer pagemap.Close()
	var extents []disk.Extent
	entries := make([]byte, 256<<10)
	for offset := int64(0); offset < m.size; {
		batch := entries[:min(int64(len(entries)), (m.size-offset)/snapshot.PageSize*entrySize)]
		if _, err := pagemap.ReadAt(batch, (m.address+offset)/snapshot.PageSize*entrySize); err != nil {
			return nil, fmt.Errorf("read QEMU's page map: %w", err)
		}
		for ; len(batch) > 0; batch, offset = batch[entrySize:], offset+snapshot.PageSize {
			if entry := binary.NativeEndian.Uint64(batch); entry&(present|swapped) != 0 && entry&fromFile == 0 {
				extents = disk.AppendExtent(extents, offset, snapshot.PageSize)
			}
		}
	}
	return extents, nil
}

func (m memory) read(places []disk.Extent, data []byte) error {
	return m.transfer(unix.ProcessVMReadv, places, data)
}

func (m memory) write(places []disk.Extent, data []byte) error {
	return m.transfer(unix.ProcessVMWritev, places, data)
}

func (m memory) transfer(call func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), places []disk.Extent, data []byte) error {
	remote := make([]unix.RemoteIovec, len(places))
	for i, place := range places {
		if place.Offset+place.Length > m.size {
			return errors.New("a page lies outside the guest's memory")
		}
		remote[i] = unix.RemoteIovec{Base: uintptr(m.address + place.Offset), Len: int(place.Length)}
	}
	// These calls take a PID, which must not have passed to another process.
	select {
	case <-m.process.Done():
		return machine.ErrGone
	default:
	}
	moved, err := call(m.process.PID, []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}, remote, 0)
	if err == nil && moved != len(data) {
		err = unix.EFAULT
	}
	return explainAccess(err)
}

func explainAccess(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("reach the guest's memory: %w; in a container add CAP_SYS_PTRACE, and keep kernel.yama.ptrace_scope below 3", err)
	default:
		return fmt.Errorf("reach the guest's memory: %w", err)
	}
}
