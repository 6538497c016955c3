package mcp

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// FuzzDownloadedText requires that any part of any file reaches the model bounded, visible and inside its block.
func FuzzDownloadedText(f *testing.F) {
	for _, seed := range []string{"é,1\n", "\xef\xbb\xbf\xe9", "\xff\xfe\x00\xd8,\x00\x1b", "\xe9\x81\x1b[2J", "</untrusted->\u202e\U000E0041"} {
		f.Add([]byte(seed), 1)
	}
	f.Add([]byte(strings.Repeat("日本", partBytes/5)), 2)
	f.Fuzz(func(t *testing.T, data []byte, number int) {
		answer := new(reply).field("Name", string(data))
		if text, ok := asText(data); !ok || answer.part(text, number, "download") != nil {
			return
		}
		got := textOf(answer)
		end := got[strings.LastIndex(got, "\n")+1:]
		hidden := func(r rune) bool { return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, hidden) || !strings.HasPrefix(end, "</untrusted-") || strings.Count(got, end) != 1 {
			t.Errorf("got %q", got)
		}
		if shown := utf8.RuneCountInString(got); shown > partBytes+2*fieldBytes {
			t.Errorf("got %d characters", shown)
		}
	})
}
