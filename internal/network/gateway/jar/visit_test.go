package jar

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
)

// FuzzRequest requires that a cookie stays within its host and path, comes first, and has no rival from the guest.
func FuzzRequest(f *testing.F) {
	f.Add("/app/a?b", "https://shop.example", `a="; sid =theirs;;b`)
	f.Add("/app/%2e%2E/admin", "", "sid")
	f.Add("/app/a", "https://[::1]:1", "sid=1")
	f.Add(".other.example/app", "null", "")
	f.Fuzz(func(t *testing.T, rest, origin, theirs string) {
		address := "https://shop.example" + rest
		u, err := url.Parse(address)
		if _, refused := http.NewRequest("GET", address, nil); err != nil || refused != nil {
			return
		}
		sent := cookiesFor(newJar("sid=sealed; HttpOnly; Path=/app"), "GET", address, "Origin", origin, "Cookie", theirs)
		if sent == theirs || (strings.Contains(theirs, markerPrefix) && !strings.Contains(sent, "sid=sealed")) {
			return
		}
		resolved := path.Clean(strings.NewReplacer("%2e", ".", "%2E", ".").Replace(u.EscapedPath()))
		if plainHost(u.Hostname()) != "shop.example" || !strings.HasPrefix(resolved+"/", "/app/") {
			t.Errorf("%s got the cookie", u)
		}
		if !strings.HasPrefix(sent+";", "sid=sealed;") || strings.Contains(sent, "; sid=") {
			t.Errorf("the site would get %q", sent)
		}
	})
}
