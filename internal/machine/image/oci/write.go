package oci

import (
	"archive/tar"
	"bufio"
	"context"
	"io"
	"maps"
	"slices"
	"time"
)

const tooLargeMessage = "the image unpacks to more than the limit of %s; use a smaller one"

// treeWriter writes a tree as a tar, in name order.
type treeWriter struct {
	archive  *tar.Writer
	contents io.ReaderAt
	buffer   []byte
	written  map[*inode]*firstName
}

// firstName is the path under which a hard-linked file's contents were written, and how many names the file has so far.
type firstName struct {
	path  string
	links int
}

// output is a writer that fails once its budget is spent or its context ends.
type output struct {
	ctx    context.Context
	target io.Writer
	budget *budget
}

func (o output) Write(p []byte) (int, error) {
	if err := o.ctx.Err(); err != nil {
		return 0, err
	}
	if err := o.budget.spend(int64(len(p))); err != nil {
		return 0, err
	}
	return o.target.Write(p)
}

func writeTree(ctx context.Context, w io.Writer, t *tree, contents io.ReaderAt, maxBytes int64) error {
	// The ext4 writer makes this folder itself, and fails if a file has its name.
	if found := t.root.children["lost+found"]; found != nil && !found.isDir() {
		delete(t.root.children, "lost+found")
	}
	buffered := bufio.NewWriterSize(output{ctx, w, newBudget(maxBytes, tooLargeMessage, formatSize(maxBytes))}, 64<<10)
	writer := &treeWriter{
		archive: tar.NewWriter(buffered), contents: contents,
		buffer: make([]byte, 128<<10), written: map[*inode]*firstName{},
	}
	if err := writer.writeChildren("", t.root); err != nil {
		return err
	}
	if err := writer.archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (w *treeWriter) writeChildren(prefix string, dir *node) error {
	links := 3 // the folder's name, ".", and in the root, lost+found's ".."
	for _, base := range slices.Sorted(maps.Keys(dir.children)) {
		child, name := dir.children[base], prefix+base
		if !child.isDir() {
			if err := w.writeFile(name, child.inode); err != nil {
				return err
			}
			continue
		}
		links++
		if links > maxLinks {
			return tooManyLinks(prefix)
		}
		if err := w.archive.WriteHeader(child.header(name + "/")); err != nil {
			return err
		}
		if err := w.writeChildren(name+"/", child); err != nil {
			return err
		}
	}
	return nil
}

func (w *treeWriter) writeFile(name string, file *inode) error {
	header := file.header(name)
	if first := w.written[file]; first != nil {
		first.links++
		if first.links > maxLinks {
			return tooManyLinks(first.path)
		}
		header.Typeflag, header.Linkname, header.Size = tar.TypeLink, first.path, 0
		return w.archive.WriteHeader(header)
	}
	if file.isLinked {
		w.written[file] = &firstName{path: name, links: 1}
	}
	if err := w.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyBuffer(w.archive, io.NewSectionReader(w.contents, file.offset, file.size), w.buffer)
	return err
}

func (file *inode) header(name string) *tar.Header {
	header := &tar.Header{
		Typeflag: file.kind, Name: name, Linkname: file.target, Size: file.size,
		Mode: int64(file.mode), Uid: int(file.uid), Gid: int(file.gid),
		Devmajor: int64(file.major), Devminor: int64(file.minor), ModTime: time.Unix(file.modified, 0),
	}
	if file.capabilities != "" {
		header.PAXRecords = map[string]string{capabilityRecord: file.capabilities}
	}
	return header
}

func tooManyLinks(name string) error {
	return invalid("the image has too many entries: %.200q has more subfolders or hard links than ext4's %d; "+
		"spread them out", "/"+name, maxLinks)
}
