package web

import (
	"encoding/base64"
	"net/http"
)

// minMaskedPassword keeps a password that is an ordinary word, such as "password", from being masked on every page.
const minMaskedPassword = 9

// BasicLogin is an HTTP Basic login that the gateway adds to a guest's requests, so that no guest has its password.
type BasicLogin struct {
	// Origin is the only origin that gets the login: a scheme, a host and perhaps a port.
	Origin   string `json:"origin"`
	User     string `json:"user"`
	Password string `json:"password"`
}

// addBasicLogin adds the login to a request, and returns the values to mask.
// A request that has its own credentials, or names another host, is left alone.
func (s *session) addBasicLogin(r *http.Request) (values []string) {
	login := s.BasicLogin(s.tls != nil)
	if login == nil {
		return nil
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(login.User + ":" + login.Password))
	if r.Header.Get("Authorization") == "" && s.IsNamedBy(r.Host) {
		r.Header.Set("Authorization", "Basic "+encoded)
		s.Note(true, "the profile's HTTP login was put into a request")
	}
	if len(login.Password) < minMaskedPassword {
		return []string{encoded}
	}
	return []string{encoded, login.Password}
}
