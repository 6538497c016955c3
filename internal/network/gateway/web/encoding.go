package web

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"cubby/internal/network/gateway/httpwire"
)

const (
	maxCodings = 4
	// maxZstdWindow is the bound of RFC 9659, and Chromium's.
	maxZstdWindow = 8 << 20

	errUnreadable      = failure("the site's reply is encoded in a way that cannot be searched for secrets")
	errUndecodable     = failure("the site's reply is not in the Content-Encoding that it names")
	errTooManyDecoders = failure("too many replies in br or zstd are being decoded at once")
)

// A decoder undoes one content coding.
type decoder struct {
	open func(*bufio.Reader) (io.Reader, error)
	// large is set if it can take up to 16 MiB of memory.
	large bool
}

var decoders = map[string]decoder{
	"gzip":    {open: openGzip},
	"x-gzip":  {open: openGzip},
	"deflate": {open: openDeflate},
	"br":      {open: openBrotli, large: true},
	"zstd":    {open: openZstd, large: true},
}

// opaqueCodings are real codings that the gateway cannot undo. Any other unknown name, such as "none"
// or "UTF-8", is a site's mistake: its body is plain, and can be searched.
var opaqueCodings = []string{
	"aes128gcm", "aesgcm", "bzip2", "compress", "dcb", "dcz", "exi", "lz4", "lzma", "mi-sha256-03", "pack200-gzip",
	"sdch", "snappy", "x-bzip2", "x-compress", "x-snappy-framed", "xz",
}

func isRealCoding(name string) bool {
	_, known := decoders[name]
	return known || slices.Contains(opaqueCodings, name)
}

// askForReadable leaves the site only the encodings that are cheap to undo.
func askForReadable(header http.Header) {
	header.Del("Sec-Websocket-Extensions")
	header.Del("Grpc-Accept-Encoding")
	// Every line counts, or a guest could offer a coding on a second line.
	accepted := header.Values("Accept-Encoding")
	if strings.Contains(strings.Join(accepted, ","), "gzip") && header.Get("Range") == "" {
		header.Set("Accept-Encoding", "gzip")
	} else if len(accepted) > 0 {
		header.Set("Accept-Encoding", "identity")
	}
}

// takeEncoding returns the decoders of a reply's body, outermost first, and leaves its headers describing the result.
func takeEncoding(reply *http.Response) ([]decoder, error) {
	if inGRPC := reply.Header.Get("Grpc-Encoding"); inGRPC != "" && inGRPC != "identity" {
		return nil, errUnreadable
	}
	if reply.Request.Method == http.MethodHead || reply.StatusCode == http.StatusNotModified {
		return nil, nil
	}
	labels := httpwire.ListItems(reply.Header["Content-Encoding"])
	// A browser decodes nothing if one label is unknown, and does not undo transfer codings. A guest could, though.
	uncertain := slices.ContainsFunc(labels, func(label string) bool { return !isRealCoding(label) })
	var chain []decoder
	for i, label := range slices.Backward(slices.Concat(labels, reply.TransferEncoding)) {
		next, known := decoders[label]
		switch {
		case !known && isRealCoding(label):
			return nil, errUnreadable
		case strings.HasSuffix(label, "gzip") && known && (uncertain || i >= len(labels)):
			chain = append(chain, decoder{open: openIfGzip})
		case known:
			chain = append(chain, next)
		}
	}
	if len(chain) == 0 {
		return nil, nil
	}
	if len(chain) > maxCodings || reply.StatusCode == http.StatusPartialContent {
		return nil, errUnreadable
	}
	reply.Header.Del("Content-Encoding")
	reply.Header.Del("Content-Length")
	reply.ContentLength = -1
	return chain, nil
}

// decodedBody is a body with one coding undone. Like Chromium, it ignores what follows the coded
// stream. If the body is whole but the coded stream stops early, it gives what could be decoded.
type decodedBody struct {
	ctx   context.Context
	coded *stickyReader
	open  func(*bufio.Reader) (io.Reader, error)
	plain io.Reader
}

func (d decoder) decode(ctx context.Context, coded io.Reader) io.Reader {
	return &decodedBody{ctx: ctx, coded: &stickyReader{from: coded}, open: d.open}
}

