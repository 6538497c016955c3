package gvisor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"cubby/internal/machine"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/disk"
)

// runsc writes all a guest's pages, one after the other, so a page is somewhere else
// in each checkpoint. A capture finds them by their content instead. Its order part
// has four bytes for each: the number of the baked page that it equals, or of its place in the memory part.

const (
	pageSize  = snapshot.PageSize
	orderPart = "pages.order"
	inBaked   = 1 << 31
	// sumsName has eight bytes for each baked page, to find it by.
	sumsName = "pages.sums"
)

// bakedPages is a baked snapshot's memory, mapped. It is empty for a guest that was booted.
type bakedPages []byte

func mapBakedPages(baked string) (bakedPages, error) {
	if baked == "" {
		return nil, nil
	}
	file, err := os.Open(filepath.Join(baked, checkpointName, pagesName))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size == 0 {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
}

func (b bakedPages) unmap() {
	if len(b) > 0 {
		_ = unix.Munmap(b) // it is what Mmap returned
	}
}

func (b bakedPages) count() int { return len(b) / pageSize }

func indexBakedPages(baked string) error {
	pages, err := mapBakedPages(baked)
	if err != nil {
		return err
	}
	defer pages.unmap()
	var sums []byte
	for page := range slices.Chunk(pages, pageSize) {
		sums = binary.LittleEndian.AppendUint64(sums, xxhash.Sum64(page))
	}
	return os.WriteFile(filepath.Join(baked, sumsName), sums, 0o600)
}

// finder returns a function that gives the number of the baked page that equals a page.
func (b bakedPages) finder(baked string) (func(page []byte) (uint32, bool), error) {
	var sums []byte
	var err error
	if len(b) > 0 {
		sums, err = os.ReadFile(filepath.Join(baked, sumsName))
	}
	bySum := make(map[uint64]uint32, b.count())
	for number := range min(b.count(), len(sums)/8) {
		bySum[binary.LittleEndian.Uint64(sums[number*8:])] = uint32(number)
	}
	equal := func(number uint32, page []byte) bool {
		return int(number) < b.count() && bytes.Equal(page, b[int(number)*pageSize:][:pageSize])
	}
	var next uint32
	return func(page []byte) (uint32, bool) {
		// Most follow the one before, and that keeps runs together.
		number := next
		if !equal(number, page) {
			// A guest can make sums collide, so a sum only says where to look.
			if number = bySum[xxhash.Sum64(page)]; !equal(number, page) {
				return 0, false
			}
		}
		next = number + 1
		return number, true
	}, err
}

// savePages adds the pages of a checkpoint that the baked snapshot lacks, and the order of all.
func savePages(ctx context.Context, into *snapshot.Writer, path, baked string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	order, others, err := matchBaked(ctx, file, baked)
	if err != nil {
		return err
	}
	places, err := into.SavePool(ctx, machine.MemoryPart, file, others)
	if err != nil {
		return err
	}
	for i, page := range others {
		order[page] = places[i]
	}
	encoded, err := binary.Append(nil, binary.LittleEndian, order)
	if err != nil {
		return err
	}
	err = into.SaveBytes(ctx, orderPart, encoded)
	// A restore has every page twice: in memory, and for a moment in a file.
	into.Expands(int64(len(order))*pageSize, machine.MemoryPart, orderPart)
	return err
}

// matchBaked fills in the order of the pages that are baked ones, and lists the others.
func matchBaked(ctx context.Context, file io.Reader, baked string) (order, others []uint32, err error) {
	base, err := mapBakedPages(baked)
	if err != nil {
		return nil, nil, err
	}
	defer base.unmap()
	find, err := base.finder(baked)
	for buffer := make([]byte, 64*pageSize); err == nil; {
		var size int
		if size, err = io.ReadFull(file, buffer); size%pageSize != 0 {
			return nil, nil, fmt.Errorf("runsc's %s is not whole pages", pagesName)
		}
		for page := range slices.Chunk(buffer[:size], pageSize) {
			number, found := find(page)
			if !found {
				others = append(others, uint32(len(order)))
			}
			order = append(order, number|inBaked)
		}
		err = cmp.Or(err, context.Cause(ctx))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return order, others, err
}

// loadPages writes the file that savePages was given.
func loadPages(ctx context.Context, from *snapshot.Snapshot, path, baked string) (err error) {
	encoded, err := from.LoadBytes(ctx, orderPart)
	if err != nil {
		return err
	}
	order := make([]uint32, len(encoded)/4)
	if _, err := binary.Decode(encoded, binary.LittleEndian, order); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := errors.Join(file.Truncate(int64(len(order))*pageSize), writeBaked(file, order, baked)); err != nil {
		return err
	}
	wantedAt := map[uint32][]uint32{}
	for page, place := range order {
		if place&inBaked == 0 {
			wantedAt[place] = append(wantedAt[place], uint32(page))
		}
	}
	return from.Load(ctx, machine.MemoryPart, func(places []disk.Extent, data []byte) error {
		out := runWriter{file: file, data: data}
		at := 0
		for _, extent := range places {
			for offset := extent.Offset; offset < extent.Offset+extent.Length; offset, at = offset+pageSize, at+1 {
				for _, page := range wantedAt[uint32(offset/pageSize)] {
					out.copy(at, int(page))
				}
			}
		}
		return out.flush()
	})
}

func writeBaked(file *os.File, order []uint32, baked string) error {
	base, err := mapBakedPages(baked)
	if err != nil {
		return err
	}
	defer base.unmap()
	out := runWriter{file: file, data: base}
	for page, place := range order {
		if place&inBaked == 0 {
			continue
		}
		if int(place&^inBaked) >= base.count() {
			return fmt.Errorf("the template's memory in %s is shorter than when this was saved", baked)
		}
		out.copy(int(place&^inBaked), page)
	}
	return out.flush()
}

// runWriter copies pages from memory to a file, with one write for those that are neighbours in both.
type runWriter struct {
	file             *os.File
	data             []byte
	from, to, length int
	err              error
}

func (w *runWriter) copy(from, to int) {
	if from != w.from+w.length || to != w.to+w.length {
		w.err = w.flush()
		w.from, w.to = from, to
	}
	w.length++
}

func (w *runWriter) flush() error {
	if w.length > 0 && w.err == nil {
		_, w.err = w.file.WriteAt(w.data[w.from*pageSize:][:w.length*pageSize], int64(w.to)*pageSize)
	}
	w.length = 0
	return w.err
}
