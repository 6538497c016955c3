package httpwire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"
)

const (
	// maxChunkLine is Chromium's bound.
	maxChunkLine = 16 << 10
	// maxTrailerBytes is what net/http reads of a trailer. The fields that do not fit are dropped.
	maxTrailerBytes = 4000
)

// SiteConn is an HTTP/1 connection to a site, for the transport of RoundTrip. It gives net/http a reply's
// status and framing, in their standard form. The other headers reach RoundTrip without passing net/http's parser.
type SiteConn struct {
	filter
	// unsent holds a call until its first bytes are written, and unanswered holds it until its reply begins.
	unsent, unanswered atomic.Pointer[call]
	current            *call
	// sawHead is set once the site has shown that it sends status lines.
	sawHead bool
	// unreusable is set once a reply's chunks were irregular, or bytes followed them. No further request is written.
	unreusable atomic.Bool
}

// NewSiteConn returns a connection that owns conn.
func NewSiteConn(conn net.Conn) *SiteConn {
	c := &SiteConn{filter: newFilter(conn)}
	c.step = c.awaitReply
	return c
}

func (c *SiteConn) Write(p []byte) (int, error) {
	call := c.unsent.Swap(nil)
	if call != nil && c.unreusable.Load() {
		return 0, net.ErrClosed // net/http or the guest tries again, on another connection
	}
	if call == nil || call.origin == "" {
		return c.Conn.Write(p)
	}
	method, rest, found := bytes.Cut(p, []byte(" "+call.origin))
	if !found {
		return 0, errors.New("the request's method or host is too long")
	}
	_, err := c.Conn.Write(fmt.Appendf(nil, "%s %s", method, rest))
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// awaitReply waits for a reply's first byte. It ends the connection at bytes that no request has asked for,
// since net/http would quote them in the server's log.
func (c *SiteConn) awaitReply() error {
	if c.unreusable.Load() || c.in.Buffered() > 0 {
		return io.EOF
	}
	_, err := c.in.Peek(1)
	if err != nil {
		return err
	}
	c.current = c.unanswered.Swap(nil)
	if c.current == nil {
		return io.EOF
	}
	c.step = c.readHead
	return nil
}

// readHead passes a reply's head on. A BadReply reaches RoundTrip under a placeholder reply,
// since net/http would send the request again on an error.
func (c *SiteConn) readHead() error {
	err := c.passHead()
	if bad, ok := errors.AsType[BadReply](err); ok {
		c.current.err = bad
		c.out.WriteString("HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
		c.step = endOfStream
		return nil
	}
	return err
}

func endOfStream() error { return io.EOF }

func (c *SiteConn) passHead() error {
	call := c.current
	first, err := c.in.Peek(maxJunk + len("http"))
	if err != nil && (len(first) == 0 || !errors.Is(err, io.EOF)) {
		return err
	}
	start := statusLineStart(first)
	if start < 0 {
		return c.passHeaderless(first)
	}
	_, _ = c.in.Discard(start) // these bytes are in the buffer
	err = c.holdBlock()
	switch {
	case errors.Is(err, errTooLong):
		return errHeadTooLarge
	case errors.Is(err, io.EOF) && call.request.URL.Scheme == "https":
		// Whoever can cut the connection could otherwise cut an attribute off a cookie.
		return errHeadCutShort
	case err != nil && !errors.Is(err, io.EOF):
		return err
	}
	h, err := parseHead(c.takeHeld())
	if err != nil {
		return err
	}
	c.sawHead = true
	h.reusable = h.reusable && start == 0
	switch {
	case h.status == http.StatusSwitchingProtocols && call.request.Header.Get("Upgrade") != "":
		call.head = h
		c.out.WriteString("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: agreed\r\n\r\n")
		c.unchanged = unlimited
	case h.status == http.StatusContinue && !call.continued:
		call.continued = true
		c.out.WriteString("HTTP/1.1 100 Continue\r\n\r\n")
	case h.status >= http.StatusOK:
		c.passFinalHead(h)
	}
	return nil
}

// passHeaderless treats all that the site sends as the body of a 200.
func (c *SiteConn) passHeaderless(first []byte) error {
	call := c.current
	url := call.request.URL
	onDefaultPort := url.Port() == map[string]string{"http": "80", "https": "443"}[url.Scheme]
	shoutcast := url.Scheme == "http" && strings.HasPrefix(strings.ToLower(string(first)), "icy")
	if c.sawHead || !call.options.Headerless || (!onDefaultPort && !shoutcast) {
		return errNotHTTP
	}
	c.passFinalHead(head{status: http.StatusOK, header: http.Header{}, length: -1})
	return nil
}

func (c *SiteConn) passFinalHead(h head) {
	call := c.current
	call.head = h
	c.step = c.awaitReply
	fmt.Fprintf(&c.out, "HTTP/1.1 %d \r\n", h.status)
	switch {
	case !h.hasBody(call.request.Method):
		if h.status == http.StatusNoContent || h.status == http.StatusResetContent {
			// A site that states a body may send it. After a 205 without a length, net/http would wait for a body.
			h.reusable = h.reusable && !h.chunked && h.length <= 0
			h.length = 0
		}
	case h.chunked:
		c.out.WriteString("Transfer-Encoding: chunked\r\n")
		c.announceTrailer(h.header["Trailer"])
		c.step = c.readChunkSize
	case h.length >= 0:
		c.unchanged = h.length
	default:
		c.unchanged = unlimited
	}
	if h.length >= 0 {
		fmt.Fprintf(&c.out, "Content-Length: %d\r\n", h.length)
	}
	overrun := !h.chunked && int64(c.in.Buffered()) > c.unchanged
	if !h.reusable || overrun {
		c.out.WriteString("Connection: close\r\n")
	}
	c.out.WriteString("\r\n")
}

func (c *SiteConn) announceTrailer(lines []string) {
	room := maxTrailerBytes
	for _, name := range ListItems(lines) {
		room -= len(name)
		if room > 0 && httpguts.ValidHeaderFieldName(name) && httpguts.ValidTrailerHeader(name) {
			fmt.Fprintf(&c.out, "Trailer: %s\r\n", name)
		}
	}
}

// readChunkLine returns a line without its line break.
func (c *SiteConn) readChunkLine() (string, error) {
	err := c.holdLine(maxChunkLine)
	if errors.Is(err, errTooLong) {
		return "", errBadChunk
	}
	line := c.takeHeld()
	if !strings.HasSuffix(line, "\r\n") {
		c.unreusable.Store(true)
	}
	return trimLineBreak(line), err
}

func (c *SiteConn) readChunkSize() error {
	line, err := c.readChunkLine()
	if err != nil {
		return err
	}
	size, ok := parseChunkSize(line)
	if !ok {
		return errBadChunk
	}
	if size == 0 {
		c.step = c.readTrailer
		return nil
	}
	fmt.Fprintf(&c.out, "%x\r\n", size)
	c.unchanged = size
	c.step = c.readChunkEnd
	return nil
}

func (c *SiteConn) readChunkEnd() error {
	line, err := c.readChunkLine()
	if err != nil {
		return err
	}
	if line != "" {
		return errBadChunk
	}
	c.out.WriteString("\r\n")
	c.step = c.readChunkSize
	return nil
}

// readTrailer passes on the last chunk, with the well-formed fields that follow it.
func (c *SiteConn) readTrailer() error {
	err := c.holdBlock()
	if err != nil {
		return err
	}
	trailer, regular := parseFields(splitLines(c.takeHeld()))
	if !regular || c.in.Buffered() > 0 {
		c.unreusable.Store(true)
	}
	c.out.WriteString("0\r\n")
	for name, values := range trailer {
		for _, value := range values {
			field := name + ": " + value + "\r\n"
			if httpguts.ValidHeaderFieldValue(value) && c.out.Len()+len(field) <= maxTrailerBytes {
				c.out.WriteString(field)
			}
		}
	}
	c.out.WriteString("\r\n")
	c.step = c.awaitReply
	return nil
}
