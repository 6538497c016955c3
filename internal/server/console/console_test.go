package console

import (
	"crypto/x509"
	"io/fs"
	"net/http/httptest"
	"path"
	"regexp"
	"testing"
)

func TestNoPageParsesHTMLOrNamesAnotherHost(t *testing.T) {
	forbidden := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|\beval\(|srcdoc|createObjectURL|(?:from|import|url\(|src=|href=) ?["']?(?:https?:)?//`)
	read := 0
	if err := fs.WalkDir(assets, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := assets.ReadFile(name)
		read++
		if forbidden.Match(content) || contentTypes[path.Ext(name)] == "" {
			t.Errorf("%s has %q, or no type", name, forbidden.Find(content))
		}
		return err
	}); err != nil || read == 0 {
		t.Fatal(err, read)
	}
}

func TestWhoMaySignIn(t *testing.T) {
	names := Names{Hosts: []string{"cubby.example"}, Certificate: &x509.Certificate{DNSNames: []string{"*.own.example"}}}
	for _, c := range []struct {
		host, origin, site string
		want               bool
	}{
		{"127.0.0.1:7411", "http://127.0.0.1:7411", "same-origin", true},
		{"[::1]:7411", "http://[::1]:7411", "", true},
		{"localhost:7411", "http://localhost:7411", "", true},
		{"192.168.1.5:7411", "http://192.168.1.5:7411", "", true},
		{"a.own.example", "https://a.own.example", "same-origin", true},
		{"127.0.0.1:7411", "https://cubby.example", "same-origin", true},
		{"127.0.0.1:7411", "https://cubby.example:8443", "same-site", false},
		{"127.0.0.1:7411", "http://127.0.0.1:8000", "", false},
		{"127.0.0.1:7411", "https://unnamed.example", "same-origin", false},
		{"127.0.0.1:7411", "null", "", false},
		{"127.0.0.1:7411", "", "", false},
		{"rebound.example:7411", "http://rebound.example:7411", "same-origin", false},
		{"localhost.evil.example", "http://localhost.evil.example", "same-origin", false},
		{"127.0.0.1.evil.example", "http://127.0.0.1.evil.example", "same-origin", false},
	} {
		r := httptest.NewRequest("POST", "/console/session", nil)
		r.Host, r.Header["Origin"], r.Header["Sec-Fetch-Site"], r.Header["X-Forwarded-Host"] = c.host, []string{c.origin}, []string{c.site}, []string{"localhost"}
		if _, err := names.OriginOf(r); (err == nil) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
