package brief

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// namedLink matches a link's line. Its groups are all before the address, the name, and the address.
var namedLink = regexp.MustCompile(`(?m)^( *- link (` + quoted + `) .*?\]) href=(` + quoted + `)$`)

// WithoutAddresses drops the address of each link whose name is enough to choose it, from the result of Compact.
// A link to another site keeps that site's host.
func WithoutAddresses(snapshot string) string {
	addressOf, isAmbiguous := map[string]string{}, map[string]bool{}
	for _, link := range namedLink.FindAllStringSubmatch(snapshot, -1) {
		name, address := link[2], link[3]
		if other, isTaken := addressOf[name]; isTaken && other != address {
			isAmbiguous[name] = true
		}
		addressOf[name] = address
	}
	return namedLink.ReplaceAllStringFunc(snapshot, func(text string) string {
		link := namedLink.FindStringSubmatch(text)
		start, name, address := link[1], link[2], link[3]
		if isAmbiguous[name] || !hasWords(name) {
			return text
		}
		if strings.HasPrefix(address, `"/`) {
			return start
		}
		target, err := url.Parse(strings.Trim(address, `"`))
		if err != nil || target.Host == "" {
			return text // such as a mailto: link
		}
		return start + " host=" + strconv.Quote(target.Host)
	})
}

// hasWords reports whether a quoted name has a letter or a digit. An icon's name has none.
func hasWords(quotedName string) bool {
	name, _ := strconv.Unquote(quotedName) // a damaged name has no words
	return strings.ContainsFunc(name, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}
