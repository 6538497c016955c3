package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
)

// countUpload has a form for one file, and answers with that file's size.
func countUpload(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	parts, err := r.MultipartReader()
	if err != nil {
		_, _ = io.WriteString(w, `<form method="post" enctype="multipart/form-data"><input type="file" name="file"><button>Send</button></form>`)
		return
	}
	part, err := parts.NextPart()
	if err != nil {
		return
	}
	size, _ := io.Copy(io.Discard, part) // the test sees what is missing
	_, _ = fmt.Fprintf(w, `<p id="size">%d</p>`, size)
}

func (b box) download(idOrName string) (string, error) {
	file, err := b.c.OpenDownload(b.t.Context(), b.ID, idOrName)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func TestPlaywrightAndPuppeteer(t *testing.T) {
	c, _ := shared.tenant(t, "stock")
	store, uploads := newTestShop("stock-clients"), shop.Serve("uploads.example", http.HandlerFunc(countUpload))
	request := store.request()
	request.Network, request.Check.MaxAgeSeconds = allowing(store.url, uploads), new(600)
	profile := newProfile(t, c, "stock", request)
	b := profile.fork()
	b.sh("head -c 60000000 /dev/urandom > large")

	start := func(run *program, cdpURL string) *program {
		run.Env = append(run.Env, "CDP_URL="+cdpURL, "SHOP_URL="+store.url, "UPLOAD_URL="+uploads)
		check(t, run.Start())
		return run
	}
	python, node := checkoutPath(t, "e2e/testdata/remote_playwright.py"), checkoutPath(t, "e2e/testdata/remote_clients.cjs")
	runs := []*program{start(shared.python(t, python), b.CDPURL), start(shared.node(t, node, "playwright"), b.CDPURL), start(shared.node(t, node, "puppeteer"), b.CDPURL)}
	for i, run := range runs {
		wantContains(t, fmt.Sprint("client ", i), run.exits(t, 0), "Your orders")
	}
	wantContains(t, "Playwright's upload from its own machine", runs[0].stdout.String(), "uploaded 3000000")
	wantContains(t, "Puppeteer's", runs[2].stdout.String(), "uploaded 60000000", "which has no file")

	// All clients have disconnected, which makes Chromium forget where downloads go.
	invoice := demoshop.Invoices()[0]
	begun := must(c.Navigate(t.Context(), b.ID, client.NavigateRequest{URL: store.url + "/invoices/" + invoice.FileName()}))(t).Downloads
	wantEqual(t, "a download by its id", must(b.download(begun[0]))(t), string(invoice.PDF()))
	wantEqual(t, "by its name", must(b.download(invoice.FileName()))(t), string(invoice.PDF()))
	downloads := must(c.ListDownloads(t.Context(), b.ID))(t)
	wantEqual(t, "downloads", len(downloads), 4)
	paths := map[string]bool{}
	for _, download := range downloads {
		wantEqual(t, download.Path, must(b.download(download.ID))(t), string(invoice.PDF()))
		paths[download.Path] = true
	}
	wantEqual(t, "files", len(paths), 4)
	wantError(t, errorOf(b.download("../etc/passwd")), 404, client.CodeDownloadNotFound)
	b.delete()

	launch := "ws" + strings.TrimPrefix(shared.URL, "http") + "/v1/cdp?token=" + url.QueryEscape(shared.agentKeyFor(t, "stock", "stock"))
	wantError(t, errorOf(tryCDP(t, launch)), 403, client.CodeForbidden, "without a profile")
	wantError(t, errorOf(tryCDP(t, launch+"&profile=another")), 403, client.CodeForbidden, "does not name")
	oneLine := launch + "&profile=stock"
	wantContains(t, "the one-line form", start(shared.node(t, node, "playwright"), oneLine).exits(t, 0), "Your orders")
	fixture.Eventually(t, "its sandbox is destroyed", func() bool { return len(must(c.ListSandboxes(t.Context()))(t)) == 0 })
	wantEqual(t, "logins", store.attempts.Load(), 1)
}
