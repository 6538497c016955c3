package profile

import (
	"slices"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
)

// loginRoute tells the site's own origins from those of its identity provider, by where a login has been led.
type loginRoute struct {
	formURL string
	// formOrigins are the origins of the form's URL, and ownOrigins those of the site.
	// They differ if the owner has named a page on another origin.
	formOrigins, ownOrigins []string
	// askingOrigins are the origins that the login had passed through when it was asked for a credential.
	askingOrigins []string
}

func newLoginRoute(formURL, ownPage string) *loginRoute {
	r := &loginRoute{formURL: formURL, formOrigins: []string{evidence.OriginOf(formURL)}}
	r.ownOrigins = r.formOrigins
	if ownPage != "" {
		r.ownOrigins = []string{evidence.OriginOf(ownPage)}
	}
	return r
}

// recordFirstPage records where the form's URL has led, if that is another spelling of the same site.
func (r *loginRoute) recordFirstPage(address string) {
	if !evidence.IsAlias(r.formURL, address) {
		return
	}
	if r.isOwn(r.formURL) {
		r.ownOrigins = append(slices.Clip(r.ownOrigins), evidence.OriginOf(address))
	}
	r.formOrigins = append(slices.Clip(r.formOrigins), evidence.OriginOf(address))
}

// recordCredentialRequest records the origins that have led to a request for a password or a code.
func (r *loginRoute) recordCredentialRequest(origins []string) {
	r.askingOrigins = append(r.askingOrigins, origins...)
}

// leaveForm is for a login that has ended on the form's origin, and goes on to the site's.
// The form's origin counts as a provider's from then on.
func (r *loginRoute) leaveForm() {
	r.askingOrigins = slices.Concat(r.askingOrigins, r.formOrigins)
	r.formOrigins = nil
}

func (r *loginRoute) isOwn(address string) bool {
	return slices.Contains(r.ownOrigins, evidence.OriginOf(address))
}

// isLoginHost reports whether a page is a provider's, so that a login which rests on the page is not over.
func (r *loginRoute) isLoginHost(address string) bool {
	origin := evidence.OriginOf(address)
	switch {
	case origin == "" || r.isOwn(address) || slices.Contains(r.formOrigins, origin):
		return false
	case len(r.askingOrigins) == 0 || slices.Contains(r.askingOrigins, origin):
		return true
	}
	// A host that is new after the password may be the site's.
	// After single sign-on, it is the site's only if it is under the site's own domain.
	hasProvider := slices.ContainsFunc(r.askingOrigins, func(asking string) bool {
		return !slices.Contains(r.formOrigins, asking)
	})
	return hasProvider && browser.SiteOf(origin) != browser.SiteOf(r.ownOrigins[0])
}

// loginOrigins returns all the origins that may be a provider's. A derived check leaves its own origin out.
func (r *loginRoute) loginOrigins() []string {
	return slices.DeleteFunc(slices.Concat(r.formOrigins, r.askingOrigins), func(origin string) bool {
		isAliasOfSite := r.isOwn(origin) && origin != r.ownOrigins[0]
		return origin == "" || isAliasOfSite
	})
}
