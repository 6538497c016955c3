package gvisor

import (
	"bytes"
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

// runsc writes all of a guest's pages one after the other, so a page has another offset in each checkpoint. A capture
// therefore matches pages with the baked snapshot's by content. The capture's order part has four bytes for each page
// of the checkpoint: either inBaked plus the number of an equal baked page, or the page's number in the memory part.

const (
	pageSize  = snapshot.PageSize
	orderPart = "pages.order"
	inBaked   = 1 << 31
	// sumsName is the file in a baked snapshot that has an eight-byte hash of each page.
	sumsName = "pages.sums"
)

// bakedPages is a mapping of a baked snapshot's memory. It is empty for a guest that was booted.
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
		_ = unix.Munmap(b) // it fails only for a slice that Mmap did not return
	}
}

func (b bakedPages) count() int { return len(b) / pageSize }

// indexBakedPages writes the hashes of a baked snapshot's pages.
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

// pageFinder looks up baked pages by content.
type pageFinder struct {
	pages bakedPages
	bySum map[uint64]uint32
	// next is the number of the page after the last match.
	next uint32
}

func newPageFinder(pages bakedPages, baked string) (*pageFinder, error) {
	f := &pageFinder{pages: pages, bySum: make(map[uint64]uint32, pages.count())}
	if len(pages) == 0 {
		return f, nil
	}
	sums, err := os.ReadFile(filepath.Join(baked, sumsName))
	if err != nil {
		return nil, err
	}
	for number := range min(pages.count(), len(sums)/8) {
		f.bySum[binary.LittleEndian.Uint64(sums[number*8:])] = uint32(number)
	}
	return f, nil
}

// find returns the number of a baked page that equals page.
func (f *pageFinder) find(page []byte) (number uint32, found bool) {
	// Most pages follow the previous match, and preferring that keeps runs together.
	number = f.next
	if !f.matches(number, page) {
		// A guest can make hashes collide, so a hash only says where to look.
		number = f.bySum[xxhash.Sum64(page)]
		if !f.matches(number, page) {
			return 0, false
		}
	}
	f.next = number + 1
	return number, true
}

func (f *pageFinder) matches(number uint32, page []byte) bool {
	return int(number) < f.pages.count() && bytes.Equal(page, f.pages[int(number)*pageSize:][:pageSize])
}

// savePages adds to a capture the checkpoint's pages that the baked snapshot lacks, and the order of all its pages.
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

// matchBaked returns the order of a checkpoint's pages, and the numbers of the pages that equal no baked page.
// The caller fills in the order of those others.
func matchBaked(ctx context.Context, file io.Reader, baked string) (order, others []uint32, err error) {
	base, err := mapBakedPages(baked)
	if err != nil {
		return nil, nil, err
	}
	defer base.unmap()
	finder, err := newPageFinder(base, baked)
	if err != nil {
		return nil, nil, err
	}
	buffer := make([]byte, 64*pageSize)
	for {
		size, err := io.ReadFull(file, buffer)
		if size%pageSize != 0 {
			return nil, nil, fmt.Errorf("runsc's %s is not whole pages", pagesName)
		}
		for page := range slices.Chunk(buffer[:size], pageSize) {
			number, found := finder.find(page)
			if !found {
				others = append(others, uint32(len(order)))
			}
			order = append(order, number|inBaked)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return order, others, nil
		}
		if err != nil {
			return nil, nil, err
		}
		if err := context.Cause(ctx); err != nil {
			return nil, nil, err
		}
	}
}

// loadPages rebuilds, at path, the file that savePages was given.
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
	if err := file.Truncate(int64(len(order)) * pageSize); err != nil {
		return err
	}
	if err := writeBaked(file, order, baked); err != nil {
		return err
	}
	return writeCaptured(ctx, file, order, from)
}

// writeCaptured writes the pages that come from the capture's memory part.
func writeCaptured(ctx context.Context, file *os.File, order []uint32, from *snapshot.Snapshot) error {
	wantedAt := map[uint32][]uint32{}
	for page, place := range order {
		if place&inBaked == 0 {
			wantedAt[place] = append(wantedAt[place], uint32(page))
		}
	}
	return from.Load(ctx, machine.MemoryPart, func(places []disk.Extent, data []byte) error {
		out := runWriter{file: file, data: data}
		pageInData := 0
		for _, extent := range places {
			for offset := extent.Offset; offset < extent.Offset+extent.Length; offset += pageSize {
				for _, page := range wantedAt[uint32(offset/pageSize)] {
					out.copy(pageInData, int(page))
				}
				pageInData++
			}
		}
		return out.flush()
	})
}

// writeBaked writes the pages that come from the baked snapshot.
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

// runWriter copies pages from memory to a file. It uses one write for pages that are neighbours in both.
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
