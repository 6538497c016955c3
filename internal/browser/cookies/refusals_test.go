package cookies

import (
	"strings"
	"testing"

	"cubby/internal/core"
)

func expectSkipped(t *testing.T, file File, starts ...string) {
	t.Helper()
	if len(file.Skipped) != len(starts) {
		t.Errorf("skipped %v, want %q", file.Skipped, starts)
		return
	}
	for i, skipped := range file.Skipped {
		if got := skipped.String(); !strings.HasPrefix(got, starts[i]) || strings.Contains(got, secret) {
			t.Errorf("skipped %q, want %q and no value", got, starts[i])
		}
	}
}

func TestABadCookieIsNamedAndTheOthersLoad(t *testing.T) {
	const named = "a (news.example): "
	for fields, want := range map[string]string{
		`"expires":1798761600`:               named + "it has expired",
		`"expires":1700000000000`:            named + "it has expired",
		`"expires":"01/02/2030"`:             named + "its expiry could have the day or the month first",
		`"expires":"NaN"`:                    named + "its expiry is not",
		`"expires":"VALUE"`:                  named + "its expiry is not",
		`"secure":"VALUE"`:                   named + "its secure is neither",
		`"sameSite":"VALUE"`:                 named + "its sameSite is not",
		`"value":"VALUE;x"`:                  named + "its value has a control",
		`"value":"VALUE\n"`:                  named + "its value has a control",
		`"value":["VALUE"]`:                  named + "its value is a list",
		"\"value\":\"VALUE\xe9\"":            named + "it is not UTF-8",
		`"path":"VALUE"`:                     named + "its path does not start",
		`"partitionKey":"VALUE"`:             named + "its partitionKey is not",
		`"partitionKeyOpaque":true`:          named + "its partition was",
		`"name":"a=VALUE"`:                   "news.example: cookie 1: its name has",
		`"name":"","value":"a=VALUE"`:        "news.example: cookie 1: it has no name, and",
		`"name":"","value":""`:               "news.example: cookie 1: it has neither",
		`"name":null`:                        "cookie 1: it has no name field",
		`"domain":"a VALUE"`:                 "a: its domain is not",
		`"domain":"127.1"`:                   "a: its domain is not",
		`"url":"ftp://b.example"`:            "a: it names no domain",
		`"domain":".co.uk"`:                  "a (.co.uk): its domain is a public suffix",
		`"domain":".github.io"`:              "a (.github.io): its domain is a public suffix",
		`"name":"__secure-a","secure":false`: "__secure-a (news.example): a __Secure- cookie must",
		`"name":"__Host-a","path":"/x"`:      "__Host-a (news.example): a __Host- cookie must",
		`"name":"__Host-a","secure":false`:   "__Host-a (news.example): a __Host- cookie must",
		`"name":"__Http-a"`:                  "__Http-a (news.example): an __Http-",
		`"name":"__Host-a","domain":".b.example","secure":true`: "__Host-a (.b.example): a __Host- cookie must",
		`"partitionKey":"https://t.example","secure":false`:     named + "a partitioned cookie must",
		`"value":"` + strings.Repeat("x", 4096) + `"`:           named + "its name and value are over 4096",
		`"path":"/` + strings.Repeat("é", 200) + `"`:            named + "its path is over 1024",
	} {
		good := `{"name":"__Host-b","value":"` + strings.Repeat("x", 4088) + `"}`
		file := mustParse(t, strings.ReplaceAll(`[{"name":"a","value":"VALUE",`+fields+`},`+good+`]`, "VALUE", secret))
		expectSkipped(t, file, want)
		if len(file.State.Cookies) != 1 || file.State.Cookies[0].Name != "__Host-b" {
			t.Errorf("%.80s: loaded %.200s", fields, brief(file.State.Cookies))
		}
	}
}

