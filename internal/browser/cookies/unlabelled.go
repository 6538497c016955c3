package cookies

import (
	"regexp"
	"strings"
)

// A header's value may be pasted without its label. Many other files have an "=" in them too,
// so such text is read only if all of it is as a browser would have written it.

var (
	strictPair = regexp.MustCompile(`^\s*[^\s\pC=;,"'<>#{}()/\\]+=`)
	// onlyAttributes matches what follows the pair in a Set-Cookie header.
	onlyAttributes = regexp.MustCompile(`(?i)^(\s*(secure|httponly|partitioned|` +
		`(path\s*=\s*/|(domain|expires|max-age|samesite|priority|version)\s*=)[^;]*)\s*(;|$))+\s*$`)
	// hostField finds a site in a record such as "name=sid; value=1; host=shop.example".
	hostField = regexp.MustCompile(`(?i)(^|;)\s*(domain|host|host_key|site|url)=\S*\w\.\w`)

	// notOneCookie matches base64, whose padding is "=", and a list of settings with spaces between them.
	notOneCookie = regexp.MustCompile(`^[^=]*=+$|\s[\w.-]+=`)
	variableName = regexp.MustCompile(`^[A-Z][A-Z0-9_]*=`)
	// sessionName is true of cookies that are spelled like variables, such as JSESSIONID.
	sessionName = regexp.MustCompile(`^[A-Z0-9_]*(SESS|SID)[A-Z0-9_]*=`)

	errUnlabelled = invalid(`this has an "=", but is not a cookie file of a known format; `+
		`if it is a header's value, put "Cookie:" or "Set-Cookie:" before it, or else %s`, giveAKnownFormat)
)

// readUnlabelled reads the value of a Cookie header, or of Set-Cookie headers.
func (l *loader) readUnlabelled(text string) error {
	if !isHeaderValue(text) {
		return errUnlabelled
	}
	l.format = FormatSetCookie
	for number, line := range lines(text) {
		var err error
		switch value := unquote(line); {
		case isComment(line):
		case isSetCookieValue(value):
			err = l.readSetCookie(atLine(number), value, "")
		default:
			err = l.readPastedCookieHeader(atLine(number), value, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isHeaderValue reports whether a whole text looks like the value of a Cookie header, or of Set-Cookie headers.
func isHeaderValue(text string) bool {
	count := 0
	var previous string
	for _, line := range lines(text) {
		if isComment(line) {
			continue
		}
		// Cookies have semicolons between them, and the lines of a settings file do not.
		count++
		if count > 1 && !strings.Contains(previous, ";") {
			return false
		}
		previous = unquote(line)
		if !isSetCookieValue(previous) && !isCookieValue(previous) {
			return false
		}
	}
	if count > 1 || strings.Contains(previous, ";") {
		return true
	}
	isVariable := variableName.MatchString(previous) && !sessionName.MatchString(previous)
	return !isVariable && !notOneCookie.MatchString(previous)
}

func isSetCookieValue(value string) bool {
	pair, attributes, _ := strings.Cut(value, ";")
	return strictPair.MatchString(pair) && len(attributes) <= maxPairBytes && onlyAttributes.MatchString(attributes)
}

func isCookieValue(value string) bool {
	for pair := range strings.SplitSeq(value, ";") {
		if strings.TrimSpace(pair) != "" && !strictPair.MatchString(pair) {
			return false
		}
	}
	return !hostField.MatchString(value)
}
