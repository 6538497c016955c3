package cookies

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// net/http's parsers are not used here. They refuse values that browsers keep,
// such as JSON, and ParseCookie fails a whole header for one of them.

var (
	headerLabel = regexp.MustCompile(`(?i)^((?:set-)?cookie)(?:\s*:|\t|$)`)
	// otherHeader also matches a request line and a status line, but not the rest of a value that was wrapped.
	otherHeader = regexp.MustCompile(`^(:?[\w-]+( [\w-]+)?[:\t]|[A-Z]+ \S|HTTP/)`)
	// heading is a line such as "Request Headers", or a header's name on a line of its own.
	heading = regexp.MustCompile(`^:?[\pL\pN -]+:?\s*$`)
	// nestedYAML is a list item, or a key with an indented key under it.
	nestedYAML = regexp.MustCompile(`(?m)^\s*- [\w-]+: |^[\w-]+: *\n +[\w-]+:\s|\A---\s`)
	// siteHeader finds the site in a request line or a header. Developer tools put a header's value on the next line.
	siteHeader = regexp.MustCompile(`(?im)^[ \t'"]*(?:(?::?authority|(?:request |\w+_)?(?:host|url|domain|site))` +
		`(?:[ \t]*[:\t]\s*|[ \t]*\n\s*)['"]?|(?-i:[A-Z]+) (https?://))([^\s'"]+)`)
	plainHTTP = regexp.MustCompile(`(?im)^\s*:scheme:?\s+http\s*$`)
	// domainAttribute finds a Domain attribute, which a Cookie header would turn into a cookie called Domain.
	domainAttribute = regexp.MustCompile(`(?i);\s*\$?domain\s*=\s*"?\.?([\w-]+\.[\w.-]+)`)

	errNotAPair = errors.New("it is not name=value")
)

// readHeaders reads pasted headers, of which at least one is labelled Cookie or Set-Cookie.
func (l *loader) readHeaders(text string) error {
	if nestedYAML.MatchString(text) {
		return invalid("the cookie file is YAML; %s", giveAKnownFormat)
	}
	url, err := l.siteOfHeaders(text)
	if err != nil {
		return err
	}
	l.format = FormatSetCookie
	// awaited is the label of a header whose value is on the next line, or goes on there.
	var awaited string
	namesOnOwnLines := hasLabelOnOwnLine(text)
	for number, line := range lines(text) {
		label, rest := cutLabel(line)
		if label != "" && rest == "" {
			awaited = label
			continue
		}
		if label == "" && (namesOnOwnLines || !otherHeader.MatchString(rest)) {
			label = awaited
		}
		awaited = ""
		switch {
		case isComment(line):
		case label == "set-cookie":
			err = l.readSetCookie(atLine(number), rest, url)
		case label == "cookie":
			err = l.readPastedCookieHeader(atLine(number), rest, url)
			if strings.HasSuffix(rest, ";") {
				awaited = label
			}
		case namesOnOwnLines || otherHeader.MatchString(rest):
		case l.listed > 0:
			// A request's body, or the rest of a value that was wrapped.
			err = l.add(draft{place: atLine(number), fault: errors.New("it is not a header")})
		case !heading.MatchString(rest):
			err = errUnknownFormat
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasLabelOnOwnLine detects text from developer tools, which copy each header's name and value as two lines.
func hasLabelOnOwnLine(text string) bool {
	for _, line := range lines(text) {
		if label, rest := cutLabel(line); label != "" && rest == "" {
			return true
		}
	}
	return false
}

// siteOfHeaders returns the URL of the site that the headers name, or "" if they name none.
func (l *loader) siteOfHeaders(text string) (string, error) {
	var named origin
	for _, found := range siteHeader.FindAllStringSubmatch(text, maxHeaders) {
		address := found[1] + found[2]
		hasScheme := strings.Contains(address, "://")
		if !hasScheme {
			address = "https://" + address
		}
		from, _, ok := splitURL(address)
		if !ok || named.host != "" && named.host != from.host {
			return "", invalid("the headers do not name one host, so the site of their cookies is not known; " +
				"paste one request")
		}
		named.host = from.host
		if hasScheme {
			named.scheme = from.scheme
		}
	}
	given, _ := parseOrigin(l.url) // without a default URL, given.host matches no host
	switch {
	case named.host == "":
		return "", nil
	case named.scheme != "":
	case plainHTTP.MatchString(text):
		named.scheme = "http"
	case given.host == named.host:
		named.scheme = given.scheme
	default:
		named.scheme = "https"
	}
	return named.String(), nil
}

// readPastedCookieHeader reads a Cookie header's value for url, or for the default URL if url is empty.
func (l *loader) readPastedCookieHeader(place, header, url string) error {
	if url != "" {
		return l.readCookieHeader(place, header, url)
	}
	given, ok := parseOrigin(l.url)
	if !ok {
		return invalid("a Cookie header does not say which site it is for; " +
			"give the site's URL, such as https://shop.example")
	}
	found := domainAttribute.FindStringSubmatch(header)
	if found != nil && siteOf(strings.ToLower(found[1])) != siteOf(given.host) {
		return invalid(`%s has the Domain of another site; start it with "Set-Cookie:" if it is that header, `+
			`or else add a "Host:" line`, place)
	}
	return l.readCookieHeader(place, header, l.url)
}

func (l *loader) readCookieHeader(place, header, url string) error {
	l.format = FormatHeader
	number := 0
	for pair := range strings.SplitSeq(header, ";") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		number++
		d := pairDraft(pair)
		d.place = fmt.Sprintf("%s, cookie %d", place, number)
		d.url = url
		d.httpOnlyUnknown = true
		if strings.Contains(d.value, "…") {
			d.fault = errCutShort
		}
		if err := l.add(d); err != nil {
			return err
		}
	}
	return nil
}

func pairDraft(pair string) draft {
	name, value, ok := strings.Cut(pair, "=")
	if !ok {
		return draft{fault: errNotAPair}
	}
	return draft{name: strings.TrimSpace(name), value: value}
}

// cutLabel returns "cookie", "set-cookie" or "", and the header's value without quotes around it.
func cutLabel(line string) (label, rest string) {
	rest = unquote(line)
	if found := headerLabel.FindStringSubmatch(rest); found != nil {
		return strings.ToLower(found[1]), unquote(rest[len(found[0]):])
	}
	return "", rest
}

func unquote(text string) string {
	text = strings.TrimSpace(text)
	for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}} {
		if opened, ok := strings.CutPrefix(text, quotes[0]); ok && strings.HasSuffix(opened, quotes[1]) {
			return strings.TrimSpace(strings.TrimSuffix(opened, quotes[1]))
		}
	}
	return text
}
