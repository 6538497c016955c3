package httpapi

import (
	"cmp"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
)

var toPort80 = proxied{port: 80, root: "/proxy/sb-a/80/token"}

func confined(t *testing.T, header http.Header) *http.Response {
	response := &http.Response{Header: header, Request: &http.Request{}}
	if err := toPort80.confine(response); err != nil {
		t.Fatal(err)
	}
	return response
}

func TestARedirectStaysUnderItsProxyURL(t *testing.T) {
	for location, want := range map[string]string{
		"/../../b": "/b", "/a/%2e%2E/.%2e/b%2Fc?d#e": "/b%2Fc?d#e", "http://u:p@localhost:80/a/": "/a/", "http://localhost:80?a": "/?a",
	} {
		if got := confined(t, http.Header{"Location": {location}}).Header.Get("Location"); got != toPort80.root+want {
			t.Errorf("%s became %s", location, got)
		}
	}
	if got := confined(t, http.Header{"Location": {"%2Fa"}}).Header.Get("Location"); got != "%2Fa" {
		t.Errorf("a relative one became %s", got)
	}
}

func FuzzGuestCookie(f *testing.F) {
	for _, seed := range []string{"a=b", `a="b c"; Path=/x; Domain=cubby.example; Secure`, "__Host-a=b; Path=x; path=", "a=b; Path=/\"; Partitioned", "=; ;"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		response := confined(t, http.Header{"Set-Cookie": {line}})
		for _, sent := range response.Header["Set-Cookie"] {
			c, err := http.ParseSetCookie(sent)
			if err != nil || !strings.HasPrefix(c.Name, guestCookie) || c.Domain != "" || !strings.HasPrefix(c.Path, toPort80.root+"/") {
				t.Fatalf("the caller got %q: %v", sent, err)
			}
			// It comes back under its own name, and alone.
			in := &http.Request{URL: &url.URL{}, Header: http.Header{"Cookie": {"console=secret"}}}
			in.AddCookie(c)
			out := in.Clone(t.Context())
			toPort80.rewrite(&httputil.ProxyRequest{In: in, Out: out})
			if back := out.Cookies(); len(back) != 1 || guestCookie+back[0].Name != c.Name || back[0].Value != c.Value {
				t.Errorf("%q came back as %q", sent, out.Header["Cookie"])
			}
		}
	})
}

// FuzzGuestRedirect requires that one to the guest's own server leads to the same place under the proxy URL.
func FuzzGuestRedirect(f *testing.F) {
	for _, seed := range []string{"/a%2Fb?c#d", "http://localhost:80", "//localhost:80//a", "https://shop.example/", "next", "/a/../b", "/../b", "/%2e./b", "http://u:p@localhost:80/a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, location string) {
		got := confined(t, http.Header{"Location": {location}}).Header.Get("Location")
		if got == location {
			return
		}
		// A browser takes an escaped dot for a dot.
		to, err := url.Parse(strings.NewReplacer("%2e", ".", "%2E", ".").Replace(got))
		if err != nil {
			t.Fatal(err)
		}
		asked, err := url.Parse(location)
		if err != nil || !strings.HasPrefix(got, toPort80.root+"/") || slices.Contains(strings.Split(to.EscapedPath(), "/"), "..") {
			t.Fatalf("%q became %q: %v", location, got, err)
		}
		if !strings.Contains(asked.Path, ".") && to.Path != toPort80.root+cmp.Or(asked.Path, "/") {
			t.Errorf("%q became %q", location, got)
		}
	})
}
