package profile

import (
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/network/gateway/jar"
)

// maxUsedHosts bounds each of a profile's lists of learnt hosts.
const maxUsedHosts = 500

// mustLearnPageHosts reports whether a profile's next build must find out which hosts its forks may reach.
func mustLearnPageHosts(p core.Profile) bool { return p.IsFenced() && !p.Used.IsLearnt }

// mustLearnLoginHosts reports whether a profile's next login must find out which hosts its logins may reach.
func mustLearnLoginHosts(p core.Profile) bool { return p.IsFenced() && !p.KnowsLoginHosts() }

// pageNetwork returns the policy of a login sandbox that loads the start page and the check for a draft.
func pageNetwork(p core.Profile) core.Network {
	if mustLearnPageHosts(p) {
		return core.Network{Open: true}
	}
	return reachOf(p.Policy())
}

// loginPolicy returns the policy of a login sandbox that logs in. It includes the hosts that only logins may reach.
func loginPolicy(p core.Profile) core.Network {
	p.Used.LoginIsLate = false
	return reachOf(p.Policy())
}

// reachOf returns a policy without its deny list and rate limit. A profile applies those to all its sandboxes anyway.
func reachOf(policy core.Network) core.Network {
	return core.Network{Open: policy.Open, Allow: policy.Allow, ReportOnly: policy.ReportOnly}
}

// hostsUsedBy returns the hosts that a sandbox has connected to since a time, as entries of an allow list.
func (j *job) hostsUsedBy(box *loginSandbox, since time.Time) ([]string, error) {
	log, err := j.egress.Log(box.Context, j.profile.Tenant, box.ID)
	if err != nil {
		return nil, fmt.Errorf("read the login sandbox's connections: %w", err)
	}
	log = filter(log, func(entry core.Egress) bool { return !entry.Time.Before(since) })
	return filter(gateway.Suggest(log), gateway.IsAllowEntry), nil
}

// addPageHosts adds the hosts that a sandbox has connected to since a time, to those that a draft's pages use.
func (j *job) addPageHosts(box *loginSandbox, d *draft, since time.Time) error {
	hosts, err := j.hostsUsedBy(box, since)
	if err != nil {
		return err
	}
	d.pageHosts = append(d.pageHosts, hosts...)
	// A kept machine may have connected to its start page's host before that time.
	if start := hostOf(planOf(j.profile, d.Login).startURL); gateway.IsAllowEntry(start) {
		d.pageHosts = append(d.pageHosts, start)
	}
	return nil
}

// withHostsOf returns a profile's lists of learnt hosts, with a draft's hosts in each list that is not learnt yet.
// It records them under any policy, so that a profile whose allow list is dropped learns nothing beyond that list.
func withHostsOf(d draft, stored core.Profile, builtWith core.ProfileSettings) core.UsedHosts {
	bounded := func(hosts []string) []string {
		hosts = sortedSet(hosts)
		return hosts[:min(len(hosts), maxUsedHosts)]
	}
	used := stored.Used
	isFirst := !used.IsLearnt
	if isFirst {
		used.IsLearnt = true
		used.Pages = bounded(d.pageHosts)
	}
	if used.LoginFor == builtWith.LoginKey() {
		return used
	}
	// The login's hosts were learnt for another way to log in, if at all.
	used.Login = nil
	used.LoginFor = ""
	if d.Source == core.FromLogin {
		used.Login = bounded(d.loginHosts)
		used.LoginFor = builtWith.LoginKey()
		used.LoginIsLate = !isFirst
	}
	return used
}

// changeSettings gives a profile new settings. It forgets the learnt hosts that the old policy kept out,
// so that an edit which drops that policy does not let them back in.
func changeSettings(p *core.Profile, settings core.ProfileSettings) {
	// If the profile has logged in and has no record of the hosts that it used, its allow list serves as the record.
	if p.Generations > 0 && !p.Used.IsLearnt && p.Network.Allow != nil && !p.Network.ReportOnly {
		p.Used = core.UsedHosts{IsLearnt: true, Pages: p.Network.Allow, LoginFor: p.LoginKey()}
	}
	p.Used.Login = egress.AllowedEntries(p.Network, p.Used.Login)
	p.Used.Pages = egress.AllowedEntries(p.Network, p.Used.Pages)
	p.ProfileSettings = settings
}

// sameSiteAs returns the registrable domains of some pages, and a pattern for every host under those domains.
func sameSiteAs(pages ...string) []string {
	var hosts []string
	for _, page := range pages {
		if name := hostnameOf(page); name != "" {
			hosts = append(hosts, jar.SiteOf(name), "*."+jar.SiteOf(name))
		}
	}
	return hosts
}
