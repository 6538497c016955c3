package gateway

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"pgregory.net/rapid"

	"cubby/internal/network/gateway/web"
)

const tokenStandIn, tokenValue = "cubby_standin_0123", "real-t0ken/value"

var stars = strings.Repeat("*", len(tokenValue))

func token(value string, hosts ...string) Secret {
	return must(BindSecret(web.Secret{Name: "TOKEN", StandIn: tokenStandIn, Value: value}, hosts))
}

func inBothVersions(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("HTTP/1.1", func(t *testing.T) { test(t, false) })
	t.Run("HTTP/2.0", func(t *testing.T) { test(t, true) })
}

func TestASecretGoesOnlyToItsHostOverVerifiedTLS(t *testing.T) {
	inBothVersions(t, func(t *testing.T, http2 bool) {
		bound, otherPort := startWebServer(t, sitesCA, sayOK), startWebServer(t, sitesCA, sayOK)
		plain, impostor := startWebServer(t, nil, sayOK), startWebServer(t, gatewayCA, sayOK)
		r := newWebRig(t, publicInternet().With(token(tokenValue, bound.at("shop.example"), plain.at("shop.example"), impostor.at("shop.example"))))
		client, bearer := r.client(http2), []string{"Authorization", "Bearer " + tokenStandIn}

		for _, url := range []string{"https://" + bound.at("other.example"), "https://" + otherPort.at("shop.example")} {
			reply, _ := get(t, client, url, bearer...)
			if _, err := reply.TLS.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: rootsOf(sitesCA)}); err != nil {
				t.Errorf("TLS to %s was opened", url)
			}
		}
		expectReply(t, client, 200, "ok", "http://"+plain.at("shop.example"), bearer...)
		expectEntry(t, r.gateway, "shop.example", plain.port, false, "only into HTTPS")
		expectReply(t, client, 502, "--trust-ca", "https://"+impostor.at("shop.example"), bearer...)
		expectReply(t, client, 403, "which has secrets", "https://"+bound.at("shop.example"), append(bearer, "Host", "other.example")...)
		expectReply(t, client, 200, "ok", "https://"+bound.at("shop.example")+"/"+tokenStandIn+"?"+tokenStandIn)
		for _, site := range []*webServer{bound, otherPort, plain, impostor} {
			if site.saw(tokenValue) {
				t.Fatalf("a site saw %q", site.seen)
			}
		}

		basic := func(password string) string {
			return "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+password))
		}
		reply, _ := get(t, client, "https://"+bound.at("shop.example"), "Authorization", basic(tokenStandIn), "Cookie", "a="+tokenStandIn+"; b="+tokenStandIn)
		if !bound.saw(fmt.Sprintf("%s %s / map[Authorization:[%s] Cookie:[a=%s; b=%[4]s]", reply.Proto, bound.at("shop.example"), basic(tokenValue), tokenValue)) || (reply.ProtoMajor == 2) != http2 {
			t.Errorf("over %s the site saw %q", reply.Proto, bound.seen)
		}
		expectEntry(t, r.gateway, "shop.example", bound.port, true, "secret TOKEN was put")
		if log := fmt.Sprint(r.gateway.Log()); strings.Contains(log, tokenValue) {
			t.Errorf("the log has %s", log)
		}
	})
}

func TestASecretKeepsToItsHeadersAndToASize(t *testing.T) {
	site := startWebServer(t, sitesCA, sayOK)
	secret := token(strings.Repeat(tokenValue, 1000), site.at("shop.example"))
	secret.Headers = []string{"x-api-key"}
	r, url := newWebRig(t, publicInternet().With(secret)), "https://"+site.at("shop.example")
	expectReply(t, r.client(true), 200, "ok", url, "X-Api-Key", tokenStandIn, "User-Agent", tokenStandIn)
	if !site.saw("User-Agent:[" + tokenStandIn + "] X-Api-Key:[" + tokenValue) {
		t.Errorf("the site saw %.200q", site.seen)
	}
	expectEntry(t, r.gateway, "shop.example", site.port, false, "cubby secret set TOKEN --header x-api-key --header User-Agent")
	expectReply(t, r.client(true), 431, "too large", url, "X-Api-Key", strings.Repeat(tokenStandIn, 100))
}

// echoToken sends the header X-Token back in every way that HTTP has. The client checks all that is written.
func echoToken(w http.ResponseWriter, r *http.Request) {
	value := r.Header.Get("X-Token")
	w.Header().Set("X-Echo", "<"+value+">")
	w.WriteHeader(http.StatusEarlyHints)
	w.Header().Set(http.TrailerPrefix+"X-Late", value)
	switch encoding := r.URL.Query().Get("encoding"); encoding {
	case "":
		_, _ = io.WriteString(w, "<"+value[:5])
		_ = http.NewResponseController(w).Flush()
		_, _ = io.WriteString(w, value[5:]+">")
	default:
		w.Header().Set("Content-Encoding", encoding)
		packed := gzip.NewWriter(w)
		_, _ = io.WriteString(packed, "<"+value+">")
		_ = packed.Close()
		_ = http.NewResponseController(w).Flush()
	}
}

