package snapshot

import (
	"bytes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"encoding/gob"
	"io"
	"slices"
	"sync"

	"cubby/internal/sys/seal"
)

// layerWriter writes the format that layer.go describes. It is safe for concurrent use.
type layerWriter struct {
	cipher cipher.AEAD

	mu   sync.Mutex
	sink io.Writer
	size int64
}

func newLayerWriter(key seal.Key, sink io.Writer) (*layerWriter, error) {
	salt := make([]byte, saltSize)
	rand.Read(salt)
	header := slices.Concat([]byte(layerMagic), []byte{layerVersion}, []byte(key.ID()), salt)
	_, err := sink.Write(header)
	return &layerWriter{cipher: key.Cipher("layer", salt), sink: sink, size: int64(len(header))}, err
}

// appendSealed seals data, in place if it has the capacity, and writes it.
func (w *layerWriter) appendSealed(data []byte) (offset int64, sealed []byte, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	offset = w.size
	sealed = w.cipher.Seal(data[:0], nonceAt(offset), data, nil)
	// Counted even if the write fails, so that no nonce is used twice.
	w.size += int64(len(sealed))
	_, err = w.sink.Write(sealed)
	return offset, sealed, err
}

func (w *layerWriter) writeFrame(f *frame, pages []byte) error {
	buffer := scratches.Get().(*scratch)
	defer scratches.Put(buffer)
	offset, sealed, err := w.appendSealed(encoder.EncodeAll(pages, buffer[:0]))
	f.Offset, f.Length = offset, len(sealed)
	return err
}

// finish ends the file, and returns its checksum.
func (w *layerWriter) finish(i index) (string, error) {
	var plain bytes.Buffer
	if err := gob.NewEncoder(&plain).Encode(i); err != nil {
		return "", err
	}
	offset, sealed, err := w.appendSealed(plain.Bytes())
	if err != nil {
		return "", err
	}
	w.size += trailerSize
	_, err = w.sink.Write(binary.BigEndian.AppendUint64(nil, uint64(offset)))
	return checksumOf(sealed), err
}
