package cookies

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cubby/internal/core"
)

func TestColumnsOfBrowsersAndOtherTools(t *testing.T) {
	cases := map[string]string{
		`{"url":"https://bank.test","cookies":[{"name":"s","value":"v"}]}`: "s=v bank.test/ Lax secure",
		`{"Host raw":"https://.bank.test/","Name raw":"s","Content raw":"v","Path raw":"/x","Expires":"01-02-2031 00:00:00",` +
			`"Expires raw":"1932163200","Send for raw":"true","HTTP only raw":"true","SameSite raw":"no_restriction",` +
			`"This domain only raw":"false"}`: "s=v .bank.test/x None secure httponly 1932163200",
	}
	for fields, want := range map[string]string{
		`"host_key":".bank.test"`: ".bank.test/ Lax",
		`"host_key":"bank.test","expires_utc":13576636800000000,"has_expires":1,"is_secure":1,"is_httponly":1,` +
			`"samesite":2,"encrypted_value":"","top_frame_site_key":""`: "bank.test/ Strict secure httponly 1932163200",
		`"host_key":"bank.test","expires_utc":13000000000000000,"has_expires":0,"samesite":-1`:                                "bank.test/ Lax",
		`"host_key":"bank.test","is_secure":1,"samesite":0,"top_frame_site_key":"https://t.test","has_cross_site_ancestor":1`: "bank.test/ None secure in https://t.test true",
		`"host":".bank.test","expiry":1932163200000,"isSecure":1,"isHttpOnly":1,"sameSite":256,"originAttributes":""`:         ".bank.test/ Lax secure httponly 1932163200",
		`"host":"bank.test","isSecure":1,"originAttributes":"^partitionKey=%28https%2Ct.test%29"`:                             "bank.test/ Lax secure in https://t.test true",
		`"domain":"","host":"bank.test"`:                            "bank.test/ Lax",
		`"Domain":"bank.test","domain":null`:                        "bank.test/ Lax",
		`"domain":"bank.test","expires":"1969-12-31T23:59:59.000Z"`: "bank.test/ Lax",
		`"size":2,"priority":"High","rank":7,"note":""`:             "news.example/ Lax secure",
	} {
		cases[`[{"name":"s","value":"v",`+fields+`}]`] = "s=v " + want
	}
	expectCookies(t, FormatJSON, cases)
}

func TestHeadersKeepTheirOwnHost(t *testing.T) {
	expectCookies(t, FormatHeader, map[string]string{
		"GET / HTTP/1.1\nCookie: s=v\nHost: bank.test:8443":                                                    "s=v bank.test/ Lax secure",
		"GET http://bank.test/50%-off HTTP/1.1\nCookie: s=v":                                                   "s=v bank.test/ Lax",
		"Request Headers\n:authority: bank.test\ncookie: s=v":                                                  "s=v bank.test/ Lax secure",
		"Request URL: https://bank.test/a\nSec-Fetch-Site: none\nCookie: s=v":                                  "s=v bank.test/ Lax secure",
		":authority\nbank.test\ncache-control\nmax-age=0\ncookie\ns=v\npriority\nu=0, i\nsec-fetch-site\nnone": "s=v bank.test/ Lax secure",
	})
	expectCookies(t, FormatSetCookie, map[string]string{
		"Host: bank.test\nSet-Cookie: s=v":                                              "s=v bank.test/ Lax",
		"s=v; Version=1; Domain=bank.test; Domain=":                                     "s=v .bank.test/ Lax",
		"Set-Cookie: a=1; Expires=Tue, 25 Mar 2031 00:00:00 GMT, s=v; Domain=bank.test": "a=1 news.example/ Lax 1932163200 | s=v .bank.test/ Lax",
	})
}

