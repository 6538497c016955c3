package rules

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
)

const (
	asForm  = "Content-Type: application/x-www-form-urlencoded"
	asJSON  = "Content-Type: application/json"
	asParts = "Content-Type: multipart/form-data; boundary=B"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sent is a request. Its line is a method and a target, which may start with an origin other than https://shop.example.
type sent struct {
	line    string
	headers []string
	body    string
}

func req(line, body string, headers ...string) sent { return sent{line, headers, body} }

func (s sent) decode() *decode.Request {
	method, target, _ := strings.Cut(s.line, " ")
	address := &url.URL{Scheme: "https", Host: "shop.example"}
	if scheme, rest, found := strings.Cut(target, "://"); found && (scheme == "http" || scheme == "https") {
		host, path, _ := strings.Cut(rest, "/")
		address, target = &url.URL{Scheme: scheme, Host: host}, "/"+path
	}
	out := &http.Request{Method: method, URL: address, Host: address.Host, Header: http.Header{}}
	address.Host = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme]))
	address.Opaque, address.RawQuery, _ = strings.Cut(target, "?")
	for _, header := range s.headers {
		name, value, _ := strings.Cut(header, ": ")
		if name == "Host" {
			out.Host = value
		} else {
			out.Header.Add(name, value)
		}
	}
	return decode.HTTP(out, []byte(s.body))
}

// parts returns a multipart body. Each part is what follows "name=" in its disposition, and its value.
func parts(namesAndValues ...string) string {
	var body strings.Builder
	for i := 0; i < len(namesAndValues); i += 2 {
		body.WriteString("--B\r\nContent-Disposition: form-data; name=" + namesAndValues[i] + "\r\n\r\n" + namesAndValues[i+1] + "\r\n")
	}
	return body.String() + "--B--\r\n"
}

func list(texts ...string) []core.WriteRule {
	parsed := make([]core.WriteRule, len(texts))
	for i, text := range texts {
		parsed[i] = must(core.ParseWriteRule(text))
	}
	return parsed
}

func setOf(writes core.Writes) *Set { return must(Parse(writes, core.SandboxWrites{})) }

func allowing(texts ...string) *Set {
	return setOf(core.Writes{Default: core.DenyWrite, Allow: list(texts...)})
}

func denying(texts ...string) *Set {
	return setOf(core.Writes{Default: core.AllowWrite, Deny: list(texts...)})
}

func expect(t *testing.T, set *Set, want core.WriteAction, requests ...sent) {
	t.Helper()
	for _, request := range requests {
		if got := set.Match(request.decode()).Verdict(nil); got.Action != want {
			t.Errorf("%.300q: got %s (%s), want %s", request, got.Action, got.Reason, want)
		}
	}
}
