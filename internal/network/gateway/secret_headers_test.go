package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestASecretStaysOutOfHeadersThatSitesPublish(t *testing.T) {
	inBothVersions(t, func(t *testing.T, http2 bool) {
		site := startWebServer(t, sitesCA, sayOK)
		secret, url := token(tokenValue, site.at("shop.example")), "https://"+site.at("shop.example")
		r := newWebRig(t, publicInternet().With(secret))
		expectReply(t, r.client(http2), 200, "ok", url, "User-Agent", tokenStandIn, "Referer", tokenStandIn)
		if site.saw(tokenValue) || !site.saw("Referer:["+tokenStandIn+"] User-Agent:["+tokenStandIn+"]") {
			t.Errorf("the site saw %q", site.seen)
		}
		expectEntry(t, r.gateway, "shop.example", site.port, false, "cubby secret set TOKEN --header Referer")

		secret.AnyHeader = true
		expectReply(t, newWebRig(t, publicInternet().With(secret)).client(http2), 200, "ok", url, "User-Agent", tokenStandIn)
		if !site.saw("User-Agent:[" + tokenValue + "]") {
			t.Errorf("with any header allowed, the site saw %q", site.seen)
		}
	})
}

func TestASecretStaysOutOfURLsAndTrailers(t *testing.T) {
	inBothVersions(t, func(t *testing.T, http2 bool) {
		trailers := make(chan string, 1)
		site := startWebServer(t, sitesCA, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // the trailers follow it
			trailers <- fmt.Sprint(r.Trailer)
		})
		secret := token(tokenValue, site.at("shop.example"))
		secret.AnyHeader = true
		r, url := newWebRig(t, publicInternet().With(secret)), "https://"+site.at("shop.example")+"/?key="+tokenStandIn
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, io.MultiReader(strings.NewReader("body"))))
		request.Trailer = http.Header{"X-Api-Key": {tokenStandIn}}
		reply, err := r.client(http2).Do(request)
		check(t, err)
		check(t, reply.Body.Close())
		if got := <-trailers; strings.Contains(got, tokenValue) || site.saw(tokenValue) {
			t.Errorf("the site saw %q, and the trailers %s", site.seen, got)
		}
		expectEntry(t, r.gateway, "shop.example", site.port, false, "never goes into a URL")
		expectEntry(t, r.gateway, "shop.example", site.port, false, "never goes into a trailer")
	})
}

func TestAValueFromBeforeARotationIsMasked(t *testing.T) {
	site := startWebServer(t, sitesCA, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<"+tokenValue+">") // the client checks it
	})
	secret := token("the-new-value", site.at("shop.example"))
	secret.Earlier = []string{tokenValue}
	expectReply(t, newWebRig(t, publicInternet().With(secret)).client(true), 200, "<"+stars+">", "https://"+site.at("shop.example"))
}
