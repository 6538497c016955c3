package httpwire

import (
	"bytes"
	"errors"
	"net"
	"net/url"
	"slices"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// MaxFrameBytes is the largest HTTP/2 frame that a guest may send.
	MaxFrameBytes = 64 << 10

	frameHeaderBytes = 9
	// headerTableBytes is HPACK's default, which the server leaves as it is.
	headerTableBytes = 4096
)

// hopByHop are the headers that HTTP/2 forbids.
var hopByHop = []string{"connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"}

// http2Conn decodes each block of headers, and encodes it again with its path escaped. Other frames pass unread.
type http2Conn struct {
	filter
	framer  *http2.Framer
	block   bytes.Buffer
	encoder *hpack.Encoder
	broken  func(Refusal)
}

// GuestHTTP2 returns a guest's HTTP/2 connection, which owns conn. It is for an http.Server that takes HTTP/2
// without TLS, and whose handler reads paths by PathOf. It calls broken if headers are too bad to be answered.
func GuestHTTP2(conn net.Conn, broken func(Refusal)) net.Conn {
	c := &http2Conn{filter: newFilter(conn), broken: broken}
	c.encoder = hpack.NewEncoder(&c.block)
	c.framer = http2.NewFramer(&c.out, c.in)
	c.framer.SetMaxReadFrameSize(MaxFrameBytes)
	c.framer.ReadMetaHeaders = hpack.NewDecoder(headerTableBytes, nil)
	// Headers that are too large must still be decoded, or the connection could not go on.
	c.framer.MaxHeaderListSize = ServerMaxHeaderBytes
	c.unchanged = int64(len(http2.ClientPreface))
	c.step = c.readFrame
	return c
}

func (c *http2Conn) readFrame() error {
	start, err := c.in.Peek(frameHeaderBytes)
	if err != nil {
		return err
	}
	header, err := http2.ReadFrameHeader(bytes.NewReader(start))
	if err != nil {
		return err
	}
	if header.Type != http2.FrameHeaders {
		c.unchanged = frameHeaderBytes + int64(header.Length)
		return nil
	}
	frame, err := c.framer.ReadFrame()
	ended := header.Flags.Has(http2.FlagHeadersEndStream)
	if _, invalid := errors.AsType[http2.StreamError](err); invalid {
		return c.writeHeaders(header.StreamID, ended, http2.PriorityParam{}, refusedRequest(malformedTarget))
	}
	if _, fatal := errors.AsType[http2.ConnectionError](err); fatal {
		c.broken(Refusal{malformed.Status, "the request's HTTP/2 headers are malformed, or far over 256 KiB"})
	}
	if err != nil {
		c.step = endOfStream // a part of the block has been read
		return err
	}
	headers := frame.(*http2.MetaHeadersFrame) // since the framer has ReadMetaHeaders
	return c.writeHeaders(header.StreamID, ended, headers.Priority, fieldsFor(headers))
}

// fieldsFor returns the fields to give the server. Where the server would refuse the request by itself,
// it returns a placeholder request instead, so that the handler can word the refusal.
func fieldsFor(headers *http2.MetaHeadersFrame) []hpack.HeaderField {
	var size uint32
	sawTE := false
	for i, field := range headers.Fields {
		size += field.Size()
		badTE := field.Name == "te" && (sawTE || (field.Value != "trailers" && field.Value != ""))
		sawTE = sawTE || field.Name == "te"
		if badTE || slices.Contains(hopByHop, field.Name) {
			return refusedRequest(malformedTarget)
		}
		if field.Name != ":path" {
			continue
		}
		headers.Fields[i].Value = escapeTarget(field.Value)
		_, err := url.ParseRequestURI(headers.Fields[i].Value)
		if err != nil {
			return refusedRequest(malformedTarget)
		}
	}
	if headers.Truncated || size > MaxHeadBytes {
		return refusedRequest(tooLargeTarget)
	}
	return headers.Fields
}

// refusedRequest returns the placeholder for a refused request. In place of a trailer, it makes the server reset
// the stream.
func refusedRequest(target string) []hpack.HeaderField {
	return []hpack.HeaderField{
		{Name: ":method", Value: "GET"}, {Name: ":scheme", Value: "http"}, {Name: ":path", Value: target},
	}
}

func (c *http2Conn) writeHeaders(
	stream uint32, ended bool, priority http2.PriorityParam, fields []hpack.HeaderField,
) error {
	c.block.Reset()
	for _, field := range fields {
		err := c.encoder.WriteField(field)
		if err != nil {
			return err
		}
	}
	const fragmentBytes = MaxFrameBytes / 2 // which leaves room for the priority
	fragment := c.block.Next(fragmentBytes)
	err := c.framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: stream, BlockFragment: fragment, EndStream: ended, EndHeaders: c.block.Len() == 0, Priority: priority,
	})
	for err == nil && c.block.Len() > 0 {
		fragment = c.block.Next(fragmentBytes)
		err = c.framer.WriteContinuation(stream, c.block.Len() == 0, fragment)
	}
	return err
}