// Whatever a file calls the field, and in whichever format, the cookie is the bank's or is left out.
func TestACookieNeverMovesToTheDefaultSite(t *testing.T) {
	forms := []string{
		`[{"name":"s","value":"v","KEY":"SITE"}]`,
		`[{"name":"s","value":"v","domain":"","KEY":{"is":["SITE"]}}]`,
		`{"KEY":"SITE","cookies":[{"name":"s","value":"v"}]}`,
		`{"KEY":["SITE"],"cookies":[{"name":"s","value":"v"}]}`,
		"name,value,path,KEY\ns,v,/,SITE",
		"KEY\tname\tvalue\tdomain\nSITE\ts\tv\t",
		"Set-Cookie: s=v; KEY=SITE",
		"s=v; Domain=SITE; KEY=1",
		"curl --KEY x SITE -b s=v",
		"Cookie: s=v\nHost: SITE",
		`{"log":{"entries":[{"request":{"url":"SITE","cookies":[{"name":"s","value":"v"}]}}]}}`,
	}
	keys := rapid.OneOf(
		rapid.SampledFrom([]string{"domain", "host", "Host raw", "baseDomain", "site", "origin", "url", "d"}),
		rapid.StringMatching(`x[a-zA-Z_]{0,8}`))
	sites := rapid.SampledFrom([]string{"bank.test", ".bank.test", "https://bank.test/", "https://.bank.test/"})
	rapid.Check(t, func(t *rapid.T) {
		fill := strings.NewReplacer("KEY", keys.Draw(t, "key"), "SITE", sites.Draw(t, "site"))
		for _, form := range forms {
			file, _ := Parse([]byte(fill.Replace(form)), siteURL, now) // a refusal moves nothing
			for _, cookie := range file.State.Cookies {
				if !strings.HasSuffix(cookie.Domain, "bank.test") {
					t.Fatalf("%q gave %s", fill.Replace(form), brief(file.State.Cookies))
				}
			}
		}
	})
}

func TestASetCookieWithAPastDateDeletes(t *testing.T) {
	for _, attribute := range []string{
		"Expires=Thu, 01 Jan 1970 00:00:00 GMT", "Expires=Wed, 31 Dec 1969 23:59:59 GMT",
		"Expires=Mon, 01 Jan 1601 00:00:00 GMT", "Expires=Mon, 01 Jan 0001 00:00:00 GMT", "Max-Age=-1",
	} {
		file := mustParse(t, "Set-Cookie: a=1\nSet-Cookie: b=2\nSet-Cookie: a=deleted; "+attribute)
		expectSkipped(t, file, "a (news.example): it has expired")
		if got := brief(file.State.Cookies); got != "b=2 news.example/ Lax" {
			t.Errorf("%s: got %s", attribute, got)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	const unknown = "not a cookie file of a known format"
	for content, want := range map[string]string{
		"(lp0\n(dp1\nVvalue\np2\nVVALUE==\np3\nsa.":                   "Python pickle",
		"ccopy_reg\n_reconstructor\np0\nVa=VALUE\n":                   "Python pickle",
		"\x80\x04\x95\x10\x00a=VALUE":                                 "Python pickle",
		"SQLite format 3\x00\na=VALUE":                                "SQLite",
		"<!doctype html>\n<script>\na=VALUE;\n</script>":              "HTML",
		"U2FsdGVkX1VALUE==":                                           "encrypted",
		`{"url":"https://tool.example","version":2,"data":"VALUE=="}`: "encrypted",
		"headers:\n  Cookie: a=VALUE\n":                               "YAML",
		"token: VALUE==\nuser: me":                                    unknown,
		"VALUE==":                                                     unknown,
		"VALUE\nVALUE=\n":                                             unknown,
		"API_KEY=VALUE\n":                                             unknown,
		"# settings\nuser=me\npassword=VALUE\n":                       unknown,
		"export TOKEN=VALUE":                                          unknown,
		"token = 'VALUE'":                                             unknown,
		"import os\ntoken='VALUE'\n":                                  unknown,
		"x=1; print(VALUE)":                                           unknown,
		"const h = {\ncookie: 'a=VALUE',\n}":                          unknown,
		"level=info token=VALUE":                                      unknown,
		"https://news.example/?token=VALUE":                           unknown,
		"name,value\ntoken,VALUE=":                                    "no column for the cookies' domain",
		"Host: a.test\nCookie: a=VALUE\nHost: b.test\nCookie: b=1":    "paste one request",
		`[{"host_key":"b.test","name":"a","value":"","encrypted_value":"VALUE"}]`: "a (b.test): its value is encrypted",
		`[{"name":"a","value":"VALUE","baseDomain":"b.test"}]`:                    `the field "basedomain" may name its site`,
	} {
		expectRefusal(t, strings.ReplaceAll(content, "VALUE", secret), want)
	}
	for _, pasted := range []string{"sid=k9==", "JSESSIONID=1", "# mine\nA=1; B=2"} {
		mustParse(t, pasted)
	}
}

// expectRefusal gives a default URL, so that the lack of one is not the cause.
func expectRefusal(t *testing.T, content, want string) {
	t.Helper()
	file, err := Parse([]byte(content), siteURL, now)
	message := fmt.Sprint(err)
	if core.CodeOf(err) != core.CodeInvalid || !strings.Contains(message, want) || strings.Contains(message, secret) {
		t.Errorf("%.100q: got %s, %v; want an error with %q", content, brief(file.State.Cookies), err, want)
	}
}
