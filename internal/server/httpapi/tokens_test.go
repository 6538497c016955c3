package httpapi

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
)

func TestATokenDependsOnAllThatItIsFor(t *testing.T) {
	signing, key, record := []byte("signing"), core.Key{ID: "key-a", CreatedAt: time.Unix(1, 0)}, core.Sandbox{ID: "sb-a"}
	seen := map[string]string{}
	for change, token := range map[string]string{
		"none":        mintToken(signing, key, record, scopeCDP),
		"server":      mintToken([]byte("other"), key, record, scopeCDP),
		"key":         mintToken(signing, core.Key{ID: "key-b", CreatedAt: key.CreatedAt}, record, scopeCDP),
		"key's time":  mintToken(signing, core.Key{ID: key.ID, CreatedAt: time.Unix(2, 0)}, record, scopeCDP),
		"sandbox":     mintToken(signing, key, core.Sandbox{ID: "sb-b"}, scopeCDP),
		"epoch":       mintToken(signing, key, core.Sandbox{ID: record.ID, TokenEpoch: 1}, scopeCDP),
		"a port":      mintToken(signing, key, record, scopeOfPort(80)),
		"second port": mintToken(signing, key, record, scopeOfPort(81)),
	} {
		_, signature, _ := strings.Cut(token, ".")
		if other, taken := seen[signature]; taken {
			t.Errorf("%q and %q have the same signature", change, other)
		}
		seen[signature] = change
	}
}

func TestURLsLeadBackThroughAProxyInFront(t *testing.T) {
	r := httptest.NewRequest("GET", "http://127.0.0.1:7411/", nil)
	r.Header.Set("X-Forwarded-Proto", "https, http")
	r.Header.Set("X-Forwarded-Host", "cubby.example, inner.example")
	if got := originOf(r); got != "https://cubby.example" {
		t.Errorf("the origin is %s", got)
	}
}

func TestOneSandboxCannotTakeAnothersLinks(t *testing.T) {
	l := links{open: map[*link]bool{}}
	var remove func()
	for range maxLinks {
		remove, _ = l.add(&link{place: "full"})
	}
	_, overLimit := l.add(&link{place: "full"})
	_, inOther := l.add(&link{place: "other"})
	remove()
	_, afterOneLeft := l.add(&link{place: "full"})
	if core.CodeOf(overLimit) != core.CodeGuestBusy || inOther != nil || afterOneLeft != nil {
		t.Error(overLimit, inOther, afterOneLeft)
	}
}

func FuzzParseProxied(f *testing.F) {
	for _, seed := range []string{"/proxy/sb-a/80/token", "/proxy/sb-a/80/token//a%2Fb/../c", "/proxy/sb-a/65536/token/", "/proxy/", "/%70roxy/a/1/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		p, ok := parseProxied(path)
		if ok && (p.root+p.rest != path || strings.Count(p.root, "/") != 4 || p.scope != scopeOfPort(p.port) || (p.rest != "" && p.rest[0] != '/')) {
			t.Errorf("%q became %+v", path, p)
		}
	})
}

func FuzzParseLiveToken(f *testing.F) {
	for _, seed := range []string{"v1798520400.key.mac", "c1798520400.key.mac", "vc1.a", "c+1.a", "c01.a", "c99999999999999999999.a", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// One spelling for each grant, so that what is signed is what is granted.
		if g, token, ok := parseLiveToken(text); ok && strings.TrimSuffix(text, ".") != strings.TrimSuffix(g.String()+"."+token, ".") {
			t.Errorf("%q is taken for %v", text, g)
		}
	})
}
