package snapshot

import (
	"bytes"
	"context"
	"errors"
	"os"

	"cubby/internal/disk"
)

// inPlaces makes a Transfer of a call that takes one place at a time.
func inPlaces(transfer func(data []byte, offset int64) (int, error)) Transfer {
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
	return w.Save(ctx, name, info.Size(), held, inPlaces(file.ReadAt))
}

// LoadFile makes a new file of a part, as sparse as the one that was saved.
func (s *Snapshot) LoadFile(ctx context.Context, name, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	size, _ := s.Size(name) // Load reports a part that is missing
	if err = file.Truncate(size); err == nil {
		err = s.Load(ctx, name, inPlaces(file.WriteAt))
	}
	return errors.Join(err, file.Close())
}

// SaveBytes adds a part that is in memory.
func (w *Writer) SaveBytes(ctx context.Context, name string, content []byte) error {
	size := int64(len(content))
	return w.Save(ctx, name, size, []disk.Extent{{Length: size}}, inPlaces(bytes.NewReader(content).ReadAt))
}

// LoadBytes returns a small part.
func (s *Snapshot) LoadBytes(ctx context.Context, name string) ([]byte, error) {
	size, _ := s.Size(name) // Load reports a part that is missing
	content := make([]byte, size)
	return content, s.Load(ctx, name, inPlaces(func(data []byte, offset int64) (int, error) { return copy(content[offset:], data), nil }))
}
