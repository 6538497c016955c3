package sandbox

import (
	"net/url"
	"slices"
	"strings"
)

// UsedHosts are the hosts that a profile's site has been seen to need, as entries of an allow list.
//
// Each list is learnt once, and again only when the owner names other pages.
// If every login added to them, a task could put a link to any host on the start page, and so allow that.
type UsedHosts struct {
	// Login are those of the login, and Pages those of the start page and the check.
	Login HostList `json:"login,omitzero"`
	Pages HostList `json:"pages,omitzero"`
	// LoginIsLate is set if Login was learnt after tasks may have run, as by the first login
	// of a profile that began with an import. Only the sandboxes that log in reach those hosts.
	LoginIsLate bool `json:"login_is_late,omitempty"`
}

// HostList is one list of UsedHosts.
type HostList struct {
	// For spells out the settings that the hosts were learnt with. With other settings they are learnt again.
	For   string   `json:"for"`
	Hosts []string `json:"hosts"`
}

// IsFenced reports whether the profile reaches only the hosts that it has used, since its owner has stated no reach.
func (s ProfileSettings) IsFenced() bool { return !s.Network.StatesReach() }

// LoginKey is the For of UsedHosts.Login.
func (s ProfileSettings) LoginKey() string { return string(s.Method) + " " + s.FormOrigin }

// PagesKey is the For of UsedHosts.Pages.
func (s ProfileSettings) PagesKey() string { return strings.Join(s.ownPages(), " ") }

func (s ProfileSettings) ownPages() []string {
	return []string{s.StartURL, s.Check.URL, s.Check.LoginURL, s.FormOrigin}
}

// KnowsLoginHosts reports whether the hosts of the profile's login have been learnt for its settings.
func (p Profile) KnowsLoginHosts() bool { return p.Used.Login.For == p.LoginKey() }

// KnowsPageHosts is KnowsLoginHosts for the start page and the check.
func (p Profile) KnowsPageHosts() bool { return p.Used.Pages.For == p.PagesKey() }

// Policy returns what binds the profile's sandboxes. It always states its reach.
func (p Profile) Policy() Network {
	var hosts []string
	for _, page := range p.ownPages() {
		if address, err := url.Parse(page); err == nil && address.Host != "" {
			hosts = append(hosts, address.Host)
		}
	}
	// Lists for other settings count until a new generation replaces them, since forks of the old one may be running.
	hosts = slices.Concat(hosts, p.Used.Pages.Hosts)
	if !p.Used.LoginIsLate {
		hosts = slices.Concat(hosts, p.Used.Login.Hosts)
	}
	return p.Network.FencedTo(hosts)
}
