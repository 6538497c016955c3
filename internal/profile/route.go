package profile

import (
	"slices"
	"strings"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// loginRoute tells the site's own origins from its provider's, by where a login has been led.
type loginRoute struct {
	formURL string
	// form has the origins of the form's URL, and own those of the site. They differ if the owner has named a page elsewhere.
	form, own []string
	// asked are the origins that the login had passed through when it was asked for a credential.
	asked []string
}

func newLoginRoute(formURL, ownPage string) *loginRoute {
	r := &loginRoute{formURL: formURL, form: []string{evidence.OriginOf(formURL)}}
	r.own = r.form
	if ownPage != "" {
		r.own = []string{evidence.OriginOf(ownPage)}
	}
	return r
}

// noteFirstPage is told where the form's URL has led, which may be another spelling of the same site.
func (r *loginRoute) noteFirstPage(address string) {
	if !evidence.IsAlias(r.formURL, address) {
		return
	}
	if r.isOwn(r.formURL) {
		r.own = append(slices.Clip(r.own), evidence.OriginOf(address))
	}
	r.form = append(slices.Clip(r.form), evidence.OriginOf(address))
}

func (r *loginRoute) noteCredential(origins []string) { r.asked = append(r.asked, origins...) }

// leaveForm is for a login that has ended on the form's origin, and goes on to the site's.
func (r *loginRoute) leaveForm() {
	r.asked, r.form = slices.Concat(r.asked, r.form), nil
}

func (r *loginRoute) isOwn(address string) bool {
	return slices.Contains(r.own, evidence.OriginOf(address))
}

// isLoginHost reports whether a login that rests on a page is not over.
func (r *loginRoute) isLoginHost(address string) bool {
	origin := evidence.OriginOf(address)
	switch {
	case origin == "" || r.isOwn(address) || slices.Contains(r.form, origin):
		return false
	case len(r.asked) == 0 || slices.Contains(r.asked, origin):
		return true
	}
	// A host that is new after the password may be the site's. After single sign-on, only one under the site's own name is.
	hasProvider := slices.ContainsFunc(r.asked, func(asked string) bool { return !slices.Contains(r.form, asked) })
	return hasProvider && browser.SiteOf(origin) != browser.SiteOf(r.own[0])
}

// loginOrigins returns all that may be a provider's. A check leaves its own origin out.
func (r *loginRoute) loginOrigins() []string {
	return slices.DeleteFunc(slices.Concat(r.form, r.asked), func(origin string) bool {
		return origin == "" || (r.isOwn(origin) && origin != r.own[0])
	})
}

// admitPasswordOrigin refuses to give the password to another origin than the first that had it, and remembers that one.
func (a *attempt) admitPasswordOrigin(origin string) error {
	form := a.recipe.Form
	wanted := core.PasswordOrigin{Origin: origin, FormOrigin: evidence.OriginOf(form.URL)}
	if err := mayHavePassword(a.profile.PasswordOrigin, wanted, form.PasswordHost); err != nil {
		return err
	}
	if wanted == a.profile.PasswordOrigin {
		return nil
	}
	return a.change(store.ProfileChange{Amend: func(p *core.Profile) { p.PasswordOrigin = wanted }})
}

// mayHavePassword judges an origin that asks for the password. The owner's named host, if any, takes the place of the remembered one.
func mayHavePassword(remembered, asking core.PasswordOrigin, named string) error {
	const remedy = "so it was not sent; if the site has really moved its login, run cubby profile set with --password-host %[1]s"
	host := hostOf(asking.Origin)
	switch {
	case strings.HasPrefix(asking.FormOrigin, "https:") && !strings.HasPrefix(asking.Origin, "https:"):
		return refuse(core.CausePasswordHostChanged,
			"the login leads from HTTPS to a form on %s without it, so the password was not sent; if that is right, give its address as --form", host)
	case named != "":
		if named != host && named != hostnameOf(asking.Origin) {
			return refuse(core.CausePasswordHostChanged, "%s asks for the password, which is for %s alone, "+remedy, host, named)
		}
	case remembered.FormOrigin == asking.FormOrigin && remembered.Origin != asking.Origin:
		return refuse(core.CausePasswordHostChanged, "%s asks for the password, which only %s has had, "+remedy, host, hostOf(remembered.Origin))
	}
	return nil
}
