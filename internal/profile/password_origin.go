package profile

import (
	"strings"

	"cubby/internal/browser/evidence"
	"cubby/internal/core"
)

// admitPasswordOrigin fails unless an origin may be given the password, and remembers the origin if it may.
func (a *attempt) admitPasswordOrigin(origin string) error {
	form := a.recipe.Form
	asking := core.PasswordOrigin{Origin: origin, FormOrigin: evidence.OriginOf(form.URL)}
	if err := checkPasswordOrigin(a.profile.PasswordOrigin, asking, form.PasswordHost); err != nil {
		return err
	}
	if asking == a.profile.PasswordOrigin {
		return nil
	}
	return a.update(func(p *core.Profile) { p.PasswordOrigin = asking })
}

// checkPasswordOrigin refuses the password to any origin but the first that had it.
// If the owner has named a host, that host takes the place of the remembered origin.
func checkPasswordOrigin(remembered, asking core.PasswordOrigin, namedHost string) error {
	const remedy = "so it was not sent; " +
		"if the site has really moved its login, run cubby profile set with --password-host %[1]s"
	host := hostOf(asking.Origin)
	switch {
	case strings.HasPrefix(asking.FormOrigin, "https:") && !strings.HasPrefix(asking.Origin, "https:"):
		return failure(core.CausePasswordHostChanged, "the login leads from HTTPS to a form on %s without it, "+
			"so the password was not sent; if that is right, give its address as --form", host)
	case namedHost != "":
		if namedHost != host && namedHost != hostnameOf(asking.Origin) {
			return failure(core.CausePasswordHostChanged,
				"%s asks for the password, which is for %s alone, "+remedy, host, namedHost)
		}
	case remembered.FormOrigin == asking.FormOrigin && remembered.Origin != asking.Origin:
		return failure(core.CausePasswordHostChanged,
			"%s asks for the password, which only %s has had, "+remedy, host, hostOf(remembered.Origin))
	}
	return nil
}
