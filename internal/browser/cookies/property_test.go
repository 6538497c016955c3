package cookies

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
)

var anyCookie = rapid.Custom(func(t *rapid.T) webstate.Cookie {
	c := webstate.Cookie{
		Name:     rapid.StringMatching(`[A-Za-z][\w.-]{0,8}`).Draw(t, "name"),
		Value:    strings.TrimSpace(rapid.StringMatching(`[ -:<-~é世😀]{0,20}`).Draw(t, "value")),
		Domain:   rapid.StringMatching(`\.?([a-z]{1,5}\.){1,2}example`).Draw(t, "domain"),
		Path:     rapid.StringMatching(`/[a-z/]{0,6}`).Draw(t, "path"),
		Expires:  float64(rapid.OneOf(rapid.Just[int64](webstate.Session), rapid.Int64Range(future, 2*future)).Draw(t, "expires")),
		HTTPOnly: rapid.Bool().Draw(t, "httpOnly"), Secure: rapid.Bool().Draw(t, "secure"),
		SameSite: rapid.SampledFrom([]string{webstate.Lax, webstate.Strict, webstate.None}).Draw(t, "sameSite"),
	}
	c.Secure = c.Secure || c.SameSite == webstate.None
	return c
})

func spellExpiry(t *rapid.T, expires float64) string {
	if expires == webstate.Session {
		return rapid.SampledFrom([]string{"0", "-1"}).Draw(t, "session")
	}
	at := time.Unix(int64(expires), 0).UTC()
	return rapid.SampledFrom([]string{fmt.Sprint(at.Unix()), fmt.Sprint(at.UnixMilli()), at.Format(time.RFC3339)}).Draw(t, "expiry")
}

// writers each return a cookie's entry, and change the cookie to what their format can say of it.
var writers = map[string]func(*rapid.T, *webstate.Cookie) string{
	FormatStorageState: func(_ *rapid.T, c *webstate.Cookie) string { return asJSON(c) },
	FormatJSON: func(t *rapid.T, c *webstate.Cookie) string {
		host, dotted := strings.CutPrefix(c.Domain, ".")
		return asJSON(map[string]any{
			"Name": c.Name, "Value": c.Value, "domain": strings.ToUpper(host), "hostOnly": !dotted, "path": c.Path,
			"expirationDate": spellExpiry(t, c.Expires), "http_only": c.HTTPOnly, "secure": fmt.Sprint(c.Secure),
			"sameSite": strings.Replace(strings.ToLower(c.SameSite), "none", "no_restriction", 1),
		})
	},
	FormatNetscape: func(t *rapid.T, c *webstate.Cookie) string {
		c.SameSite = webstate.Lax
		mark := map[bool]string{true: httpOnlyMark}[c.HTTPOnly]
		columns := []string{mark + c.Domain, fmt.Sprint(c.Domain[0] == '.'), c.Path, fmt.Sprint(c.Secure), spellExpiry(t, c.Expires), c.Name, c.Value}
		return strings.Join(columns, rapid.SampledFrom([]string{"\t", " ", "    "}).Draw(t, "separator"))
	},
	FormatHeader: func(_ *rapid.T, c *webstate.Cookie) string {
		*c = webstate.Cookie{Name: c.Name, Value: c.Value, Domain: "news.example", Path: "/", Expires: webstate.Session, Secure: true, SameSite: webstate.Lax}
		return c.Name + "=" + c.Value
	},
}

func TestEveryFormatAndEncodingReadsBack(t *testing.T) {
	// What comes before, between and after the entries.
	frames := map[string][3]string{
		FormatStorageState: {`{"origins":[],"cookies":[`, ",\n", "]}"}, FormatJSON: {"[\n", ",\n", "]\n"},
		FormatNetscape: {"", "\n", "\n"}, FormatHeader: {"Cookie: ", "; ", "\n"},
	}
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	for format, frame := range frames {
		t.Run(format, rapid.MakeCheck(func(t *rapid.T) {
			cookies := rapid.SliceOfNDistinct(anyCookie, 1, 5, func(c webstate.Cookie) string { return c.Name }).Draw(t, "cookies")
			var entries []string
			for i := range cookies {
				entries = append(entries, writers[format](t, &cookies[i]))
			}
			lineEnd := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end")
			text := strings.ReplaceAll(frame[0]+strings.Join(entries, frame[1])+frame[2], "\n", lineEnd)
			content, err := rapid.SampledFrom(encodings).Draw(t, "encoding").NewEncoder().Bytes([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			file, err := Parse(content, siteURL, now)
			if err != nil || file.Format != format || file.Skipped != nil || brief(file.State.Cookies) != brief(cookies) {
				t.Fatalf("%q gave %+v, %v", text, file, err)
			}
		}))
	}
}

// FuzzParse checks that whatever loads is already clean: read again, it is the same and nothing is skipped.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"cookies":[{"name":"a","value":"1","domain":".b.example","secure":true,"partitionKey":"https://t.example"}],"origins":[` +
			`{"origin":"http://[::1]:81","localStorage":[{"name":"k","value":"v"}],"indexedDB":[{"name":"d","version":1,"stores":[]}]}]}`,
		`[{"name":"a","value":1,"url":"https://é.example","expiry":"25/03/2031"}]`,
		"#HttpOnly_.b.example\tTRUE\t/\tTRUE\t1932163200000\ta\t1\r\nb.example FALSE / FALSE 0 b",
		"'Cookie: a=1; b'", "Set-Cookie: a=1; Domain=b.example; Max-Age=5", "\xff\xfea\x00=\x001\x00",
		"s\tv\tb.example\t/\t2.0 hrs\t2\t✓\t✓\tNone\thttps://t.example\t✓", "host_key,name,value\n.b.example,a,1",
		":authority\nb.example\ncookie\na=1", har(harEntry(0, "https://b.example/x", "Cookie: a=1", "Set-Cookie: a=2")),
	} {
		f.Add([]byte(seed))
	}
	for _, seed := range copiedRequests {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := Parse(content, siteURL, now)
		if err != nil {
			if code := core.CodeOf(err); code != core.CodeInvalid && code != core.CodeTooLarge {
				t.Fatalf("%s: %v", code, err)
			}
			return
		}
		written := asJSON(file.State)
		if again := mustParse(t, written); again.Skipped != nil || asJSON(again.State) != written {
			t.Fatalf("%s read again is %+v", written, again)
		}
	})
}
