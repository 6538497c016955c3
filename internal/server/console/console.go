// Package console holds the web console's pages, and the rules on which browsers may sign in to it.
//
// The pages are plain modules, served as they are written, so that `go build` alone gives the whole product. They use the public API.
// They never parse text as HTML, and their content policy would refuse that.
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

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// types does not depend on the host's own table.
var types = map[string]string{".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

// ServeApp answers with the console, which finds its page from the path.
func ServeApp(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	serve(w, r, "console.html", policy+"; frame-ancestors 'none'")
}

// ServeLive answers with the page of a live link. Any site may frame that, since it acts only on the token in its own URL.
func ServeLive(w http.ResponseWriter, r *http.Request) { serve(w, r, "live.html", policy) }

// ServeAsset answers with the file that the path value "asset" names.
func ServeAsset(w http.ResponseWriter, r *http.Request) {
	serve(w, r, r.PathValue("asset"), policy+"; frame-ancestors 'none'")
}

func serve(w http.ResponseWriter, r *http.Request, name, policy string) {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	for name, value := range map[string]string{
		"Content-Type": types[path.Ext(name)], "Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff",
		"Referrer-Policy": "same-origin", "Cache-Control": "no-cache", "ETag": fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)),
	} {
		w.Header().Set(name, value)
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}
