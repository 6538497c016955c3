package client

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func parseAll(r io.Reader, limit int) (events []string, err error) {
	reader := newSSEReader(r, limit)
	for {
		event, err := reader.next()
		if err != nil {
			return events, err
		}
		events = append(events, event.name+"="+string(event.data))
	}
}

func TestSSEReader(t *testing.T) {
	for _, c := range []struct {
		input string
		want  []string
		end   error
	}{
		{": beat\n\nevent: a\ndata: 1\n\n", []string{"a=1"}, ErrStreamCut},
		{"event:a\r\nid: 7\r\ndata:1\r\ndata:  2\r\n\r\n", []string{"a=1\n 2"}, ErrStreamCut},
		{"event: done\n\n", []string{"done="}, ErrStreamCut},
		{"event: exit\ndata: {}\n", nil, ErrStreamCut},
		{"event: exit\ndata: {}\n\r", nil, ErrStreamCut},
		{"data: " + strings.Repeat("x", 100), nil, errEventTooLarge},
		{strings.Repeat("data: x\n", 100), nil, errEventTooLarge},
	} {
		got, err := parseAll(strings.NewReader(c.input), 64)
		if !slices.Equal(got, c.want) || !errors.Is(err, c.end) {
			t.Errorf("%q: got %q, %v", c.input, got, err)
		}
	}
}

// How the bytes arrive must not matter, and a cut must only ever lose whole events from the end.
func FuzzSSEReader(f *testing.F) {
	f.Add([]byte("event: stdout\ndata: {\"chunk\":\"aGk=\"}\n\n: beat\n\nevent: exit\r\ndata: {}\r\n\r\n"), uint(40))
	f.Fuzz(func(t *testing.T, input []byte, cut uint) {
		whole, _ := parseAll(bytes.NewReader(input), 256)
		trickled, _ := parseAll(iotest.OneByteReader(bytes.NewReader(input)), 256)
		if !slices.Equal(whole, trickled) {
			t.Fatalf("whole %q, byte by byte %q", whole, trickled)
		}
		part, _ := parseAll(bytes.NewReader(input[:cut%uint(len(input)+1)]), 256)
		if len(part) > len(whole) || !slices.Equal(part, whole[:len(part)]) {
			t.Fatalf("whole %q, cut %q", whole, part)
		}
	})
}
