package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"cubby/internal/core"
	"cubby/internal/server/console"
	"cubby/internal/storage/store"
)

const (
	proofHeader = "Cubby-Proof"
	// ProofParameter carries the proof in the query of a GET: pictures, downloads and WebSockets can have no header.
	ProofParameter = "proof"
	cookieName     = "cubby-session"

	sessionLifetime = 7 * 24 * time.Hour
	ticketLifetime  = 2 * time.Minute
	// maxCookiesTried bounds the database reads of one request.
	maxCookiesTried = 16
)

var (
	errSignedOut = core.Errorf(core.CodeUnauthorized, "you are signed out; sign in again")
	errBadTicket = core.Errorf(core.CodeUnauthorized,
		"this link has been used, or has expired; for another, run: cubby open")
	errBadSignIn = core.Errorf(core.CodeUnauthorized,
		"that is not one of this server's API keys; make one with: cubby key create")
)

// Session is a browser's sign-in to the console.
//
// Its secret has two halves, and a request needs both. No script can read the cookie, but a browser sends the cookie to
// every port of the host, and a port may lead to a guest. The proof stays in the storage of the console's origin, so
// no other site can send the proof.
type Session struct {
	Key    core.Key
	origin string
	secret string
}

// Sessions signs browsers in to the console, and out.
type Sessions struct {
	store       *store.Store
	fleet       Fleet
	connections *Connections
	names       console.Names
}

// SignInRequest has an API key's secret or a ticket. A ticket wins.
type SignInRequest struct {
	Key    string `json:"key"`
	Ticket string `json:"ticket"`
}

// SignedIn has the two halves of a new session's secret, and the API key that the session acts for.
type SignedIn struct {
	Key    core.Key
	Cookie *http.Cookie
	Proof  string
}

// NewTicket returns a secret with which one browser can sign in with the given API key, once.
func (s *Sessions) NewTicket(ctx context.Context, keyID string) (ticket string, expiresAt time.Time, err error) {
	ticket = rand.Text()
	expiresAt = time.Now().UTC().Add(ticketLifetime).Truncate(time.Second)
	if err := s.store.Sessions.Add(ctx, ticket, keyID, "", expiresAt); err != nil {
		return "", time.Time{}, fmt.Errorf("store the ticket: %w", err)
	}
	return ticket, expiresAt, nil
}

// OriginOf returns the origin of a request to sign in. It refuses any origin but the console's own.
func (s *Sessions) OriginOf(r *http.Request) (string, error) { return s.names.OriginOf(r) }

// SignIn starts a session, which works only from the given origin. Get the origin from OriginOf.
func (s *Sessions) SignIn(ctx context.Context, origin string, request SignInRequest) (SignedIn, error) {
	key, err := s.keyToSignIn(ctx, request)
	if errors.Is(err, store.ErrNotFound) {
		return SignedIn{}, errBadSignIn
	}
	if err != nil {
		return SignedIn{}, err
	}
	cookie, proof := rand.Text(), rand.Text()
	expiresAt := time.Now().Add(sessionLifetime)
	if err := s.store.Sessions.Add(ctx, sessionSecret(cookie, proof), key.ID, origin, expiresAt); err != nil {
		return SignedIn{}, fmt.Errorf("store the session: %w", err)
	}
	return SignedIn{Key: key, Cookie: sessionCookie(origin, cookie, sessionLifetime), Proof: proof}, nil
}

func (s *Sessions) keyToSignIn(ctx context.Context, request SignInRequest) (core.Key, error) {
	if request.Ticket == "" {
		return s.store.Keys.BySecret(ctx, strings.TrimSpace(request.Key))
	}
	keyID, err := s.store.Sessions.TakeTicket(ctx, request.Ticket)
	if errors.Is(err, store.ErrNotFound) {
		return core.Key{}, errBadTicket
	}
	if err != nil {
		return core.Key{}, fmt.Errorf("redeem the ticket: %w", err)
	}
	return s.store.Keys.Get(ctx, keyID)
}

// Authenticate returns the session whose cookie and proof a request has.
// It refuses a request from another origin than the one that signed in.
func (s *Sessions) Authenticate(r *http.Request) (Session, error) {
	tried := 0
	for _, cookie := range r.Cookies() {
		if !strings.Contains(cookie.Name, cookieName) || tried == maxCookiesTried {
			continue
		}
		tried++
		secret := sessionSecret(cookie.Value, proofOf(r))
		stored, err := s.store.Sessions.Get(r.Context(), secret)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return Session{}, fmt.Errorf("read the session: %w", err)
		}
		if err := s.names.Admit(r, stored.Origin); err != nil {
			return Session{}, err
		}
		return Session{Key: stored.Key, origin: stored.Origin, secret: secret}, nil
	}
	return Session{}, errSignedOut
}

// SignOut ends a session, and cuts its requests on all hosts. It returns the cookie that clears the browser's.
func (s *Sessions) SignOut(ctx context.Context, session Session) (*http.Cookie, error) {
	if err := s.store.Sessions.Delete(ctx, session.secret); err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("delete the session: %w", err)
	}
	s.connections.cutSession(session.secret)
	if err := s.fleet.Notify(ctx, nil, keyNotice, session.Key.ID); err != nil {
		return nil, err
	}
	return sessionCookie(session.origin, "", -time.Second), nil
}

// cutSignedOut cuts the requests of those sessions of an API key that another host has signed out.
func (s *Sessions) cutSignedOut(ctx context.Context, keyID string) error {
	for secret := range s.connections.sessionsOf(keyID) {
		_, err := s.store.Sessions.Get(ctx, secret)
		if errors.Is(err, store.ErrNotFound) {
			s.connections.cutSession(secret)
		} else if err != nil {
			return fmt.Errorf("read a session that may be signed out: %w", err)
		}
	}
	return nil
}

// HasProof reports whether a request claims to be of a console session.
func HasProof(r *http.Request) bool { return proofOf(r) != "" }

func proofOf(r *http.Request) string {
	proof := r.Header.Get(proofHeader)
	if proof == "" && r.Method == http.MethodGet {
		return r.URL.Query().Get(ProofParameter)
	}
	return proof
}

func sessionSecret(cookie, proof string) string { return cookie + "." + proof }

// sessionCookie puts the port in the cookie's name, since the servers on one host share their cookies.
func sessionCookie(origin, value string, lifetime time.Duration) *http.Cookie {
	u, _ := url.Parse(origin) // OriginOf has checked the origin
	cookie := &http.Cookie{
		Name: cookieName + u.Port(), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
	}
	if u.Scheme == "https" {
		cookie.Name = "__Host-" + cookie.Name
		cookie.Secure = true
	}
	return cookie
}
