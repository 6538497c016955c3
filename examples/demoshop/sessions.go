package demoshop

import (
	"crypto/rand"
	"maps"
	"sync"
	"time"
)

// sessions are the logins that the shop honours.
type sessions struct {
	ttl time.Duration

	mu       sync.Mutex
	expiries map[string]time.Time // by token
	rotating bool
	logins   int
}

// ExpireSessions ends every login.
func (s *Storefront) ExpireSessions() {
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	clear(s.sessions.expiries)
}

// SetRotation sets whether each load of the orders page replaces the session's
// token and revokes the old one, which logs out every other copy of it.
func (s *Storefront) SetRotation(on bool) {
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	s.sessions.rotating = on
}

// Logins counts the times that the login form has succeeded.
func (s *Storefront) Logins() int {
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	return s.sessions.logins
}

func newSessions(ttl time.Duration) *sessions {
	return &sessions{ttl: ttl, expiries: map[string]time.Time{}}
}

func (s *sessions) begin() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(s.expiries, func(_ string, expiry time.Time) bool { return !now.Before(expiry) })
	token := rand.Text()
	s.expiries[token] = now.Add(s.ttl)
	s.logins++
	return token
}

func (s *sessions) isValid(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.expiries[token])
}

// use returns the token to present next time, or "" if the token is not valid.
// Rotation does not lengthen a session.
func (s *sessions) use(token string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	expiry := s.expiries[token]
	if !time.Now().Before(expiry) {
		return ""
	}
	if s.rotating {
		delete(s.expiries, token)
		token = rand.Text()
		s.expiries[token] = expiry
	}
	return token
}

func (s *sessions) end(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.expiries, token)
}
