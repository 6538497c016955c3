package httpwire

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
)

// scriptedConn reads from a script, and takes any write.
type scriptedConn struct {
	net.Conn
	script io.Reader
}

func (c scriptedConn) Read(p []byte) (int, error) { return c.script.Read(p) }
func (scriptedConn) Write(p []byte) (int, error)  { return len(p), nil }

func newRequest(method, host, path string) *http.Request {
	return &http.Request{Method: method, URL: &url.URL{Scheme: "http", Host: host, Opaque: path}, Header: http.Header{}}
}

// startSite returns a transport to a site in memory, and the count of its connections.
func startSite(t *testing.T, answer func(requestLine string) string) (*http.Transport, *atomic.Int32) {
	var dials atomic.Int32
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		dials.Add(1)
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			requests := newFilter(far)
			for requests.holdBlock() == nil {
				line, _, _ := strings.Cut(requests.takeHeld(), "\r\n")
				_, _ = io.WriteString(far, answer(line)) // the next read fails too
			}
		}()
		return NewSiteConn(near), nil
	}}
	t.Cleanup(transport.CloseIdleConnections)
	return transport, &dials
}

func fetch(t *testing.T, transport *http.Transport, request *http.Request, options Options) (*http.Response, string) {
	t.Helper()
	reply, err := RoundTrip(transport, request, options)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply, string(body)
}

func TestAConnectionIsReusedOnlyIfItsFramingWasBeyondDoubt(t *testing.T) {
	const start, sized, chunks = "HTTP/1.1 200 OK\r\n", "Content-Length: 2\r\n\r\nok", "\r\n2\r\nok\r\n0\r\n\r\n"
	const chunked, forged = "Transfer-Encoding: chunked\r\n", start + "Content-Length: 6\r\n\r\nforged"
	for text, wantReuse := range map[string]bool{
		start + sized:                                           true,
		start + chunked + chunks:                                true,
		"HTTP/1.1 103 x\r\n\r\n" + start + sized:                true,
		"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + sized: true,

		"HTTP/1.0 200 OK\r\n" + sized:                       false,
		"\r\n" + start + sized:                              false,
		start + "Connection: close\r\n" + sized:             false,
		start + "no colon\r\n" + sized:                      false,
		start + "Content-Length : 2\r\n\r\nok":              false,
		start + "X: a\r\n Content-Length: 9\r\n" + sized:    false,
		start + "Content-Length: 2\r\n" + sized:             false,
		start + "Transfer-Encoding: identity\r\n" + sized:   false,
		start + chunked + chunked + chunks:                  false,
		start + chunked + "Content-Length: 2\r\n" + chunks:  false,
		start + chunked + "\r\n2\nok\n0\n\n":                false,
		start + sized + forged:                              false,
		start + chunked + chunks + forged:                   false,
		start + chunked + "\r\n2\r\nok\r\n0\r\nodd\r\n\r\n": false,
	} {
		transport, dials := startSite(t, func(string) string { return text })
		for range 2 {
			// A POST is not sent twice, so it fails if it is sent on a connection that is then dropped.
			if _, body := fetch(t, transport, newRequest("POST", "a.example:80", "/"), Options{}); body != "ok" {
				t.Errorf("%q: got %q", text, body)
			}
		}
		if reused := dials.Load() == 1; reused != wantReuse {
			t.Errorf("%q: reused is %v", text, reused)
		}
	}
}

func TestBytesThatNoRequestAskedForAreNotPassedOn(t *testing.T) {
	const reply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	// net/http would write them to the server's log, with any secret that is in them.
	for _, script := range []io.Reader{
		strings.NewReader(reply + "secret"), io.MultiReader(strings.NewReader(reply), strings.NewReader("secret")),
	} {
		if text, _ := standardForm("a.example:80", script); !strings.HasSuffix(text, "\r\n\r\nok") {
			t.Errorf("got %q", text)
		}
	}
}

