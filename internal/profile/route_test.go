package profile

import (
	"strings"
	"testing"

	"cubby/internal/core"
)

func TestWhichHostsAreAProviders(t *testing.T) {
	for name, test := range map[string]struct {
		form, own, first, asked, page string
		want                          bool
	}{
		"the site itself":                {form: "https://a.example/login", asked: "https://a.example", page: "https://a.example/"},
		"where the password went":        {form: "https://a.example/", asked: "https://id.example", page: "https://id.example/next", want: true},
		"a third host of single sign-on": {form: "https://a.example/", asked: "https://id.example", page: "https://consent.example/", want: true},
		"the site's other host":          {form: "https://a.example/", asked: "https://id.example", page: "https://app.a.example/"},
		"where a plain form leads":       {form: "https://id.example/", asked: "https://id.example", page: "https://a.example/"},
		"another spelling of the site": {
			form: "https://a.example/login", first: "https://www.a.example/login", asked: "https://www.a.example", page: "https://www.a.example/",
		},
		"the owner's page": {form: "https://a.example/", own: "https://b.example/", asked: "https://b.example", page: "https://b.example/"},
	} {
		route := newLoginRoute(test.form, test.own)
		route.recordFirstPage(test.first)
		route.recordCredentialRequest([]string{test.asked})
		if route.isLoginHost(test.page) != test.want {
			t.Errorf("%s: want %t", name, test.want)
		}
	}
}

func TestWhoMayHaveThePassword(t *testing.T) {
	const site = "https://a.example"
	remembered := core.PasswordOrigin{Origin: "https://id.example", FormOrigin: site}
	for name, test := range map[string]struct{ origin, form, named, want string }{
		"the first host":               {origin: "https://id.example", form: site},
		"another":                      {origin: "https://evil.example", form: site, want: "evil.example asks for the password, which only id.example has had"},
		"another port":                 {origin: "https://id.example:8443", form: site, want: "--password-host id.example:8443"},
		"one that the owner has named": {origin: "https://new.example", form: site, named: "new.example"},
		"the old one after that":       {origin: "https://id.example", form: site, named: "new.example", want: "for new.example alone"},
		"the first, without HTTPS":     {origin: "http://id.example", form: site, named: "id.example", want: "without it"},
		"after a change of site":       {origin: "https://b.example", form: "https://b.example"},
	} {
		err := checkPasswordOrigin(remembered, core.PasswordOrigin{Origin: test.origin, FormOrigin: test.form}, test.named)
		if (err == nil) != (test.want == "") || (err != nil && !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
