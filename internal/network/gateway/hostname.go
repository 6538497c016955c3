package gateway

import (
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
)

const (
	maxNameLength  = 253
	maxLabelLength = 63
)

var errNotAHost = errors.New("it is not a host name or an address; " +
	"write one like shop.example, *.cdn.example or api.example:8443")

// browserIDNA maps names as browsers do: they accept underscores, and hyphens anywhere.
var browserIDNA = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.Transitional(false),
	idna.StrictDomainName(false), idna.CheckHyphens(false))

// canonicalName returns a typed name as it would appear in a DNS query, less the final dot.
func canonicalName(typed string) (string, error) {
	if !utf8.ValidString(typed) {
		return "", errNotAHost
	}
	if strings.ContainsFunc(typed, func(r rune) bool { return r >= utf8.RuneSelf }) {
		var err error
		if typed, err = browserIDNA.ToASCII(typed); err != nil {
			return "", errNotAHost
		}
	}
	name := strings.ToLower(strings.TrimSuffix(typed, "."))
	if !isHostName(name) {
		return "", errNotAHost
	}
	return name, nil
}

// isHostName reports whether name is canonical. A name that ends in a number
// is not, because resolvers and browsers read 127.1 and 0x7f000001 as addresses.
func isHostName(name string) bool {
	if len(name) > maxNameLength {
		return false
	}
	var last string
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(last) > maxLabelLength || !consistsOf(last, "abcdefghijklmnopqrstuvwxyz0123456789-_") {
			return false
		}
	}
	if digits, ok := strings.CutPrefix(last, "0x"); ok {
		return !consistsOf(digits, "0123456789abcdef")
	}
	return !consistsOf(last, "0123456789")
}

func consistsOf(text, alphabet string) bool { return strings.Trim(text, alphabet) == "" }

// isPublicSuffix reports whether the names directly under name have unrelated owners.
// Top-level names that the list lacks, such as test and internal, are the operator's own.
func isPublicSuffix(name string) bool {
	suffix, icann := publicsuffix.PublicSuffix("_." + name)
	return len(suffix) >= len(name) && (icann || strings.Contains(suffix, "."))
}
