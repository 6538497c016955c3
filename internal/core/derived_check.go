package core

import "time"

// DerivedCheck is a login check that Cubby worked out by loading a page twice: as the logged-in user, and as a
// stranger with no cookies. It passed for the user and failed for the stranger. The zero value means no check.
type DerivedCheck struct {
	// Settings is a digest of the profile settings that the check was derived for.
	Settings  string    `json:"settings,omitempty"`
	DerivedAt time.Time `json:"derived_at,omitzero"`

	// URL is the page to load. The load must end on that page's origin.
	URL string `json:"url,omitempty"`
	// UserURL is where the user's load ended. StrangerURL is where a stranger's did, if that was elsewhere.
	UserURL     string `json:"user_url,omitempty"`
	StrangerURL string `json:"stranger_url,omitempty"`
	// StrangerStatus is the error status that only a stranger got, or zero.
	StrangerStatus int `json:"stranger_status,omitempty"`

	// LoginOrigins are the origins of the site's single sign-on.
	LoginOrigins []string `json:"login_origins,omitempty"`
	// AlwaysSignsOn is set if even a live session's load passes through one of LoginOrigins.
	AlwaysSignsOn bool `json:"always_signs_on,omitempty"`
	// LoginPage is the address of the login form, if a logged-in task has no reason to be sent there.
	LoginPage string `json:"login_page,omitempty"`

	// LoginPrefix and Selector are the owner's own rules, where those were given for this page.
	LoginPrefix string `json:"login_prefix,omitempty"`
	Selector    string `json:"selector,omitempty"`
	// ByOwner is set if those rules alone told the user from a stranger. No request or sign is then used.
	ByOwner bool `json:"by_owner,omitempty"`

	// These say who was shown a login form with a password field.
	AsksUser     bool `json:"asks_user,omitempty"`
	AsksStranger bool `json:"asks_stranger,omitempty"`
	// Requests are the page's own requests that succeeded only for the user.
	// RefusedToStranger is the subset that the site refused to a stranger.
	Requests          []string `json:"requests,omitempty"`
	RefusedToStranger []string `json:"refused_to_stranger,omitempty"`
	// RefusedToUser are the requests that were answered with 401 even for the user, and so mean nothing.
	RefusedToUser []string `json:"refused_to_user,omitempty"`
	// UserSigns are parts of the page. The user must be shown at least one. StrangerSigns are invitations to log in.
	UserSigns     []string `json:"user_signs,omitempty"`
	StrangerSigns []string `json:"stranger_signs,omitempty"`

	// ServedDigest is set if the page's HTML alone told the user from a stranger, so that one request can pass the check.
	// It digests the scripts that the user's page was served with.
	ServedDigest string `json:"served_digest,omitempty"`
}
