package web

import (
	"encoding/base64"
	"net/http"
	"strings"
)

// Secret is a value that a guest knows only by its stand-in.
type Secret struct {
	Name, StandIn, Value string
	// Headers are the only headers that may carry it.
	// With none listed, any header that carries credentials may, or with AnyHeader, every header.
	Headers   []string
	AnyHeader bool
	// Earlier are values that it had before a rotation. They are masked, and never sent.
	Earlier []string
}

const errHeadersTooLarge = failure("the request's headers are too large with their secrets")

// addSecrets swaps stand-ins for values, if the site has proved its name by TLS. It returns the values to mask.
func (s *session) addSecrets(header http.Header) (values []string, err error) {
	room := maxHeaderBytes
	for _, secret := range s.Secrets() {
		var used, refused []string
		for name, lines := range header {
			for i, line := range lines {
				text, restore := unwrap(line)
				count := strings.Count(text, secret.StandIn)
				switch {
				case count == 0:
				case s.tls == nil, !secret.mayEnter(name):
					refused = append(refused, name)
				default:
					room -= count * len(secret.Value)
					if room < 0 {
						return nil, errHeadersTooLarge
					}
					lines[i] = restore(strings.ReplaceAll(text, secret.StandIn, secret.Value))
					used = append(used, name)
				}
			}
		}
		if len(used) > 0 {
			s.Note(true, "secret "+secret.Name+" was put into a request")
		}
		switch {
		case len(refused) == 0:
		case s.tls == nil:
			s.noteWithheld(secret, "it goes only into HTTPS; use an https:// URL")
		default:
			s.noteWithheld(secret, secret.explainRefusal(refused, used))
		}
		// HTTP drops the spaces at a header's ends, so the site may get the value without them.
		values = append(values, secret.Value, strings.TrimSpace(secret.Value))
		values = append(values, secret.Earlier...)
	}
	return values, nil
}

// unwrap returns the text in a header's value, decoding Basic authentication's base64. restore encodes it again.
func unwrap(line string) (text string, restore func(string) string) {
	if scheme, encoded, _ := strings.Cut(line, " "); strings.EqualFold(scheme, "Basic") {
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return string(decoded), func(text string) string {
				return scheme + " " + base64.StdEncoding.EncodeToString([]byte(text))
			}
		}
	}
	return line, func(text string) string { return text }
}
