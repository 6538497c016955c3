package cookies

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// nextSetCookie is the comma with which some clients join Set-Cookie headers. The comma in a date does not match.
var nextSetCookie = regexp.MustCompile(`;[^;]*?(,)\s*[^\s=;,]+=`)

// readSetCookie reads one header, or several that were joined. url is the site that sent it, and may be empty.
func (l *loader) readSetCookie(place, header, url string) error {
	for header != "" {
		one, rest := header, ""
		if found := nextSetCookie.FindStringSubmatchIndex(header); found != nil {
			one, rest = header[:found[2]], header[found[3]:]
		}
		header = rest
		d := setCookieDraft(one, l.now)
		d.place, d.url = place, url
		if err := l.add(d); err != nil {
			return err
		}
	}
	return nil
}

// setCookieDraft reads one Set-Cookie header. Its Max-Age counts from the time when the header was received.
func setCookieDraft(header string, received time.Time) draft {
	pair, attributes, _ := strings.Cut(header, ";")
	d := pairDraft(pair)
	d.secure, d.isSetCookie = "false", true
	var maxAge string
	for attribute := range strings.SplitSeq(attributes, ";") {
		key, value, _ := strings.Cut(attribute, "=")
		value = strings.TrimSpace(value)
		switch fold(key) {
		case "domain":
			if value != "" {
				d.domain, d.hostOnly = value, "false"
			}
		case "path":
			d.path = value
		case "expires":
			d.expires = value
		case "maxage":
			maxAge = value
		case "samesite":
			d.sameSite = value
		case "secure":
			d.secure = "true"
		case "httponly":
			d.httpOnly = "true"
		case "partitioned":
			d.fault = errors.New("it is partitioned, and a header does not say under which site")
		case "", "priority", "version", "comment", "sameparty", "discard":
		default:
			d.doubt = errors.New("it has no Domain, and an unknown attribute may name its site; " +
				"call that Domain, or remove it")
		}
	}
	if seconds, err := strconv.ParseInt(maxAge, 10, 64); err == nil {
		d.expires = expiryAfter(received, float64(seconds))
	}
	return d
}
