package jar

import (
	"context"
	"net/http"
	"slices"
	"testing"
)

const shop, plainShop = "https://shop.example/", "http://shop.example/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newJar(lines ...string) *Jar {
	j := New(Contents{Sites: []string{"shop.example"}}, nil)
	answer(begin(j, "GET", shop), lines...)
	return j
}

// requestTo takes headers as names and values in turn.
func requestTo(method, url string, headers ...string) *http.Request {
	r := must(http.NewRequest(method, url, nil))
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Add(pair[0], pair[1])
	}
	return r
}

func begin(j *Jar, method, url string, headers ...string) *Visit {
	return must(j.Begin(context.Background(), requestTo(method, url, headers...), false))
}

// answer ends a visit with Set-Cookie lines, and returns those that the guest gets.
func answer(v *Visit, lines ...string) []string {
	defer v.End()
	header := http.Header{"Set-Cookie": lines}
	if err := v.StoreCookies(header); err != nil {
		panic(err)
	}
	return header["Set-Cookie"]
}

func cookiesFor(j *Jar, method, url string, headers ...string) string {
	v, header := begin(j, method, url, headers...), requestTo(method, url, headers...).Header
	defer v.End()
	StripMarkers(header)
	v.AddTo(header)
	return header.Get("Cookie")
}

func expectCookies(t *testing.T, j *Jar, want, method, url string, headers ...string) {
	t.Helper()
	if got := cookiesFor(j, method, url, headers...); got != want {
		t.Errorf("%s %s %q: got %q, want %q", method, url, headers, got, want)
	}
}

func fetched(site, mode, dest string, more ...string) []string {
	return append([]string{"Sec-Fetch-Site", site, "Sec-Fetch-Mode", mode, "Sec-Fetch-Dest", dest}, more...)
}
