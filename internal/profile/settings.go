package profile

import (
	"cmp"
	"strings"
	"time"

	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/network/writes/rules"
)

const (
	// DefaultMaxAge is how long a fork trusts a check.
	DefaultMaxAge = 30 * time.Second
	// minRefresh keeps a slip, such as minutes for seconds, from flooding a site with logins.
	minRefresh = 5 * time.Second
)

// Request is a profile as its owner wrote it.
type Request struct {
	core.ProfileSettings
	Proxy  *egress.ProxyRequest
	Recipe Recipe
	// HasNewPassword is set by an edit that gives the form its password again.
	HasNewPassword bool
	// NamesLogin is set if the request has a login field. An empty login field asks to erase the stored recipe.
	NamesLogin bool
}

// clean normalises a request, and refuses one that could never work.
func (r *Request) clean() (err error) {
	if strings.TrimSpace(r.Reason) == "" {
		return core.Errorf(core.CodeReasonRequired, "a profile needs a reason: say why this login is kept")
	}
	if _, err := gateway.ParsePolicy(r.Network); err != nil {
		return err
	}
	if err := rules.Validate(r.Writes); err != nil {
		return err
	}
	r.Browser, err = r.Browser.Clean()
	if err != nil {
		return err
	}
	if err := r.Recipe.clean(); err != nil {
		return err
	}
	if err := r.cleanURLs(); err != nil {
		return err
	}
	r.Template = cmp.Or(r.Template, core.BrowserTemplate)
	r.Check.Selector = strings.TrimSpace(r.Check.Selector)
	// These parts of the recipe are no secret, and are stored in the clear too.
	r.Method = r.Recipe.method()
	r.User, r.FormOrigin = "", ""
	if form := r.Recipe.Form; form != nil {
		r.User, r.FormOrigin = form.User, evidence.OriginOf(form.URL)
	}
	if err := r.requireConsistent(); err != nil {
		return err
	}
	return requireOwnPagesAllowed(r.ProfileSettings)
}

func (r *Request) cleanURLs() (err error) {
	r.StartURL, err = cleanURL("start_url", r.StartURL, "")
	if err != nil {
		return err
	}
	r.Check.URL, err = cleanURL("check.url", r.Check.URL, r.StartURL)
	if err != nil {
		return err
	}
	r.Check.LoginURL, err = cleanURL("check.login_url", r.Check.LoginURL, cmp.Or(r.Check.URL, r.StartURL))
	return err
}

// requireConsistent refuses settings that contradict each other, or that are out of range.
func (r *Request) requireConsistent() error {
	pageToCheck := cmp.Or(r.Check.URL, r.StartURL)
	hasCheckRules := r.Check.LoginURL != "" || r.Check.Selector != ""
	switch {
	case r.Refresh > 0 && r.Refresh < minRefresh:
		return invalid("refresh_seconds must be at least %.0f, or 0 for no schedule", minRefresh.Seconds())
	case r.Sealed && r.KeepMachine:
		return invalid("keep_machine keeps the cookies in the machine's memory, so they cannot be sealed; drop one")
	case r.Check.None && (r.Check.URL != "" || hasCheckRules):
		return invalid("check.none (--no-check) contradicts the check's page, login URL and selector; drop it or them")
	case r.Order != "" && !r.Sealed:
		return invalid("order_requests needs sealed cookies")
	case pageToCheck == "" && r.Method != core.ByForm && hasCheckRules:
		return invalid("the check needs a page to load; give check.url or start_url")
	case r.Check.LoginURL != "" && strings.HasPrefix(pageToCheck, r.Check.LoginURL):
		return invalid("the page to check starts with check.login_url, so it could never count as logged in; " +
			"use check.selector instead")
	}
	return nil
}

// requireOwnPagesAllowed refuses a policy that blocks a page which the settings name.
func requireOwnPagesAllowed(settings core.ProfileSettings) error {
	for _, address := range []string{settings.StartURL, settings.Check.URL, settings.FormOrigin} {
		if address != "" && !egress.NetworkAllows(settings.Network, address) {
			return invalid("the profile's network does not allow its own page, at %s; "+
				"add that to network.allow (--allow, or --allow-also)", hostOf(address))
		}
	}
	return nil
}
