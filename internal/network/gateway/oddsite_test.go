package gateway

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// rawAnswer returns the reply to a request, given its target as it arrived and its X-Case header.
type rawAnswer func(target, caseName string) oddReply

// startRawSite serves replies byte for byte, and does not parse targets, which net/http would.
// It speaks TLS if it is given a protocol for ALPN.
func startRawSite(t testing.TB, protocol string, answer rawAnswer) uint16 {
	config := &tls.Config{
		NextProtos:     []string{protocol},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return sitesCA.Issue(hello.ServerName) },
	}
	return startSite(t, func(accepted stream) {
		var conn net.Conn = accepted
		if protocol != "" {
			conn = tls.Server(conn, config)
		}
		defer hangUp(conn)
		if protocol == "h2" {
			serveRawHTTP2(conn, answer)
		} else {
			serveRawHTTP1(conn, answer)
		}
	})
}

// serveRawHTTP1 takes requests without bodies.
func serveRawHTTP1(conn net.Conn, answer rawAnswer) {
	in := textproto.NewReader(bufio.NewReader(conn))
	for {
		line, _ := in.ReadLine() // the next read fails too
		header, err := in.ReadMIMEHeader()
		if err != nil {
			return
		}
		target := strings.TrimSuffix(strings.TrimPrefix(line, "GET "), " HTTP/1.1")
		reply := answer(target, header.Get("X-Case"))
		_, err = io.WriteString(conn, reply.inHTTP1())
		if err != nil || !reply.keepsOpen {
			return
		}
	}
}

// serveRawHTTP2 ignores flow control, since its replies are small. A write that fails shows in the next read.
func serveRawHTTP2(conn net.Conn, answer rawAnswer) {
	_, err := io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
	if err != nil {
		return
	}
	framer := http2.NewFramer(conn, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	_ = framer.WriteSettings()
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		if settings, ok := frame.(*http2.SettingsFrame); ok && !settings.IsAck() {
			_ = framer.WriteSettingsAck()
		}
		request, ok := frame.(*http2.MetaHeadersFrame)
		if !ok {
			continue
		}
		var caseName string
		for _, field := range request.Fields {
			if field.Name == "x-case" {
				caseName = field.Value
			}
		}
		reply := answer(request.PseudoValue("path"), caseName)
		block.Reset()
		_ = encoder.WriteField(hpack.HeaderField{Name: ":status", Value: strings.Fields(reply.status)[1]})
		for _, line := range reply.headerLines() {
			name, value, _ := strings.Cut(line, ": ")
			_ = encoder.WriteField(hpack.HeaderField{Name: strings.ToLower(name), Value: value})
		}
		_ = framer.WriteHeaders(http2.HeadersFrameParam{
			StreamID: request.StreamID, BlockFragment: block.Bytes(), EndHeaders: true,
		})
		_ = framer.WriteData(request.StreamID, true, []byte(reply.body))
	}
}

// oddReply is a reply in parts, each of which an oddity can change.
type oddReply struct {
	// before comes ahead of the status line, and after behind the body.
	before, after string
	status        string
	lines         []string
	lineBreak     string
	// framing has the lines that frame the body. In them, LENGTH stands for its length.
	framing []string
	body    string
	// chunk, if set, is the format of a chunk, given its length and its data. lastChunk ends the body.
	chunk, lastChunk string
	keepsOpen        bool
}

func plainReply(contentType, body string) oddReply {
	return oddReply{
		status: "HTTP/1.1 200 OK", lines: []string{"Content-Type: " + contentType}, lineBreak: "\r\n",
		framing: []string{"Content-Length: LENGTH"}, body: body,
	}
}

func (r oddReply) headerLines() []string {
	lines := append([]string{}, r.lines...)
	for _, line := range r.framing {
		lines = append(lines, strings.ReplaceAll(line, "LENGTH", fmt.Sprint(len(r.body))))
	}
	return lines
}

func (r oddReply) inHTTP1() string {
	body := r.body
	if r.chunk != "" {
		first, second := body[:len(body)/2], body[len(body)/2:]
		body = fmt.Sprintf(r.chunk, len(first), first) + fmt.Sprintf(r.chunk, len(second), second) + r.lastChunk
	}
	lines := append([]string{r.status}, r.headerLines()...)
	return r.before + strings.Join(lines, r.lineBreak) + r.lineBreak + r.lineBreak + body + r.after
}
