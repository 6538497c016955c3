package profile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

// plan is the pages that a generation uses: the profile's settings, completed by what the generation has learnt.
type plan struct {
	// startURL is the page that is open in a fork. checkURL is the page that the check loads, or would load.
	// Both are empty, or neither is.
	startURL, checkURL string
	// rules tell a guest's agent what to watch for.
	rules wire.LoginRules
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

// checkSettingsDigest digests the settings that a derived check depends on. The digest is stored.
func checkSettingsDigest(p core.Profile) string {
	text := fmt.Appendf(nil, "%q %q %q", ownPage(p), p.Check.LoginURL, p.Check.Selector)
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// hasCheck reports whether a generation has a check that was derived for the profile's present settings.
func hasCheck(p core.Profile, login core.Login) bool {
	return !p.Check.None && login.Check.Settings == checkSettingsDigest(p)
}

// lacksCheck reports whether a generation may not be handed out until a check has been derived for it.
func lacksCheck(p core.Profile, login core.Login) bool {
	return !p.Check.None && !hasCheck(p, login)
}

// unlessUnchecked returns status, or core.LoginUnchecked for a generation that has no check.
func unlessUnchecked(status core.LoginStatus, p core.Profile, login core.Login) core.LoginStatus {
	if !hasCheck(p, login) {
		return core.LoginUnchecked
	}
	return status
}

// isRenewal reports whether a generation is a login that has taken the place of an earlier generation.
func isRenewal(login core.Login) bool {
	return login.Source == core.FromLogin && login.Number > 1
}

// inputsDigest digests all that a generation's snapshot depends on, except its session. The digest is stored.
func (s *services) inputsDigest(ctx context.Context, p core.Profile) (string, error) {
	var templateGeneration string
	// A kept machine could move to a rebuilt template only by a new login, and that is not worth a login.
	if !p.KeepMachine {
		var err error
		templateGeneration, err = s.templates.TemplateGeneration(ctx, p.Tenant, p.Template)
		if err != nil {
			return "", err
		}
	}
	p.Check.MaxAge = 0
	text := fmt.Appendf(nil, "%q %q %q %+v %t %t %t %+v",
		p.Template, templateGeneration, p.StartURL, p.Check, p.Sealed, p.Exclusive, p.KeepMachine, p.Browser)
	return fmt.Sprintf("%x", sha256.Sum256(text)), nil
}

// isUpToDate reports whether a generation was made with the profile's present settings, whose digest is inputs.
func isUpToDate(p core.Profile, login core.Login, inputs string) bool {
	return login.Inputs == inputs && !needsLogin(p, login) && !lacksCheck(p, login) &&
		!hasRefusedPassword(login) && !mustLearnPageHosts(p)
}

// hasRefusedPassword reports whether a generation has an HTTP Basic login that the site has refused.
// Each check of that generation would be a failed login at the site, which the back-off would not count.
func hasRefusedPassword(login core.Login) bool { return login.LoggedOut && login.Basic.Used }

// needsLogin reports whether no rebuild can bring a generation up to date: there is none, or it is another user's,
// or a rebuild would unseal its cookies.
func needsLogin(p core.Profile, login core.Login) bool {
	return login.ID == "" || areDifferentUsers(login.User, p.User) || (login.HasSealedCookies() && !p.Sealed)
}

// areDifferentUsers is false if either name is unknown.
func areDifferentUsers(a, b string) bool { return a != "" && b != "" && a != b }
