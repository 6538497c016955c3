package evidence

import (
	"net/url"
	"regexp"
	"strings"

	"cubby/internal/guest/proto/wire"
	"cubby/internal/network/gateway/jar"
)

var (
	// loginPath matches a path that names a login page.
	loginPath = regexp.MustCompile(`(?i)log.?[io]n|sign.?[io]n|auth|sso|session|anmeld|connexion`)
	// loginStepPath matches the path of a page that comes after the password, and before the login is complete.
	loginStepPath = regexp.MustCompile(`(?i)/(2fa|mfa|t?otp|two.?(factor|step)|challenge|consent|authori[sz]e|` +
		`verify|authenticate|(terms|tos).(accept|agree)|accept.terms|(confirm|verify).?e?mail|` +
		`(change|update|expired).?password|password.?(change|expired))(\.\w+)?/?$`)
	hasDigit = regexp.MustCompile(`\d`)
	hasUpper = regexp.MustCompile(`[A-Z]`)
)

// OriginOf returns a URL's scheme, host and port, or "" if the URL is not http or https.
func OriginOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

// pathOf returns all that follows a URL's origin.
func pathOf(address string) string { return strings.TrimPrefix(address, OriginOf(address)) }

// IsAlias reports whether a redirect leads to another name of the same site, as from shop.example to www.shop.example.
// A redirect to a provider of single sign-on changes the path, or adds a query.
func IsAlias(from, to string) bool {
	before, beforeErr := url.Parse(from)
	after, afterErr := url.Parse(to)
	if beforeErr != nil || afterErr != nil || (before.Scheme == "https" && after.Scheme != "https") {
		return false
	}
	if strings.TrimPrefix(before.Hostname(), "www.") == strings.TrimPrefix(after.Hostname(), "www.") {
		return before.Port() == after.Port()
	}
	sameSite := jar.SiteOf(before.Hostname()) == jar.SiteOf(after.Hostname())
	return sameSite && before.Path == after.Path && before.RawQuery == after.RawQuery
}

// isRandom reports whether a path's segment looks like the id of one visit or one record.
func isRandom(segment string) bool {
	const minWithDigit, minMixedCase = 8, 20
	if hasDigit.MatchString(segment) {
		return len(segment) >= minWithDigit || strings.Trim(segment, "0123456789") == ""
	}
	return len(segment) >= minMixedCase && hasUpper.MatchString(segment)
}

// shapeOf returns a URL with each random segment of its path as "*".
func shapeOf(address string) string {
	segments := strings.Split(pathOf(address), "/")
	for i, segment := range segments {
		if isRandom(segment) {
			segments[i] = "*"
		}
	}
	return OriginOf(address) + strings.Join(segments, "/")
}

// IsLasting reports whether a URL has no part that is likely to change from day to day.
func IsLasting(address string) bool { return shapeOf(address) == address }

// RequestKey returns a name for a request that is the same on each load of its page. The address must have no query.
func RequestKey(method, address string) string {
	const maxLength = 200
	key := method + " " + shapeOf(address)
	return strings.ToValidUTF8(key[:min(len(key), maxLength)], "")
}

// PageAt returns a matcher for a login page's address, which ignores a visit's id in the path.
func PageAt(address string) wire.LoginPage {
	prefix, _, hasID := strings.Cut(shapeOf(address), "*")
	return wire.LoginPage{URL: prefix, Exact: !hasID}
}
