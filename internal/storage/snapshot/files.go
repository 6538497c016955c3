package snapshot

import (
	"bytes"
	"context"
	"errors"
	"os"

	"cubby/internal/sys/disk"
)

// InPlaces adapts a ReadAt or a WriteAt, which takes one extent at a time, to a Transfer.
func InPlaces(transfer func(data []byte, offset int64) (int, error)) Transfer {
	return func(places []disk.Extent, data []byte) error {
		for _, place := range places {
			if _, err := transfer(data[:place.Length], place.Offset); err != nil {
				return err
			}
			data = data[place.Length:]
		}
		return nil
	}
}

// Copy moves the given extents from one part to another, a frame's worth at a time.
func Copy(ctx context.Context, places []disk.Extent, read, write Transfer) error {
	buffer := scratches.Get().(*scratch)
	defer scratches.Put(buffer)
	var batch []disk.Extent
	var filled int64
	for i, place := range places {
		for place.Length > 0 {
			length := min(place.Length, frameSize-filled)
			batch = append(batch, disk.Extent{Offset: place.Offset, Length: length})
			filled += length
			place.Offset += length
			place.Length -= length
			if filled < frameSize && i < len(places)-1 {
				continue
			}
			if err := context.Cause(ctx); err != nil {
				return err
			}
			if err := read(batch, buffer[:filled]); err != nil {
				return err
			}
			if err := write(batch, buffer[:filled]); err != nil {
				return err
			}
			batch, filled = batch[:0], 0
		}
	}
	return nil
}

// SaveFile adds a sparse file as a part.
func (w *Writer) SaveFile(ctx context.Context, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	held, err := disk.Extents(file)
	if err != nil {
		return err
	}
	return w.Save(ctx, name, info.Size(), held, InPlaces(file.ReadAt))
}

// LoadFile makes a new file of a part, as sparse as the one that was saved.
func (s *Snapshot) LoadFile(ctx context.Context, name, path string) (err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, _ := s.Size(name) // Load reports a part that is missing
	if err := file.Truncate(size); err != nil {
		return err
	}
	return s.Load(ctx, name, InPlaces(file.WriteAt))
}

// SaveBytes adds a part that is in memory.
func (w *Writer) SaveBytes(ctx context.Context, name string, content []byte) error {
	size := int64(len(content))
	return w.Save(ctx, name, size, []disk.Extent{{Length: size}}, InPlaces(bytes.NewReader(content).ReadAt))
}

// LoadBytes returns a small part.
func (s *Snapshot) LoadBytes(ctx context.Context, name string) ([]byte, error) {
	size, _ := s.Size(name) // Load reports a part that is missing
	content := make([]byte, size)
	writeAt := func(data []byte, offset int64) (int, error) { return copy(content[offset:], data), nil }
	return content, s.Load(ctx, name, InPlaces(writeAt))
}
