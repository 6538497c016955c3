// Package tail turns the output of other programs, which may be endless or
// hostile, into text that is fit for an error message or a log.
package tail

import (
	"bytes"
	"strings"
	"sync"
	"unicode"
)

const (
	keptBytes    = 4096
	maxLineBytes = 500
)

// Buffer is a writer that keeps the last few kilobytes. It is safe for concurrent use.
type Buffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, data[max(0, len(data)-keptBytes):]...)
	b.text = b.text[max(0, len(b.text)-keptBytes):]
	return len(data), nil
}

// Last returns the last count lines that are not blank, as one line.
func (b *Buffer) Last(count int) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var lines []string
	for line := range bytes.Lines(b.text) {
		if clean := Clean(string(line)); clean != "" {
			lines = append(lines, clean)
		}
	}
	return strings.Join(lines[max(0, len(lines)-count):], " | ")
}

// Clean makes text one line of bounded length, with no control characters.
// It cuts out the middle, since an error names its cause last.
func Clean(text string) string {
	const gap = " … "
	if len(text) > 2*maxLineBytes {
		text = strings.ToValidUTF8(text[:maxLineBytes]+gap+text[len(text)-maxLineBytes+len(gap):], "")
	}
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		// The last three break or reorder a line on the screen.
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text))
}

// Lines is a writer that hands each line, cleaned, to Emit.
type Lines struct {
	Emit    func(line string)
	pending []byte
}

func (l *Lines) Write(data []byte) (int, error) {
	for _, b := range data {
		if b == '\n' || b == '\r' {
			l.Flush()
		} else if len(l.pending) < maxLineBytes {
			l.pending = append(l.pending, b)
		}
	}
	return len(data), nil
}

// Flush emits a last line that has no line break.
func (l *Lines) Flush() {
	if line := Clean(string(l.pending)); line != "" {
		l.Emit(line)
	}
	l.pending = l.pending[:0]
}