func (b *decodedBody) Read(p []byte) (size int, err error) {
	// A few bytes in nested codings can keep the decoders busy for hours,
	// without a read from the site or a write to the guest.
	if b.ctx.Err() != nil {
		return 0, b.ctx.Err()
	}
	if b.plain == nil {
		b.plain, err = b.open(bufio.NewReader(b.coded))
	}
	if err == nil {
		size, err = b.plain.Read(p)
	}
	if err == nil {
		return size, nil
	}
	err = b.outcome(err)
	b.plain = &stickyReader{err: err}
	return size, err
}

// outcome returns the error with which the body ends, given its decoder's error.
func (b *decodedBody) outcome(err error) error {
	switch {
	case errors.Is(err, errStreamEnded):
		// Some sites state the length of the plain body. The rest is read only for its trailer, and to reuse the connection.
		_, _ = io.Copy(io.Discard, b.coded)
		return io.EOF
	case b.coded.err != nil && !errors.Is(b.coded.err, io.EOF):
		return b.coded.err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return io.EOF
	}
	return errUndecodable
}

// stickyReader remembers its reader's first error, which a decoder may replace with its own.
type stickyReader struct {
	from io.Reader
	err  error
}

func (k *stickyReader) Read(p []byte) (size int, err error) {
	if k.err == nil {
		size, k.err = k.from.Read(p)
	}
	return size, k.err
}

// errStreamEnded says that a decoder has come to the proper end of its stream.
var errStreamEnded = errors.New("the coded stream has ended")

// endingReader turns the error with which a decoder ends its stream into errStreamEnded.
type endingReader struct {
	from  io.Reader
	isEnd func(error) bool
}

func (r endingReader) Read(p []byte) (int, error) {
	size, err := r.from.Read(p)
	if err != nil && r.isEnd(err) {
		return size, errStreamEnded
	}
	return size, err
}

func startsAsGzip(coded *bufio.Reader) bool {
	start, _ := coded.Peek(2) // a shorter body is not gzip, and the next read meets the error again
	return string(start) == "\x1f\x8b"
}

func openIfGzip(coded *bufio.Reader) (io.Reader, error) {
	if startsAsGzip(coded) {
		return openGzip(coded)
	}
	return coded, nil
}

func openGzip(coded *bufio.Reader) (io.Reader, error) {
	member, err := gzip.NewReader(coded)
	if err != nil {
		return nil, err
	}
	member.Multistream(false)
	return gzipMembers{member, coded}, nil
}

// gzipMembers reads each member of a gzip stream, as curl does. Like Chromium, it ignores their checksums.
type gzipMembers struct {
	member *gzip.Reader
	coded  *bufio.Reader
}

func (g gzipMembers) Read(p []byte) (int, error) {
	size, err := g.member.Read(p)
	if !errors.Is(err, io.EOF) && !errors.Is(err, gzip.ErrChecksum) {
		return size, err
	}
	if size > 0 {
		return size, nil // these bytes must not wait for the next member, and the error comes again
	}
	if !startsAsGzip(g.coded) || g.member.Reset(g.coded) != nil {
		return 0, errStreamEnded
	}
	g.member.Multistream(false)
	return 0, nil
}

// openDeflate takes the stream with or without zlib's header, as sites send both.
func openDeflate(coded *bufio.Reader) (io.Reader, error) {
	start, err := coded.Peek(2)
	if err != nil {
		return nil, err
	}
	// This is the test of RFC 1950: the method is 8, the window is at most 32 KiB, and 31 divides the two bytes.
	if start[0]&0x8f == 8 && (int(start[0])<<8|int(start[1]))%31 == 0 {
		_, _ = coded.Discard(2) // these bytes are in the buffer
	}
	return endingReader{flate.NewReader(coded), func(err error) bool { return errors.Is(err, io.EOF) }}, nil
}

func openBrotli(coded *bufio.Reader) (io.Reader, error) {
	// The library does not export its error for bytes after the stream.
	isEnd := func(err error) bool { return errors.Is(err, io.EOF) || err.Error() == "brotli: excessive input" }
	return endingReader{brotli.NewReader(coded), isEnd}, nil
}

// openZstd returns a decoder that starts no goroutine, and so needs no closing.
func openZstd(coded *bufio.Reader) (io.Reader, error) {
	return zstd.NewReader(coded, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
}
