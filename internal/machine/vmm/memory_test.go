package vmm

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/machine/pidfd"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/disk"
)

const someMappings = `7f0000000000-7f0000002000 rw-p 00000000 00:01 7                          /memfd:cubby-layer (deleted)
7f0000002000-7f0000003000 rw-p 00000000 00:00 0 
ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0                  [vsyscall]
`

func TestParseMappings(t *testing.T) {
	want := []Mapping{{Region{0x7f0000000000, 0x2000}, "rw-p", "/memfd:cubby-layer (deleted)"}, {Region{0x7f0000002000, 0x1000}, "rw-p", ""}}
	if got := parseMappings(someMappings); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzParseMappings(f *testing.F) {
	f.Add(someMappings)
	f.Fuzz(func(t *testing.T, maps string) {
		for _, mapping := range parseMappings(maps) {
			if mapping.Address < 0 || mapping.Size <= 0 {
				t.Errorf("got %+v", mapping)
			}
		}
	})
}

func addressesIn(regions []Region) (addresses []int64) {
	for _, region := range regions {
		for offset := range region.Size {
			addresses = append(addresses, region.Address+offset)
		}
	}
	return addresses
}

func TestLocateGivesEachByteItsAddress(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m Memory
		for i, size := range rapid.SliceOfN(rapid.Int64Range(1, 9), 1, 4).Draw(t, "sizes") {
			m.Regions = append(m.Regions, Region{1000 - 100*int64(i), size})
		}
		place := disk.Extent{Offset: rapid.Int64Range(-2, 30).Draw(t, "offset"), Length: rapid.Int64Range(1, 30).Draw(t, "length")}
		located, err := m.Locate(place)
		if inside := place.Offset >= 0 && place.Offset+place.Length <= m.Size(); inside != (err == nil) {
			t.Fatalf("got %v, %v", located, err)
		}
		if err == nil && !slices.Equal(addressesIn(located), addressesIn(m.Regions)[place.Offset:][:place.Length]) {
			t.Fatalf("got %v", located)
		}
	})
}

// The test's own process stands in for a VMM that has mapped a template's memory.
func TestWrittenHasTheCopiesAndTheGivenRegions(t *testing.T) {
	const page = snapshot.PageSize
	path := filepath.Join(t.TempDir(), "memory")
	writeErr := os.WriteFile(path, bytes.Repeat([]byte{1}, 8*page), 0o600)
	file, openErr := os.Open(path)
	mapped, mapErr := unix.Mmap(int(file.Fd()), 0, 8*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
	self, selfErr := pidfd.Open(os.Getpid(), nil)
	if err := errors.Join(writeErr, openErr, mapErr, selfErr, file.Close()); err != nil {
		t.Fatal(err)
	}
	start := int64(uintptr(unsafe.Pointer(&mapped[0])))
	// The later half comes first.
	m := Memory{&Process{Process: self}, []Region{{start + 4*page, 4 * page}, {start, 4 * page}}}
	mapped[page] = mapped[3*page] + 1
	across := []disk.Extent{{Offset: 4*page - 1, Length: 2}}
	err := m.Write(across, []byte{7, 8})
	written, writtenErr := m.Written(Region{start + 5*page, page})
	if want := []disk.Extent{{Offset: page, Length: page}, {Offset: 3 * page, Length: 3 * page}}; !slices.Equal(written, want) {
		t.Errorf("got %v, want %v (%v, %v)", written, want, err, writtenErr)
	}
	got := make([]byte, 2)
	if err := m.Read(across, got); err != nil || !bytes.Equal(got, []byte{7, 8}) || mapped[8*page-1] != 7 || mapped[0] != 8 {
		t.Errorf("read %v, %v", got, err)
	}
}
