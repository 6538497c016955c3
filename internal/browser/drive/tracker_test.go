//go:build unix

package drive

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"cubby/e2e/fixture/chromium"
	"cubby/internal/guest/proto/pending"
)

func TestOddDocumentsAnswerWhatIsPending(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.FormValue("type"))
		w.Header().Set("Content-Security-Policy", r.FormValue("policy"))
		_, _ = io.WriteString(w, r.FormValue("body"))
	}))
	t.Cleanup(site.Close)
	address := "http://site.localhost" + strings.TrimPrefix(site.URL, "http://127.0.0.1")
	tracked := openTrackedTab(t, chromium.Start(t), address)
	for _, c := range []struct{ mediaType, policy, body string }{
		{"text/html", "sandbox", "<p>Text"},
		{"text/html", "sandbox allow-scripts", "<p>Text"},
		{"application/xml", "", "<a>Text</a>"},
		{"image/svg+xml", "", `<svg xmlns="http://www.w3.org/2000/svg"/>`},
		{"text/html", "", `<script>function dispatchEvent() { document.title = "called" }</script>`},
		{"text/html", "", `<script>(function clearAll() {
			for (let id = setTimeout(Object); id > 0; id--) clearTimeout(id);
			requestAnimationFrame(clearAll) })()</script>`},
	} {
		query := url.Values{"type": {c.mediaType}, "policy": {c.policy}, "body": {c.body}}
		in := tracked.newCall(t)
		ctx, cancel := context.WithTimeout(in.ctx, 30*time.Second)
		in.ctx = ctx
		must(t, in.navigate(address+"/?"+query.Encode()))
		// The limit is negative once a page has been quiet for some time.
		for _, limit := range []time.Duration{100 * time.Millisecond, -time.Second} {
			if _, _, err := pending.Await(ctx, in.Session, pending.Query{Limit: limit, Drawn: true}); err != nil {
				t.Errorf("%+v: %v", c, err)
			}
		}
		if reportOf(t, in).Title == "called" {
			t.Errorf("%+v: the query has called the page's own function", c)
		}
		cancel()
	}
}
