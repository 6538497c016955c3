package gateway

import (
	_ "embed"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"cubby/internal/network/gateway/jar"
)

//go:embed testdata/cookie_table.html
var cookieTablePage string

const (
	dedicatedWorker = `onmessage = ({ data }) => fetch(data, { mode: "no-cors", credentials: "include" }).finally(() => postMessage(""));`
	// serviceWorker passes every request through, as that of many an installable app does.
	serviceWorker = `onfetch = (event) => event.respondWith(fetch(event.request));`
)

// offeredCookies are set by the last reply of each case, with the case's id as their value.
var offeredCookies = map[string]string{
	"new_strict":      "SameSite=Strict",
	"new_lax":         "SameSite=Lax",
	"new_none":        "SameSite=None; Secure",
	"new_unspecified": "",
	"new_partitioned": "SameSite=None; Secure; Partitioned",
}

// cookieSite serves every host of the cookie table, and records the cookies that shop.example gets.
type cookieSite struct {
	securePort, plainPort uint16
	// loaded gets a value each time that a tab has finished loading a page.
	loaded chan struct{}

	mu sync.Mutex
	// sent has a line for each request of a case, by the case's id.
	sent map[string][]string
}

func startCookieSite(t *testing.T) *cookieSite {
	s := &cookieSite{loaded: make(chan struct{}, 16), sent: map[string][]string{}}
	s.securePort = startWebServer(t, sitesCA, s.serve).port
	s.plainPort = startWebServer(t, nil, s.serve).port
	return s
}

func (s *cookieSite) serve(w http.ResponseWriter, r *http.Request) {
	header, query := w.Header(), r.URL.Query()
	header.Set("Cache-Control", "no-store")
	header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	header.Set("Access-Control-Allow-Credentials", "true")
	header.Set("Access-Control-Allow-Methods", "PUT")
	host, _, _ := strings.Cut(r.Host, ":")
	if query.Has("case") && jar.SiteOf(host) == "shop.example" {
		s.record(query.Get("case"), r)
	}
	if query.Has("next") && r.Method != http.MethodOptions {
		http.Redirect(w, r, query.Get("next"), http.StatusTemporaryRedirect)
		return
	}
	for _, name := range query["set"] {
		attributes := "; HttpOnly; Domain=shop.example; Path=/; " + offeredCookies[name]
		header.Add("Set-Cookie", name+"="+query.Get("case")+attributes)
	}
	for _, line := range query["header"] {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	body := cookieTablePage
	header.Set("Content-Type", "text/html")
	switch {
	case r.Header.Get("Upgrade") != "":
		socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
		if err == nil {
			_ = socket.CloseNow() // only the handshake has cookies
		}
		return
	case r.URL.Path == "/loaded":
		s.loaded <- struct{}{}
	case r.URL.Path == "/worker.js":
		header.Set("Content-Type", "text/javascript")
		body = dedicatedWorker
	case r.URL.Path == "/service-worker.js":
		header.Set("Content-Type", "text/javascript")
		body = serviceWorker
	}
	_, _ = io.WriteString(w, body) // the browser may have left the page
}

func (s *cookieSite) record(id string, r *http.Request) {
	var names []string
	for _, cookie := range r.Cookies() {
		// Each partition has a cookie of this name, so only the value tells which one came.
		if cookie.Name == "new_partitioned" {
			cookie.Name += "=" + cookie.Value
		}
		names = append(names, cookie.Name)
	}
	slices.Sort(names)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent[id] = append(s.sent[id], r.Method+" "+strings.Join(names, " "))
}

func (s *cookieSite) sentIn(id string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent[id]
}
