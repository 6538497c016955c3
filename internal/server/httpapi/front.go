package httpapi

import (
	"net/http"
	"strings"

	"cubby/internal/server/console"
)

// isFront reports whether a path is one of those that browsers use, and that the OpenAPI document leaves out.
func isFront(path string) bool {
	return path == "/" || path == "/console" || strings.HasPrefix(path, "/console/") || strings.HasPrefix(path, livePrefix)
}

// newFront returns the pages, and the routes that only the pages use.
func newFront(sessions sessionHandlers, live liveHandlers, presenter errorPresenter) *http.ServeMux {
	front := http.NewServeMux()
	add := func(pattern string, serve func(http.ResponseWriter, *http.Request) error) {
		front.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				presenter.writeError(w, r, err)
			}
		})
	}
	front.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	front.HandleFunc("GET /console/", console.ServeApp)
	front.HandleFunc("GET /console/assets/{asset...}", console.ServeAsset)
	add("POST /console/session", sessions.signIn)
	add("DELETE /console/session", sessions.signOut)
	front.HandleFunc("GET "+livePrefix+"{id}", console.ServeLive)
	add("GET "+livePrefix+"{id}/socket", live.serveLive)
	return front
}
