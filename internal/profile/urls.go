package profile

import (
	"cmp"
	"net/url"
	"strings"

	"golang.org/x/net/idna"
)

var defaultPortSuffixes = map[string]string{"https": ":443", "http": ":80"}

// cleanURL spells a URL as a browser does. A path alone is taken to be on the site of base, if there is a base.
// Field names the setting in an error.
func cleanURL(field, text, base string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", nil
	}
	// The error does not quote the text, which may hold a password.
	notWhole := invalid("%s must be a whole URL with no user or password, such as https://shop.example/orders", field)
	u, err := url.Parse(text)
	if err != nil {
		return "", notWhole
	}
	if baseURL, err := url.Parse(base); err == nil && strings.HasPrefix(text, "/") {
		u = baseURL.ResolveReference(u)
	}
	defaultPort, isWeb := defaultPortSuffixes[u.Scheme]
	if !isWeb || u.Hostname() == "" || u.User != nil {
		return "", notWhole
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
	if ascii, err := idna.Punycode.ToASCII(u.Host); err == nil {
		u.Host = ascii
	}
	u.Path = cmp.Or(u.Path, "/")
	return u.String(), nil
}

// cleanHost takes a host, or a URL on that host, and spells the host as hostOf does.
func cleanHost(field, text string) (string, error) {
	text = strings.TrimSpace(text)
	if text != "" && !strings.Contains(text, "://") {
		text = "https://" + text
	}
	address, err := cleanURL(field, text, "")
	if err != nil || strings.Contains(address, "*") {
		return "", invalid("%s must be one host, such as id.example", field)
	}
	return hostOf(address), nil
}

// hostOf returns a clean URL's host, as an allow list has it.
func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Host
}

// hostnameOf is hostOf without the port.
func hostnameOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Hostname()
}
