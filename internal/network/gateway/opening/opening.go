// Package opening tells from a guest's first bytes what it speaks on a connection, and to whom.
package opening

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
)

// Kind is a protocol.
type Kind int

// The kinds of opening.
const (
	// Silence is a guest that stopped sending before its first byte.
	Silence Kind = iota
	Other
	TLS
	// BrokenTLS starts as TLS does, but is not a whole ClientHello.
	BrokenTLS
	HTTP1
	// HTTP2 is HTTP/2 without TLS.
	HTTP2
	// ProxyRequest asks the site to pass the request on to another host.
	ProxyRequest
)

// MaxSize is twice the largest ClientHello that Go's server takes.
const MaxSize = 128 << 10

// Opening is the start of what a guest sent on a connection.
type Opening struct {
	Kind Kind
	// Bytes is all that was read.
	Bytes []byte
	// ServerName and Protocols are from a ClientHello. The name is as the guest wrote it.
	ServerName string
	Protocols  []string
}

var (
	requestLine = regexp.MustCompile("^([-!#$%&'*+.^_`|~0-9A-Za-z]+) ([^ ])[^ ]* HTTP/1\\.[01]\r?$")
	// methods are the starts that are worth waiting on for the rest of the line.
	// A client of another protocol may expect an answer before it sends more.
	methods = bytes.SplitAfter([]byte("GET HEAD POST PUT PATCH DELETE OPTIONS TRACE CONNECT PRI "), []byte(" "))
)

// Read classifies a guest's first bytes, and reads no more than it needs.
// A failed read ends the opening. The error is not returned: the caller meets it again on its next read.
func Read(guest io.Reader) Opening {
	in := &recorder{from: io.LimitReader(guest, MaxSize)}
	if !in.more() {
		return Opening{}
	}
	if len(in.seen) < 2 && isRecordType(in.seen[0]) {
		in.more() // the next check copes if nothing came
	}
	if isRecordType(in.seen[0]) && len(in.seen) >= 2 && in.seen[1] == tls.VersionTLS12>>8 {
		return readHello(in)
	}
	// Searching only what is new keeps a guest that sends one byte at a time from costing quadratic work.
	for searched := 0; bytes.IndexByte(in.seen[searched:], '\n') < 0 && mayBeRequest(in.seen); {
		searched = len(in.seen)
		if !in.more() {
			break
		}
	}
	return Opening{Kind: kindOfText(in.seen), Bytes: in.seen}
}

// isRecordType accepts every TLS record type and not only the handshake's, since servers skip some records before it.
func isRecordType(first byte) bool { return first >= 20 && first <= 23 }

func mayBeRequest(start []byte) bool {
	return slices.ContainsFunc(methods, func(method []byte) bool {
		return len(method) > 0 && (bytes.HasPrefix(start, method) || bytes.HasPrefix(method, start))
	})
}

func kindOfText(start []byte) Kind {
	line, _, whole := bytes.Cut(start, []byte("\n"))
	if !whole {
		return Other
	}
	if string(line) == "PRI * HTTP/2.0\r" {
		return HTTP2
	}
	switch parts := requestLine.FindSubmatch(line); {
	case parts == nil:
		return Other
	case string(parts[1]) == "CONNECT" || (parts[2][0] != '/' && parts[2][0] != '*'):
		return ProxyRequest
	}
	return HTTP1
}

var errEnough = errors.New("the ClientHello has been read")

// readHello has Go's TLS server assemble the ClientHello from its records, and stops the handshake there.
func readHello(in *recorder) Opening {
	found := Opening{Kind: BrokenTLS}
	conn := readOnly{from: io.MultiReader(bytes.NewReader(in.seen), in)}
	// It always fails, and found says how far it came.
	_ = tls.Server(conn, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		found = Opening{Kind: TLS, ServerName: hello.ServerName, Protocols: hello.SupportedProtos}
		return nil, errEnough
	}}).Handshake()
	found.Bytes = in.seen
	return found
}

// recorder keeps all that is read through it.
type recorder struct {
	from io.Reader
	seen []byte
}

func (r *recorder) Read(p []byte) (int, error) {
	size, err := r.from.Read(p)
	r.seen = append(r.seen, p[:size]...)
	return size, err
}

// more reads at least one more byte, and reports whether it could.
func (r *recorder) more() bool {
	r.seen = slices.Grow(r.seen, 2048)
	size, _ := io.ReadAtLeast(r.from, r.seen[len(r.seen):cap(r.seen)], 1) // an error comes with no bytes
	r.seen = r.seen[:len(r.seen)+size]
	return size > 0
}

// readOnly is as much of a net.Conn as a TLS server uses up to a ClientHello. The server's alert goes nowhere.
type readOnly struct {
	net.Conn
	from io.Reader
}

func (c readOnly) Read(p []byte) (int, error) { return c.from.Read(p) }
func (readOnly) Write([]byte) (int, error)    { return 0, errEnough }
