package markdown

import (
	"slices"
	"strings"
	"unicode"
)

// maxMarks bounds the marks on one text, as in a tower of powers.
const maxMarks = 6

// Cubby's own markup passes through the converter as Unicode noncharacters, which are removed from a page's text.
// So the converter neither escapes that markup nor drops it from code, and a page cannot forge it.
const (
	firstPlaceholder, lastPlaceholder = '\uFDD0', '\uFDEF'

	backslash = "\uFDE0"
)

var (
	// marks has the placeholders before and after a text with each mark.
	marks = map[string][2]string{
		"sup": {"\uFDD0", "\uFDD1"}, "sub": {"\uFDD2", "\uFDD3"}, "small": {"\uFDD4", "\uFDD5"},
		"ins": {"\uFDD6", "\uFDD7"}, "field": {"\uFDD8", "\uFDD9"}, "del": {"\uFDDA", "\uFDDA"},
	}
	states = map[string]string{"checked": "\uFDDB", "unchecked": "\uFDDC", "mixed": "\uFDDD"}
	spans  = map[string]string{"left": "\uFDDE", "up": "\uFDDF"}

	// placeholders replaces each placeholder with its markup.
	placeholders = strings.NewReplacer(
		marks["sup"][0], "<sup>", marks["sup"][1], "</sup>",
		marks["sub"][0], "<sub>", marks["sub"][1], "</sub>",
		marks["small"][0], "<small>", marks["small"][1], "</small>",
		marks["ins"][0], "<ins>", marks["ins"][1], "</ins>",
		marks["field"][0], "<field>", marks["field"][1], "</field>",
		marks["del"][0], "~~",
		states["checked"], "[x]", states["unchecked"], "[ ]", states["mixed"], "[-]",
		spans["left"], "<<", spans["up"], "^^",
		backslash, `\`,
	)
)

func withoutPlaceholders(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= firstPlaceholder && r <= lastPlaceholder {
			return -1
		}
		return r
	}, text)
}

// markedText builds one node's text. Adjacent texts with the same mark share it, and white space stays outside marks.
type markedText struct {
	text strings.Builder
	open []string
	// space is white space that is held back until it is known which marks end before it.
	space []byte
}

// write appends text that has the wanted marks.
func (m *markedText) write(text string, wanted []string) {
	start := strings.TrimLeftFunc(text, unicode.IsSpace)
	m.space = append(m.space, text[:len(text)-len(start)]...)
	if start == "" {
		return
	}
	wanted = slices.DeleteFunc(slices.Clone(wanted[:min(len(wanted), maxMarks)]), func(mark string) bool {
		return marks[mark][0] == ""
	})
	shared := 0
	for shared < min(len(m.open), len(wanted)) && m.open[shared] == wanted[shared] && wanted[shared] != "field" {
		shared++
	}
	m.closeTo(shared)
	for _, mark := range wanted[shared:] {
		m.text.WriteString(marks[mark][0])
	}
	m.open = wanted
	words := strings.TrimRightFunc(start, unicode.IsSpace)
	m.text.WriteString(words)
	m.space = append(m.space, start[len(words):]...)
}

// closeTo ends all but the first kept marks, and then writes the space that was held back.
func (m *markedText) closeTo(kept int) {
	for _, mark := range slices.Backward(m.open[kept:]) {
		m.text.WriteString(marks[mark][1])
	}
	m.open = m.open[:kept]
	m.text.Write(m.space)
	m.space = m.space[:0]
}

// finish returns the text, and resets m.
func (m *markedText) finish() string {
	m.closeTo(0)
	text := m.text.String()
	m.text.Reset()
	return text
}
