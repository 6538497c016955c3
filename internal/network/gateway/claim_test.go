package gateway

import (
	"bufio"
	"crypto/ecdh"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"cubby/internal/core"
)

func (r rig) tryConnect(addr netip.Addr, port uint16, config *tls.Config) error {
	config.InsecureSkipVerify = true
	conn := tls.Client(r.dial(addr, port), config)
	defer hangUp(conn)
	return conn.Handshake()
}

func TestTheTLSNameMustBeTheHostThatWasDialled(t *testing.T) {
	site := startWebServer(t, sitesCA, sayOK)
	r := newWebRig(t, only(site.at("shop.example"), site.at("other.example"), site.at("127.0.0.1")))
	shop := r.resolve("shop.example")
	for _, c := range []struct {
		addr           netip.Addr
		name, refusing string
	}{
		{shop, "SHOP.example", ""},
		{localhost, "", ""},
		{localhost, "shop.example", ""},
		{shop, "evil.example", "TLS name of a connection to shop.example"},
		{shop, "other.example", "TLS name of a connection to shop.example"},
		{localhost, "evil.example", "not in the allow list, named as the TLS name"},
	} {
		if err := r.tryConnect(c.addr, site.port, &tls.Config{ServerName: c.name}); (err == nil) != (c.refusing == "") {
			t.Errorf("%q at %s: got %v", c.name, c.addr, err)
		} else if err != nil {
			expectEntry(t, r.gateway, c.name, site.port, false, c.refusing)
		}
	}
	for name, reason := range map[string]string{"": "names no host", "shop.example\x00.evil.example": "not a host name"} {
		if r.tryConnect(shop, site.port, &tls.Config{ServerName: name}) == nil {
			t.Errorf("%q passed", name)
		}
		expectEntry(t, r.gateway, "shop.example", site.port, false, reason)
	}
	if site.saw("evil") || site.saw("other") {
		t.Errorf("the site saw %q", site.seen)
	}
}

// echConfigs is a list of one ECHConfig, from section 4 of RFC 9849.
func echConfigs(publicName string) []byte {
	sized := func(data ...byte) []byte { return append([]byte{byte(len(data) >> 8), byte(len(data))}, data...) }
	key := must(ecdh.X25519().GenerateKey(rand.Reader)).PublicKey().Bytes()
	contents := slices.Concat([]byte{1, 0, 0x20}, sized(key...), sized(0, 1, 0, 1), []byte{0, byte(len(publicName))}, []byte(publicName), sized())
	return sized(append([]byte{0xfe, 0x0d}, sized(contents...)...)...)
}

func TestAnEncryptedClientHelloIsJudgedByItsOuterName(t *testing.T) {
	site := startWebServer(t, sitesCA, sayOK)
	r := newWebRig(t, only(site.at("shop.example")))
	_ = r.tryConnect(r.resolve("shop.example"), site.port, &tls.Config{ServerName: "evil.example", EncryptedClientHelloConfigList: echConfigs("cover.cdn.example")}) // the site has no such key
	expectEntry(t, r.gateway, "cover.cdn.example", site.port, false, "TLS name")
	if site.saw("hello") {
		t.Errorf("the site saw %q", site.seen)
	}
}

func TestWithNoAllowListOnlyADeniedClaimIsRefused(t *testing.T) {
	secure, plain := startWebServer(t, sitesCA, sayOK), startWebServer(t, nil, sayOK)
	r := newWebRig(t, publicInternet("evil.example"))
	for name, want := range map[string]bool{"other.example": true, "": true, "evil.example": false} {
		if err := r.tryConnect(localhost, secure.port, &tls.Config{ServerName: name}); (err == nil) != want {
			t.Errorf("%q: got %v", name, err)
		}
	}
	expectReply(t, r.client(false), 200, "ok", "http://"+plain.at("127.0.0.1"), "Host", "other.example")
	expectReply(t, r.client(false), 403, "deny entry evil.example", "http://"+plain.at("127.0.0.1"), "Host", "Evil.Example.:80")
	if got := converse(r.dial(localhost, plain.port), "GET http://other.example/ HTTP/1.1\r\nHost: other.example\r\n\r\n"); !strings.HasSuffix(got, "ok") {
		t.Errorf("a guest's own use of a proxy: %q", got)
	}
}

