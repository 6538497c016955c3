package httpapi

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"cubby/internal/core"
)

func splitLines(t *testing.T, text string, chunk int) (lines []string) {
	splitter := lineSplitter{use: func(line []byte) error { lines = append(lines, string(line)); return nil }}
	for part := range slices.Chunk([]byte(text), chunk) {
		if err := splitter.add(part); err != nil || len(splitter.held) > maxLogLine {
			t.Fatalf("%v, with %d bytes held", err, len(splitter.held))
		}
	}
	if err := splitter.finish(); err != nil {
		t.Fatal(err)
	}
	return lines
}

func TestLogLinesLoseTheirEnds(t *testing.T) {
	if got, want := splitLines(t, "a\r\n\nb\rc\nlast", 1), []string{"a", "", "b\rc", "last"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzLogLines(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		f.Add(strings.Repeat("é世x", random.IntN(maxLogLine))+"\n\nend", uint16(random.Uint32()))
	}
	f.Add(strings.Repeat("\x80", 3*maxLogLine), uint16(100))
	bare := strings.NewReplacer("\r", "", "\n", "")
	f.Fuzz(func(t *testing.T, text string, chunk uint16) {
		lines := splitLines(t, text, int(chunk)+1)
		if bare.Replace(strings.Join(lines, "")) != bare.Replace(text) || !slices.Equal(lines, splitLines(t, text, len(text)+1)) {
			t.Error("text was lost, or the lines depend on the chunks")
		}
		for _, line := range lines {
			if len(line) > maxLogLine || strings.Contains(line, "\n") || (utf8.ValidString(text) && !utf8.ValidString(line)) {
				t.Errorf("a line of %d bytes is too long, is two, or splits a character", len(line))
			}
		}
	})
}

func TestFailuresNeverHaveACommandSentAgain(t *testing.T) {
	const quoted = "dial: connect: connection refused, no route to host, i/o timeout, context deadline exceeded (Client.Timeout)"
	for _, code := range []core.Code{core.CodeInternal, core.CodeGuestFailed} {
		message := strings.ToLower(newFailure(code, quoted).Message)
		for _, words := range []string{"connect: connection refused", "no route to host", "timeout", "deadline exceeded"} {
			if strings.Contains(message, words) {
				t.Errorf("%s says %q", code, message)
			}
		}
	}
}
