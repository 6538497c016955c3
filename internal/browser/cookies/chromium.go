package cookies

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"cubby/internal/guest/proto/webstate"
)

const (
	maxPairBytes = 4096
	maxPathBytes = 1024
)

var errNotUTF8 = errors.New("it is not UTF-8 text, so save the file as that")

// checkAsChromium says why Storage.setCookies would refuse a cookie. The cookie's domain has already been checked.
func checkAsChromium(c webstate.Cookie) error {
	switch {
	case !utf8.ValidString(c.Name) || !utf8.ValidString(c.Value) || !utf8.ValidString(c.Path):
		return errNotUTF8
	case c.Name == "" && c.Value == "":
		return errors.New("it has neither a name nor a value")
	case strings.ContainsFunc(c.Name, isForbidden) || strings.Contains(c.Name, "="):
		return errors.New("its name has a control character, a semicolon or an equals sign")
	case strings.ContainsFunc(c.Value, isForbidden):
		return errors.New("its value has a control character or a semicolon")
	case len(c.Name)+len(c.Value) > maxPairBytes:
		return fmt.Errorf("its name and value are over %d bytes", maxPairBytes)
	case c.Name == "" && (strings.Contains(c.Value, "=") || hasPrefix(c.Value, "__Secure-", "__Host-", "__Http-")):
		return errors.New("it has no name, and a site would take its value for one")
	case !strings.HasPrefix(c.Path, "/") || strings.ContainsFunc(c.Path, isForbidden):
		return errors.New("its path does not start with /, or has a control character or a semicolon")
	case len((&url.URL{Path: c.Path}).EscapedPath()) > maxPathBytes:
		return fmt.Errorf("its path is over %d bytes", maxPathBytes)
	case c.PartitionKey != "" && !c.Secure:
		return errors.New("a partitioned cookie must be Secure")
	}
	return checkPrefix(c)
}

// checkPrefix applies the rules of the name prefixes that browsers reserve.
func checkPrefix(c webstate.Cookie) error {
	switch {
	case hasPrefix(c.Name, "__Secure-") && !c.Secure:
		return errors.New("a __Secure- cookie must be Secure")
	case hasPrefix(c.Name, "__Host-") && (!c.Secure || c.Path != "/" || strings.HasPrefix(c.Domain, ".")):
		return errors.New("a __Host- cookie must be Secure, for one host alone, and have the path /")
	case hasPrefix(c.Name, "__Http-", "__Host-Http-") && (!c.Secure || !c.HTTPOnly):
		return errors.New("an __Http- or __Host-Http- cookie must be Secure and HttpOnly")
	}
	return nil
}

func isForbidden(r rune) bool { return r < ' ' || r == 0x7f || r == ';' }

// hasPrefix reports whether a text starts with any of the prefixes, ignoring letter case.
func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix) {
			return true
		}
	}
	return false
}
