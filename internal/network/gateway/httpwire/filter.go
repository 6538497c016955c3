// Package httpwire has connections that sit between net/http and its peers, where net/http is stricter than Chromium.
//
// A SiteConn reads a site's HTTP/1 replies by Chromium's rules, and gives net/http their standard form.
// The connections of GuestHTTP1 and GuestHTTP2 carry any request target past net/http's URL parser. They relax
// nothing else: net/http still decides where a request ends.
package httpwire

import (
	"bufio"
	"bytes"
	"errors"
	"math"
	"net"
)

// MaxHeadBytes bounds the first line and the headers of a request or a reply. It is Chromium's bound for replies.
const MaxHeadBytes = 256 << 10

// maxKeptBytes is the largest buffer that a connection keeps for its next use.
const maxKeptBytes = 16 << 10

// unlimited is a count of bytes that no connection reaches.
const unlimited = math.MaxInt64

var errTooLong = errors.New("a line or a block of headers is too long")

// filter is a connection whose incoming bytes are rewritten by a state machine.
type filter struct {
	net.Conn
	in *bufio.Reader
	// step is the current state. It reads from in, and sets out, unchanged or the next step.
	step func() error
	// out is read first. Then come the next unchanged bytes of in, and then step is called.
	out       bytes.Buffer
	unchanged int64
	// held is what a step has read and not yet used. It lets the step resume after a read deadline.
	held []byte
}

func newFilter(conn net.Conn) filter { return filter{Conn: conn, in: bufio.NewReader(conn)} }

func (f *filter) Read(p []byte) (int, error) {
	if f.out.Len() == 0 && f.out.Cap() > maxKeptBytes {
		f.out = bytes.Buffer{}
	}
	for f.out.Len() == 0 && f.unchanged == 0 {
		err := f.step()
		if err != nil {
			return 0, err
		}
	}
	if f.out.Len() > 0 {
		return f.out.Read(p)
	}
	size, err := f.in.Read(p[:min(int64(len(p)), f.unchanged)])
	f.unchanged -= int64(size)
	return size, err
}

// CloseWrite passes a half-close on, which net/http looks for by this name.
func (f *filter) CloseWrite() error {
	if half, ok := f.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// holdLine adds the rest of a line to held. It fails if held is then longer than limit.
func (f *filter) holdLine(limit int) error {
	for {
		part, err := f.in.ReadSlice('\n')
		f.held = append(f.held, part...)
		if len(f.held) > limit {
			return errTooLong
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// holdBlock adds lines to held, up to and including an empty line.
func (f *filter) holdBlock() error {
	for !endsInEmptyLine(f.held) {
		err := f.holdLine(MaxHeadBytes)
		if err != nil {
			return err
		}
	}
	return nil
}

func endsInEmptyLine(text []byte) bool {
	rest, ended := bytes.CutSuffix(text, []byte("\n"))
	rest = bytes.TrimSuffix(rest, []byte("\r"))
	return ended && (len(rest) == 0 || rest[len(rest)-1] == '\n')
}

// takeHeld empties held, and returns what was in it.
func (f *filter) takeHeld() string {
	text := string(f.held)
	f.held = f.held[:0]
	if cap(f.held) > maxKeptBytes {
		f.held = nil
	}
	return text
}
