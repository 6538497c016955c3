package opening

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

type capture struct {
	net.Conn
	bytes.Buffer
}

func (c *capture) Read([]byte) (int, error)    { return 0, io.EOF }
func (c *capture) Write(p []byte) (int, error) { return c.Buffer.Write(p) }

// helloFor returns a ClientHello in one record. With its post-quantum key, it is longer than an Ethernet frame.
func helloFor(name string) []byte {
	sent := new(capture)
	_ = tls.Client(sent, &tls.Config{ServerName: name, NextProtos: []string{"h2"}, InsecureSkipVerify: true}).Handshake() // nobody answers
	return sent.Bytes()
}

func inRecordsOf(size int, hello []byte) (records []byte) {
	for piece := range slices.Chunk(hello[5:], size) {
		records = append(append(records, 22, 3, 1, byte(len(piece)>>8), byte(len(piece))), piece...)
	}
	return records
}

// patient fails a test that reads on, as a guest that waits for an answer would hang it.
type patient struct {
	t interface{ Errorf(string, ...any) }
}

func (p patient) Read([]byte) (int, error) {
	p.t.Errorf("it read more than the guest would send")
	return 0, io.EOF
}

func TestAClientHelloIsReadHoweverItIsCut(t *testing.T) {
	hello := helloFor("shop.example")
	rapid.Check(t, func(t *rapid.T) {
		sent := inRecordsOf(rapid.IntRange(1, len(hello)).Draw(t, "record"), hello)
		var packets []io.Reader
		for piece := range slices.Chunk(sent, rapid.IntRange(1, 1500).Draw(t, "packet")) {
			packets = append(packets, bytes.NewReader(piece))
		}
		got := Read(io.MultiReader(append(packets, patient{t})...))
		if got.Kind != TLS || got.ServerName != "shop.example" || !slices.Equal(got.Protocols, []string{"h2"}) || !bytes.Equal(got.Bytes, sent) {
			t.Fatalf("got kind %d for %q, with %d of %d bytes", got.Kind, got.ServerName, len(got.Bytes), len(sent))
		}
	})
}

func TestKinds(t *testing.T) {
	const warning = "\x15\x03\x01\x00\x02\x01\x5a"
	for sent, want := range map[string]Kind{
		"GET /a?b HTTP/1.1\r\n": HTTP1, "OPTIONS * HTTP/1.0\n": HTTP1, "PROPFIND / HTTP/1.1\r\n": HTTP1, "PRI * HTTP/2.0\r\n": HTTP2,
		"GET http://a.example/ HTTP/1.1\r\n": ProxyRequest, "CONNECT a.example:443 HTTP/1.1\r\n": ProxyRequest,
		"hello": Other, "GET key\r\n": Other, "SSH-2.0-x\r\n": Other, "\x00\x00\x00\x08\x04\xd2\x16\x2f": Other, "\x16\x01\x00\x00": Other,
		"\r\nGET / HTTP/1.1\r\n": Other, "\x16\x03\x01\x00\x04\x02\x00\x00\x00": BrokenTLS, warning + string(helloFor("a.example")): TLS,
	} {
		if got := Read(io.MultiReader(strings.NewReader(sent), patient{t})); got.Kind != want || string(got.Bytes) != sent {
			t.Errorf("%.40q: got kind %d with %.40q, want %d", sent, got.Kind, got.Bytes, want)
		}
	}
	for sent, want := range map[string]Kind{"": Silence, "GET / HTTP/1.1\r\n": HTTP1, "GET /": Other, string(helloFor("a.example")[:200]): BrokenTLS} {
		if got := Read(iotest.OneByteReader(strings.NewReader(sent))); got.Kind != want {
			t.Errorf("%.40q, a byte at a time: got kind %d, want %d", sent, got.Kind, want)
		}
	}
	if got := Read(strings.NewReader("GET /" + strings.Repeat("a", 2*MaxSize))); got.Kind != Other || len(got.Bytes) != MaxSize {
		t.Errorf("an endless line: got kind %d after %d bytes", got.Kind, len(got.Bytes))
	}
}

var errFound = errors.New("found")

func watched(from io.Reader) (passed string, found bool) {
	all, err := io.ReadAll(WatchForHTTP(from, func() error { return errFound }))
	return string(all), errors.Is(err, errFound)
}

func TestARequestInDisguiseIsNoticedBeforeItsLineEnds(t *testing.T) {
	for sent, want := range map[string]bool{
		"\r\n\r\nGET / HTTP/1.1\r\nHost: b": true, "FOO / hTTp/1.1\r\n": true, "GET\t/\tHTTP/1.1\n": true, "GET /  HTTP/1.1\n": true,
		"hello": false, "SET url http://a.example\r\n": false, "EHLO a\r\nSubject: HTTP/1.1\r\n": false,
	} {
		passed, found := watched(iotest.OneByteReader(strings.NewReader(sent)))
		if found != want || (found && strings.Contains(passed, "1.1")) || (!found && passed != sent) {
			t.Errorf("%q: found %v, after passing %q", sent, found, passed)
		}
	}
}

func FuzzOpening(f *testing.F) {
	f.Add(helloFor("shop.example"))
	f.Add(inRecordsOf(7, helloFor("shop.example")))
	f.Add([]byte("GET / HTTP/1.1\r\nHost: a\r\n\r\n"))
	f.Add([]byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))
	f.Add([]byte("\nget / http/1.1\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		rest := bytes.NewReader(sent)
		whole, dripped := Read(rest), Read(iotest.OneByteReader(bytes.NewReader(sent)))
		if !bytes.Equal(whole.Bytes, sent[:len(sent)-rest.Len()]) || whole.ServerName != dripped.ServerName {
			t.Fatalf("got %+v, and a byte at a time %+v", whole, dripped)
		}
		// A guest chooses how its bytes are cut, and must not hide a request by that.
		if _, found := watched(bytes.NewReader(sent)); whole.Kind != dripped.Kind && (dripped.Kind != Other || !found) {
			t.Fatalf("kind %d passes for %d", whole.Kind, dripped.Kind)
		}
	})
}
