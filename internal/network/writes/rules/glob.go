package rules

import "strings"

// glob is a text in which * stands for any text. It holds the parts between the stars.
type glob []string

// newGlob splits a pattern at its stars, and then converts each part, so that an escaped star is no wildcard.
func newGlob(pattern string, convert func(string) string) glob {
	parts := strings.Split(pattern, "*")
	for i, part := range parts {
		parts[i] = convert(part)
	}
	return parts
}

func (g glob) isLiteral() bool { return len(g) == 1 }

func (g glob) matchesAll() bool { return len(g) == 2 && g[0]+g[1] == "" }

func (g glob) matches(text string) bool {
	if g.isLiteral() {
		return text == g[0]
	}
	rest, ok := strings.CutPrefix(text, g[0])
	for _, part := range g[1 : len(g)-1] {
		if !ok {
			return false
		}
		_, rest, ok = strings.Cut(rest, part)
	}
	return ok && strings.HasSuffix(rest, g[len(g)-1])
}
