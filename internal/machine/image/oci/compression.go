package oci

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is what the zstd program itself accepts by default.
const maxZstdWindow = 128 << 20

// plainStream is a decompressed stream. Call release when done with it.
type plainStream struct {
	io.Reader
	wasCompressed bool
	release       func()
}

// decompress detects the compression from the first bytes, because names and media types are often wrong.
func decompress(source io.Reader) (*plainStream, error) {
	buffered := bufio.NewReaderSize(source, 64<<10)
	start, err := buffered.Peek(10)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	stream := &plainStream{wasCompressed: true, release: func() {}}
	switch magic := string(start); {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		stream.Reader, err = gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
	// The second prefix is the frame that pzstd starts with.
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"), strings.HasPrefix(magic, "\x50\x2a\x4d\x18"):
		decoder, err := zstd.NewReader(buffered,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		stream.Reader, stream.release = decoder, decoder.Close
	case strings.HasPrefix(magic, "BZh") && strings.HasSuffix(magic, "1AY&SY"):
		stream.Reader = bzip2.NewReader(buffered)
	case strings.HasPrefix(magic, "\xfd7zXZ\x00"):
		return nil, invalid("the image is compressed with xz, which is not supported; " +
			"run xz -d on it, or use gzip or zstd")
	default:
		stream.Reader, stream.wasCompressed = buffered, false
	}
	return stream, nil
}
