package tail

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

func TestBufferKeepsTheLastLines(t *testing.T) {
	var buffer Buffer
	for _, text := range []string{strings.Repeat("old\n", 10_000), "one\n\n  \ntw", "o\r\n\x1bthree"} {
		if size, err := fmt.Fprint(&buffer, text); size != len(text) || err != nil || len(buffer.text) > keptBytes {
			t.Fatalf("took %d bytes, and keeps %d: %v", size, len(buffer.text), err)
		}
	}
	if got := buffer.Last(3); got != "one | two | three" {
		t.Errorf("got %q", got)
	}
}

func TestALongLineKeepsBothEnds(t *testing.T) {
	got := Clean("save " + strings.Repeat("€", 2000) + ": the cause")
	if !strings.HasPrefix(got, "save €") || !strings.HasSuffix(got, "€: the cause") || !strings.Contains(got, "€ … €") {
		t.Errorf("got %q", got)
	}
}

func TestLinesDoNotDependOnHowWritesAreCut(t *testing.T) {
	text := []byte("caf\xc3\xa9\r\n10%\r20%\n\n" + strings.Repeat("x", 2*maxLineBytes) + "\nlast")
	rapid.Check(t, func(t *rapid.T) {
		var got []string
		lines := Lines{Emit: func(line string) { got = append(got, line) }}
		for part := range slices.Chunk(text, rapid.IntRange(1, len(text)).Draw(t, "size")) {
			if _, err := lines.Write(part); err != nil {
				t.Fatal(err)
			}
		}
		if lines.Flush(); !slices.Equal(got, []string{"café", "10%", "20%", strings.Repeat("x", maxLineBytes), "last"}) {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzClean(f *testing.F) {
	f.Add("a\x1b[2J\u009b\n\u2028\u202eb\xff")
	f.Add(strings.Repeat("€", 2000))
	f.Fuzz(func(t *testing.T, text string) {
		got := Clean(text)
		if !utf8.ValidString(got) || utf8.RuneCountInString(got) > 2*maxLineBytes ||
			strings.ContainsFunc(got, unicode.IsControl) || strings.ContainsAny(got, "\u2028\u2029\u202e") {
			t.Fatalf("got %q", got)
		}
	})
}
