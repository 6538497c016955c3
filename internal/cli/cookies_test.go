package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"cubby/internal/browser/cookies"
	"cubby/internal/guest/proto/webstate"
)

func TestCookiesConvert(t *testing.T) {
	h := newCLIHarness(t)
	h.write("jar.txt", "news.example\tFALSE\t/\tTRUE\t0\ttoken\tfresh\nnews.example\tFALSE\t/\tTRUE\t5\told\thunter2\n")
	fromFile, stderr := h.cubby(0, "cookies", "convert", "jar.txt")
	if want := "cubby: skipped old (news.example): it has expired\n"; stderr != want {
		t.Errorf("stderr is %q, want %q", stderr, want)
	}
	var state webstate.State
	h.Must(json.Unmarshal([]byte(fromFile), &state))
	want := webstate.Cookie{Name: "token", Value: "fresh", Domain: "news.example", Path: "/", Expires: -1, Secure: true, SameSite: "Lax"}
	if len(state.Cookies) != 1 || state.Cookies[0] != want || state.Origins == nil {
		t.Errorf("printed %s", fromFile)
	}

	h.stdin = "Cookie: token=fresh\n"
	h.expectOutput(0, "cookies convert - --url https://news.example", fromFile)
	h.expect(h.expectOutput(1, "cookies convert -", ""), "give the site's URL")
	h.expect(h.expectOutput(1, "cookies convert missing.txt", ""), "no such file")
	h.stdin = strings.Repeat(" ", cookies.MaxBytes+2)
	h.expect(h.expectOutput(1, "cookies convert -", ""), "over 16 MiB")
}
