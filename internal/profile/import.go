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
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway"
)

// Import makes a generation from the part of a cookie file that is for the profile's sites.
// A bare Cookie header is taken to be for address, or else for the profile's own page.
func (m *Manager) Import(
	ctx context.Context, tenant, name string, content []byte, address string,
) (cookies.File, error) {
	view, err := m.Get(ctx, tenant, name)
	if err != nil {
		return cookies.File{}, err
	}
	file, err := cookies.Parse(content, cmp.Or(address, ownPage(view.Profile)), time.Now())
	if err != nil {
		return cookies.File{}, err
	}
	file, err = ownPartOfFile(file, view, address)
	if err != nil {
		return cookies.File{}, err
	}
	// The job has its own copy, because it goes on if this call returns early.
	imported := file
	_, err = m.runJob(ctx, jobSpec{view.Binding(), time.Now(), jobLockOnly}, func(j *job) error {
		return j.importFile(&imported, address)
	})
	if err != nil {
		return file, err
	}
	return imported, nil
}

// ownPartOfFile returns the part of a file that belongs to a profile's sites, or to the site of address.
func ownPartOfFile(file cookies.File, view View, address string) (cookies.File, error) {
	sites := cookies.Sites(view.Sites())
	if host := hostnameOf(address); host != "" {
		sites = append(sites, strings.ToLower(host))
	}
	// With no allow list, the other hosts that the site needs are not known before the site has been loaded.
	if view.Network.Allow == nil {
		sites = append(sites, sameSiteAs(ownPage(view.Profile), view.FormOrigin, view.Current().LandedURL, address)...)
	}
	inFile := file.RegistrableSites()
	if len(sites) == 0 && len(inFile) == 1 {
		return file, nil
	}
	if len(sites) == 0 {
		return file, invalid("the file has cookies of %s, and profile %s names no site; "+
			"name one with: cubby profile set %[2]s --start-url URL", cookies.ShortList(inFile), view.Name)
	}
	own := file.Only(sites)
	if own.State.Empty() {
		return file, invalid("the file has cookies only of %s, and profile %s is for %s; "+
			"export them from that site, or add a site with: cubby profile set %[2]s --allow-also HOST",
			cookies.ShortList(inFile), view.Name, cookies.ShortList(sites))
	}
	return own, nil
}

// importFile publishes a file as a generation. It lists the cookies that the browser rejects as skipped in the file.
func (j *job) importFile(file *cookies.File, address string) error {
	if err := j.finishRevoking(); err != nil {
		return err
	}
	d, err := j.newDraft(core.FromImport)
	if err != nil {
		return err
	}
	defer d.release()
	d.state = stateToImport(file, j.profile)
	d.IgnoredExpiries = nil
	d.LandedURL = cmp.Or(j.current.LandedURL, browser.Bare(address), d.LandedURL)
	// With no page to load, only the cookies say where the login is used.
	if planOf(j.profile, d.Login).startURL == "" {
		d.pageHosts = gateway.OnEveryPort(cookies.SitesOf(file.State))
	}
	err = j.build(d)
	file.Refuse(d.rejectedCookies)
	if err != nil {
		return j.recordFailure("could not use the imported cookies"+describeSkipped(file.Skipped), err)
	}
	return j.publish(d)
}

// stateToImport returns a copy of a file's state. For a sealed profile, each cookie that may be HttpOnly is marked so:
// a header does not say which cookies are, and the session's cookie must not reach a guest.
func stateToImport(file *cookies.File, p core.Profile) webstate.State {
	state := file.State
	state.Cookies = slices.Clone(state.Cookies)
	for i, cookie := range state.Cookies {
		if p.Sealed && file.MayBeHTTPOnly(cookie) {
			state.Cookies[i].HTTPOnly = true
		}
	}
	return state
}

func describeSkipped(skipped []cookies.Skipped) string {
	if len(skipped) == 0 {
		return ""
	}
	return " (the first that was skipped: " + skipped[0].String() + ")"
}
