package gateway

import (
	"net/http"
	"strconv"
	"testing"
)

// BenchmarkRequest makes ordinary requests, one at a time, on a connection that the gateway reads.
func BenchmarkRequest(b *testing.B) {
	body := make([]byte, 16<<10)
	answer := func(w http.ResponseWriter, _ *http.Request) {
		for i := range 10 {
			w.Header().Set("X-Header-"+strconv.Itoa(i), "a value of an ordinary length")
		}
		_, _ = w.Write(body) // the client checks it
	}
	run := func(b *testing.B, site *webServer, scheme string, http2 bool) {
		client := newWebRig(b, publicInternet().With(token(tokenValue, site.at("shop.example")))).client(http2)
		b.ReportAllocs()
		for b.Loop() {
			expectReply(b, client, 200, "", scheme+site.at("shop.example")+"/a/b%20c?d=e", "Accept", "text/html", "Cookie", "theme=dark")
		}
	}
	b.Run("plain", func(b *testing.B) { run(b, startWebServer(b, nil, answer), "http://", false) })
	b.Run("TLS-HTTP1", func(b *testing.B) { run(b, startWebServer(b, sitesCA, answer), "https://", false) })
	b.Run("TLS-HTTP2", func(b *testing.B) { run(b, startWebServer(b, sitesCA, answer), "https://", true) })
}
