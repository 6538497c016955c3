package httpapi

import (
	"net/http/httptest"
	"strings"
	"testing"

	"cubby/internal/server/auth"
)

func TestURLsLeadBackThroughAProxyInFront(t *testing.T) {
	r := httptest.NewRequest("GET", "http://127.0.0.1:7411/", nil)
	r.Header.Set("X-Forwarded-Proto", "https, http")
	r.Header.Set("X-Forwarded-Host", "cubby.example, inner.example")
	if got := originOf(r); got != "https://cubby.example" {
		t.Errorf("the origin is %s", got)
	}
}

func FuzzParseProxied(f *testing.F) {
	for _, seed := range []string{"/proxy/sb-a/80/token", "/proxy/sb-a/80/token//a%2Fb/../c", "/proxy/sb-a/65536/token/", "/proxy/", "/%70roxy/a/1/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		p, ok := parseProxied(path)
		if ok && (p.root+p.rest != path || strings.Count(p.root, "/") != 4 || p.claim.Scope != auth.ScopeOfPort(p.port) || (p.rest != "" && p.rest[0] != '/')) {
			t.Errorf("%q became %+v", path, p)
		}
	})
}
