package httpwire

import (
	"bufio"
	"bytes"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
)

// HTTP1Conn is a guest's HTTP/1 connection, for an http.Server whose handler reads paths by PathOf.
//
// It follows the requests' framing only to find their first lines, and changes no other byte.
// Where it cannot follow, it passes the rest on for the server to refuse.
type HTTP1Conn struct {
	filter
	// parser is a field only so that its buffer is reused.
	parser *bufio.Reader
	refuse func(Refusal) []byte
	// handled is set from when a request reaches the handler until its reply has been written.
	handled  atomic.Bool
	hijacked atomic.Bool
}

// GuestHTTP1 returns a connection that owns conn. The server must call its Handling and SetState.
// Where the server would answer a request by itself, the guest gets what refuse returns.
func GuestHTTP1(conn net.Conn, refuse func(Refusal) []byte) *HTTP1Conn {
	c := &HTTP1Conn{filter: newFilter(conn), parser: bufio.NewReader(nil), refuse: refuse}
	c.step = c.readHead
	return c
}

// Handling records that a request has reached the handler.
func (c *HTTP1Conn) Handling() { c.handled.Store(true) }

// SetState is for http.Server.ConnState.
func (c *HTTP1Conn) SetState(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateIdle:
		c.handled.Store(false)
	case http.StateHijacked:
		c.hijacked.Store(true)
	}
}

func (c *HTTP1Conn) Read(p []byte) (int, error) {
	if c.hijacked.Load() {
		c.passTheRest()
	}
	return c.filter.Read(p)
}

// Write replaces the server's own refusals, which do not say who made them.
// Such a refusal is a single write, and the last on its connection.
func (c *HTTP1Conn) Write(p []byte) (int, error) {
	if c.handled.Load() {
		return c.Conn.Write(p)
	}
	_, err := c.Conn.Write(c.refuse(refusalIn(p)))
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// refusalIn parses the server's own refusal. What follows a colon in its status line is fixed text, so safe to show.
func refusalIn(reply []byte) Refusal {
	line, _, _ := bytes.Cut(reply, []byte("\r\n"))
	status := parseStatus(string(line))
	_, detail, detailed := strings.Cut(string(line), ": ")
	switch {
	case detailed:
		return Refusal{status, "the request is malformed: " + detail}
	case status == http.StatusRequestHeaderFieldsTooLarge:
		return tooLarge
	case status == http.StatusNotImplemented:
		return Refusal{status, "the request has a Transfer-Encoding other than one chunked"}
	case status == http.StatusExpectationFailed:
		return Refusal{status, "the request has an Expect other than 100-continue"}
	}
	return malformed
}

func (c *HTTP1Conn) passTheRest() {
	c.out.WriteString(c.takeHeld())
	c.unchanged = unlimited
}

func (c *HTTP1Conn) readHead() error {
	err := c.holdBlock()
	if errors.Is(err, errTooLong) {
		c.held = nil
		c.out.WriteString("GET " + tooLargeTarget + " HTTP/1.1\r\nHost: refused\r\nConnection: close\r\n\r\n")
		c.step = c.discardTheRest
		return nil
	}
	if err != nil {
		return err
	}
	text := c.takeHeld()
	if trimLineBreak(text) == "" { // the server allows an empty line after a POST
		c.out.WriteString(text)
		return nil
	}
	text = escapeRequestLine(text)
	c.out.WriteString(text)
	c.parser.Reset(strings.NewReader(text))
	request, err := http.ReadRequest(c.parser)
	switch {
	case err != nil:
		c.passTheRest()
	case request.ContentLength < 0:
		c.step = c.readChunkSize
	default:
		c.unchanged = request.ContentLength
	}
	return nil
}

func escapeRequestLine(head string) string {
	method, rest, _ := strings.Cut(head, " ")
	target, _, _ := strings.Cut(rest, " ")
	if !strings.Contains(target, "%") {
		return head
	}
	return method + " " + escapeTarget(target) + rest[len(target):]
}

// discardTheRest keeps the remainder of a refused request from being read as another request.
func (c *HTTP1Conn) discardTheRest() error {
	_, err := c.in.Discard(MaxHeadBytes)
	return err
}

func (c *HTTP1Conn) readChunkSize() error {
	err := c.holdLine(maxChunkLine)
	if err != nil {
		return err
	}
	line := c.takeHeld()
	c.out.WriteString(line)
	digits, _, _ := strings.Cut(line, ";")
	size, err := strconv.ParseUint(strings.TrimSpace(digits), 16, 62)
	switch {
	case err != nil:
		c.passTheRest()
	case size == 0:
		c.step = c.readTrailer
	default:
		c.unchanged = int64(size) + int64(len("\r\n"))
	}
	return nil
}

func (c *HTTP1Conn) readTrailer() error {
	err := c.holdBlock()
	if err != nil {
		return err
	}
	c.out.WriteString(c.takeHeld())
	c.step = c.readHead
	return nil
}
