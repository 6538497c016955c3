package profile

import (
	"slices"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
)

// loginNetworks returns what a login may reach before it types the password, and from then on.
//
// The two differ only in a fenced profile's first form login. That login must be free to follow single sign-on and to
// load scripts from anywhere, but the password must not go to just any host.
func (a *attempt) loginNetworks() (before, after core.Network) {
	p, form := a.profile, a.recipe.Form
	isLearning := mustLearnLoginHosts(p)
	if a.credentials.hosts != nil {
		network := core.Network{Allow: a.credentials.hosts}
		return network, network
	}
	// A script with no secret, and a profile with only a passkey, have no password that a page could send on.
	if form == nil || p.Method == core.ByCookies {
		network := loginPolicy(p)
		if isLearning {
			network = core.Network{Open: true}
		}
		return network, network
	}
	hosts := slices.Concat(form.Hosts, loginPolicy(p).Allow)
	if form.PasswordHost != "" {
		hosts = append(hosts, form.PasswordHost)
	}
	for _, address := range []string{form.URL, p.StartURL, p.Check.URL, p.Check.LoginURL} {
		if address != "" {
			hosts = append(hosts, hostOf(address))
		}
	}
	if !isLearning || len(form.Hosts) > 0 {
		network := core.Network{Allow: hosts}
		return network, network
	}
	hosts = append(hosts, gateway.OnEveryPort(sameSiteAs(form.URL, ownPage(p)))...)
	return core.Network{Open: true}, core.Network{Allow: hosts}
}

// restrictNetwork is called before the password is typed. It limits a login that could reach any host to the hosts
// that it has used so far, and to the site that asks for the password.
func (a *attempt) restrictNetwork(box *loginSandbox, passwordURL string) error {
	if !a.isOpen || a.network.Open {
		return nil
	}
	used, err := a.hostsUsedBy(box, time.Time{})
	if err != nil {
		return err
	}
	a.network.Allow = slices.Concat(a.network.Allow, used, gateway.OnEveryPort(sameSiteAs(passwordURL)))
	a.isOpen = false
	return a.setNetwork(box, a.network)
}

// keptMachineNetwork returns the policy with which the machine that logged in goes on to load the pages.
// That machine has the password in memory, so it is not opened to every host in order to learn the pages' hosts.
func (a *attempt) keptMachineNetwork() core.Network {
	if mustLearnPageHosts(a.profile) && !a.network.Open {
		return core.Network{Allow: slices.Concat(a.network.Allow, a.profile.Policy().Allow)}
	}
	return pageNetwork(a.profile)
}

// mayFillFrame reports whether a form in a frame of the page may be given the user's name and password.
func (a *attempt) mayFillFrame(page Page, frameURL string) bool {
	isOnPagesSite := a.isOpen && browser.SiteOf(frameURL) == browser.SiteOf(page.URL())
	return isOnPagesSite || egress.NetworkAllows(a.network, frameURL)
}
