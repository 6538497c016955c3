package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"cubby/internal/network/gateway/mask"
	"cubby/internal/network/gateway/web"
)

// fakeGate refuses a request for /buy. It treats a stream as its fields say. Package writes tests the real gate.
type fakeGate struct {
	allowsStreams, holdsStreams atomic.Bool
	// asked gets a line for each stream, and another if its guest gives up.
	asked chan string
}

func newFakeGate() *fakeGate { return &fakeGate{asked: make(chan string, 16)} }

func (g *fakeGate) Admit(_ context.Context, out *http.Request, _ mask.Set) (web.Pass, error) {
	switch {
	case out.URL.Opaque == "/buy":
		return nil, web.WriteRefusal{Status: http.StatusForbidden, Reason: "no buying"}
	case out.Header.Get("Upgrade") != "":
		return g, nil
	}
	return nil, nil
}

func (g *fakeGate) AdmitStream(ctx context.Context, host string, _ int, misnamed bool) (web.Pass, error) {
	g.asked <- fmt.Sprint(host, " ", misnamed)
	if g.holdsStreams.Load() {
		<-ctx.Done()
		g.asked <- "given up"
	}
	if !g.allowsStreams.Load() {
		return nil, web.WriteRefusal{}
	}
	return g, nil
}

func (g *fakeGate) Done(int)           {}
func (g *fakeGate) StillAllowed() bool { return g.allowsStreams.Load() }

func (g *fakeGate) expectAsked(t *testing.T, want string) {
	t.Helper()
	eventually(t, "a question to the gate", func() bool { return len(g.asked) > 0 })
	if got := <-g.asked; got != want {
		t.Errorf("the gate was asked %q, not %q", got, want)
	}
}

func (r rig) dialShop(port uint16) stream {
	return r.dial(r.gateway.names.addressOf("shop.example"), port)
}

func TestWriteRulesSeeEveryRequestToEveryHost(t *testing.T) {
	secured, plain := startWebServer(t, sitesCA, sayOK), startWebServer(t, nil, sayOK)
	r := newWebRig(t, publicInternet().WithWrites(newFakeGate()))
	for _, http2 := range []bool{false, true} {
		for _, origin := range []string{"https://" + secured.at("shop.example"), "https://" + secured.at("other.example"), "http://" + plain.at("127.0.0.1")} {
			client := r.client(http2)
			expectReply(t, client, 200, "ok", origin+"/orders")
			expectReply(t, client, 403, "has write rules", origin+"/orders", "Host", "third.example")
			reply, text := get(t, client, origin+"/buy", "Origin", "https://page.example")
			if reply.StatusCode != 403 || text != "Cubby's gateway: no buying\n" || reply.Header.Get("Access-Control-Allow-Origin") != "https://page.example" {
				t.Errorf("%s: got %d %q %v", origin, reply.StatusCode, text, reply.Header)
			}
		}
	}
	if secured.saw("/buy") || plain.saw("/buy") || secured.saw("third") || plain.saw("third") {
		t.Error("a site got a refused request")
	}
}

func TestNoUnreadByteGetsPastWriteRules(t *testing.T) {
	var got atomic.Int64
	listen := func(conn stream) {
		size, _ := io.Copy(io.Discard, conn) // it ends in a reset
		got.Add(size)
	}
	silent := startSite(t, listen)
	greeting := startSite(t, func(conn stream) {
		_, _ = io.WriteString(conn, "220 hello\r\n") // the guest checks it
		listen(conn)
	})
	gate := newFakeGate()
	r := newWebRig(t, publicInternet().WithWrites(gate))
	for _, sent := range []string{"SSH-2.0-x\r\n", "\r\nPOST /buy HTTP/1.1\r\n\r\n", "POST  /buy HTTP/1.1\r\n\r\n", "GET /buy\r\n", "POST http://shop.example/buy HTTP/1.1\r\n\r\n", "\x17\x03\x01\x00\x01x"} {
		conn := r.dialShop(silent)
		must(io.WriteString(conn, sent))
		expectCut(t, conn)
		gate.expectAsked(t, "shop.example false")
	}
	conn := r.dialShop(greeting)
	must(io.ReadFull(conn, make([]byte, len("220 hello\r\n"))))
	must(io.WriteString(conn, "POST /buy HTTP/1.1\r\n\r\n"))
	expectCut(t, conn)
	gate.expectAsked(t, "shop.example false")
	for want, config := range map[string]*tls.Config{
		"shop.example true":  {ServerName: "other.example"},
		"shop.example false": {ServerName: "shop.example", NextProtos: []string{"imap"}},
	} {
		if tls.Client(r.dialShop(silent), config).Handshake() == nil {
			t.Error("the handshake has worked")
		}
		gate.expectAsked(t, want)
	}
	eventually(t, "the connections' ends", func() bool { return r.gateway.connectionsInUse() == 0 })
	if got.Load() > 0 {
		t.Errorf("the sites got %d bytes", got.Load())
	}
}

func TestAHeldStreamEndsWhenItsGuestHangsUp(t *testing.T) {
	gate := newFakeGate()
	gate.holdsStreams.Store(true)
	conn := newWebRig(t, publicInternet().WithWrites(gate)).dialShop(startSite(t, echo))
	must(io.WriteString(conn, "hello"))
	gate.expectAsked(t, "shop.example false")
	must(io.WriteString(conn, "more"))
	check(t, conn.CloseWrite())
	gate.expectAsked(t, "given up")
}

func TestStricterWriteRulesCutWhatIsOpen(t *testing.T) {
	const upgraded = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	echoing := startSite(t, echo)
	upgrading := startSite(t, func(conn stream) {
		_, _ = conn.Read(make([]byte, 4096))  // the request comes in one piece
		_, _ = io.WriteString(conn, upgraded) // the guest checks it
		echo(conn)
	})
	gate := newFakeGate()
	gate.allowsStreams.Store(true)
	r := newWebRig(t, publicInternet())
	before := r.dialShop(echoing)
	expectEcho(t, before)
	ruled := publicInternet().WithWrites(gate)
	r.gateway.control.Set(ruled)
	expectCut(t, before)

	raw, socket := r.dialShop(echoing), r.dialShop(upgrading)
	must(io.WriteString(socket, "GET /live HTTP/1.1\r\nHost: shop.example\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"))
	var head strings.Builder
	for !strings.HasSuffix(head.String(), "\r\n\r\n") {
		must(io.CopyN(&head, socket, 1))
	}
	r.gateway.control.Set(ruled)
	expectEcho(t, raw)
	expectEcho(t, socket)
	gate.allowsStreams.Store(false)
	r.gateway.control.Set(ruled)
	expectCut(t, raw)
	expectCut(t, socket)
}
