// Package printable makes text that a guest chose safe to show on a terminal.
package printable

import (
	"regexp"
	"strings"
	"unicode"
)

var styling = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// Line returns text as one line that cannot move the cursor, recolour or reorder anything.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || r == '\u2028' || r == '\u2029':
			return ' '
		case IsControl(r):
			return -1
		}
		return r
	}, styling.ReplaceAllString(text, ""))
}

// IsControl reports whether a terminal would obey r rather than show it.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// Cut returns at most the first limit characters of text, and marks a cut with an ellipsis.
func Cut(text string, limit int) string {
	characters := []rune(text)
	if len(characters) <= limit {
		return text
	}
	return string(characters[:limit]) + "…"
}
