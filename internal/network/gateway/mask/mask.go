// Package mask hides secret values in what a site sends back.
//
// A value is replaced by as many asterisks as it has bytes, so every length and offset stays correct.
package mask

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"
)

// minLength keeps the loose spellings of a very short value from matching all over a reply.
const minLength = 6

// Set holds each spelling of the values to hide, longest first. A value must contain no control character.
type Set struct{ forms [][]byte }

// New returns the set that hides values.
func New(values ...string) Set {
	var forms [][]byte
	for _, value := range values {
		if value != "" {
			for _, form := range spellings(value) {
				forms = append(forms, []byte(form))
			}
		}
	}
	return setOf(forms)
}

// And returns the union of two sets.
func (s Set) And(other Set) Set {
	switch {
	case s.Empty():
		return other
	case other.Empty():
		return s
	}
	return setOf(slices.Concat(s.forms, other.forms))
}

func setOf(forms [][]byte) Set {
	slices.SortFunc(forms, func(a, b []byte) int { return cmp.Or(len(b)-len(a), bytes.Compare(a, b)) })
	return Set{slices.CompactFunc(forms, bytes.Equal)}
}

// spellings are how servers commonly quote a header: in JSON, a URL, HTML or base64.
func spellings(value string) []string {
	htmlSafe, _ := json.Marshal(value) // encoding a string cannot fail
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	inQuery := url.QueryEscape(value)
	forms := []string{
		value, quoted, strings.ReplaceAll(quoted, "/", `\/`), string(htmlSafe[1 : len(htmlSafe)-1]),
		inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(value), html.EscapeString(value),
	}
	// Inside a longer text, such as user:password, a value can start at any of three offsets.
	for offset := range 3 {
		padded := append(make([]byte, offset), value...)
		first, end := (8*offset+5)/6, 8*len(padded)/6
		if end-first >= minLength {
			forms = append(forms,
				base64.RawStdEncoding.EncodeToString(padded)[first:end],
				base64.RawURLEncoding.EncodeToString(padded)[first:end])
		}
	}
	return forms
}

// Empty reports whether the set hides nothing.
func (s Set) Empty() bool { return len(s.forms) == 0 }

// Longest returns the length of the longest spelling.
func (s Set) Longest() int {
	if s.Empty() {
		return 0
	}
	return len(s.forms[0])
}

// Text returns text, masked.
func (s Set) Text(text string) string {
	masked := []byte(text)
	s.maskInPlace(masked)
	return string(masked)
}

// InAnyCase reports whether a header's name holds a value. It ignores case, as HTTP does in names.
func (s Set) InAnyCase(name string) bool {
	lower := bytes.ToLower([]byte(name))
	return slices.ContainsFunc(s.forms, func(form []byte) bool {
		return len(form) >= minLength && len(form) <= len(lower) && bytes.Contains(lower, bytes.ToLower(form))
	})
}

func (s Set) maskInPlace(data []byte) {
	for _, form := range s.forms {
		for rest := data; ; {
			at := bytes.Index(rest, form)
			if at < 0 {
				break
			}
			for i := range form {
				rest[at+i] = '*'
			}
			rest = rest[at+len(form):]
		}
	}
}

// possiblePrefix is how many of data's last bytes could start any value as long as the longest spelling.
// It does not look at the values. If it did, a guest could guess them a byte at a time from what is held back.
func (s Set) possiblePrefix(data []byte) int {
	count := 0
	for count < min(len(data), s.Longest()-1) && data[len(data)-1-count] >= ' ' {
		count++
	}
	return count
}

// actualPrefix is how many of data's last bytes do start one of the values.
func (s Set) actualPrefix(data []byte) int {
	for count := s.possiblePrefix(data); count > 0; count-- {
		tail := data[len(data)-count:]
		if slices.ContainsFunc(s.forms, func(form []byte) bool { return bytes.HasPrefix(form, tail) }) {
			return count
		}
	}
	return 0
}