func TestRepliesThatEndWithTheirHeaders(t *testing.T) {
	for _, c := range []struct {
		method, status, wantLength string
		wantClose                  bool
	}{
		{"HEAD", "200", "9", false}, {"GET", "304", "9", false}, {"GET", "204", "0", true}, {"GET", "205", "0", true},
	} {
		transport, _ := startSite(t, func(string) string { return "HTTP/1.1 " + c.status + "\r\nContent-Length: 9\r\n\r\n" })
		reply, body := fetch(t, transport, newRequest(c.method, "a.example:80", "/"), Options{})
		if body != "" || reply.Header.Get("Content-Length") != c.wantLength || reply.Close != c.wantClose {
			t.Errorf("%v: got %v %q", c, reply.Header, body)
		}
	}
}

func TestAPathIsWrittenAsItIsWithOrWithoutAProxy(t *testing.T) {
	transport, _ := startSite(t, func(line string) string { return "HTTP/1.1 204\r\nLine: " + line + "\r\n\r\n" })
	for _, path := range []string{"/100%", "//a|b%", "//", "/a/../%2e"} {
		for origin, options := range map[string]Options{"": {}, "http://a.example:80": {WholeURL: true}} {
			reply, _ := fetch(t, transport, newRequest("GET", "a.example:80", path), options)
			if got := reply.Header.Get("Line"); got != "GET "+origin+path+" HTTP/1.1" {
				t.Errorf("%s: the site saw %q", path, got)
			}
		}
	}
}

// standardForm returns what a SiteConn makes of a reply, up to its first error.
func standardForm(host string, script io.Reader) (string, *call) {
	conn := NewSiteConn(scriptedConn{script: script})
	c := &call{request: newRequest("GET", host, "/"), options: Options{Headerless: true}}
	conn.unanswered.Store(c)
	text, _ := io.ReadAll(conn) // what came before an error counts too
	return string(text), c
}

func TestAReplyWithoutAStatusLineIsTakenOnlyOnTheDefaultPort(t *testing.T) {
	if text, _ := standardForm("a.example:80", strings.NewReader("<p>")); !strings.HasSuffix(text, "\r\n\r\n<p>") {
		t.Errorf("port 80: got %q", text)
	}
	if _, c := standardForm("a.example:81", strings.NewReader("<p>")); !errors.Is(c.err, errNotHTTP) {
		t.Errorf("port 81: got %v", c.err)
	}
}

// FuzzSiteConn requires that net/http can read the head that it is given, and that packet sizes change nothing.
func FuzzSiteConn(f *testing.F) {
	f.Add("\r\nhttp/1.1 200\nno colon\nA: b\n c\nTransfer-Encoding: chunked, chunked\nTrailer: x, a b\n\n2 \nok\n0\nX: 1\n\n")
	f.Add("HTTP/1.1 100\r\n\r\nHTTP/1.0 20 x\r\nContent-Length: 2, 2\r\n\r\nokay")
	f.Add("ICY 200 OK\r\n\r\n")
	f.Fuzz(func(t *testing.T, sent string) {
		read := func(script io.Reader) (status int, body string) {
			text, _ := standardForm("a.example:80", script)
			text = strings.TrimPrefix(text, "HTTP/1.1 100 Continue\r\n\r\n")
			if text == "" {
				return 0, ""
			}
			reply, err := http.ReadResponse(bufio.NewReader(strings.NewReader(text)), nil)
			if err != nil || reply.StatusCode < 200 {
				t.Fatalf("net/http was given %q: %v", text, err)
			}
			got, _ := io.ReadAll(reply.Body) // it may be cut short
			return reply.StatusCode, string(got)
		}
		status, body := read(strings.NewReader(sent))
		if dripStatus, dripBody := read(iotest.OneByteReader(strings.NewReader(sent))); dripStatus != status || dripBody != body {
			t.Errorf("got %d %q at once, and %d %q by the byte", status, body, dripStatus, dripBody)
		}
	})
}
