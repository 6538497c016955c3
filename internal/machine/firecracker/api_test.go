package firecracker

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
)

const badRequest = "HTTP/1.1 400 \r\nContent-Length: 33\r\n\r\n" + `{"fault_message":"no\u001b[2Jpe"}`

func TestReadReply(t *testing.T) {
	for reply, want := range map[string]string{
		"HTTP/1.1 204 \r\n\r\n":      "<nil>",
		badRequest:                   ": no [2Jpe",
		"HTTP/1.1 500 Oops\r\n\r\n{": ": 500 Oops",
		"":                           "read its reply: unexpected EOF",
		"HTTP/1.1 204 \r\n" + strings.Repeat("A: b\r\n", maxReplySize) + "\r\n": "read its reply",
	} {
		if got := fmt.Sprint(readReply(strings.NewReader(reply))); !strings.Contains(got, want) {
			t.Errorf("%.60q: got %q, want %q", reply, got, want)
		}
	}
}

func FuzzReadReply(f *testing.F) {
	f.Add(badRequest)
	f.Fuzz(func(t *testing.T, reply string) {
		err := readReply(strings.NewReader(reply))
		if text := fmt.Sprint(err); strings.ContainsFunc(text, unicode.IsControl) || len(text) > 16<<10 || (err == nil && !strings.Contains(reply, "204")) {
			t.Errorf("got %q", text)
		}
	})
}
