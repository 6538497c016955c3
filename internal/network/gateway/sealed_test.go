package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/jar"
)

const sessionValue = "session-0123456789"

func login(value string) jar.Contents {
	return jar.Contents{Sites: []string{"shop.example"}, Cookies: []webstate.Cookie{
		{Name: "sid", Value: value, Domain: "shop.example", Path: "/", Expires: webstate.Session, HTTPOnly: true, SameSite: webstate.Lax},
	}}
}

func valuesIn(j *jar.Jar) (values []string) {
	for _, c := range j.Contents().Cookies {
		values = append(values, c.Value)
	}
	return values
}

func blotted(value string) string { return strings.Repeat("*", len(value)) }

// echoCookies sets the cookies that the header X-Set gives, and repeats all.
func echoCookies(w http.ResponseWriter, r *http.Request) {
	w.Header()["Set-Cookie"] = r.Header["X-Set"]
	_, _ = fmt.Fprintf(w, "<%s>%s", r.Header.Get("Cookie"), r.Header.Get("X-Set")) // the client checks it
}

func TestSealedCookiesGoOnlyWhereABrowserWouldSendThem(t *testing.T) {
	inBothVersions(t, func(t *testing.T, http2 bool) {
		secure, plain, j := startWebServer(t, sitesCA, echoCookies), startWebServer(t, nil, echoCookies), jar.New(login("1"), nil)
		r := newWebRig(t, publicInternet().WithJar(j))
		r.resolver.set("www.shop.example", "127.0.0.1")
		client, url, plainURL := r.client(http2), "https://"+secure.at("shop.example"), "http://"+plain.at("shop.example")
		get(t, client, url, "X-Set", "wide={\"a\": \"\xfc\"}; HttpOnly; Secure; Domain=shop.example; Path=/a")

		expectReply(t, client, 200, "<wide={\"a\": \"\xfc\"}; sid=1; theme=dark>", url+"/a/b", "Cookie", "sid=mine; theme=dark")
		expectReply(t, client, 200, "<sid=1>", url+"/a%2Fb")
		expectReply(t, client, 200, "<wide={\"a\": \"\xfc\"}>", "https://"+secure.at("www.shop.example")+"/a")
		expectReply(t, client, 200, "<>", url, "Sec-Fetch-Site", "cross-site")
		expectReply(t, client, 200, "<sid=1; a=b>", url, "Sec-Fetch-Site", "cross-site", "Cookie", "__cubby_lax=1; a=b")
		expectReply(t, client, 200, "<a=b>", "http://"+plain.at("other.example"), "Cookie", "__cubby_lax=1; a=b")
		expectReply(t, client, 200, "<sid=1>", plainURL+"/a")
		expectReply(t, client, 403, "sealed cookies", url, "Host", "other.example")
		expectReply(t, client, 200, "<>", plainURL, "Host", "other.example", "X-Set", "sid=2; HttpOnly")
		expectReply(t, client, 200, "<>", "http://"+plain.at("other.example"), "Host", "shop.example", "X-Set", "sid=3; HttpOnly")
		expectReply(t, client, 200, "<sid=1>", url)

		reply, _ := get(t, client, "https://"+secure.at("other.example"), "X-Set", "own=1; HttpOnly")
		if _, err := reply.TLS.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: rootsOf(sitesCA)}); err != nil || len(reply.Cookies()) != 1 {
			t.Errorf("another site's reply was touched: %v, %v", reply.Header, err)
		}
	})
}