func TestEveryHTTPRequestMustBeForTheHostThatWasDialled(t *testing.T) {
	site := startWebServer(t, nil, sayOK)
	r := newWebRig(t, only(site.at("shop.example")))
	shop := r.resolve("shop.example")
	const good, evil = "GET /good HTTP/1.1\r\nHost: shop.example\r\n", "GET /stolen HTTP/1.1\r\nHost: evil.example\r\n\r\n"
	for name, sent := range map[string]string{
		"first":                    evil,
		"second":                   good + "\r\n" + evil,
		"after a declined upgrade": good + "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n" + evil,
		"after two lengths":        "POST /good HTTP/1.1\r\nHost: shop.example\r\nContent-Length: 60\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + evil,
		"in its URL":               "GET http://evil.example/stolen HTTP/1.1\r\nHost: shop.example\r\n\r\n",
		"in a later URL":           good + "\r\nGET http://evil.example/stolen HTTP/1.1\r\nHost: shop.example\r\n\r\n",
		"in a second Host":         good + "Host: evil.example\r\n\r\n",
		"in a tunnel":              "CONNECT evil.example:443 HTTP/1.1\r\nHost: shop.example\r\n\r\n",
		"after a blank line":       "\r\n" + evil,
		"with a port that is none": "GET /stolen HTTP/1.1\r\nHost: shop.example:x.evil.example\r\n\r\n",
	} {
		if converse(r.dial(shop, site.port), sent); site.saw("evil") || site.saw("stolen") {
			t.Fatalf("%s: the site saw %q", name, site.seen)
		}
	}
	expectEntry(t, r.gateway, "evil.example", site.port, false, "HTTP host of a connection to shop.example")

	cleartext := r.client(true)
	transport := cleartext.Transport.(*http.Transport)
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetUnencryptedHTTP2(true)
	expectReply(t, cleartext, 200, "ok", "http://"+site.at("shop.example"))
	expectReply(t, cleartext, 403, "HTTP host", "http://"+site.at("shop.example"), "Host", "evil.example")
	if !site.saw("HTTP/2.0") || site.saw("evil") {
		t.Errorf("the site saw %q", site.seen)
	}
	eventually(t, "every slot came free", func() bool {
		transport.CloseIdleConnections()
		return r.gateway.connectionsInUse()+r.gateway.requestsInUse() == 0
	})
}

func TestPlainHTTPArrivesAsItWasMeant(t *testing.T) {
	site := startWebServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
		_, _ = io.Copy(w, r.Body) // the client checks it
	})
	r := newWebRig(t, only(site.at("shop.example")))
	got := converse(r.dial(r.resolve("shop.example"), site.port),
		"POST /a|b%2f{c}?x=1;y=%zz HTTP/1.1\r\nHost: Shop.Example\r\nX-Forwarded-For: me\r\nContent-Length: 4\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\nbody")
	if want := "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nbody"; got != want {
		t.Errorf("a guest that had finished sending got %q", got)
	}
	if want := "HTTP/1.1 Shop.Example /a|b%2f{c}?x=1;y=%zz map[Content-Length:[4] X-Forwarded-For:[me]]"; !slices.Equal(site.seen, []string{want}) {
		t.Errorf("the site saw %q", site.seen)
	}
}

