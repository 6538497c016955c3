package gateway

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"cubby/internal/network/gateway/jar"
)

// expectOwnReply checks that a reply's body and header, and the log, all say that the gateway made it, and why.
func (r rig) expectOwnReply(t *testing.T, port uint16, reply *http.Response, body string, status int, words string) {
	t.Helper()
	reason := reply.Header.Get("Cubby-Gateway-Error")
	if reply.StatusCode != status || !strings.Contains(reason, words) || body != "Cubby's gateway: "+reason+"\n" {
		t.Fatalf("got %d %v %q, want %d %q", reply.StatusCode, reply.Header, body, status, words)
	}
	expectEntry(t, r.gateway, "shop.example", port, true, fmt.Sprintf("Cubby's gateway answered %d: %s", status, reason))
}

func TestTheGatewayNamesItselfWhenItRefusesAnHTTP1Request(t *testing.T) {
	site := startWebServer(t, nil, sayOK)
	r := newWebRig(t, only(site.at("shop.example")))
	const start = "POST /refused HTTP/1.1\r\nHost: shop.example\r\n"
	for _, c := range []struct {
		sent   string
		status int
		words  string
	}{
		{start + "no colon\r\n", 400, "malformed"},
		{start + "Content-Length : 1\r\n", 400, "malformed"},
		{start + "Content-Length: 1\r\nContent-Length: 2\r\n", 400, "malformed"},
		{start + "Content-Length: +1\r\n", 400, "malformed"},
		{"GET /refused\x01 HTTP/1.1\r\nHost: shop.example\r\n", 400, "malformed"},
		{"GET /refused HTTP/1.1\r\n", 400, "missing required Host"},
		{"GET /refused HTTP/1.1\r\nHost: other.example\r\n", 403, "HTTP host"},
		{"CONNECT shop.example:80 HTTP/1.1\r\nHost: shop.example\r\n", 405, "CONNECT"},
		{start + "Expect: more\r\n", 417, "Expect"},
		{start + "X-Long: " + strings.Repeat("x", 256<<10) + "\r\n", 431, "256 KiB"},
		{start + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n", 501, "Transfer-Encoding"},
		{start + "Transfer-Encoding: identity\r\n", 501, "Transfer-Encoding"},
	} {
		// The refused request follows one that passes, whose reply must be left alone.
		got := converse(r.dial(r.resolve("shop.example"), site.port), "GET / HTTP/1.1\r\nHost: shop.example\r\n\r\n"+c.sent+"\r\n")
		first, second, _ := strings.Cut(got, "\r\n\r\nok")
		reply, err := http.ReadResponse(bufio.NewReader(strings.NewReader(second)), nil)
		if err != nil || !strings.HasPrefix(first, "HTTP/1.1 200") || site.saw("refused") {
			t.Fatalf("%.80q: got %q, and the site saw %.200q", c.sent, got, site.seen)
		}
		r.expectOwnReply(t, site.port, reply, string(must(io.ReadAll(reply.Body))), c.status, c.words)
	}
}

func TestTheGatewayNamesItselfWhenItRefusesAnHTTP2Request(t *testing.T) {
	site := startWebServer(t, sitesCA, sayOK)
	r := newWebRig(t, publicInternet().With(token(tokenValue, site.at("shop.example"))))
	config := &tls.Config{ServerName: "shop.example", RootCAs: rootsOf(gatewayCA), NextProtos: []string{"h2"}}
	conn := tls.Client(r.dial(r.resolve("shop.example"), site.port), config)
	must(io.WriteString(conn, http2.ClientPreface))
	framer := http2.NewFramer(conn, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	check(t, framer.WriteSettings())
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	// All go over one connection, which must outlast the refusals.
	for i, c := range []struct {
		path, name, value string
		copies, status    int
	}{
		{"/refused", "connection", "close", 1, 400},
		{"/refused", "te", "trailers", 2, 400},
		{"/refused", "x-control", "\x01", 1, 400},
		{"/refused HTTP/1.1", "x", "", 1, 400},
		{"refused", "x", "", 1, 400},
		{"/refused", "x-long", strings.Repeat("x", 3000), 100, 431},
		{"/fine", "x", "", 1, 200},
	} {
		block.Reset()
		for _, field := range [][2]string{{":method", "GET"}, {":scheme", "https"}, {":authority", "shop.example"}, {":path", c.path}} {
			check(t, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
		}
		for range c.copies {
			check(t, encoder.WriteField(hpack.HeaderField{Name: c.name, Value: c.value}))
		}
		check(t, framer.WriteHeaders(http2.HeadersFrameParam{
			StreamID: uint32(2*i + 1), BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true,
		}))
		reply, body := readHTTP2Reply(t, framer)
		if c.status != 200 {
			r.expectOwnReply(t, site.port, reply, body, c.status, "the request's")
		} else if body != "ok" || site.saw("refused") {
			t.Errorf("got %q, and the site saw %.200q", body, site.seen)
		}
	}
}

func readHTTP2Reply(t *testing.T, framer *http2.Framer) (reply *http.Response, body string) {
	reply = &http.Response{Header: http.Header{}}
	for {
		switch frame := must(framer.ReadFrame()).(type) {
		case *http2.MetaHeadersFrame:
			reply.StatusCode = must(strconv.Atoi(frame.PseudoValue("status")))
			for _, field := range frame.RegularFields() {
				reply.Header.Add(field.Name, field.Value)
			}
		case *http2.DataFrame:
			body += string(frame.Data())
			if frame.StreamEnded() {
				return reply, body
			}
		case *http2.RSTStreamFrame, *http2.GoAwayFrame:
			t.Fatalf("got %v", frame)
		}
	}
}

// startSiteThatSays answers each request with the same bytes, and hangs up.
func startSiteThatSays(t *testing.T, protocol, text string) uint16 {
	return startRawSite(t, protocol, func(string, string) oddReply { return oddReply{before: text} })
}

func TestTheGatewayNamesItselfWhenItRefusesAReply(t *testing.T) {
	const start = "HTTP/1.1 200 OK\r\nX-Echo: " + tokenValue + "\r\n"
	inBrotli := start + "Content-Encoding: br\r\n\r\n" + compressed("br", tokenValue)
	for _, c := range [][2]string{
		{"SSH-2.0-" + tokenValue, "is not HTTP"},
		{start + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "two different values"},
		{start + "X: \x00\r\n\r\n", "NUL"},
		{start + "X: " + strings.Repeat("x", 256<<10) + "\r\n\r\n", "256 KiB"},
		{start + "Set-Cookie: a=b; Http", "hung up in the middle"},
		{start + "Content-Encoding: dcb\r\n\r\n", "cannot be searched"},
		{start + "Transfer-Encoding: compress\r\n\r\n", "cannot be searched"},
		{start + "Content-Encoding: gzip, gzip, gzip, gzip, gzip\r\n\r\n", "cannot be searched"},
		{start + "Content-Encoding: br, zstd\r\n\r\n", "too many replies"},
	} {
		port := startSiteThatSays(t, "http/1.1", c[0])
		host := fmt.Sprint("shop.example:", port)
		r := newWebRig(t, publicInternet().With(token(tokenValue, host)), func(n *Network) { n.limits.largeDecoders = 1 })
		reply, body := get(t, r.client(true), "https://"+host)
		r.expectOwnReply(t, port, reply, body, 502, c[1])
		if all := fmt.Sprint(reply.Header, body, r.gateway.Log()); strings.Contains(all, tokenValue) {
			t.Errorf("the secret is in %s", all)
		}
		eventually(t, "each decoder has been released", func() bool { return slotsInUse(r.gateway.decoders, r.gateway.network.limits.largeDecoders) == 0 })
	}
	// The same limit lets one decoder through.
	host := fmt.Sprint("shop.example:", startSiteThatSays(t, "http/1.1", inBrotli))
	r := newWebRig(t, publicInternet().With(token(tokenValue, host)), func(n *Network) { n.limits.largeDecoders = 1 })
	expectReply(t, r.client(false), 200, stars, "https://"+host)
}

func TestASiteCannotPassForTheGateway(t *testing.T) {
	port := startSiteThatSays(t, "", "HTTP/1.1 502 x\r\nCubby-Gateway-Error: forged\r\n\r\n")
	reply, _ := get(t, newWebRig(t, publicInternet()).client(false), fmt.Sprint("http://shop.example:", port))
	if reply.StatusCode != 502 || reply.Header["Cubby-Gateway-Error"] != nil {
		t.Errorf("got %d %v", reply.StatusCode, reply.Header)
	}
}

func TestAReplyThatBreaksOffArrivesInPartAndIsLogged(t *testing.T) {
	for rest, logged := range map[string]string{
		"Content-Length: 99\r\n\r\npart\n":                        "the site hung up",
		"Transfer-Encoding: chunked\r\n\r\n5\r\npart\n\r\nzz\r\n": "Cubby's gateway cut a reply short: the site's reply has a malformed chunk",
	} {
		port := startSiteThatSays(t, "", "HTTP/1.1 200 OK\r\n"+rest)
		r := newWebRig(t, publicInternet())
		reply := must(r.client(false).Get(fmt.Sprint("http://shop.example:", port)))
		body, err := io.ReadAll(reply.Body)
		hangUp(reply.Body)
		if string(body) != "part\n" || err == nil {
			t.Errorf("%q: got %q, %v", rest, body, err)
		}
		expectEntry(t, r.gateway, "shop.example", port, true, logged)
	}
}

func TestAReplyWithoutAStatusLineCannotShowASealedCookie(t *testing.T) {
	const text = "ICY 200 OK\r\nSet-Cookie: sid=" + newCookie + "; HttpOnly\r\n\r\n"
	port := startSiteThatSays(t, "", text)
	url := fmt.Sprint("http://shop.example:", port)
	expectReply(t, newWebRig(t, publicInternet()).client(false), 200, text, url)
	sealed := newWebRig(t, publicInternet().WithJar(jar.New(login(sessionValue), nil)))
	reply, body := get(t, sealed.client(false), url)
	sealed.expectOwnReply(t, port, reply, body, 502, "is not HTTP")
}

// A browser would show these bodies still compressed, and the guest could then undo that.
func TestACodingThatABrowserLeavesIsStillSearched(t *testing.T) {
	for _, lines := range []string{
		"Content-Encoding: gzip, aws-chunked", "Transfer-Encoding: gzip", "Content-Encoding: gzip\r\nConnection: Content-Encoding",
	} {
		body := compressed("gzip", "<"+tokenValue[:5]) + compressed("gzip", tokenValue[5:]+">")
		host := fmt.Sprint("shop.example:", startSiteThatSays(t, "http/1.1", "HTTP/1.1 200 OK\r\n"+lines+"\r\n\r\n"+body))
		client := newWebRig(t, publicInternet().With(token(tokenValue, host))).client(false)
		expectReply(t, client, 200, "<"+stars+">", "https://"+host)
	}
}
