package core

import (
	"net/url"
	"slices"
)

// UsedHosts are the hosts that a profile's site has been seen to need, as entries of an allow list.
//
// Forks reach only what was learnt before any task had run. If a later login or an edit added to that,
// a task could put a picture from any host on the start page, and so allow that host.
type UsedHosts struct {
	// IsLearnt is set once the profile's first generation has filled Pages.
	IsLearnt bool `json:"is_learnt,omitempty"`
	// Pages are the hosts of the start page and the check.
	Pages []string `json:"pages,omitempty"`
	// Login are the hosts of the login, and LoginFor is the LoginKey of the settings that they were learnt with.
	Login    []string `json:"login,omitempty"`
	LoginFor string   `json:"login_for,omitempty"`
	// LoginIsLate is set if Login was learnt after tasks may have run, as by the first login
	// of a profile that began with an import. Only the sandboxes that log in reach those hosts.
	LoginIsLate bool `json:"login_is_late,omitempty"`
}

// IsFenced reports whether the profile reaches only its UsedHosts, because its owner has set neither Open nor Allow.
func (s ProfileSettings) IsFenced() bool { return !s.Network.StatesReach() }

// LoginKey spells out the settings that decide which hosts a login needs. With other settings those are learnt again.
func (s ProfileSettings) LoginKey() string { return string(s.Method) + " " + s.FormOrigin }

// KnowsLoginHosts reports whether the hosts of the profile's login have been learnt for its settings.
func (p Profile) KnowsLoginHosts() bool { return p.Used.LoginFor == p.LoginKey() }

// Policy returns the egress policy of the profile's sandboxes. It always has either Open or an allow list.
func (p Profile) Policy() Network {
	var hosts []string
	for _, page := range []string{p.StartURL, p.Check.URL, p.Check.LoginURL, p.FormOrigin} {
		if address, err := url.Parse(page); err == nil && address.Host != "" {
			hosts = append(hosts, address.Host)
		}
	}
	hosts = slices.Concat(hosts, p.Used.Pages)
	// The hosts of an earlier login method count until a new generation replaces them,
	// since forks of the old generation may be running.
	if !p.Used.LoginIsLate {
		hosts = slices.Concat(hosts, p.Used.Login)
	}
	return p.Network.FencedTo(hosts)
}
