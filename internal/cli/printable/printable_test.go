package printable

import "testing"

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"résumé 日本.pdf":          "résumé 日本.pdf",
		"\x1b[31mred\x1b[0m":     "red",
		"a\x1b]0;title\ab":       "a]0;titleb",
		"one\r\ntwo\tthree":      "one two three",
		"\u009b2J\u202egnp.\x9b": "2Jgnp.\ufffd",
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}