func TestNoPartOfAReplyShowsASealedCookie(t *testing.T) {
	const next, late = "next-0123456789abc", "late-0123456789abc"
	inBothVersions(t, func(t *testing.T, http2 bool) {
		site := startWebServer(t, sitesCA, func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Set-Cookie"] = []string{"sid=" + next + "; HttpOnly", "copy=" + next, "refused=1; HttpOnly; Domain=example"}
			w.Header().Set("Location", "/?"+sessionValue)
			w.Header().Set("Trailer", "X-Late")
			w.WriteHeader(http.StatusFound)
			_, _ = fmt.Fprint(w, r.Header.Get("Cookie"), " ", next) // the client checks it
			w.Header().Set(http.TrailerPrefix+"Set-Cookie", "late="+late+"; HttpOnly")
			w.Header().Set("X-Late", late)
		})
		j := jar.New(login(sessionValue), func(c jar.Contents) error { return errors.New(fmt.Sprint(c)) })
		r := newWebRig(t, publicInternet().WithJar(j))
		client := r.client(http2)
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		reply, body := get(t, client, "https://"+site.at("shop.example"))
		got := fmt.Sprint(body, reply.Header["Set-Cookie"], reply.Header["Location"], reply.Trailer)
		if want := fmt.Sprintf("sid=%s %[1]s[copy=%[1]s] [/?%[1]s] map[X-Late:[%[1]s]]", blotted(next)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		expectEntry(t, r.gateway, "shop.example", site.port, true, "could not be saved")
		if log := fmt.Sprint(r.gateway.Log()); strings.Contains(log, "0123456789") || !slices.Equal(valuesIn(j), []string{next, late}) {
			t.Errorf("the jar has %q, and the log %s", valuesIn(j), log)
		}
	})
}

func TestAJarCanBeReplacedAndWithdrawnFromEveryFork(t *testing.T) {
	site := startWebServer(t, sitesCA, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ws" {
			echoCookies(w, r)
			return
		}
		w.Header().Set("Set-Cookie", "socket=1; HttpOnly")
		r.Header.Set("X-Token", r.Header.Get("Cookie"))
		tellToken(w, r)
	})
	host, contents := site.at("shop.example"), login(sessionValue)
	contents.Rotates = true
	shared := jar.New(contents, nil)
	for _, want := range []string{"sid=" + blotted(sessionValue), "sid=" + blotted(sessionValue) + "; socket=1"} {
		r := newWebRig(t, publicInternet().WithJar(shared))
		socket, reply, err := websocket.Dial(t.Context(), "wss://"+host+"/ws", &websocket.DialOptions{HTTPClient: r.client(false)})
		check(t, err)
		ask := func() string {
			_ = socket.Write(t.Context(), websocket.MessageText, nil) // the read says more
			_, message, _ := socket.Read(t.Context())
			return string(message)
		}
		client := r.client(true)
		expectReply(t, client, 200, "socket=1>", "https://"+host)

		r.gateway.control.Set(publicInternet().WithJar(jar.New(login("2"), nil)))
		expectReply(t, client, 200, "<sid=2>", "https://"+host)
		if got := ask(); got != want || len(reply.Cookies()) > 0 {
			t.Errorf("the socket began with %v and says %q", reply.Header, got)
		}

		r.gateway.control.Set(publicInternet().WithJar(nil))
		if got := ask(); got != "" {
			t.Errorf("without a jar the socket says %q", got)
		}
		_ = socket.CloseNow() // it has been cut
		expectReply(t, r.client(true), 200, "<>", "https://"+host)

		r.gateway.control.Set(publicInternet().WithJar(shared))
		eventually(t, "every connection has been cut", func() bool {
			return r.gateway.connectionsInUse()+r.gateway.requestsInUse() == 0
		})
	}
}

func TestAJarLeavesOtherProtocolsAloneAndOpensNoHost(t *testing.T) {
	port, site, j := startSite(t, echo), startWebServer(t, sitesCA, sayOK), jar.New(login("1"), nil)
	r := newWebRig(t, publicInternet().WithJar(j))
	shop := r.resolve("shop.example")
	conn := r.dial(shop, port)
	must(io.WriteString(conn, "SSH-2.0-x\r\n"))
	must(io.ReadFull(conn, make([]byte, 11)))
	for _, each := range []*jar.Jar{nil, j} {
		r.gateway.control.Set(publicInternet().WithJar(each))
		expectEcho(t, conn)
	}
	// The site's refusal of the protocol shows that the handshake reached it.
	other := tls.Client(r.dial(shop, site.port), &tls.Config{ServerName: "shop.example", NextProtos: []string{"imap"}, RootCAs: rootsOf(sitesCA)})
	if err := other.Handshake(); err == nil || !strings.Contains(err.Error(), "no application protocol") {
		t.Errorf("got %v", err)
	}
	r.gateway.control.Set(only("other.example").WithJar(j))
	r.expectRefused(shop, site.port)
}
