package profile

import (
	"slices"
	"strings"

	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/network/gateway"
)

// Learnt is what a profile's logins have shown of its site. Its fields are those of the API.
type Learnt struct {
	StartURL     string
	CheckURL     string
	Evidence     []string
	LoginURL     string
	LoginHosts   []string
	PasswordHost string
	HTTPBasic    bool
}

// Learnt returns what the profile has learnt, and whether that is anything at all.
func (v View) Learnt() (Learnt, bool) {
	current := v.Current()
	p := planOf(v.Profile, current)
	learnt := Learnt{
		Evidence:     []string{},
		LoginHosts:   []string{},
		PasswordHost: hostOf(v.PasswordOrigin.Origin),
		HTTPBasic:    current.Basic.Used,
	}
	if current.ID == "" {
		return learnt, learnt.PasswordHost != ""
	}
	learnt.StartURL = p.startURL
	learnt.LoginURL = p.rules.Page.URL
	if hasCheck(v.Profile, current) {
		learnt.CheckURL = current.Check.URL
		learnt.Evidence = evidence.Describe(current.Check)
	}
	for _, origin := range current.Check.LoginOrigins {
		learnt.LoginHosts = append(learnt.LoginHosts, hostOf(origin))
	}
	return learnt, true
}

// Sites returns the hosts that a profile is known to use, without their ports.
func (v View) Sites() []string {
	current := v.Current()
	sites := append([]string{}, gateway.NamedHosts(slices.Concat(v.Network.Allow, v.Network.AllowAlso))...)
	pages := []string{
		v.StartURL, v.Check.URL, v.FormOrigin, v.PasswordOrigin.Origin, current.LandedURL, current.Check.URL,
	}
	for _, page := range slices.Concat(pages, current.Check.LoginOrigins) {
		if name := hostnameOf(page); name != "" {
			sites = append(sites, name)
		}
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

// onlyAllowedPage returns the front page of the one host that a policy allows, or "" if it allows more.
func onlyAllowedPage(network core.Network) string {
	origins := gateway.NamedOrigins(network.Allow)
	if len(origins) != 1 || strings.Contains(origins[0], "*") {
		return ""
	}
	return origins[0] + "/"
}

// formSite returns the front page of the site that has a profile's form, or "".
func formSite(p core.Profile) string {
	if p.FormOrigin == "" {
		return ""
	}
	return p.FormOrigin + "/"
}
