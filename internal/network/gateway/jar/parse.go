package jar

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cubby/internal/guest/proto/webstate"
)

const (
	maxCookieBytes    = 4096
	maxAttributeBytes = 1024
	maxLifeSeconds    = 400 * 24 * 60 * 60
)

// line is a Set-Cookie as it was written: what it left out is empty.
type line struct {
	webstate.Cookie
	partitioned, malformed bool
}

// parse reads a Set-Cookie as browsers do. Go's parser refuses or alters many values that sites use.
// It parses a malformed line to its end, since the line must still be withheld from the guest if it is HttpOnly.
func parse(text string, now int64) line {
	pair, attributes, _ := strings.Cut(text, ";")
	name, value, named := strings.Cut(pair, "=")
	if !named {
		name, value = "", name
	}
	l := line{Cookie: webstate.Cookie{Name: trim(name), Value: trim(value), Expires: webstate.Session}}
	l.malformed = !fitsHeader(l.Cookie) || strings.ContainsFunc(attributes, isControl) ||
		len(l.Name)+len(l.Value) > maxCookieBytes
	hasMaxAge := false
	for attribute := range strings.SplitSeq(attributes, ";") {
		name, value, _ := strings.Cut(attribute, "=")
		name, _, _ = strings.Cut(name, ",") // as where a proxy has joined two lines
		name, value = strings.ToLower(trim(name)), trim(value)
		if len(value) > maxAttributeBytes && name != "httponly" {
			continue
		}
		switch name {
		case "httponly":
			l.HTTPOnly = true
		case "secure":
			l.Secure = true
		case "partitioned":
			l.partitioned = true
		case "samesite":
			l.SameSite = sameSites[strings.ToLower(value)]
		case "path":
			l.Path = value
		case "domain":
			l.Domain = strings.ToLower(strings.TrimPrefix(value, "."))
		case "max-age":
			if seconds, err := strconv.ParseInt(value, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
				l.Expires = expiryIn(seconds, now)
				hasMaxAge = true
			}
		case "expires":
			if date, ok := parseDate(value); ok && !hasMaxAge {
				l.Expires = expiryIn(date.Unix()-now, now)
			}
		}
	}
	return l
}

var sameSites = map[string]string{"strict": webstate.Strict, "lax": webstate.Lax, "none": webstate.None}

func trim(text string) string { return strings.Trim(text, " \t") }

func expiryIn(seconds, now int64) float64 {
	if seconds <= 0 {
		return 0
	}
	return float64(now + min(seconds, maxLifeSeconds))
}

var (
	dateToken  = regexp.MustCompile(`[0-9a-z:]+`)
	timeToken  = regexp.MustCompile(`^(\d\d?):(\d\d?):(\d\d?)(\D|$)`)
	countToken = regexp.MustCompile(`^(\d{1,4})(\D|$)`)
	monthToken = regexp.MustCompile(`^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`)
)

// parseDate takes a date's parts in any order, as in section 5.1.1 of RFC 6265.
func parseDate(text string) (time.Time, bool) {
	var clock, day, month, year string
	for _, token := range dateToken.FindAllString(strings.ToLower(text), -1) {
		var digits string
		if parts := countToken.FindStringSubmatch(token); parts != nil {
			digits = parts[1]
		}
		switch parts := timeToken.FindStringSubmatch(token); {
		case clock == "" && parts != nil:
			clock = strings.Join(parts[1:4], ":")
		case day == "" && digits != "" && len(digits) <= 2:
			day = digits
		case month == "" && monthToken.MatchString(token):
			month = token[:3]
		case year == "" && len(digits) == 2 && digits >= "70":
			year = "19" + digits
		case year == "" && len(digits) == 2:
			year = "20" + digits
		case year == "" && len(digits) > 2:
			year = digits
		}
	}
	date, err := time.Parse("2 Jan 2006 15:4:5", day+" "+month+" "+year+" "+clock)
	return date, err == nil
}
