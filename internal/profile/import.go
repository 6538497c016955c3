package profile

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"cubby/internal/browser"
	"cubby/internal/browser/cookies"
	"cubby/internal/core"
	"cubby/internal/network/gateway"
)

// Import makes a generation of what a cookie file has for the profile's sites.
// A bare header is for address, or else for the profile's own page.
func (m *Manager) Import(ctx context.Context, tenant, name string, content []byte, address string) (cookies.File, error) {
	view, err := m.Get(ctx, tenant, name)
	if err != nil {
		return cookies.File{}, err
	}
	file, err := cookies.Parse(content, cmp.Or(address, ownPage(view.Profile)), time.Now())
	if err != nil {
		return cookies.File{}, err
	}
	file, err = ownPart(file, view, address)
	if err != nil {
		return cookies.File{}, err
	}
	// The job goes on if its caller leaves, so this is read only after a success.
	loaded := file
	err = m.work(ctx, view.Binding(), time.Now(), func(j *job) error { return j.importFile(&loaded, address) })
	if err != nil {
		return file, err
	}
	return loaded, nil
}

// ownPart returns the part of a file that belongs to a profile's sites, or to the one of address.
func ownPart(file cookies.File, view View, address string) (cookies.File, error) {
	sites := cookies.Sites(view.Sites())
	if host := hostnameOf(address); host != "" {
		sites = append(sites, strings.ToLower(host))
	}
	// With no allow list, the other hosts that the site needs are not known before it has been loaded.
	if view.Network.Allow == nil {
		sites = append(sites, sameSiteAs(ownPage(view.Profile), view.FormOrigin, view.Current().LandedURL, address)...)
	}
	inFile := file.RegistrableSites()
	if len(sites) == 0 && len(inFile) == 1 {
		return file, nil
	}
	if len(sites) == 0 {
		return file, invalid("the file has cookies of %s, and profile %s names no site; name one with: cubby profile set %[2]s --start-url URL",
			cookies.ShortList(inFile), view.Name)
	}
	own := file.Only(sites)
	if own.State.Empty() {
		return file, invalid("the file has cookies only of %s, and profile %s is for %s; export them from that site, or add a site with: cubby profile set %[2]s --allow-also HOST",
			cookies.ShortList(inFile), view.Name, cookies.ShortList(sites))
	}
	return own, nil
}

// importFile also moves the cookies that the browser would not keep to the file's skipped ones.
func (j *job) importFile(file *cookies.File, address string) error {
	if err := j.finishRevoking(); err != nil {
		return err
	}
	d, err := j.newDraft(core.FromImport)
	if err != nil {
		return err
	}
	defer d.discard()
	d.state, d.IgnoredExpiries = file.State, nil
	d.LandedURL = cmp.Or(j.current.LandedURL, browser.Bare(address), d.LandedURL)
	// With no page to load, only the cookies say where the login is used.
	if planOf(j.profile, d.Login).startURL == "" {
		d.pageHosts = gateway.OnEveryPort(cookies.SitesOf(file.State))
	}
	d.state.Cookies = slices.Clone(file.State.Cookies)
	// A header does not say which are HttpOnly, and the session's must not reach a guest.
	for i := range d.state.Cookies {
		d.state.Cookies[i].HTTPOnly = d.state.Cookies[i].HTTPOnly || (j.profile.Sealed && file.MayBeHTTPOnly(d.state.Cookies[i]))
	}
	err = j.build(&d)
	file.Refuse(d.refused)
	if err != nil {
		return j.fail("could not use the imported cookies"+describeSkipped(file.Skipped), err)
	}
	return j.commit(d, "")
}

func describeSkipped(skipped []cookies.Skipped) string {
	if len(skipped) == 0 {
		return ""
	}
	return " (the first that was skipped: " + skipped[0].String() + ")"
}
