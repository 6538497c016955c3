package profile

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
)

const (
	// DefaultMaxAge is how long a fork trusts a check.
	DefaultMaxAge = 30 * time.Second
	// minRefresh keeps a slip, such as minutes for seconds, from hammering a site with logins.
	minRefresh = 5 * time.Second
)

// Request is a profile as its owner wrote it.
type Request struct {
	core.ProfileSettings
	Proxy  *egress.ProxyRequest
	Recipe Recipe
	// HasNewPassword is set by an edit that gives the form its password again.
	HasNewPassword bool
	// NamesLogin is set if the request has a login field. An empty one asks to erase the stored recipe.
	NamesLogin bool
}

func (r *Request) clean() error {
	if strings.TrimSpace(r.Reason) == "" {
		return core.Errorf(core.CodeReasonRequired, "a profile needs a reason: say why this login is kept")
	}
	var problems [6]error
	_, problems[0] = gateway.ParsePolicy(r.Network)
	r.Browser, problems[1] = r.Browser.Clean()
	problems[2] = r.Recipe.clean()
	r.StartURL, problems[3] = cleanURL("start_url", r.StartURL, "")
	r.Check.URL, problems[4] = cleanURL("check.url", r.Check.URL, r.StartURL)
	checked := cmp.Or(r.Check.URL, r.StartURL)
	r.Check.LoginURL, problems[5] = cleanURL("check.login_url", r.Check.LoginURL, checked)
	r.Template, r.Method, r.Check.Selector = cmp.Or(r.Template, core.BrowserTemplate), r.Recipe.method(), strings.TrimSpace(r.Check.Selector)
	r.User, r.FormOrigin = "", ""
	if r.Recipe.Form != nil {
		r.User, r.FormOrigin = r.Recipe.Form.User, evidence.OriginOf(r.Recipe.Form.URL)
	}
	switch err := cmp.Or(problems[:]...); {
	case err != nil:
		return err
	case r.Refresh > 0 && r.Refresh < minRefresh:
		return invalid("refresh_seconds must be at least %.0f, or 0 for no schedule", minRefresh.Seconds())
	case r.Sealed && r.KeepMachine:
		return invalid("keep_machine keeps the cookies in the machine's memory, so they cannot be sealed; drop one")
	case r.Check.None && r.Check.URL+r.Check.LoginURL+r.Check.Selector != "":
		return invalid("check.none (--no-check) contradicts the check's page, login URL and selector; drop it or them")
	case r.Order != "" && !r.Sealed:
		return invalid("order_requests needs sealed cookies")
	case checked == "" && r.Method != core.ByForm && (r.Check.LoginURL != "" || r.Check.Selector != ""):
		return invalid("the check needs a page to load; give check.url or start_url")
	case r.Check.LoginURL != "" && strings.HasPrefix(checked, r.Check.LoginURL):
		return invalid("the page to check starts with check.login_url, so it could never count as logged in; use check.selector instead")
	}
	return allowsOwnPages(r.ProfileSettings)
}

func allowsOwnPages(settings core.ProfileSettings) error {
	for _, address := range []string{settings.StartURL, settings.Check.URL, settings.FormOrigin} {
		if address != "" && !egress.NetworkAllows(settings.Network, address) {
			return invalid("the profile's network does not allow its own page, at %s; add that to network.allow (--allow, or --allow-also)", hostOf(address))
		}
	}
	return nil
}

// cleanURL spells a URL as a browser does. A path alone is taken to be on base's site, if there is a base.
func cleanURL(field, text, base string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	if from, baseErr := url.Parse(base); err == nil && baseErr == nil && strings.HasPrefix(text, "/") {
		u = from.ResolveReference(u)
	}
	// Not quoted: it may hold a password.
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" || u.User != nil {
		return "", invalid("%s must be a whole URL with no user or password, such as https://shop.example/orders", field)
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"https": ":443", "http": ":80"}[u.Scheme])
	if ascii, err := idna.Punycode.ToASCII(u.Host); err == nil {
		u.Host = ascii
	}
	u.Path = cmp.Or(u.Path, "/")
	return u.String(), nil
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

// cleanHost takes a host, or a URL on it, and spells it as hostOf does.
func cleanHost(field, text string) (string, error) {
	if text = strings.TrimSpace(text); text != "" && !strings.Contains(text, "://") {
		text = "https://" + text
	}
	address, err := cleanURL(field, text, "")
	if err != nil || strings.Contains(address, "*") {
		return "", invalid("%s must be one host, such as id.example", field)
	}
	return hostOf(address), nil
}
