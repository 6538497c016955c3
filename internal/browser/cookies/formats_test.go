package cookies

import (
	"strings"
	"testing"
)

func expectCookies(t *testing.T, format string, cases map[string]string) {
	t.Helper()
	for content, want := range cases {
		file := mustParse(t, content)
		if got := brief(file.State.Cookies); got != want || file.Format != format || file.Skipped != nil {
			t.Errorf("%q:\n got %s as %s, skipping %v\nwant %s as %s", content, got, file.Format, file.Skipped, want, format)
		}
	}
}

func TestJSONShapes(t *testing.T) {
	const one, want = `{"name":"a","value":"1","domain":"b.example"}`, "a=1 b.example/ Lax"
	expectCookies(t, FormatJSON, map[string]string{
		"```json\r\n" + one + "\r\n```\r\n": want,
		one:                                 want, "\n [" + one + "]\n": want, `{"Cookies":[` + one + `]}`: want, `{"cookies":` + one + `}`: want,
		`[{"NAME":"a","Value":1,"Domain":"B.Example","http_only":"TRUE","Secure":1}]`: want + " secure httponly",
		`[{"name":"a","value":"0","domain":"B.example"},` + one + `]`:                 want,
		`[{"name":"a","value":"0","domain":".b.example"},` + one + `]`:                "a=0 .b.example/ Lax | " + want,
		`{"name":" a ","value":null}`:                                                 "a= news.example/ Lax secure",
		`{"name":"","value":"1"}`:                                                     "=1 news.example/ Lax secure",
	})
	expectCookies(t, FormatStorageState, map[string]string{`{"cookies":[` + one + `],"origins":[]}`: want})
}

func TestJSONFields(t *testing.T) {
	cases := map[string]string{}
	for fields, want := range map[string]string{
		`"url":"http://B.example:8080/x/y"`:                                 "b.example/ Lax",
		`"url":"https://b.example","path":"/x"`:                             "b.example/x Lax secure",
		`"domain":"b.example","hostOnly":false`:                             ".b.example/ Lax",
		`"domain":".b.example","hostOnly":"true"`:                           "b.example/ Lax",
		`"domain":".Bücher.example"`:                                        ".xn--bcher-kva.example/ Lax",
		`"domain":"faß.example"`:                                            "xn--fa-hia.example/ Lax",
		`"domain":".192.0.2.7"`:                                             "192.0.2.7/ Lax",
		`"domain":"2001:DB8:0::1"`:                                          "[2001:db8::1]/ Lax",
		`"domain":".localhost"`:                                             "localhost/ Lax",
		`"domain":"github.io"`:                                              "github.io/ Lax",
		`"domain":"my_app.example:8443"`:                                    "my_app.example/ Lax",
		`"sameSite":"no_restriction"`:                                       "news.example/ None secure",
		`"sameSite":"None","secure":false`:                                  "news.example/ Lax",
		`"sameSite":"STRICT"`:                                               "news.example/ Strict secure",
		`"sameSite":"unspecified","partitionKey":{}`:                        "news.example/ Lax secure",
		`"sameSite":null,"partitionKey":null`:                               "news.example/ Lax secure",
		`"expiry":"1932163200"`:                                             "news.example/ Lax secure 1932163200",
		`"expires":null,"expirationDate":1932163200.25`:                     "news.example/ Lax secure 1932163200.25",
		`"expirationDate":5,"session":true`:                                 "news.example/ Lax secure",
		`"partitionKey":"https://www.top.example:8443"`:                     "news.example/ Lax secure in https://top.example true",
		`"partitionKey":{"sourceOrigin":"https://news.example"}`:            "news.example/ Lax secure in https://news.example false",
		`"partitionKey":"http://t.example","_crHasCrossSiteAncestor":false`: "news.example/ Lax secure in http://t.example false",
		`"partitionKey":{"topLevelSite":"https://news.example","hasCrossSiteAncestor":true}`: "news.example/ Lax secure in https://news.example true",
	} {
		cases[`{"name":"a","value":"1",`+fields+`}`] = "a=1 " + want
	}
	expectCookies(t, FormatJSON, cases)
}

func TestNetscape(t *testing.T) {
	cases := map[string]string{}
	for line, want := range map[string]string{
		"#HttpOnly_b.example|FALSE|/x|TRUE|1932163200|a|1==":    "a=1== b.example/x Lax secure httponly 1932163200",
		"# a title\r\r#httponly_b.example|true|/|false|0|a|1\r": "a=1 .b.example/ Lax httponly",
		".b.example|FALSE|/|FALSE|0|a|two words ":               "a=two words b.example/ Lax",
		"b.example|FALSE|/|FALSE|0|a|":                          "a= b.example/ Lax",
		"b.example|FALSE|/|FALSE|0|a\r\n":                       "a= b.example/ Lax",
		"b.example|FALSE|/|FALSE|0|a   1":                       "a=1 b.example/ Lax",
		"b.example||FALSE|/|FALSE|0|a||1|":                      "a=1 b.example/ Lax",
	} {
		cases[strings.ReplaceAll(line, "|", "\t")], cases[strings.ReplaceAll(line, "|", "    ")] = want, want
	}
	cases["b.example\tFALSE\t\tFALSE\t\ta\t1"] = "a=1 b.example/ Lax"
	cases["b.example\tFALSE\t/\tFALSE\t25 Mar 2031\ta"] = "a= b.example/ Lax 1932163200"
	expectCookies(t, FormatNetscape, cases)
}

