package profile

import (
	"context"
	"slices"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/host/supervisor"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/network/gateway/jar"
)

// maxUsedHosts bounds each of a profile's learnt lists.
const maxUsedHosts = 500

// mustLearnPageHosts reports whether a profile's next build must find out what its forks may reach.
func mustLearnPageHosts(p core.Profile) bool { return p.IsFenced() && !p.Used.IsLearnt }

// mustLearnLoginHosts is mustLearnPageHosts for its next login.
func mustLearnLoginHosts(p core.Profile) bool { return p.IsFenced() && !p.KnowsLoginHosts() }

// pageNetwork returns the policy of a sandbox that loads the start page and the check for a draft. No task runs in that.
func pageNetwork(p core.Profile) core.Network {
	if mustLearnPageHosts(p) {
		return core.Network{Open: true}
	}
	return reachOf(p.Policy())
}

// loginPolicy returns the reach of a profile's sandboxes that log in.
func loginPolicy(p core.Profile) core.Network {
	p.Used.LoginIsLate = false
	return reachOf(p.Policy())
}

// reachOf leaves out a policy's deny list and rate, by which the profile binds its own sandboxes in any case.
func reachOf(policy core.Network) core.Network {
	return core.Network{Open: policy.Open, Allow: policy.Allow, ReportOnly: policy.ReportOnly}
}

// hostsUsedBy returns what a sandbox has connected to since a time, as entries of an allow list.
func (j *job) hostsUsedBy(e *supervisor.Session, since time.Time) ([]string, error) {
	log, err := j.Egress.Log(e.Context, j.profile.Tenant, e.ID)
	if err != nil {
		return nil, err
	}
	log = slices.DeleteFunc(log, func(entry core.Egress) bool { return entry.Time.Before(since) })
	return slices.DeleteFunc(gateway.Suggest(log), func(entry string) bool { return !gateway.IsAllowEntry(entry) }), nil
}

// notePageHosts adds what a sandbox has connected to since a time, to what a draft's pages have used.
func (j *job) notePageHosts(e *supervisor.Session, d *draft, since time.Time) error {
	hosts, err := j.hostsUsedBy(e, since)
	d.pageHosts = append(d.pageHosts, hosts...)
	// A kept machine may have been connected to its page's host already.
	if start := hostOf(planOf(j.profile, d.Login).startURL); gateway.IsAllowEntry(start) {
		d.pageHosts = append(d.pageHosts, start)
	}
	return err
}

// withHostsOf returns a profile's learnt lists, with a draft's hosts in those that have not been learnt yet.
// It records them under any policy, so that a profile whose allow list is dropped learns nothing beyond that list.
func withHostsOf(d draft, stored core.Profile, builtWith core.ProfileSettings) core.UsedHosts {
	tidy := func(hosts []string) []string {
		hosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
		return hosts[:min(len(hosts), maxUsedHosts)]
	}
	used := stored.Used
	isFirst := !used.IsLearnt
	if isFirst {
		used.IsLearnt, used.Pages = true, tidy(d.pageHosts)
	}
	switch {
	case used.LoginFor == builtWith.LoginKey():
	case d.Source == core.FromLogin:
		used.Login, used.LoginFor, used.LoginIsLate = tidy(d.loginHosts), builtWith.LoginKey(), !isFirst
	default:
		used.Login, used.LoginFor = nil, ""
	}
	return used
}

// changeSettings gives a profile new settings. It forgets the learnt hosts that the old policy kept out,
// so that an edit which drops that policy does not let them back in.
func changeSettings(p *core.Profile, settings core.ProfileSettings) {
	// With no record of what its logins have used, its allow list is the record.
	if p.Generations > 0 && !p.Used.IsLearnt && p.Network.Allow != nil && !p.Network.ReportOnly {
		p.Used = core.UsedHosts{IsLearnt: true, Pages: p.Network.Allow, LoginFor: p.LoginKey()}
	}
	p.Used.Login = egress.AllowedEntries(p.Network, p.Used.Login)
	p.Used.Pages = egress.AllowedEntries(p.Network, p.Used.Pages)
	p.ProfileSettings = settings
}

// sameSiteAs returns the registrable domains of some pages, and every host under those.
func sameSiteAs(pages ...string) []string {
	var hosts []string
	for _, page := range pages {
		if name := hostnameOf(page); name != "" {
			hosts = append(hosts, jar.SiteOf(name), "*."+jar.SiteOf(name))
		}
	}
	return hosts
}

// loginNetworks returns what a login may reach before it types the password, and from then on.
//
// They differ only in a fenced profile's first login at a form. That must be free to follow
// single sign-on and to load scripts from anywhere, but the password must not go to just any host.
func (a *attempt) loginNetworks() (before, after core.Network) {
	p, form := a.profile, a.recipe.Form
	isLearning := mustLearnLoginHosts(p)
	if a.hosts != nil {
		return core.Network{Allow: a.hosts}, core.Network{Allow: a.hosts}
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
		return core.Network{Allow: hosts}, core.Network{Allow: hosts}
	}
	hosts = append(hosts, gateway.OnEveryPort(sameSiteAs(form.URL, ownPage(p)))...)
	return core.Network{Open: true}, core.Network{Allow: hosts}
}

// closeNetwork keeps a login that has been open to the hosts that it has used so far, and to the site that asks for the password.
func (a *attempt) closeNetwork(e *supervisor.Session, passwordURL string) error {
	if !a.isOpen || a.network.Open {
		return nil
	}
	used, err := a.hostsUsedBy(e, time.Time{})
	if err != nil {
		return err
	}
	a.network.Allow = slices.Concat(a.network.Allow, used, gateway.OnEveryPort(sameSiteAs(passwordURL)))
	a.isOpen = false
	return a.setNetwork(e.Context, e, a.network)
}

// keptMachineNetwork returns the policy with which the machine that logged in goes on to load the pages.
// It has the password in memory, so it is not opened to learn their hosts.
func (a *attempt) keptMachineNetwork() core.Network {
	if mustLearnPageHosts(a.profile) && !a.network.Open {
		return core.Network{Allow: slices.Concat(a.network.Allow, a.profile.Policy().Allow)}
	}
	return pageNetwork(a.profile)
}

// mayFrame reports whether a form in a frame of the page may be given the user's name and password.
func (a *attempt) mayFrame(page *browser.Page, address string) bool {
	isPagesOwn := a.isOpen && browser.SiteOf(address) == browser.SiteOf(page.URL())
	return isPagesOwn || egress.NetworkAllows(a.network, address)
}

func (j *job) setNetwork(ctx context.Context, e *supervisor.Session, network core.Network) error {
	_, err := j.host.Network.SetNetwork(ctx, j.profile.Tenant, e.ID, network)
	return err
}
