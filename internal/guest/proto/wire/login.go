package wire

import "strings"

// LoginFile holds a sandbox's login, as Playwright's storageState. It is in memory.
const LoginFile = "/dev/.cubby/storage-state.json"

// Login says what to do with the state that OpSetLogin brings.
type Login struct {
	// Tag, if set, names a profile's login, which replaces the previous login. Without a tag, the state is added.
	Tag string `json:"tag,omitempty"`
	// Rules, unless nil, replace the previous rules.
	Rules *LoginRules `json:"rules,omitempty"`
	// Vet drops the cookies that the resident browser rejects, so that reading the login back shows which those are.
	Vet bool `json:"vet,omitempty"`
	// AdoptTaskChanges first gives the resident browser the changes that a task's own browsers have made to the login.
	AdoptTaskChanges bool `json:"adopt_task_changes,omitempty"`
	// Peek makes OpReadLogin only read: no browser is given another browser's changes.
	Peek bool `json:"peek,omitempty"`
	// ReleasePages ends the hold that Freeze.HoldPages began.
	ReleasePages bool `json:"release_pages,omitempty"`
}

// LoginRules say what the agent watches for in every browser.
type LoginRules struct {
	Page LoginPage `json:"page"`
	// Follow reads each change to cookies and storage as it happens, since a script's own browser may end at any time.
	Follow bool `json:"follow,omitempty"`
}

// LoginPage is where a site sends visitors who are logged out. The zero LoginPage matches no URL.
type LoginPage struct {
	URL string `json:"url,omitempty"`
	// Exact lets only a query or a fragment follow URL.
	Exact bool `json:"exact,omitempty"`
}

// Matches reports whether a URL, as a browser writes it, is the login page.
func (p LoginPage) Matches(url string) bool {
	rest, found := strings.CutPrefix(url, p.URL)
	return found && p.URL != "" && (!p.Exact || rest == "" || rest[0] == '?' || rest[0] == '#')
}

// LoginStatus is the reply to the calls that ask about the login.
type LoginStatus struct {
	Tag string `json:"tag,omitempty"`
	// LoggedOut is set if a page has been sent to the login page since the last OpTakeLogout.
	LoggedOut bool `json:"logged_out,omitempty"`
}

// BrowserSettings are how the guest's browsers present themselves. A zero field is the browser's own choice.
type BrowserSettings struct {
	Timezone string `json:"timezone,omitempty"`
	Locale   string `json:"locale,omitempty"`
	Width    int    `json:"width,omitempty"`
	Height   int    `json:"height,omitempty"`
}