func TestAnEchoIsMasked(t *testing.T) {
	inBothVersions(t, func(t *testing.T, http2 bool) {
		site := startWebServer(t, sitesCA, echoToken)
		client, url := newWebRig(t, publicInternet().With(token(tokenValue, site.at("shop.example")))).client(http2), "https://"+site.at("shop.example")
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			return fmt.Errorf("an informational reply came, with %v", header)
		}})
		for _, query := range []string{"", "?encoding=gzip"} {
			request := must(http.NewRequestWithContext(ctx, http.MethodGet, url+query, nil))
			request.Header.Set("X-Token", tokenStandIn)
			reply, err := client.Do(request)
			check(t, err)
			body := must(io.ReadAll(reply.Body))
			check(t, reply.Body.Close())
			if got := fmt.Sprintf("%s %s %s%s", body, reply.Header.Get("X-Echo"), reply.Trailer.Get("X-Late"), reply.Header.Get("Content-Encoding")); got != fmt.Sprintf("<%s> <%[1]s> %[1]s", stars) {
				t.Errorf("%q: got %s", query, got)
			}
		}
		reply, body := get(t, client, url+"?encoding=compress", "X-Token", tokenStandIn, "Accept-Encoding", "br, gzip")
		if reply.StatusCode != 502 || strings.Contains(fmt.Sprint(reply.Header, body), tokenValue) || !site.saw("Accept-Encoding:[gzip]") {
			t.Errorf("an unknown encoding: got %v %q", reply, body)
		}
	})
}

func TestAGuestCannotChooseToGoUnmasked(t *testing.T) {
	site := startWebServer(t, sitesCA, sayOK)
	r := newWebRig(t, publicInternet().With(token(tokenValue, site.at("shop.example"))))
	for _, config := range []*tls.Config{{ServerName: "shop.example", NextProtos: []string{"http/1.0"}}, {}, {ServerName: "other.example"}} {
		if r.tryConnect(r.resolve("shop.example"), site.port, config) == nil || site.saw("hello") {
			t.Errorf("%q with %q reached the site", config.ServerName, config.NextProtos)
		}
	}
	expectEntry(t, r.gateway, "shop.example", site.port, false, "takes only HTTP and HTTPS")
}

func TestAnyRangeIsThatRangeOfTheMaskedBody(t *testing.T) {
	padding := strings.Repeat("0123456789", 5)
	serve := func(value string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "a.txt", time.Time{}, strings.NewReader(padding+value+padding+value))
		}
	}
	site := startWebServer(t, sitesCA, serve(tokenValue))
	client := newWebRig(t, publicInternet().With(token(tokenValue, site.at("shop.example")))).client(false)
	rapid.Check(t, func(r *rapid.T) {
		first := rapid.IntRange(0, 200).Draw(r, "first")
		last := first + rapid.IntRange(0, 80).Draw(r, "more")
		asked := rapid.SampledFrom([]string{fmt.Sprintf("bytes=%d-%d", first, last), fmt.Sprintf("bytes=%d-", first), fmt.Sprintf("bytes=-%d", first+1)}).Draw(r, "range")
		want := httptest.NewRecorder()
		serve(stars)(want, &http.Request{Method: http.MethodGet, Header: http.Header{"Range": {asked}}})
		got, body := get(t, client, "https://"+site.at("shop.example"), "Range", asked)
		if got.StatusCode != want.Code || got.Header.Get("Content-Range") != want.Header().Get("Content-Range") || (want.Code == 206 && body != want.Body.String()) {
			r.Fatalf("got %d %v %q", got.StatusCode, got.Header, body)
		}
	})
	expectReply(t, client, 200, padding+stars, "https://"+site.at("shop.example"), "Range", "bytes=50-55,56-70")
}

func TestHTTP2KeepsItsShape(t *testing.T) {
	const streams = 40
	var arrived sync.WaitGroup
	site := startWebServer(t, sitesCA, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Grpc-Status", "5"); r.URL.Path == "/together" {
			arrived.Done()
			arrived.Wait()
		} else {
			w.Header()["Content-Length"] = nil
			w.Header().Set("Connection", "close")
		}
	})
	r := newWebRig(t, publicInternet().With(token(tokenValue, site.at("shop.example"))))
	client, url := r.client(true), "https://"+site.at("shop.example")
	for range 10 {
		if reply, _ := get(t, client, url); reply.ContentLength != 0 {
			t.Fatal("the headers of a gRPC error did not end their stream")
		}
	}
	eventually(t, "the site has hung up", func() bool { return r.gateway.connectionsInUse() == 1 })
	arrived.Add(streams)
	var calls sync.WaitGroup
	for range streams {
		calls.Go(func() { get(t, client, url+"/together") })
	}
	calls.Wait()
	if open := r.gateway.connectionsInUse(); open > 3 {
		t.Errorf("one connection of the guest's became %d", open)
	}
}

