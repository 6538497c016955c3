package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// plainHeaderName matches the names that are safe to paste into a shell. A guest chooses its headers' names,
// and HTTP allows $, | and ` in them.
var plainHeaderName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// maxHeadersInCommand bounds the part of a log entry that a guest chooses.
const maxHeadersInCommand = 4

func (s *session) noteWithheld(secret Secret, why string) {
	s.Note(false, "secret "+secret.Name+" was left as its stand-in: "+why)
}

// explainRefusal says why a secret was kept out of some headers, and gives the command that allows the first of them.
// The command replaces the secret's list, so it repeats the list, or else the headers that the request did use.
func (s Secret) explainRefusal(refused, used []string) string {
	header := shellSafe(slices.Min(refused))
	why := fmt.Sprintf("it is not for the header %s", header)
	kept := s.Headers
	if len(kept) == 0 {
		why = fmt.Sprintf("the header %s is not known to carry credentials", header)
		kept = slices.Compact(slices.Sorted(slices.Values(used)))
		kept = kept[:min(len(kept), maxHeadersInCommand)]
	}
	command := "cubby secret set " + s.Name
	for _, name := range kept {
		command += " --header " + shellSafe(name)
	}
	return fmt.Sprintf("%s. To allow it, give the value again to: %s --header %s", why, command, header)
}

func shellSafe(header string) string {
	if plainHeaderName.MatchString(header) {
		return header
	}
	return "NAME"
}

// noteStandInsOutsideHeaders logs the stand-ins in a request's URL and trailers, which are never swapped:
// sites log URLs, and HTTP forbids credentials in trailers (RFC 9110, section 6.5.1).
// It takes the request as the server gave it, since a clone never gets the trailers' values.
func (s *session) noteStandInsOutsideHeaders(r *http.Request) {
	for _, secret := range s.Secrets() {
		if strings.Contains(r.RequestURI, secret.StandIn) {
			s.noteWithheld(secret, "it never goes into a URL; send it in a header")
		}
	}
	if len(r.Trailer) > 0 {
		r.Body = &bodyWithEnd{ReadCloser: r.Body, atEnd: func() { s.noteStandInsInTrailer(r.Trailer) }}
	}
}

func (s *session) noteStandInsInTrailer(trailer http.Header) {
	for _, secret := range s.Secrets() {
		for _, lines := range trailer {
			if text, _ := unwrap(strings.Join(lines, ",")); strings.Contains(text, secret.StandIn) {
				s.noteWithheld(secret, "it never goes into a trailer; send it in a header")
				break
			}
		}
	}
}

// bodyWithEnd calls atEnd when the body has been read whole, which is when its trailers have arrived.
type bodyWithEnd struct {
	io.ReadCloser
	atEnd func()
}

func (b *bodyWithEnd) Read(buffer []byte) (int, error) {
	count, err := b.ReadCloser.Read(buffer)
	if errors.Is(err, io.EOF) {
		b.atEnd()
	}
	return count, err
}
