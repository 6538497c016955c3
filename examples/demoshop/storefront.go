package demoshop

import (
	"bytes"
	"embed"
	"html/template"
	"mime"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

const maxMessageBytes = 1 << 20

var (
	//go:embed pages
	pageFiles embed.FS
	pages     = template.Must(template.ParseFS(pageFiles, "pages/*"))
)

// view is what a page is rendered from.
type view struct {
	Page         string
	SignedIn     bool
	CSRF         string
	Error        string
	CollectorURL string
	Invoices     []Invoice
	Purchases    []string
}

// Storefront is the shop's site, with logins of its own. Its methods are safe for concurrent use.
type Storefront struct {
	http.Handler
	sessions  *sessions
	purchases history[string]
}

// NewStorefront returns another storefront with its own logins, to pass to Serve.
func (s *Shop) NewStorefront() *Storefront { return newStorefront(defaultSessionTTL, s.CollectorURL()) }

func newStorefront(sessionTTL time.Duration, collectorURL string) *Storefront {
	routes := http.NewServeMux()
	s := &Storefront{Handler: routes, sessions: newSessions(sessionTTL)}
	routes.Handle("GET /{$}", http.RedirectHandler("/orders", http.StatusSeeOther))
	for _, page := range []string{"login", "reviews", "languages"} {
		routes.HandleFunc("GET /"+page, func(w http.ResponseWriter, r *http.Request) {
			render(w, r, http.StatusOK, view{Page: page, SignedIn: s.isSignedIn(r), CollectorURL: collectorURL})
		})
	}
	routes.HandleFunc("POST /login", s.logIn)
	routes.HandleFunc("POST /logout", s.logOut)
	routes.HandleFunc("POST /buy", s.buy)
	routes.HandleFunc("GET /orders", s.showOrders)
	routes.HandleFunc("GET /archive", s.showArchive)
	routes.HandleFunc("GET /invoices/{file}", s.sendInvoice)
	routes.HandleFunc("GET /api/account", showAccount)
	routes.HandleFunc("GET /echo", echo)
	routes.HandleFunc("GET /ws", func(w http.ResponseWriter, r *http.Request) {
		if !s.isSignedIn(r) {
			http.Error(w, "Sign in first.", http.StatusUnauthorized)
			return
		}
		echo(w, r)
	})
	return s
}

func (s *Storefront) showOrders(w http.ResponseWriter, r *http.Request) {
	presented := cookieValue(r, SessionCookie)
	next := s.sessions.use(presented)
	if next == "" {
		http.Redirect(w, r, "/login", http.StatusSeeOther)
		return
	}
	if next != presented {
		setCookie(w, SessionCookie, next, sessionCookieSeconds)
	}
	render(w, r, http.StatusOK, view{Page: "orders", SignedIn: true, Invoices: Invoices(), Purchases: s.Purchases()})
}

func (s *Storefront) sendInvoice(w http.ResponseWriter, r *http.Request) {
	if !s.isSignedIn(r) {
		http.Redirect(w, r, "/login", http.StatusSeeOther)
		return
	}
	for _, invoice := range Invoices() {
		if name := invoice.FileName(); name == r.PathValue("file") {
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
			reply(w, http.StatusOK, "application/pdf", invoice.PDF())
			return
		}
	}
	http.NotFound(w, r)
}

// echo sends each WebSocket message back.
func echo(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has told the client
	}
	defer func() { _ = socket.CloseNow() }() // the conversation is over either way
	socket.SetReadLimit(maxMessageBytes)
	for {
		kind, message, err := socket.Read(r.Context())
		if err != nil || socket.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}

func render(w http.ResponseWriter, r *http.Request, status int, data view) {
	data.CSRF = csrfToken(w, r)
	var page bytes.Buffer
	if err := pages.ExecuteTemplate(&page, data.Page+".html", data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	reply(w, status, "text/html; charset=utf-8", page.Bytes())
}

// reply forbids caching, so that what a browser shows is proof of what it reached.
func reply(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the client has gone
}
