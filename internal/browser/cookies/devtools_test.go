package cookies

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// oddValue needs every kind of escape.
const oddValue = `{"a":"b\c"}&x|%41!'$` + "`^ y"

// copiedRequests are quoted as each browser quotes oddValue.
var copiedRequests = map[string]string{
	"Chrome, bash": `curl --url 'https://bank.test/50%?q=\[1\]' \` + "\n" + `  -H 'Referer: https://other.test/' \` + "\n" +
		`  -b $'s={"a":"b\\c"}&x|%41\u0021\'$` + "`" + `^ y' \` + "\n" + `  --data-raw '-b x=1'`,
	"Chrome, cmd": `curl --url ^"https://bank.test/^" ^` + "\r\n" +
		`  -b ^"s=^{^\^"a^\^":^\^"b^\^\c^\^"^}^&x^|^%^41^!'^$^` + "`" + `^^ y^"`,
	"Firefox, bash": `curl 'https://bank.test/' --compressed -H 'User-Agent: Mozilla/5.0 Firefox/138.0' ` +
		`-H $'Cookie: s={"a":"b\\c"}^&x^|%41\041\'$` + "`^ y'",
	"Firefox, cmd": `curl.exe ^"https://bank.test/^" -X POST -H ^"Cookie: s={\"a\":\"b\\c\"}&x^|^%^41^!'\$\` + "`" + `^^ y^"`,
	"Safari": `curl 'https://bank.test/' \` + "\n" + `-XGET \` + "\n" + `-H 'Host: bank.test' \` + "\n" +
		`-H $'Cookie: s={"a":"b\\c"}&x|%41\041\'$` + "`^ y'",
	"fetch": `fetch("https://bank.test/", {` + "\n" + `"headers": {"cookie": ` + asJSON("s="+oddValue) + `}, "body": null});`,
	"PowerShell": "$session = New-Object Microsoft.PowerShell.Commands.WebRequestSession\n" +
		"$session.Cookies.Add((New-Object System.Net.Cookie(\"s\", \"{`\"a`\":`\"b\\c`\"}&x|%41!'`$``^ $([char]121)\", \"/\", \"bank.test\")))\n" +
		`Invoke-WebRequest -UseBasicParsing -Uri "https://bank.test/" -WebSession $session`,
}

func TestCopiedRequests(t *testing.T) {
	for browser, text := range copiedRequests {
		t.Run(browser, func(t *testing.T) {
			expectCookies(t, FormatHeader, map[string]string{text: "s=" + oddValue + " bank.test/ Lax secure"})
		})
	}
	expectCookies(t, FormatHeader, map[string]string{
		"curl 'https://a.test' -b 's=1' ;\ncurl 'data:,x' ;\ncurl -sSe https://r.test b.test -bs=2": "s=1 a.test/ Lax secure | s=2 b.test/ Lax",
	})
	for content, want := range map[string]string{
		"curl https://a.test -H 'Authorization: VALUE' -b jar.txt": "has no cookies",
		"curl -b s=VALUE": "does not have one URL",
		"curl https://a.test https://b.test -b s=VALUE":        "does not have one URL",
		"curl https://a.test -b 's=VALUE":                      "not closed",
		`curl https://a.test -b "s=$VALUE"`:                    "shell variable",
		`curl https://a.test -b "s=$(VALUE)"`:                  "other shell syntax",
		"curl https://a.test\n-b s=VALUE":                      "a line lacks",
		"curl " + strings.Repeat("$(", maxCommandBytes/2):      "over 64 KiB",
		`fetch("https://a.test", {"credentials": "include"});`: "Copy as fetch (Node.js)",
		`Invoke-WebRequest -Uri "https://a.test"`:              "adds no cookies",
	} {
		expectRefusal(t, strings.ReplaceAll(content, "VALUE", secret), want)
	}
}

