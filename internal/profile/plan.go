package profile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

// plan is a profile's settings, completed by what one of its generations has learned.
type plan struct {
	// startURL is the page that is open in a fork, and checkURL the one that the check loads or would load. Both are empty, or neither is.
	startURL, checkURL string
	rules              wire.LoginRules
}

func planOf(p core.Profile, login core.Login) plan {
	start := cmp.Or(p.StartURL, p.Check.URL, login.LandedURL, login.Check.URL)
	rules := wire.LoginRules{Page: wire.LoginPage{URL: p.Check.LoginURL}, Follow: p.Exclusive}
	if p.Check.LoginURL == "" && login.Check.LoginPage != "" {
		rules.Page = evidence.PageAt(login.Check.LoginPage)
	}
	return plan{startURL: start, checkURL: cmp.Or(login.Check.URL, p.Check.URL, start), rules: rules}
}

// ownPage returns the page that the profile's owner has named to be checked, or "".
func ownPage(p core.Profile) string { return cmp.Or(p.Check.URL, p.StartURL) }

// checkSettingsOf digests the settings that a derived check depends on.
func checkSettingsOf(p core.Profile) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", ownPage(p), p.Check.LoginURL, p.Check.Selector)))
}

// hasCheck reports whether a generation has a check that was derived for its profile's settings as they are.
func hasCheck(p core.Profile, login core.Login) bool {
	return !p.Check.None && login.Check.Settings == checkSettingsOf(p)
}

// lacksCheck reports whether a generation may not be handed out until a check has been derived for it.
func lacksCheck(p core.Profile, login core.Login) bool {
	return !p.Check.None && !hasCheck(p, login)
}

// vouchedAs is what a login that has not failed is worth.
func vouchedAs(status core.LoginStatus, p core.Profile, login core.Login) core.LoginStatus {
	if !hasCheck(p, login) {
		return core.LoginUnchecked
	}
	return status
}

// isRenewal reports whether a generation is a login that has taken the place of an earlier one.
func isRenewal(login core.Login) bool {
	return login.Source == core.FromLogin && login.Number > 1
}

// tagOf names a generation's state in a guest.
func tagOf(login core.Login) string {
	tag := fmt.Sprint(login.ID, " ", login.Revision)
	if login.Resets > 0 {
		tag += resetsMark + strconv.Itoa(login.Resets)
	}
	return tag
}

const resetsMark = " after reset "

// isForgotten reports whether a tag names a generation from before its profile's latest reset or revoke.
func isForgotten(tag string, p core.Profile) bool {
	return p.Resets > 0 && !strings.HasSuffix(tag, resetsMark+strconv.Itoa(p.Resets))
}

// loginIn returns the id of the generation that a tag names, whatever its revision.
func loginIn(tag string) string {
	id, _, _ := strings.Cut(tag, " ")
	return id
}

// inputsOf digests all that a generation's snapshot depends on, but for its login.
func (m *Manager) inputsOf(ctx context.Context, p core.Profile) (string, error) {
	var generation string
	// A kept machine cannot move to a new template without a login, which is not worth one.
	if !p.KeepMachine {
		var err error
		if generation, err = m.host.TemplateGeneration(ctx, p.Tenant, p.Template); err != nil {
			return "", err
		}
	}
	p.Check.MaxAge = 0
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %+v %t %t %t %+v",
		p.Template, generation, p.StartURL, p.Check, p.Sealed, p.Exclusive, p.KeepMachine, p.Browser))), nil
}

// fits reports whether a generation was made with its profile's settings, whose digest is inputs.
func fits(p core.Profile, login core.Login, inputs string) bool {
	return login.Inputs == inputs && !needsLogin(p, login) && !lacksCheck(p, login) && !hasRefusedPassword(login) && !mustLearnPageHosts(p)
}

// hasRefusedPassword reports whether each check of a generation would be a failed login at the site, outside the back-off.
func hasRefusedPassword(login core.Login) bool { return login.LoggedOut && login.Basic.Used }

// needsLogin reports whether no rebuild can make a generation fit its profile: it is another user's, or would unseal its cookies.
func needsLogin(p core.Profile, login core.Login) bool {
	return login.ID == "" || (login.User != "" && p.User != "" && login.User != p.User) || (login.HasSealedCookies() && !p.Sealed)
}
