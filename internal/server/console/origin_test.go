package console

import (
	"net/http"
	"net/netip"
	"regexp"
	"testing"
)

// FuzzOriginOf requires that only an origin with one of the server's names can sign in, and only that one can then write.
func FuzzOriginOf(f *testing.F) {
	f.Add("https://cubby.example", "10.0.0.1:8080", "")
	f.Add("http://[::1]:80", "[::1]:80", "same-origin")
	f.Add("http://localhost@other.example", "localhost", "none")
	f.Add("http://localhost.other.example", "localhost.other.example", "same-origin")
	names, parts := Names{Hosts: []string{"cubby.example"}}, regexp.MustCompile(`^https?://(?:((?i)localhost|cubby\.example)|\[(.*)\]|([^/@]*?))(?::\d*)?$`)
	f.Fuzz(func(t *testing.T, origin, host, site string) {
		r := &http.Request{Method: http.MethodPost, Host: host, Header: http.Header{"Origin": {origin}, "Sec-Fetch-Site": {site}}}
		if names.Admit(r, "https://cubby.example") == nil && origin != "https://cubby.example" {
			t.Error("it may use another origin's session")
		}
		got, err := names.OriginOf(r)
		if err != nil {
			return
		}
		found := parts.FindStringSubmatch(origin)
		if got != origin || found == nil || site == "cross-site" || site == "same-site" {
			t.Fatalf("%q has signed in", got)
		}
		if _, err := netip.ParseAddr(found[2] + found[3]); err != nil && found[1] == "" {
			t.Errorf("%q has signed in", got)
		}
	})
}
