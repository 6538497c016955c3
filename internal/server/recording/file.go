package recording

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"cubby/internal/browser/watch"
	"cubby/internal/sys/seal"
)

// A recording is a folder with two files. Each file starts with the header, which is followed by entries. An entry is
// a four-byte big-endian length and then that many encrypted bytes. The encryption binds an entry to its recording,
// its file and its offset, so an entry that is moved does not decrypt.
const (
	header = "cubby recording 1\n"
	// timelineFile has one moment in each entry, as JSON.
	timelineFile = "timeline"
	// framesFile has one JPEG in each entry. A moment refers to the entry by its offset.
	framesFile = "frames"

	lengthBytes   = 4
	maxEntryBytes = watch.MaxFrameBytes + 1024
)

var errDamaged = errors.New("the entry is damaged or incomplete")

// entryFile is one of a recording's two files.
type entryFile struct {
	*os.File
	key seal.Key
	// recordingID and name identify the file in the encryption of its entries.
	recordingID, name string
	// size is the offset of the next entry.
	size int64
}

// openFile opens a file of the recording in dir. The flags are those of os.OpenFile.
func openFile(dir, name string, key seal.Key, flags int) (*entryFile, error) {
	opened, err := os.OpenFile(filepath.Join(dir, name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	f := &entryFile{File: opened, key: key, recordingID: filepath.Base(dir), name: name}
	if err := f.ensureHeader(flags&os.O_RDWR != 0); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	f.size, err = f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// ensureHeader checks the header. If the file is writable, it completes a header that is missing or was cut short.
func (f *entryFile) ensureHeader(writable bool) error {
	buffer := make([]byte, len(header))
	size, _ := f.ReadAt(buffer, 0) // a short read is handled below
	found := string(buffer[:size])
	if found == header {
		return nil
	}
	if !writable || !strings.HasPrefix(header, found) {
		return fmt.Errorf("the %s of recording %s is damaged, or is in a newer format", f.name, f.recordingID)
	}
	_, err := f.WriteAt([]byte(header), 0)
	return err
}

// purposeAt returns the text that the encryption binds the entry at an offset to.
func (f *entryFile) purposeAt(offset int64) string {
	return fmt.Sprintf("recording %s %s %d", f.recordingID, f.name, offset)
}

// appendEntry writes an entry, and returns its offset. After a failure, the next entry overwrites any partial write.
func (f *entryFile) appendEntry(content []byte) (int64, error) {
	offset := f.size
	encrypted := f.key.Seal(f.purposeAt(offset), content)
	entry := binary.BigEndian.AppendUint32(nil, uint32(len(encrypted)))
	entry = append(entry, encrypted...)
	if _, err := f.WriteAt(entry, offset); err != nil {
		return 0, err
	}
	f.size += int64(len(entry))
	return offset, nil
}

// readEntry reads the entry at an offset, from a reader that is positioned there. It also returns the entry's end.
func (f *entryFile) readEntry(from io.Reader, offset int64) (content []byte, end int64, err error) {
	if offset+lengthBytes > f.size {
		return nil, 0, errDamaged
	}
	var length [lengthBytes]byte
	if _, err := io.ReadFull(from, length[:]); err != nil {
		return nil, 0, err
	}
	size := int64(binary.BigEndian.Uint32(length[:]))
	end = offset + lengthBytes + size
	if size > maxEntryBytes || end > f.size {
		return nil, 0, errDamaged
	}
	encrypted := make([]byte, size)
	if _, err := io.ReadFull(from, encrypted); err != nil {
		return nil, 0, err
	}
	content, err = f.key.Open(f.purposeAt(offset), encrypted)
	if err != nil {
		return nil, 0, errDamaged
	}
	return content, end, nil
}

// entryAt returns the content of the entry at an offset, which may come from a client.
func (f *entryFile) entryAt(offset int64) ([]byte, error) {
	if offset < int64(len(header)) || offset >= f.size {
		return nil, errDamaged
	}
	content, _, err := f.readEntry(io.NewSectionReader(f, offset, f.size-offset), offset)
	return content, err
}

// readMoments returns a timeline's moments, and the offset at which they end. It stops without an error at the first
// damaged entry, because a crash or a write in progress leaves an incomplete entry at the end.
func (f *entryFile) readMoments() (moments []moment, end int64, err error) {
	end = int64(len(header))
	from := bufio.NewReader(io.NewSectionReader(f, end, f.size-end))
	for {
		content, next, err := f.readEntry(from, end)
		if errors.Is(err, errDamaged) {
			return moments, end, nil
		}
		if err != nil {
			return nil, 0, err
		}
		var m moment
		if json.Unmarshal(content, &m) != nil {
			return moments, end, nil //nolint:nilerr // an entry that is not a moment counts as damaged
		}
		moments = append(moments, m)
		end = next
	}
}