func TestOpenedTLSStreamsBothWaysAtOnce(t *testing.T) {
	inBothVersions(t, func(t *testing.T, http2 bool) {
		site := startWebServer(t, sitesCA, func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			_, _ = control.EnableFullDuplex(), control.Flush() // the client checks it
			for lines := bufio.NewScanner(r.Body); lines.Scan(); {
				_, _ = fmt.Fprint(w, lines.Text())
				_ = control.Flush()
			}
		})
		r := newWebRig(t, publicInternet().With(token(tokenValue, site.at("shop.example"))))
		body, send := io.Pipe()
		go func() { _, _ = io.WriteString(send, "one\n") }() // the reply shows it
		reply := must(r.client(http2).Post("https://"+site.at("shop.example"), "text/plain", body))
		defer reply.Body.Close()
		for _, word := range []string{"one", "two"} {
			got := make([]byte, 3)
			if _, err := io.ReadFull(reply.Body, got); err != nil || string(got) != word {
				t.Fatalf("got %q, %v", got, err)
			}
			must(io.WriteString(send, "two\n"))
		}
		check(t, send.Close())
	})
}

// tellToken answers each WebSocket message with it and the header X-Token.
func tellToken(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1})
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }() // either side may have ended it
	for ctx := context.WithoutCancel(r.Context()); ; {
		kind, message, err := socket.Read(ctx)
		if err != nil || socket.Write(ctx, kind, append(message, r.Header.Get("X-Token")...)) != nil {
			return
		}
	}
}

func TestRotationAndDeletionReachOpenConnections(t *testing.T) {
	site := startWebServer(t, sitesCA, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/ws" {
			tellToken(w, r)
		}
	})
	host := site.at("shop.example")
	r := newWebRig(t, publicInternet().With(token(tokenValue, host)))
	socket, _, err := websocket.Dial(t.Context(), "wss://"+host+"/ws", &websocket.DialOptions{
		HTTPClient: r.client(false), HTTPHeader: http.Header{"X-Token": {tokenStandIn}}, CompressionMode: websocket.CompressionContextTakeover,
	})
	check(t, err)
	defer func() { _ = socket.CloseNow() }() // it has been cut
	ask := func() string {
		_ = socket.Write(t.Context(), websocket.MessageText, []byte("token: ")) // the read says more
		_, message, _ := socket.Read(t.Context())
		return string(message)
	}
	client := r.client(true)
	expectReply(t, client, 200, "", "https://"+host, "X-Token", tokenStandIn)

	r.gateway.control.Set(publicInternet().With(token("the-next-value", host)))
	expectReply(t, client, 200, "", "https://"+host+"/rotated", "X-Token", tokenStandIn)
	if got := ask(); got != "token: "+stars || !site.saw("X-Token:[the-next-value]") {
		t.Errorf("after a rotation the socket says %q, and the site saw %q", got, site.seen)
	}

	r.gateway.control.Set(publicInternet())
	if got := ask(); got != "" {
		t.Errorf("after the deletion the socket says %q", got)
	}
	client = r.client(true)
	expectReply(t, client, 200, "", "https://"+host+"/deleted", "X-Token", tokenStandIn)
	if !site.saw("X-Token:[" + tokenStandIn + "]") {
		t.Errorf("the site saw %q", site.seen)
	}

	// A connection that was not opened could never carry it.
	r.gateway.control.Set(publicInternet().With(token(tokenValue, host)))
	eventually(t, "every connection has been cut", func() bool {
		return r.gateway.connectionsInUse()+r.gateway.requestsInUse() == 0
	})
}

func TestASiteThatHangsUpIsDialledAgainAndCloseEndsAll(t *testing.T) {
	var arrived sync.WaitGroup
	site := startWebServer(t, sitesCA, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Connection", "close"); r.URL.Path == "/hang" {
			arrived.Done()
			<-r.Context().Done()
		}
	})
	r := newWebRig(t, publicInternet().With(token(tokenValue, site.at("shop.example"))))
	var calls sync.WaitGroup
	for _, http2 := range []bool{false, true} {
		client := r.client(http2)
		for range 3 {
			expectReply(t, client, 200, "", "https://"+site.at("shop.example"))
		}
		arrived.Add(1)
		// A GET would be tried again, and wait for a gateway that has gone.
		calls.Go(func() {
			if reply, err := client.Post("https://"+site.at("shop.example")+"/hang", "", nil); err == nil {
				hangUp(reply.Body)
			}
		})
	}
	arrived.Wait()
	check(t, r.gateway.Close())
	if held := r.gateway.connectionsInUse() + r.gateway.requestsInUse() + len(r.gateway.control.open); held != 0 {
		t.Errorf("%d things outlived Close", held)
	}
	calls.Wait()
}
