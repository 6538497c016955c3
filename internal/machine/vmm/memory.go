package vmm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cubby/internal/machine"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/disk"
)

// Region is a range of a process's addresses.
type Region struct {
	Address int64 `json:"address"`
	Size    int64 `json:"size"`
}

// Mapping is a line of /proc/PID/maps.
type Mapping struct {
	Region
	Access string
	// Path is empty for anonymous memory.
	Path string
}

// Mappings returns all the process's memory mappings.
func (p *Process) Mappings() ([]Mapping, error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.PID))
	return parseMappings(string(maps)), ExplainAccess(err)
}

func parseMappings(maps string) (found []Mapping) {
	for line := range strings.Lines(maps) {
		fields := strings.SplitN(line, " ", 6)
		var start, end int64
		// The kernel's own page lies beyond an int64, and is left out.
		_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
		if err == nil && len(fields) == 6 && 0 <= start && start < end {
			found = append(found, Mapping{Region{start, end - start}, fields[1], strings.TrimSpace(fields[5])})
		}
	}
	return found
}

// Memory is a guest's RAM, inside its VMM's address space. Offsets run through the regions in their order.
type Memory struct {
	Process *Process
	Regions []Region
}

// Size returns the total size of the regions.
func (m Memory) Size() (size int64) {
	for _, region := range m.Regions {
		size += region.Size
	}
	return size
}

// Locate translates extents of the guest's memory into ranges of the VMM's addresses.
func (m Memory) Locate(places ...disk.Extent) ([]Region, error) {
	located := make([]Region, 0, len(places))
	for _, place := range places {
		for _, region := range m.Regions {
			if length := min(place.Length, region.Size-place.Offset); place.Offset >= 0 && length > 0 {
				located = append(located, Region{region.Address + place.Offset, length})
				place.Offset, place.Length = place.Offset+length, place.Length-length
			}
			place.Offset -= region.Size
		}
		if place.Length != 0 {
			return nil, errors.New("a page lies outside the guest's memory")
		}
	}
	return located, nil
}

// Written returns the pages of which the guest has a private copy, and every page in the regions named by also, which
// must be sorted.
func (m Memory) Written(also ...Region) ([]disk.Extent, error) {
	const (
		entrySize                  = 8
		present, swapped, fromFile = 1 << 63, 1 << 62, 1 << 61
	)
	pagemap, err := os.Open(fmt.Sprintf("/proc/%d/pagemap", m.Process.PID))
	if err != nil {
		return nil, ExplainAccess(err)
	}
	defer pagemap.Close()
	var extents []disk.Extent
	var offset int64
	entries := make([]byte, 256<<10)
	for _, region := range m.Regions {
		ahead := also
		for address, end := region.Address, region.Address+region.Size; address < end; {
			batch := entries[:min(int64(len(entries)), (end-address)/snapshot.PageSize*entrySize)]
			if _, err := pagemap.ReadAt(batch, address/snapshot.PageSize*entrySize); err != nil {
				return nil, fmt.Errorf("read the guest's page map: %w", err)
			}
			for encoded := range slices.Chunk(batch, entrySize) {
				for len(ahead) > 0 && ahead[0].Address+ahead[0].Size <= address {
					ahead = ahead[1:]
				}
				entry := binary.NativeEndian.Uint64(encoded)
				private := entry&(present|swapped) != 0 && entry&fromFile == 0
				if private || (len(ahead) > 0 && ahead[0].Address <= address) {
					extents = disk.AppendExtent(extents, offset, snapshot.PageSize)
				}
				address += snapshot.PageSize
				offset += snapshot.PageSize
			}
		}
	}
	return extents, nil
}

// Read copies extents of the guest's memory into data. It is a snapshot.Transfer.
func (m Memory) Read(places []disk.Extent, data []byte) error {
	return m.transfer(unix.ProcessVMReadv, places, data)
}

// ReadAt implements io.ReaderAt.
func (m Memory) ReadAt(data []byte, offset int64) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	if err := m.Read([]disk.Extent{{Offset: offset, Length: int64(len(data))}}, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Write copies data into extents of the guest's memory. It is a snapshot.Transfer.
func (m Memory) Write(places []disk.Extent, data []byte) error {
	return m.transfer(unix.ProcessVMWritev, places, data)
}

// transferCall is process_vm_readv or process_vm_writev.
type transferCall func(pid int, local []unix.Iovec, remote []unix.RemoteIovec, flags uint) (int, error)

func (m Memory) transfer(call transferCall, places []disk.Extent, data []byte) error {
	located, err := m.Locate(places...)
	if err != nil {
		return err
	}
	remote := make([]unix.RemoteIovec, len(located))
	for i, region := range located {
		remote[i] = unix.RemoteIovec{Base: uintptr(region.Address), Len: int(region.Size)}
	}
	// These calls take a PID, which must not have passed to another process.
	select {
	case <-m.Process.Done():
		return machine.ErrGone
	default:
	}
	moved, err := call(m.Process.PID, []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}, remote, 0)
	if err == nil && moved != len(data) {
		err = unix.EFAULT
	}
	return ExplainAccess(err)
}

// ExplainAccess wraps an error from accessing a VMM's memory, and adds the remedy if permission was denied.
func ExplainAccess(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("reach the guest's memory: %w; "+
			"in a container add CAP_SYS_PTRACE, and keep kernel.yama.ptrace_scope below 3", err)
	default:
		return fmt.Errorf("reach the guest's memory: %w", err)
	}
}