func TestAnyValueSurvivesCopyAsCurl(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	punctuation := regexp.MustCompile(`[^\w '=]`)
	rapid.Check(t, func(t *rapid.T) {
		value := strings.TrimSpace(rapid.StringMatching(`[ -:<-~]{1,20}`).Draw(t, "value"))
		for _, command := range []string{
			`curl 'https://bank.test' -b $'s=` + strings.NewReplacer(`\`, `\\`, `'`, `\'`, "!", `\u0021`).Replace(value) + `'`,
			`curl ^"https://bank.test^" -b ^"s=` + punctuation.ReplaceAllString(escape.Replace(value), "^$0") + `^"`,
		} {
			file, err := Parse([]byte(command), siteURL, now)
			if err != nil || brief(file.State.Cookies) != "s="+value+" bank.test/ Lax secure" {
				t.Fatalf("%s gave %s, %v", command, brief(file.State.Cookies), err)
			}
		}
	})
}

func TestCookieTables(t *testing.T) {
	const header = "Name|Value|Domain|Path|Expires / Max-Age|Size|HttpOnly|Secure|SameSite|Partition Key Site|Cross Site|Priority\n"
	cases := map[string]string{
		"s\tv\tbank.test\t/\tSession\t2 B\t✓\t\tStrict":                                    "s=v bank.test/ Strict secure", // Safari
		"s\tv\tbank.test\t/\tSitzung\t2\ttrue\tfalse\tNone\tFri, 01 Jan 2027 00:00:00 GMT": "s=v bank.test/ Lax httponly",  // Firefox
		"\"s\"\t\"v\"\t\"bank.test\"\t\"/\"\t\"\"\t\"2\"\t\"1.0\"":                         "s=v bank.test/ Lax httponly",
		"Name\n\t\nValue\n\t\nDomain\n\ns\tv\tbank.test\t/\tSession\t2":                    "s=v bank.test/ Lax",
		"Cookies\nhost_key,name,value,is_httponly\r\n.bank.test,s,\"a,\"\"b\",1":           `s=a,"b .bank.test/ Lax httponly`,
	}
	for row, want := range map[string]string{
		`s|"v"|.bank.test|/x|2031-03-25T00:00:00.000Z|4|✓|✓|None|||Medium`: `s="v" .bank.test/x None secure httponly 1932163200`,
		"s||bank.test|/|Session|1":                                  "s= bank.test/ Lax",
		"s|v|bank.test|/|Session|2||✓|None|https://t.test|✓|Medium": "s=v bank.test/ None secure in https://t.test true",
		"s|v|bank.test|/|2.0\u00a0hrs|30|✓|||||Medium":              "s=v bank.test/ Lax httponly 1798768800",
		"s|v|N/A|N/A|N/A|2||||||":                                   "s=v news.example/ Lax secure",
	} {
		cases[strings.ReplaceAll(row, "|", "\t")] = want
		cases[strings.ReplaceAll(header+row, "|", "\t")] = want
	}
	expectCookies(t, FormatTable, cases)
	expectRefusal(t, "s\t"+secret+"…\tbank.test\t/\tSession\t2000", "cut short")
	expectRefusal(t, "gone\t\tbank.test\t/\tSession\t53", "it has expired")
	expectRefusal(t, "Total\t\t\t\t\t43", "no value, domain or path")
	expectRefusal(t, "name,value,domain\ns,"+secret, "line 2: it does not have the columns")
}

// harEntry has the shape that Playwright writes. Each header is "Cookie: ..." or "Set-Cookie: ...".
func harEntry(second int, url string, headers ...string) string {
	lists := map[string][]map[string]string{}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		lists[name] = append(lists[name], map[string]string{"name": name, "value": value})
	}
	return fmt.Sprintf(`{"startedDateTime":"2026-12-31T23:59:%02d.000Z","time":1500,"request":{"url":%q,"cookies":[],"headers":%s},`+
		`"response":{"headers":%s}}`, second, url, asJSON(lists["Cookie"]), asJSON(lists["Set-Cookie"]))
}

func har(entries ...string) string { return `{"log":{"entries":[` + strings.Join(entries, ",") + `]}}` }

func TestTheNewestValueInAHARWins(t *testing.T) {
	entries := []string{
		harEntry(0, "https://www.shop.test/", "Cookie: sid=first; gone=1; js=1"),
		harEntry(10, "https://www.shop.test/a/login", "Cookie: sid=first; gone=1; js=1",
			"Set-Cookie: sid=new; Domain=shop.test; Path=/; HttpOnly\ndeep=1; Max-Age=109",
			"Set-Cookie: gone=; Path=/; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "Set-Cookie: sid=planted; Domain=bank.test"),
		// This request left before the login's response arrived.
		harEntry(11, "https://www.shop.test/slow", "Cookie: sid=first; gone=1; js=1"),
		harEntry(20, "wss://www.shop.test/50%", "Cookie: sid=new; js=2"),
		harEntry(30, "http://bank.test/", "Cookie: sid=bank"),
		harEntry(40, "data:,x"),
	}
	const want = "js=2 www.shop.test/ Lax secure | sid=new .shop.test/ Lax httponly | deep=1 www.shop.test/a Lax 1798761660 | sid=bank bank.test/ Lax"
	rapid.Check(t, func(rt *rapid.T) {
		file := mustParse(t, har(rapid.Permutation(entries).Draw(rt, "entries")...))
		if got := brief(file.State.Cookies); got != want || file.Format != FormatHAR {
			rt.Fatalf("got %s as %s", got, file.Format)
		}
		expectSkipped(t, file, "gone (www.shop.test): it has expired", "sid (.bank.test): a site set it for another site")
		// Only a Set-Cookie shows that a cookie is not HttpOnly.
		if js, deep := file.State.Cookies[0], file.State.Cookies[2]; !file.MayBeHTTPOnly(js) || file.MayBeHTTPOnly(deep) {
			rt.Fatal("MayBeHTTPOnly is wrong")
		}
	})
}

func TestChromesHAR(t *testing.T) {
	expectCookies(t, FormatHAR, map[string]string{
		har(`{"request":{"url":"https://www.bank.test/","headers":[{"name":"cookie","value":"s=v"}],"cookies":[{"name":"s","value":"v",` +
			`"path":"/","domain":".bank.test","expires":"1969-12-31T23:59:59.000Z","httpOnly":true,"secure":true}]}}`): "s=v .bank.test/ Lax secure httponly",
	})
	expectRefusal(t, har(harEntry(0, "https://bank.test/")), "sanitised")
	expectRefusal(t, har(harEntry(0, "https://bank.test/", "Cookie: s=[s redacted]")), "sanitised")
	expectRefusal(t, har(`{"request":"`+secret+`"}`), "entry 1 of the HAR")
}
