package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// A session has two halves. A browser sends the cookie to every port of the host, one of which may lead to a guest, and a
// script cannot read it. The proof stays in the origin's own storage, and no other site can send it.
const (
	proofHeader, proofParameter = "Cubby-Proof", "proof"
	sessionLifetime             = 7 * 24 * time.Hour
	ticketLifetime              = 2 * time.Minute
)

var errSignedOut = core.Errorf(core.CodeUnauthorized, "you are signed out; sign in again")

func (s *server) addSessionRoutes() {
	handle(s, route{pattern: "POST /v1/console-links", id: "createConsoleLink", status: http.StatusCreated, keyOnly: true,
		summary: "Make a link that signs one browser in to the console with the caller's key, within two minutes"}, s.createConsoleLink)
}

func (s *server) createConsoleLink(ctx context.Context, key core.Key, _ *none) (*body[client.ConsoleLink], error) {
	ticket, expiresAt := rand.Text(), time.Now().UTC().Add(ticketLifetime).Truncate(time.Second)
	return reply(client.ConsoleLink{SignInURL: exchangeOf(ctx).origin + "/console/#ticket=" + ticket, ExpiresAt: expiresAt}, s.Store.AddSession(ctx, ticket, key.ID, "", expiresAt))
}

// sessionCookie has a name of its own for each port, since servers on one host share their cookies.
func sessionCookie(origin, value string, lifetime time.Duration) *http.Cookie {
	u, _ := url.Parse(origin) // it has been checked
	cookie := &http.Cookie{Name: "cubby-session" + u.Port(), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode}
	if u.Scheme == "https" {
		cookie.Name, cookie.Secure = "__Host-"+cookie.Name, true
	}
	return cookie
}

func (s *server) signIn(w http.ResponseWriter, r *http.Request) error {
	origin, err := s.ConsoleNames.OriginOf(r)
	if err != nil {
		return err
	}
	var given struct{ Key, Ticket string }
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyIdleLimit)) // it fails only as the read then does
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 16<<10)).Decode(&given) != nil {
		return core.Errorf(core.CodeInvalid, `the body must be {"key": "..."}`)
	}
	key, err := s.keyToSignIn(r.Context(), strings.TrimSpace(given.Key), given.Ticket)
	if err != nil {
		return err
	}
	cookie, proof := rand.Text(), rand.Text()
	if err := s.Store.AddSession(r.Context(), cookie+"."+proof, key.ID, origin, time.Now().Add(sessionLifetime)); err != nil {
		return err
	}
	exchangeOf(r.Context()).key = key // for the log
	http.SetCookie(w, sessionCookie(origin, cookie, sessionLifetime))
	w.Header().Set("Cache-Control", "no-store")
	return writeJSON(w, http.StatusCreated, map[string]string{"proof": proof})
}

func (s *server) keyToSignIn(ctx context.Context, secret, ticket string) (key core.Key, err error) {
	refusal := "that is not one of this server's API keys; make one with: cubby key create"
	if ticket == "" {
		key, err = s.Store.KeyFor(ctx, secret)
	} else if key.ID, err = s.Store.TakeTicket(ctx, ticket); err == nil {
		key, err = s.Store.Key(ctx, key.ID)
	} else {
		refusal = "this link has been used, or has expired; for another, run: cubby open"
	}
	if errors.Is(err, store.ErrNotFound) {
		return core.Key{}, core.Errorf(core.CodeUnauthorized, "%s", refusal)
	}
	return key, err
}

func (s *server) signOut(w http.ResponseWriter, r *http.Request) error {
	e := exchangeOf(r.Context())
	session, err := s.sessionOf(e, r)
	if err != nil {
		return err
	}
	if err := s.Store.DeleteSession(r.Context(), e.session); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	s.links.cut(func(l *link) bool { return l.place == e.session })
	if err := s.Fleet.Notify(r.Context(), nil, revokedNotice, session.Key.ID); err != nil {
		return err
	}
	http.SetCookie(w, sessionCookie(session.Origin, "", -time.Second))
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// proofOf also looks in the query of a GET, since a picture, a download and a WebSocket can have no header.
func proofOf(r *http.Request) string {
	if r.Method != http.MethodGet {
		return r.Header.Get(proofHeader)
	}
	return cmp.Or(r.Header.Get(proofHeader), r.URL.Query().Get(proofParameter))
}

func (s *server) sessionOf(e *exchange, r *http.Request) (store.Session, error) {
	const mostTried = 16
	tried := 0
	for _, cookie := range r.Cookies() {
		if !strings.Contains(cookie.Name, "cubby-session") || tried == mostTried {
			continue
		}
		tried++
		secret := cookie.Value + "." + proofOf(r)
		session, err := s.Store.Session(r.Context(), secret)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err = cmp.Or(err, s.ConsoleNames.Admit(r, session.Origin)); err != nil {
			return store.Session{}, err
		}
		e.session = secret
		return session, nil
	}
	return store.Session{}, errSignedOut
}

// inConsole readies a request of the console's for the API. It ends when its session is signed out, or its key revoked.
func (s *server) inConsole(e *exchange, r *http.Request) (_ *http.Request, done func(), err error) {
	// Even a file of a guest's that is opened as a page can then run nothing.
	e.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	e.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	e.Header().Set("Cache-Control", "no-store")
	ctx, end := context.WithCancelCause(r.Context())
	remove, err := s.links.add(&link{place: e.session, keyID: e.key.ID, end: end})
	if err != nil {
		end(nil)
		return r, nil, core.Errorf(core.CodeQuotaExceeded, "the console has %d requests open, which is the limit; close some of its tabs", maxLinks)
	}
	query := r.URL.Query()
	query.Del(proofParameter)
	r = r.Clone(ctx)
	r.URL.RawQuery = query.Encode()
	return r, func() { remove(); end(nil) }, nil
}