func TestHeaders(t *testing.T) {
	const pairs, want = `a={"k":"é"}; b=; c="q"`, `a={"k":"é"} news.example/ Lax secure | b= news.example/ Lax secure | c="q" news.example/ Lax secure`
	expectCookies(t, FormatHeader, map[string]string{
		pairs: want, "COOKIE:" + pairs + ";\r\n": want, `'Cookie: ` + pairs + `'`: want, `cookie: "` + pairs + `"`: want,
		"“" + pairs + "”": want, "cookie\n" + pairs: want, strings.ReplaceAll(pairs, "; ", ";\n"): want,
		"GET /?q=1 HTTP/1.1\nAccept: text/html;q=0.9\nCookie: " + pairs + "\nHost: news.example": want,
	})
	expectCookies(t, FormatSetCookie, map[string]string{
		"Set-Cookie: a=1\nset-cookie: b=2; Domain=b.example":                 "a=1 news.example/ Lax | b=2 .b.example/ Lax",
		"a=1; Path=/x; Secure; HttpOnly; SameSite=None":                      "a=1 news.example/x None secure httponly",
		"Set-Cookie: a=1; expires=Tue, 25-Mar-2031 00:00:00 GMT":             "a=1 news.example/ Lax 1932163200",
		"Set-Cookie: a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT": "a=1 news.example/ Lax 1798761660",
	})
	file, err := Parse([]byte("a=1"), "http://news.example:8080/x", now)
	if got := brief(file.State.Cookies); err != nil || got != "a=1 news.example/ Lax" {
		t.Errorf("over http: got %s, %v", got, err)
	}
}

func TestExpiry(t *testing.T) {
	for want, spellings := range map[float64][]string{
		future: {
			"1932163200", " 1932163200000 ", "1932163200000000", "13576636800000000", "1.9321632e9", "1,932,163,200", "1.932.163.200",
			"2031-03-25", "2031-03-25t00:00:00.000z", "2031-03-25T02:00:00+02:00", "2031-03-25 00:00:00", "2031/03/25",
			"Tue, 25 Mar 2031 00:00:00 GMT", "Tue, 25-Mar-31 00:00:00 GMT", "Tue Mar 25 00:00:00 2031", "March 25, 2031",
			"Tue Mar 25 2031 01:00:00 GMT+0100 (Central European Standard Time)", "25.03.2031", "3/25/2031, 12:00:00 AM",
		},
		-1:           {"", "0", "-1", "Session", "0001-01-01T00:00:00Z", "1601-01-01T00:00:00Z", "1969-12-31T23:59:59.000Z"},
		0:            {"Thu, 01 Jan 1970 00:00:00 GMT"},
		1893456000:   {"01/01/2030"},
		latestExpiry: {"253402300799", "253402300799000", "9223372036854775807", "Infinity"},
	} {
		for _, text := range spellings {
			if got, err := parseExpiry(text); err != nil || got != want {
				t.Errorf("%q: got %f, %v; want %f", text, got, err, want)
			}
		}
	}
}

func TestStorage(t *testing.T) {
	file := mustParse(t, `{"origins":[
		{"origin":"HTTPS://Bücher.example:443/","localStorage":[{"name":"k","value":"old"},{"name":"n","value":7},{"value":"`+secret+`"}]},
		{"origin":"https://empty.example","localStorage":[]},
		{"origin":"file:///`+secret+`","localStorage":[{"name":"k","value":"v"}]},
		{"origin":"http://[::FFFF:192.0.2.1]:08080","sessionStorage":[{"name":"","value":" "}],"localStorage":"`+secret+`",
		 "indexedDB":[{"name":"db","version":"2","stores":[ {"name": "s"} ]},{"name":"x","version":0,"stores":[]},{"name":"y","version":1}]},
		{"origin":"https://xn--bcher-kva.example","localStorage":[{"name":"k","value":"new"}]}]}`)
	const want = `{"cookies":[],"origins":[` +
		`{"origin":"https://xn--bcher-kva.example","localStorage":[{"name":"k","value":"new"},{"name":"n","value":"7"}]},` +
		`{"origin":"http://[::ffff:c000:201]:8080","localStorage":[],"sessionStorage":[{"name":"","value":" "}],` +
		`"indexedDB":[{"name":"db","version":2,"stores":[{"name":"s"}]}]}]}`
	if got := asJSON(file.State); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	expectSkipped(t, file,
		"localStorage (https://xn--bcher-kva.example): 1 of 3 entries, from entry 3", "origin 3: it is not one like",
		"localStorage (http://[::ffff:c000:201]:8080): it is not a list", "indexedDB (http://[::ffff:c000:201]:8080): 2 of 3 entries, from entry 2")
}
