package disk

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Clone copies a file to a new path. It makes a reflink where the file system has those, and otherwise skips the
// holes, so the cost depends on the file's data and not on its size.
func Clone(from, to string) (err error) {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, target.Close())
		if err != nil {
			err = errors.Join(err, os.Remove(to))
		}
	}()
	if err := copyContent(source, target, info.Size()); err != nil {
		return err
	}
	return target.Chmod(info.Mode().Perm())
}

func copyContent(source, target *os.File, size int64) error {
	if unix.IoctlFileClone(int(target.Fd()), int(source.Fd())) == nil {
		return nil
	}
	if err := target.Truncate(size); err != nil {
		return err
	}
	extents, err := Extents(source)
	if err != nil {
		return err
	}
	for _, extent := range extents {
		for _, file := range []*os.File{source, target} {
			if _, err := file.Seek(extent.Offset, io.SeekStart); err != nil {
				return err
			}
		}
		if _, err := io.CopyN(target, source, extent.Length); err != nil {
			return err
		}
	}
	return nil
}

// Extent is a range of bytes.
type Extent struct{ Offset, Length int64 }

// AppendExtent appends a range, or extends the last extent if the two touch.
func AppendExtent(extents []Extent, offset, length int64) []Extent {
	if last := len(extents) - 1; last >= 0 && extents[last].Offset+extents[last].Length == offset {
		extents[last].Length += length
		return extents
	}
	return append(extents, Extent{offset, length})
}

// Extents returns where a sparse file has data, in order.
func Extents(file *os.File) ([]Extent, error) {
	var extents []Extent
	for end := int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return extents, nil
		}
		if err != nil {
			return nil, err
		}
		if end, err = file.Seek(start, unix.SEEK_HOLE); err != nil {
			return nil, err
		}
		extents = append(extents, Extent{start, end - start})
	}
}

// Share gives an immutable file a second name, or a copy on another file system.
func Share(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	return Clone(from, to)
}
