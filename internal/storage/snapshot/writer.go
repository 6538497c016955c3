package snapshot

import (
	"context"
	"crypto/cipher"
	"errors"
	"io"
	"math/bits"
	"os"
	"path/filepath"
	"slices"

	"cubby/internal/sys/disk"
	"cubby/internal/sys/fault"
)

// Options say how a snapshot is written.
type Options struct {
	// Parent is the snapshot to compare with, if any. It must stay open until the writer is closed.
	Parent *Snapshot
	// Inherit carries over all the parent's parts, so that others can be added with no machine.
	Inherit bool
	// Distrust verifies every layer that the snapshot builds on, even those that were verified recently.
	Distrust bool
	// Hurried shortens the machine's pause: Save only copies, as far as memory allows, and Commit compresses.
	Hurried bool
	// Guard, if set, wraps the layer's file, and may refuse a write.
	Guard func(io.Writer) io.Writer
	// Room, if set, implements Writer.Room.
	Room func(bytes int64) error
}

// Writer makes one snapshot. Its methods are not for concurrent use.
type Writer struct {
	store *Store
	id    string
	file  *os.File
	layer *layerWriter
	// below are the parent's layers that the new layer builds on.
	below []*layer
	// known has the pages that those layers give, by part.
	known   map[string]view
	parts   []*savedPart
	digests cipher.AEAD
	staging *staging
	room    func(bytes int64) error
	done    bool
}

// savedPart is a part with all the pages that it has, stored in this layer or not.
type savedPart struct {
	*part
	present   bitset
	inherited bool
}

// droppedPages returns, in order, the pages that the older layers have and the part has no longer.
func (p *savedPart) droppedPages(below view) (pages []uint32) {
	for page := range below {
		if !p.present.has(page) {
			pages = append(pages, page)
		}
	}
	slices.Sort(pages)
	return pages
}

// Layer is one of the files of a snapshot.
type Layer struct {
	Name  string
	Bytes int64
}

// Summary describes a snapshot that has been written.
type Summary struct {
	Checksum string
	// Layers go from the oldest to the snapshot's own.
	Layers []Layer
	// Held is how many bytes of each part a load writes.
	Held map[string]int64
}

// Begin makes a snapshot's folder. It does all that can be done before the machine is paused.
func (s *Store) Begin(ctx context.Context, id string, options Options) (_ *Writer, err error) {
	w := &Writer{
		store: s, id: id, room: options.Room, known: map[string]view{}, digests: s.Key.Cipher("page digests", nil),
	}
	if err := os.MkdirAll(s.Folder(id), 0o700); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, w.Close())
		}
	}()
	if options.Parent != nil {
		if err := w.linkParentLayers(ctx, options); err != nil {
			return nil, err
		}
	}
	w.file, err = os.OpenFile(filepath.Join(s.Folder(id), id+layerSuffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	var sink io.Writer = w.file
	if options.Guard != nil {
		sink = options.Guard(sink)
	}
	w.layer, err = newLayerWriter(s.Key, sink)
	if err != nil {
		return nil, err
	}
	w.staging, err = s.newStaging(w.layer, options.Hurried)
	return w, err
}

// linkParentLayers chooses the parent's layers to build on, and links them into the new snapshot's folder.
func (w *Writer) linkParentLayers(ctx context.Context, options Options) error {
	parent := options.Parent
	candidates := parent.layers
	if options.Inherit {
		if err := parent.Verify(ctx); err != nil {
			return err
		}
	} else {
		candidates = parent.reusableLayers(ctx, options.Distrust)
	}
	from, to := w.store.Folder(parent.id), w.store.Folder(w.id)
	for _, l := range candidates {
		if err := disk.Share(filepath.Join(from, l.name.File), filepath.Join(to, l.name.File)); err != nil {
			if options.Inherit {
				return err
			}
			// The parent has just been deleted. The machine has those pages too.
			continue
		}
		w.below = append(w.below, l)
	}
	for _, p := range parent.top().Parts {
		if len(w.below) == len(parent.layers) {
			w.known[p.Name] = parent.view(p.Name)
		} else {
			w.known[p.Name] = fold(w.below, p.Name)
		}
		if options.Inherit {
			empty := &part{Name: p.Name, Size: p.Size, Expanded: p.Expanded}
			w.parts = append(w.parts, &savedPart{part: empty, inherited: true})
		}
	}
	return nil
}

// pagesBelow returns the pages that the older layers give a part. Even a part that the parent lacks may have some:
// once the parent's own layer has been merged away, an older layer's part shows again.
func (w *Writer) pagesBelow(name string) view {
	if w.known[name] == nil {
		w.known[name] = fold(w.below, name)
	}
	return w.known[name]
}

// Room returns an error unless the disk has room for a temporary file that a capture needs.
func (w *Writer) Room(bytes int64) error {
	if w.room == nil {
		return nil
	}
	return w.room(bytes)
}

// Expands says that parts which have been saved become that many bytes each when they are loaded.
func (w *Writer) Expands(bytes int64, names ...string) {
	for _, p := range w.parts {
		if slices.Contains(names, p.Name) {
			p.Expanded = bytes
		}
	}
}

// Commit writes out what Save has copied, and makes the snapshot durable.
func (w *Writer) Commit(ctx context.Context) (Summary, error) {
	if err := w.staging.flush(ctx); err != nil {
		return Summary{}, err
	}
	var contents index
	summary := Summary{Held: map[string]int64{}}
	for _, l := range w.below {
		contents.Below = append(contents.Below, l.name)
		summary.Layers = append(summary.Layers, Layer{l.name.File, l.info.Size()})
	}
	for _, p := range w.parts {
		below := w.pagesBelow(p.Name)
		pageCount := int64(len(below))
		if !p.inherited {
			pageCount = p.present.count()
			p.Dropped = p.droppedPages(below)
		}
		summary.Held[p.Name] = max(pageCount*PageSize, p.Expanded)
		contents.Parts = append(contents.Parts, p.part)
	}
	checksum, err := w.layer.finish(contents)
	if err != nil {
		return Summary{}, err
	}
	fault.At(fault.LayerWritten)
	if err := disk.SyncTree(w.store.Folder(w.id)); err != nil {
		return Summary{}, err
	}
	fault.At(fault.LayerSynced)
	w.done = true
	summary.Checksum = checksum
	summary.Layers = append(summary.Layers, Layer{w.id + layerSuffix, w.layer.size})
	return summary, nil
}

// Close releases the writer, and must always be called. It removes a snapshot that was not committed.
func (w *Writer) Close() (err error) {
	if w.staging != nil {
		err = w.staging.release()
	}
	if w.file != nil {
		err = errors.Join(err, w.file.Close())
	}
	if !w.done {
		err = errors.Join(err, os.RemoveAll(w.store.Folder(w.id)))
	}
	return err
}

// bitset is a set of page numbers.
type bitset []uint64

func (b bitset) add(page uint32) { b[page/64] |= 1 << (page % 64) }

func (b bitset) has(page uint32) bool { return int(page/64) < len(b) && b[page/64]&(1<<(page%64)) != 0 }

func (b bitset) count() (total int64) {
	for _, word := range b {
		total += int64(bits.OnesCount64(word))
	}
	return total
}
