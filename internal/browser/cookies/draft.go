package cookies

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"cubby/internal/guest/proto/webstate"
)

// draft is a cookie's fields as a file spells them, before any check. A field that the file lacks is "".
// No error quotes a field, since in a damaged file any field may hold the cookie's value.
type draft struct {
	// place is a position such as "line 3". Messages use it when the name cannot be shown.
	place string
	// nameInDoubt is set if the name may really be the value, and so must not be shown.
	nameInDoubt bool
	// fault is an error that the format's reader has already found.
	fault error

	// httpOnlyUnknown is true where the format cannot say, as in a Cookie header.
	httpOnlyUnknown bool
	// isSetCookie is true for a Set-Cookie header, in which any past date deletes the cookie.
	isSetCookie bool
	// setBy is the host that sent the Set-Cookie header, if that is known.
	setBy string

	site
	name, value, path                    string
	hostOnly, secure, httpOnly, sameSite string
	expires, session                     string
	partition, crossSiteAncestor         string
}

// site is what a file says about where a cookie belongs.
type site struct {
	domain, url string
	// doubt is set if a field that was not understood may name the site. The default URL is then not used.
	doubt error
}

func (s site) isNamed() bool { return strings.TrimSpace(s.domain+s.url) != "" }

var errExpired = errors.New("it has expired")

// cookie checks the draft, and returns it in a form that Chromium accepts.
// With an error, only the result's Name and Domain are meaningful.
func (d draft) cookie(fallbackURL string, now time.Time) (webstate.Cookie, error) {
	// A browser trims these in a header, and refuses them untrimmed over CDP.
	c := webstate.Cookie{
		Name: strings.Trim(d.name, " \t"), Value: strings.Trim(d.value, " \t"),
		Path: cmp.Or(strings.TrimSpace(d.path), "/"), Expires: webstate.Session,
	}
	if d.fault != nil && d.name == "" && d.domain == "" {
		return c, d.fault
	}
	var https bool
	var err error
	c.Domain, https, err = d.scope(fallbackURL)
	if err := cmp.Or(d.fault, err); err != nil {
		return c, err
	}
	if d.setBy != "" && !covers(c.Domain, d.setBy) {
		return c, errors.New("a site set it for another site, which a browser refuses")
	}
	c.Secure, err = parseFlag("secure", d.secure, https)
	if err != nil {
		return c, err
	}
	c.HTTPOnly, err = parseFlag("httpOnly", d.httpOnly, false)
	if err != nil {
		return c, err
	}
	c.SameSite, err = parseSameSite(d.sameSite, c.Secure)
	if err != nil {
		return c, err
	}
	session, err := parseFlag("session", d.session, false)
	if err != nil {
		return c, err
	}
	if !session {
		c.Expires, err = d.expiry()
		if err != nil {
			return c, err
		}
	}
	c.PartitionKey, c.CrossSiteAncestor, err = d.partitionFor(c.Domain)
	if err != nil {
		return c, err
	}
	if c.ExpiredAt(now.Unix()) {
		return c, errExpired
	}
	return c, checkAsChromium(c)
}

func (d draft) expiry() (float64, error) {
	if d.isSetCookie && isDateBefore1970(d.expires) {
		return 0, nil
	}
	return parseExpiry(d.expires)
}

var errNoURL = errors.New("it names no domain, so give the site's URL, such as https://shop.example")

// scope returns the cookie's domain, and whether that came from an https URL.
func (d draft) scope(fallbackURL string) (domain string, https bool, err error) {
	typed := strings.TrimSpace(d.domain)
	if typed == "" {
		if d.url == "" && d.doubt != nil {
			return "", false, d.doubt
		}
		address := cmp.Or(d.url, fallbackURL)
		if address == "" {
			return "", false, errNoURL
		}
		site, ok := parseOrigin(address)
		if !ok {
			return "", false, errors.New("it names no domain, and the URL is not one like https://shop.example")
		}
		return site.host, site.scheme == "https", nil
	}
	typed, dotted := strings.CutPrefix(typed, ".")
	host, ok := hostOfDomain(typed)
	if !ok {
		return "", false, errors.New("its domain is not a host name or an address")
	}
	hostOnly, err := parseFlag("hostOnly", d.hostOnly, !dotted)
	switch {
	case err != nil || hostOnly:
		return host, false, err
	case isPublicSuffix(host):
		return "." + host, false, errors.New("its domain is a public suffix, which unrelated sites share")
	case isAddress(host) || !strings.Contains(strings.TrimSuffix(host, "."), "."):
		// Chromium too treats a cookie for .127.0.0.1 or .localhost as host-only.
		return host, false, nil
	}
	return "." + host, false, nil
}

// partitionFor returns the partition of a cookie that has the given domain, or "" if the cookie is not partitioned.
func (d draft) partitionFor(domain string) (key string, crossSiteAncestor *bool, err error) {
	if strings.TrimSpace(d.partition) == "" {
		return "", nil, nil
	}
	top, ok := parseOrigin(d.partition)
	if !ok {
		return "", nil, errors.New("its partitionKey is not a site like https://shop.example")
	}
	site := siteOf(top.host)
	// Older exports lack the flag. If the top-level site is not the cookie's own, the flag can only have been true.
	isOtherSite := site != siteOf(strings.TrimPrefix(domain, "."))
	crossSite, err := parseFlag("hasCrossSiteAncestor", d.crossSiteAncestor, isOtherSite)
	return top.scheme + "://" + site, &crossSite, err
}

// checkMark is how developer tools show a flag that is set.
const checkMark = "✓"

// parseFlag reads the ways in which tools write a boolean. An empty text gives absent.
func parseFlag(field, text string, absent bool) (bool, error) {
	switch strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), ".0") {
	case "":
		return absent, nil
	case "true", "1", "yes", checkMark:
		return true, nil
	case "false", "0", "no":
		return false, nil
	}
	return false, fmt.Errorf("its %s is neither true nor false", field)
}

// parseSameSite also accepts the numbers in Chromium's and Firefox's databases. They write -1 and 256 for unset.
func parseSameSite(text string, secure bool) (string, error) {
	switch strings.TrimSuffix(fold(text), ".0") { // fold makes -1 the same as 1
	case "strict", "2":
		return webstate.Strict, nil
	case "none", "norestriction", "0":
		if secure {
			return webstate.None, nil
		}
		// Firefox exports these, and Chromium would refuse them.
		return webstate.Lax, nil
	case "lax", "1", "256", "", "unspecified", "unset", "default", "null":
		return webstate.Lax, nil
	}
	return "", errors.New("its sameSite is not Strict, Lax or None")
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold normalises a word, so that httpOnly, HttpOnly and http_only are equal.
func fold(word string) string { return separators.Replace(strings.ToLower(strings.TrimSpace(word))) }
