// Package console holds the web console's pages, and the rules on which browsers may sign in to it.
//
// The pages are plain JavaScript modules with no build step, so `go build` alone gives the whole product. They use the
// public API. They never parse text as HTML, and their content security policy would refuse that.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed assets
var assets embed.FS

const (
	// basePolicy is the content security policy of every response.
	basePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	// noFramingPolicy also forbids showing the response in a frame.
	noFramingPolicy = basePolicy + "; frame-ancestors 'none'"
)

// contentTypes is used instead of package mime, whose answers depend on the host's own table.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// ServeApp serves the console's one HTML page, whose script chooses what to show from the URL's path.
func ServeApp(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	serve(w, r, "console.html", noFramingPolicy)
}

// ServeLive serves the page of a live link. Any site may frame this page, because its only authority is the token in
// its own URL.
func ServeLive(w http.ResponseWriter, r *http.Request) { serve(w, r, "live.html", basePolicy) }

// ServeAsset serves the file that the path value "asset" names.
func ServeAsset(w http.ResponseWriter, r *http.Request) {
	serve(w, r, r.PathValue("asset"), noFramingPolicy)
}

func serve(w http.ResponseWriter, r *http.Request, name, policy string) {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}
