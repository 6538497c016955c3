package httpwire

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

// interrupted gives a few bytes at a time, with a deadline's error between, as when a server aborts its read.
type interrupted struct {
	from  io.Reader
	size  int
	reads int
}

func (r *interrupted) Read(p []byte) (int, error) {
	if r.reads++; r.reads%2 == 0 {
		return 0, os.ErrDeadlineExceeded
	}
	return r.from.Read(p[:min(len(p), r.size)])
}

func readPastDeadlines(from io.Reader) []byte {
	var all bytes.Buffer
	for {
		_, err := all.ReadFrom(from)
		if !os.IsTimeout(err) {
			return all.Bytes()
		}
	}
}

func TestPathsAndBodiesArriveUnchangedHoweverTheyAreCutUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		paths := rapid.SliceOfN(rapid.StringMatching(`/(%|%25|%00|/|\.|[!->@-~]|a|\|){0,8}`), 1, 4).Draw(t, "paths")
		const body = "GET /in%body HTTP/1.1\r\n\r\n"
		framings := []string{
			fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body),
			fmt.Sprintf("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n%x;a\r\n%s\r\n0\r\nX: %%\r\n\r\n", len(body), body),
		}
		var sent string
		for _, path := range paths {
			origin := rapid.SampledFrom([]string{"", "http://a.example"}).Draw(t, "origin")
			sent += "POST " + origin + path + "?q=%25% HTTP/1.1\r\nHost: a.example\r\n" + rapid.SampledFrom(framings).Draw(t, "framing")
		}
		script := &interrupted{from: strings.NewReader(sent), size: rapid.IntRange(1, 200).Draw(t, "size")}
		server := bufio.NewReader(bytes.NewReader(readPastDeadlines(GuestHTTP1(scriptedConn{script: script}, nil))))
		for _, want := range paths {
			request, err := http.ReadRequest(server)
			if err != nil {
				t.Fatal(err)
			}
			path, refusal := PathOf(request)
			got, err := io.ReadAll(request.Body)
			if path != want || refusal != nil || request.URL.RawQuery != "q=%25%" || string(got) != body || err != nil {
				t.Fatalf("got %q, %v, %q, %v", path, refusal, got, err)
			}
		}
	})
}

// FuzzGuestHTTP1 requires that the server gets the guest's own bytes, apart from escapes,
// so that it alone judges their framing.
func FuzzGuestHTTP1(f *testing.F) {
	f.Add("POST /% HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n%\r\n0\r\n\r\n\r\nGET /%?% HTTP/1.1\n\n")
	f.Add("GET / HTTP/1.1\r\nContent-Length: x\r\n\r\nGET /% HTTP/1.1\r\n\r\n")
	f.Fuzz(func(t *testing.T, sent string) {
		sent = sent[:min(len(sent), MaxHeadBytes)]
		got, _ := io.ReadAll(GuestHTTP1(scriptedConn{script: strings.NewReader(sent)}, nil)) // what came before an error counts too
		withoutEscapes := strings.NewReplacer("2", "", "5", "").Replace
		if !strings.HasPrefix(withoutEscapes(sent), withoutEscapes(string(got))) {
			t.Errorf("the server got %q", got)
		}
	})
}

// FuzzGuestHTTP2 requires that a request reaches the server with its own path, or as a refusal.
func FuzzGuestHTTP2(f *testing.F) {
	f.Add("/100%", "x", "\xff\xff", uint16(40000), []byte{})
	f.Add("/", "connection", "close", uint16(1), []byte{0, 0, 1, 1, 5, 0, 0, 0, 3, 0xbe})
	f.Fuzz(func(t *testing.T, path, name, value string, copies uint16, more []byte) {
		value = strings.Repeat(value[:min(len(value), 8)], int(copies))
		writer := GuestHTTP2(nil, nil).(*http2Conn)
		fields := []hpack.HeaderField{{Name: ":path", Value: path}, {Name: name, Value: value}}
		err := writer.writeHeaders(1, true, http2.PriorityParam{}, fields)
		if err != nil {
			t.Fatal(err)
		}
		script := io.MultiReader(strings.NewReader(http2.ClientPreface), &writer.out, bytes.NewReader(more))
		got, _ := io.ReadAll(GuestHTTP2(scriptedConn{script: script}, func(Refusal) {})) // what came before an error counts too
		if len(got) == len(http2.ClientPreface) {
			return // the headers were too bad to be answered
		}
		server := http2.NewFramer(nil, bytes.NewReader(got[len(http2.ClientPreface):]))
		server.ReadMetaHeaders = hpack.NewDecoder(headerTableBytes, nil)
		frame, err := server.ReadFrame()
		if err != nil {
			t.Fatal(err)
		}
		target := frame.(*http2.MetaHeadersFrame).PseudoValue("path")
		arrived, refusal := PathOf(&http.Request{RequestURI: target, URL: &url.URL{}})
		if want, _, _ := strings.Cut(path, "?"); refusal == nil && arrived != want {
			t.Errorf("the server got %q", target)
		}
	})
}
