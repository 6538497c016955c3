package wire

import "strings"

// LoginFile holds a sandbox's login, as Playwright's storageState. It is in memory.
const LoginFile = "/dev/.cubby/storage-state.json"

// Login says what to do with the state that OpSetLogin brings.
type Login struct {
	// Tag, if set, names a profile's login, which takes the place of the last one. Without, the state is added.
	Tag string `json:"tag,omitempty"`
	// Rules, unless nil, replace the last ones.
	Rules *LoginRules `json:"rules,omitempty"`
	// Vet leaves out the cookies that the resident browser does not keep, so that reading the login back shows which.
	Vet bool `json:"vet,omitempty"`
	// AdoptTaskChanges first gives the resident browser what a task's own browsers have done to the login.
	AdoptTaskChanges bool `json:"adopt_task_changes,omitempty"`
	// Peek, for OpReadLogin, gives no browser what another has changed.
	Peek bool `json:"peek,omitempty"`
	// ReleasePages ends the hold that Freeze.HoldPages began.
	ReleasePages bool `json:"release_pages,omitempty"`
}

// LoginRules say what the agent watches for in every browser.
type LoginRules struct {
	Page LoginPage `json:"page"`
	// Follow takes each change to cookies and storage as it happens, since a script's own browser may end at any time.
	Follow bool `json:"follow,omitempty"`
}

// LoginPage is where a site sends those who are logged out. The zero LoginPage is nowhere.
type LoginPage struct {
	URL string `json:"url,omitempty"`
	// Exact lets only a query or a fragment follow URL.
	Exact bool `json:"exact,omitempty"`
}

// Matches takes a URL as a browser writes it.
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
