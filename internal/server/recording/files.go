package recording

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"cubby/client"
	"cubby/internal/browser/watch"
	"cubby/internal/sys/seal"
)

// A recording is a folder with two files. Each has a header, and then entries: a length in four bytes, and that many sealed bytes.
// An entry opens only at its own offset of its own file. One of the timeline is a client.Moment as JSON; one of the frames is a JPEG, known by its offset.
const (
	header                   = "cubby recording 1\n"
	timelineFile, framesFile = "timeline", "frames"
	maxEntryBytes            = watch.MaxFrameBytes + 1024
)

var errDamaged = errors.New("the entry is damaged, or is not whole")

// file is one of the two.
type file struct {
	*os.File
	key     seal.Key
	purpose string
	size    int64
}

func openFile(dir, name string, key seal.Key, flags int) (*file, error) {
	opened, err := os.OpenFile(filepath.Join(dir, name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	f := &file{File: opened, key: key, purpose: "recording " + filepath.Base(dir) + " " + name}
	start := make([]byte, len(header))
	size, _ := f.ReadAt(start, 0) // a short one is told apart below
	if size < len(header) && bytes.HasPrefix([]byte(header), start[:size]) && flags&os.O_RDWR != 0 {
		_, err = f.WriteAt([]byte(header), 0)
	} else if string(start) != header {
		err = fmt.Errorf("the %s of recording %s is damaged, or is in a newer format", name, filepath.Base(dir))
	}
	if err == nil {
		f.size, err = f.Seek(0, io.SeekEnd)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *file) purposeAt(offset int64) string { return fmt.Sprint(f.purpose, " ", offset) }

// add leaves the size as it was if it fails, so the next entry replaces what it wrote.
func (f *file) add(content []byte) (offset int64, err error) {
	offset = f.size
	sealed := f.key.Seal(f.purposeAt(offset), content)
	written, err := f.WriteAt(append(binary.BigEndian.AppendUint32(nil, uint32(len(sealed))), sealed...), offset)
	if err == nil {
		f.size += int64(written)
	}
	return offset, err
}

// next reads the entry at an offset from a reader that is there.
func (f *file) next(from io.Reader, offset int64) (content []byte, end int64, err error) {
	var length [4]byte
	_, err = io.ReadFull(from, length[:])
	size := int64(binary.BigEndian.Uint32(length[:]))
	if end = offset + int64(len(length)) + size; size > maxEntryBytes || end > f.size {
		return nil, 0, errDamaged
	}
	sealed := make([]byte, size)
	if err == nil {
		_, err = io.ReadFull(from, sealed)
	}
	if err != nil {
		return nil, 0, err
	}
	if content, err = f.key.Open(f.purposeAt(offset), sealed); err != nil {
		return nil, 0, errDamaged
	}
	return content, end, nil
}

func (f *file) at(offset int64) ([]byte, error) {
	if offset < int64(len(header)) || offset >= f.size {
		return nil, errDamaged
	}
	content, _, err := f.next(io.NewSectionReader(f, offset, f.size-offset), offset)
	return content, err
}

// moments returns those of a timeline up to the first that is not whole, as after a crash, and where they end.
func (f *file) moments() (moments []client.Moment, end int64, err error) {
	end = int64(len(header))
	for from := bufio.NewReader(io.NewSectionReader(f, end, f.size-end)); ; {
		content, next, err := f.next(from, end)
		var moment client.Moment
		if errors.Is(err, errDamaged) || (err == nil && json.Unmarshal(content, &moment) != nil) {
			return moments, end, nil //nolint:nilerr // what follows was being written
		} else if err != nil {
			return nil, 0, err
		}
		moments, end = append(moments, moment), next
	}
}
