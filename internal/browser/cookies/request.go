package cookies

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// request is what a copied command says about one HTTP request.
type request struct {
	url string
	// headers are its Cookie headers.
	headers []string
}

var webAddress = regexp.MustCompile(`(?i)^(?:http|ws)(s?)://([^/?#]*)([^?#]*)`)

// splitURL returns the origin and the path of an HTTP or WebSocket URL.
// It does not parse the path, since browsers send some that net/url refuses.
func splitURL(address string) (from origin, path string, ok bool) {
	found := webAddress.FindStringSubmatch(strings.TrimSpace(address))
	if found == nil {
		return origin{}, "", false
	}
	from, ok = parseOrigin("http" + found[1] + "://" + found[2])
	return from, found[3], ok
}

// readRequests gives each request's cookies to the host that it was sent to, and never to the default URL.
func (l *loader) readRequests(requests []request, ifNoCookies string) error {
	l.format = FormatHeader
	for i, r := range requests {
		place := "request " + strconv.Itoa(i+1)
		from, _, ok := splitURL(r.url)
		if !ok && len(r.headers) > 0 {
			return invalid("%s does not have one URL like https://shop.example, "+
				"so the site of its cookies is not known", place)
		}
		for _, header := range r.headers {
			if err := l.readCookieHeader(place, header, from.String()); err != nil {
				return err
			}
		}
	}
	if l.listed == 0 {
		return invalid("%s", ifNoCookies)
	}
	return nil
}

var (
	startsWithFetch = regexp.MustCompile(`^\s*(await )?fetch\(`)
	fetchCall       = regexp.MustCompile(`(?m)^\s*(?:await )?fetch\(("(?:[^"\\]|\\.)*"),`)
)

// readFetch reads "Copy as fetch", whose arguments are JSON.
func (l *loader) readFetch(text string) error {
	const advice = `use "Copy as fetch (Node.js)" or "Copy as cURL"`
	var requests []request
	for _, call := range fetchCall.FindAllStringSubmatchIndex(text, maxRequests+1) {
		var r request
		var options struct{ Headers struct{ Cookie string } }
		urlErr := json.Unmarshal([]byte(text[call[2]:call[3]]), &r.url)
		optionsErr := json.NewDecoder(strings.NewReader(text[call[1]:])).Decode(&options)
		if urlErr != nil || optionsErr != nil {
			return invalid("the fetch call is not as a browser copies one; %s", advice)
		}
		if options.Headers.Cookie != "" {
			r.headers = []string{options.Headers.Cookie}
		}
		requests = append(requests, r)
	}
	if len(requests) > maxRequests {
		return tooMany("requests", maxRequests)
	}
	return l.readRequests(requests, "the fetch call has no cookies, which browsers leave out of it; "+advice)
}

const powerShellString = "\"((?:[^\"`]|`.)*)\""

var (
	startsWithPowerShell = regexp.MustCompile(`^\s*(\$session = New-Object |Invoke-(WebRequest|RestMethod) )`)
	powerShellCookie     = regexp.MustCompile(`^\$session\.Cookies\.Add\(\(New-Object System\.Net\.Cookie\(` +
		strings.Repeat(powerShellString+`,\s*`, 3) + powerShellString + `\)`)
	powerShellEscape = regexp.MustCompile("`.|" + `\$\(\[char\]\d+\)`)
)

// readPowerShell reads "Copy as PowerShell", which gives each cookie's name, value, path and domain.
func (l *loader) readPowerShell(text string) error {
	l.format = FormatHeader
	secure := strconv.FormatBool(!strings.Contains(text, `-Uri "http://`))
	for number, line := range lines(text) {
		if !strings.HasPrefix(line, "$session.Cookies.Add(") {
			continue
		}
		d := draft{place: atLine(number), fault: errNotAPair, secure: secure, httpOnlyUnknown: true}
		if found := powerShellCookie.FindStringSubmatch(line); found != nil && found[4] != "" {
			d.name, d.value = unescapePowerShell(found[1]), unescapePowerShell(found[2])
			d.path, d.domain, d.fault = found[3], unescapePowerShell(found[4]), nil
		}
		if err := l.add(d); err != nil {
			return err
		}
	}
	if l.listed == 0 {
		return invalid(`the PowerShell command adds no cookies to its session; use "Copy as cURL" while logged in`)
	}
	return nil
}

func unescapePowerShell(text string) string {
	return powerShellEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if escape[0] == '`' {
			return escape[1:]
		}
		code, _ := strconv.ParseInt(notDigit.ReplaceAllString(escape, ""), 10, 32) // too large a code becomes U+FFFD
		return string(rune(code))
	})
}
