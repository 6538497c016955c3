package demoshop

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
)

// SessionCookie is the name of the HttpOnly cookie that holds a login.
const SessionCookie = "shop_session"

const (
	csrfCookie   = "shop_csrf"
	maxFormBytes = 16 << 10
	// sessionCookieSeconds outlasts any session: the shop decides when one ends, not the browser.
	sessionCookieSeconds = 365 * 24 * 60 * 60
)

func cookieValue(r *http.Request, name string) string {
	cookie, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func setCookie(w http.ResponseWriter, name, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, Secure: true, SameSite: http.SameSiteLaxMode,
	})
}

// csrfToken returns what a form must send back, which is also kept in a cookie.
func csrfToken(w http.ResponseWriter, r *http.Request) string {
	token := cookieValue(r, csrfCookie)
	if token == "" {
		token = rand.Text()
		setCookie(w, csrfCookie, token, 0)
	}
	return token
}

func isOwnForm(w http.ResponseWriter, r *http.Request) bool {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	token := cookieValue(r, csrfCookie)
	return token != "" && sameSecret(token, r.PostFormValue("csrf"))
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (s *Storefront) isSignedIn(r *http.Request) bool {
	return s.sessions.isValid(cookieValue(r, SessionCookie))
}

func (s *Storefront) logIn(w http.ResponseWriter, r *http.Request) {
	switch {
	case !isOwnForm(w, r):
		render(w, r, http.StatusForbidden, view{Page: "login", Error: "This form has expired. Please try again."})
	case r.PostFormValue("email") != User || !sameSecret(r.PostFormValue("password"), Password):
		render(w, r, http.StatusUnauthorized, view{Page: "login", Error: "Wrong email or password."})
	default:
		setCookie(w, SessionCookie, s.sessions.begin(), sessionCookieSeconds)
		http.Redirect(w, r, "/orders", http.StatusSeeOther)
	}
}

func (s *Storefront) logOut(w http.ResponseWriter, r *http.Request) {
	if !isOwnForm(w, r) {
		http.Error(w, "This form has expired. Go back, reload and try again.", http.StatusForbidden)
		return
	}
	s.sessions.end(cookieValue(r, SessionCookie))
	setCookie(w, SessionCookie, "", -1)
	http.Redirect(w, r, "/login", http.StatusSeeOther)
}
