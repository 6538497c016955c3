package cookies

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// These are the names that tools give each part of a cookie, as a JSON key or as a table's column.
// The first name that has a value wins.
// The names that end in "raw" are those of Cookie Quick Manager, which also writes some fields as prose.
var (
	nameKeys     = []string{"name", "Name raw"}
	valueKeys    = []string{"value", "Content raw"}
	domainKeys   = []string{"domain", "host", "host_key", "hostname", "Host raw"}
	pathKeys     = []string{"path", "Path raw"}
	hostOnlyKeys = []string{"hostOnly", "This domain only raw"}
	secureKeys   = []string{"secure", "isSecure", "Send for raw"}
	httpOnlyKeys = []string{"httpOnly", "isHttpOnly", "HTTP only raw"}
	sameSiteKeys = []string{"sameSite", "SameSite raw"}
	sessionKeys  = []string{"session", "isSession"}
	expiresKeys  = []string{
		"Expires raw", "expires", "expirationDate", "expiry", "expiration", "expires_utc", "expires_at", "expiryDate",
		"Expires / Max-Age",
	}
	partitionKeys = []string{"partitionKey", "top_frame_site_key", "Partition Key Site"}
	crossSiteKeys = []string{"_crHasCrossSiteAncestor", "has_cross_site_ancestor", "Cross Site"}
	// harmlessKeys hold text that says nothing about a cookie's site.
	harmlessKeys = []string{
		"id", "size", "priority", "comment", "version", "storeId", "sourceScheme", "sourcePort", "sameParty", "maxAge",
		"creation", "creationTime", "lastAccessed", "partitionKeyOpaque", "cookies", "origins",
	}
	knownKeys = foldedSet(nameKeys, valueKeys, pathKeys, hostOnlyKeys, secureKeys, httpOnlyKeys, sameSiteKeys,
		sessionKeys, expiresKeys, partitionKeys, crossSiteKeys, harmlessKeys)
)

func foldedSet(lists ...[]string) map[string]bool {
	set := map[string]bool{}
	for _, key := range slices.Concat(lists...) {
		set[fold(key)] = true
	}
	return set
}

var (
	errEncrypted       = errors.New("its value is encrypted by the browser, so export it from the running browser")
	errOpaquePartition = errors.New("its partition was one page's own, and cannot be restored")

	// emptyValue matches JSON that holds nothing, and an empty BLOB as Node and Python write one.
	emptyValue = regexp.MustCompile(`^(|null|"\s*"|\[\s*\]|\{\s*\}|"b''"|\{[^\[]*"data":\s*\[\s*\]\s*\})$`)
	// numberOrFlag matches JSON that cannot be a host's name.
	numberOrFlag = regexp.MustCompile(`(?i)^"?(true|false|-?\d+(\.\d+)?(e[+-]?\d+)?)"?$`)
	// plainKey is a key that is safe to show, because it is unlike a token.
	plainKey = regexp.MustCompile(`^[a-z]{1,20}$`)
	// firefoxPartition finds the scheme and the site in "^partitionKey=(https,shop.example)".
	firefoxPartition = regexp.MustCompile(`partitionKey=\((\w+),([^,)]+)`)
)

// fieldsDraft reads a cookie from a JSON object, or from a table's row.
func fieldsDraft(o *object) draft {
	d := draft{
		name: o.text(nameKeys...), value: o.text(valueKeys...), path: o.text(pathKeys...),
		hostOnly: o.text(hostOnlyKeys...), secure: o.text(secureKeys...), httpOnly: o.text(httpOnlyKeys...),
		sameSite: o.text(sameSiteKeys...), expires: o.text(expiresKeys...), session: o.text(sessionKeys...),
	}
	switch {
	case !slices.ContainsFunc(nameKeys, func(key string) bool { return o.get(key) != nil }):
		o.fail(errors.New("it has no name field"))
	case d.value == "" && !emptyValue.Match(o.get("encrypted_value")):
		o.fail(errEncrypted)
	case !o.has(valueKeys...):
		o.fail(errors.New("it has no value field"))
	case fold(o.text("partitionKeyOpaque")) == "true":
		o.fail(errOpaquePartition)
	}
	if flag := fold(o.text("has_expires", "is_persistent")); flag == "0" || flag == "false" {
		d.session = "true"
	}
	d.site = siteIn(o)
	d.partition, d.crossSiteAncestor = partitionIn(o)
	d.fault = o.fault
	return d
}

// siteIn reads what an object says about its site.
func siteIn(o *object) site {
	found := site{domain: o.text(domainKeys...), url: o.text("url")}
	// Cookie Quick Manager writes a domain as "https://.shop.example/".
	if _, rest, ok := strings.Cut(found.domain, "://."); ok {
		found.domain = "." + strings.TrimSuffix(rest, "/")
	}
	if found.isNamed() {
		return found
	}
	for _, key := range slices.Sorted(maps.Keys(o.fields)) {
		if raw := o.fields[key]; !knownKeys[key] && !emptyValue.Match(raw) && !numberOrFlag.Match(raw) {
			return site{doubt: unknownFieldError(key)}
		}
	}
	return site{}
}

func unknownFieldError(key string) error {
	field := "a field"
	if plainKey.MatchString(key) {
		field = fmt.Sprintf("the field %q", key)
	}
	return fmt.Errorf("it has no domain, and %s may name its site; call that field domain, or remove it", field)
}

func partitionIn(o *object) (partition, crossSiteAncestor string) {
	if key, ok := asObject(o.get("partitionKey")); ok {
		partition, crossSiteAncestor = key.text("topLevelSite", "sourceOrigin"), key.text("hasCrossSiteAncestor")
		o.fault = cmp.Or(o.fault, key.fault)
		return partition, crossSiteAncestor
	}
	attributes, _ := url.QueryUnescape(o.text("originAttributes")) // a malformed text names no partition
	if found := firefoxPartition.FindStringSubmatch(attributes); found != nil {
		return found[1] + "://" + found[2], ""
	}
	return o.text(partitionKeys...), o.text(crossSiteKeys...)
}
