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

func (s *server) addFrontRoutes() {
	s.front.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	s.front.HandleFunc("GET /console/", console.ServeApp)
	s.front.HandleFunc("GET /console/assets/{asset...}", console.ServeAsset)
	s.front.HandleFunc("GET "+livePrefix+"{id}", console.ServeLive)
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request) error{
		"POST /console/session": s.signIn, "DELETE /console/session": s.signOut, "GET " + livePrefix + "{id}/socket": s.serveLive,
	} {
		s.front.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				s.writeError(w, r, err)
			}
		})
	}
}