func TestAMalformedLineIsNamedByItsNumber(t *testing.T) {
	const good = "b.example\tFALSE\t/\tFALSE\t0\tgood\t1\r\n\r\n"
	for content, want := range map[string]string{
		good + "VALUE": "line 3: it does not have the columns",
		good + "b.example\tFALSE\tFALSE\t0\ta\tVALUE":        "b.example: line 3: its expiry is not",
		good + "VALUE\tFALSE\t/\tFALSE\ta":                   "line 3: it does not have the columns",
		good + "b.example\tFALSE\t/\tFALSE\t5\tVALUE":        "b.example: line 3: it has expired",
		good + "b.example\tFALSE\t/\tFALSE\ta\tVALUE":        "b.example: line 3: its expiry is not",
		good + "b.example\tFALSE\t/\tFALSE\ta\tVALUE\t":      "b.example: line 3: its expiry is not",
		good + "b.example FALSE / FALSE a VALUE more":        "b.example: line 3: its expiry is not",
		good + "b.example FALSE / FALSE 5 a VALUE":           "a (b.example): it has expired",
		"Cookie: good=1; VALUE":                              "line 1, cookie 2: it is not name=value",
		"Cookie: good=1\nVALUE":                              "line 2: it is not a header",
		"Set-Cookie: good=1\nSet-Cookie: a=VALUE; Max-Age=0": "a (news.example): it has expired",
		`[{"name":"good","value":"1"},"a=VALUE"]`:            "cookie 2: it is not an object",
	} {
		file := mustParse(t, strings.ReplaceAll(content, "VALUE", secret))
		expectSkipped(t, file, want)
		if len(file.State.Cookies) != 1 {
			t.Errorf("%q: loaded %s", content, brief(file.State.Cookies))
		}
	}
}

func expectErrors(t *testing.T, code core.Code, cases map[string]string) {
	t.Helper()
	for content, want := range cases {
		_, err := Parse([]byte(content), "", now)
		if core.CodeOf(err) != code || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%.80q: got %v, want %s with %q", content, err, code, want)
		}
	}
}

func TestAFileThatGivesNothingSaysWhy(t *testing.T) {
	expectErrors(t, core.CodeInvalid, map[string]string{
		"\ufeff \r\n":                    "is empty",
		"SQLite format 3\x00":            "is not text",
		"[\x00]\x00":                     "save them as UTF-8",
		secret:                           "known format",
		`<a href="` + secret + `">`:      "is HTML",
		`{"sid":"` + secret + `"}`:       "known format",
		"[\n{\"value\":" + secret + "}]": "not valid JSON at line 2",
		`{"cookies":"` + secret + `"}`:   `"cookies" is not a list`,
		"// mine\n[]":                    "not valid JSON at line 1",
		`{"origins":1}`:                  `"origins" is not a list`,
		`{"cookies":[],"origins":[]}`:    "holds no cookies",
		"# Netscape HTTP Cookie File\n":  "holds no cookies",
		"Cookie: a=" + secret:            "give the site's URL",
		`{"name":"a","value":"1"}`:       "a: it names no domain, so give the site's URL",
		strings.Repeat("b.example 0 / 0 5 a "+secret+"\n", 5): "a (b.example): it has expired; and 2 more",
	})
}

func TestLimits(t *testing.T) {
	const line, origin, item = "b.example 0 / 0 0 a 1\n", `{"origin":"https://b.example","localStorage":[`, `{"name":"k","value":"v"}`
	origins := func(n int) string { return `{"origins":[` + strings.Repeat(origin+"]},", n-1) + origin + item + "]}]}" }
	mustParse(t, strings.Repeat(line, maxCookies))
	mustParse(t, origins(maxOrigins))
	expectErrors(t, core.CodeTooLarge, map[string]string{
		strings.Repeat(" ", MaxBytes+1):                                      "file is over 16 MiB",
		strings.Repeat(line, maxCookies+1):                                   "more than 5000 cookies",
		"[" + strings.Repeat("0,", maxCookies) + "0]":                        "more than 5000 cookies",
		origins(maxOrigins + 1):                                              "more than 200 origins",
		`{"origins":[` + origin + strings.Repeat("0,", maxEntries) + "0]}]}": "more than 100000 entries",
		`{"origins":[` + origin + `{"name":"k","value":"` + strings.Repeat("<", MaxBytes/6) + `"}]}]}`: "over 16 MiB as JSON",
	})
}