func TestASiteThatBreaksOffIsNoAnswerAndNoEnd(t *testing.T) {
	port := startSite(t, func(conn stream) {
		defer hangUp(conn)
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil && request.URL.Path == "/half" {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n") // the client checks it
		}
	})
	r := newWebRig(t, publicInternet())
	if got := converse(r.dial(localhost, port), "POST / HTTP/1.1\r\nHost: a.example\r\n\r\n"); got != "" {
		t.Errorf("a browser would not try again after %q", got)
	}
	conn := r.dial(localhost, port)
	must(io.WriteString(conn, "GET /half HTTP/1.0\r\n\r\n"))
	if got, err := io.ReadAll(conn); err == nil || isTimeout(err) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOtherProtocolsPassExceptOnTheWebsPorts(t *testing.T) {
	greeter, webPort := startSite(t, func(conn stream) {
		_, _ = io.WriteString(conn, "220 ready\r\n") // the client checks it
		echo(conn)
	}), startSite(t, echo)
	r := newWebRig(t, only(fmt.Sprintf("shop.example:%d, shop.example:%d", greeter, webPort)), func(n *Network) { n.limits.webOnlyPorts = []uint16{webPort} })
	shop := r.resolve("shop.example")
	greeted := func() stream {
		conn := r.dial(shop, greeter)
		if line := must(bufio.NewReader(conn).ReadString('\n')); line != "220 ready\r\n" {
			t.Fatalf("got %q", line)
		}
		return conn
	}
	expectEcho(t, greeted())
	if got := converse(greeted(), "GET / HTTP/1.1\r\nHost: evil.example\r\n\r\n") + converse(r.dial(shop, webPort), "hello"); got != "" {
		t.Errorf("the sites echoed %q", got)
	}
	expectEntry(t, r.gateway, "shop.example", greeter, false, "after the site had spoken")
	expectEntry(t, r.gateway, "shop.example", webPort, false, "only TLS and HTTP")
}

func TestReportOnlyRecordsAndTheSuggestionThenSuffices(t *testing.T) {
	site := startWebServer(t, nil, sayOK)
	r := newWebRig(t, must(ParsePolicy(core.Network{Allow: []string{site.at("shop.example")}, Deny: []string{"evil.example"}, ReportOnly: true})))
	visit := func() {
		for _, host := range []string{"shop.example", "other.example"} {
			r.resolve(host)
			expectReply(t, r.client(false), 200, "ok", "http://"+site.at(host))
		}
	}
	visit()
	r.expectRefused(r.gateway.names.addressOf("evil.example"), site.port)
	expectEntry(t, r.gateway, "other.example", site.port, true, "report only: not in the allow list")
	suggested := Suggest(append(r.gateway.Log(), core.Egress{Host: "a.example", Port: 443, Allowed: true}, core.Egress{Host: "looked-up.example", Allowed: true}))
	if want := []string{"a.example", site.at("other.example"), site.at("shop.example")}; !slices.Equal(suggested, want) {
		t.Errorf("got %q", suggested)
	}
	r.gateway.control.Set(only(suggested...))
	visit()
}

func FuzzClaim(f *testing.F) {
	for _, seed := range []string{"shop.example", "SHOP.example.:443", "[::1]:80", "shop.example:@evil.example", "\u017fhop.example", "127.1"} {
		f.Add(seed)
	}
	to := target{name: "shop.example", port: 443}
	f.Fuzz(func(t *testing.T, text string) {
		rest, isShop := strings.CutPrefix(asciiLower(strings.NewReplacer("[", "", "]", "").Replace(text)), "shop.example")
		if only("*.example").judgeClaim(to, claimIn("HTTP host", text, to)).allowed && (!isShop || !consistsOf(rest, ".:0123456789")) {
			t.Fatalf("%q passes for shop.example", text)
		}
	})
}

// FuzzConnection sends anything at all to an allowed site.
func FuzzConnection(f *testing.F) {
	f.Add("GET / HTTP/1.1\r\nHost: shop.example\r\n\r\nGET / HTTP/1.1\r\nHost: evil.example\r\n\r\n")
	f.Add("POST / HTTP/1.1\r\nHost: shop.example\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n")
	f.Add("\nget / HTTP/1.0\nhost: evil.example\n\n")
	site := startWebServer(f, nil, sayOK)
	r := newWebRig(f, only(site.at("shop.example")))
	shop := r.resolve("shop.example")
	f.Fuzz(func(t *testing.T, sent string) {
		conn, err := r.tryDial(shop, site.port)
		check(t, err)
		converse(conn, sent)
		site.mu.Lock()
		defer site.mu.Unlock()
		for _, seen := range site.seen {
			if host := strings.Split(seen, " ")[1]; host != "" && claimIn("", host, target{name: "shop.example"}) != (claim{}) {
				t.Fatalf("the site saw %q", seen)
			}
		}
		site.seen = nil
	})
}
