package core

import "time"

// The limits on profiles.
const (
	MaxProfilesPerTenant = 100_000
	// KeptLogins is how many generations a profile keeps, including the generation in service.
	KeptLogins = 3
)

// LoginStatus is the outcome of the latest check of a sandbox's login.
type LoginStatus string

// The outcomes of a check.
const (
	LoginValid   LoginStatus = "valid"
	LoginRenewed LoginStatus = "renewed"
	// LoginUnchecked means that the owner said not to check, that the sandbox's policy blocks the check,
	// or that the site was down.
	LoginUnchecked LoginStatus = "unchecked"
	LoginRequired  LoginStatus = "required"
)

// Binding ties a sandbox to a profile. It passes to the sandbox's snapshots, and so to all its descendants.
type Binding struct {
	// ProfileID is empty if the sandbox has no profile. Profile is the profile's name.
	ProfileID string `json:"ProfileID"`
	Profile   string `json:"Profile"`
}

// ProfileSettings are the settings that a profile's owner has given, except those that hold secrets.
type ProfileSettings struct {
	Reason   string        `json:"reason"`
	Template string        `json:"template"`
	Network  Network       `json:"network"`
	Writes   Writes        `json:"writes,omitzero"`
	StartURL string        `json:"start_url,omitempty"`
	Refresh  time.Duration `json:"refresh,omitempty"`
	Check    LoginCheck    `json:"check"`
	// Sealed keeps HttpOnly cookies in the gateway, and Order says when requests that carry them are serialised.
	Sealed      bool            `json:"sealed,omitempty"`
	Order       string          `json:"order,omitempty"`
	Exclusive   bool            `json:"exclusive,omitempty"`
	KeepMachine bool            `json:"keep_machine,omitempty"`
	Browser     BrowserSettings `json:"browser"`
	Method      LoginMethod     `json:"method"`
	// User is a form login's user name, and FormOrigin is the origin of its form.
	User       string `json:"user,omitempty"`
	FormOrigin string `json:"form_origin,omitempty"`
}

// LoginMethod is how a profile gets a new login.
type LoginMethod string

// The login methods. ByCookies gives a profile no way to log in by itself.
const (
	ByScript  LoginMethod = "script"
	ByForm    LoginMethod = "form"
	ByCookies LoginMethod = "cookies"
)

// LoginCheck is the owner's rule for telling whether a login still works.
//
// A profile's digest prints this struct with its field names, so neither those nor their order may change.
type LoginCheck struct {
	// None is the owner's permission to hand out logins without checking them.
	None     bool          `json:"none,omitempty"`
	URL      string        `json:"url,omitempty"`
	LoginURL string        `json:"login_url,omitempty"`
	Selector string        `json:"selector,omitempty"`
	MaxAge   time.Duration `json:"max_age"`
}

// Profile is one user's login to a site.
type Profile struct {
	ID     string `json:"ID"`
	Tenant string `json:"Tenant"`
	Name   string `json:"Name"`
	// Host is the host that owns the profile. It is set in a fleet, once a Pinned profile has been used.
	Host string `json:"Host"`
	ProfileSettings
	Proxy Proxy `json:"Proxy"`
	// SealedRecipe says how to log in and out.
	SealedRecipe []byte `json:"SealedRecipe"`

	// LoginID names the generation in service, if any. Generations counts all that the profile has had.
	LoginID     string `json:"LoginID"`
	Generations int    `json:"Generations"`
	// Revoked stays set until the owner logs in again.
	Revoked bool `json:"Revoked"`
	// Resets counts the times that the profile has discarded all its generations.
	Resets int       `json:"Resets"`
	Used   UsedHosts `json:"Used"`

	Failure       string     `json:"Failure"`
	Cause         LoginCause `json:"Cause"`
	HasScreenshot bool       `json:"HasScreenshot"`
	// FailedLogins counts consecutive failures. Credentials is a digest of the credentials that they used.
	FailedLogins int    `json:"FailedLogins"`
	Credentials  string `json:"Credentials"`

	PasswordOrigin PasswordOrigin `json:"PasswordOrigin"`
	Passkeys       Passkeys       `json:"Passkeys"`
	CodeRequest    CodeRequest    `json:"CodeRequest"`

	// LostAt is when a generation in service was last found logged out.
	LostAt     time.Time `json:"LostAt"`
	RetryAt    time.Time `json:"RetryAt"`
	RefreshAt  time.Time `json:"RefreshAt"`
	CreatedAt  time.Time `json:"CreatedAt"`
	LastUsedAt time.Time `json:"LastUsedAt"`
}

// Pinned reports whether all of a profile's sandboxes must run on one host,
// because that host's memory holds the profile's cookie jar or its exclusive lock.
func (p Profile) Pinned() bool { return p.Sealed || p.Exclusive }

// CanLogIn reports whether the profile can get a new login with nobody's help.
func (p Profile) CanLogIn() bool { return p.Method != ByCookies || len(p.Passkeys.Sites) > 0 }

// LoginCause names why a profile's latest login or check has failed. Clients see it, so a name never changes.
type LoginCause string

// The causes.
const (
	CauseLoggedOut           LoginCause = "logged_out"
	CauseWrongCredentials    LoginCause = "wrong_credentials"
	CauseSiteUnavailable     LoginCause = "site_unavailable"
	CauseHostBlocked         LoginCause = "host_blocked"
	CauseStepNotUnderstood   LoginCause = "step_not_understood"
	CauseCodeNotGiven        LoginCause = "code_not_given"
	CausePasswordHostChanged LoginCause = "password_host_changed"
	CauseNoCheck             LoginCause = "no_check"
	CauseScriptFailed        LoginCause = "script_failed"
	CauseInterrupted         LoginCause = "interrupted"
)

// PasswordOrigin is where a profile's password was first typed. It is zero until then.
type PasswordOrigin struct {
	Origin string `json:"origin,omitempty"`
	// FormOrigin is the origin of the form's URL at the time. A profile that is pointed at another site starts afresh.
	FormOrigin string `json:"form_origin,omitempty"`
}

// Passkeys are the passkeys that a person has enrolled for a profile.
type Passkeys struct {
	// Sites has each passkey's relying party.
	Sites []string `json:"sites,omitempty"`
	// Sealed has their keys, and the page at which to use them.
	Sealed []byte `json:"sealed,omitempty"`
}

// CodeRequest is a login's wait for a one-time code. It is stored, so that any host of a fleet can take the code.
type CodeRequest struct {
	URL       string    `json:"url,omitempty"`
	Prompt    string    `json:"prompt,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// LeaseEnd is extended by the login while it waits, so that a request which a crash has left behind expires.
	LeaseEnd   time.Time `json:"lease_end,omitzero"`
	SealedCode []byte    `json:"sealed_code,omitempty"`
}

// IsOpen reports whether a login is waiting, and has not been given its code.
func (r CodeRequest) IsOpen(at time.Time) bool {
	return at.Before(r.LeaseEnd) && len(r.SealedCode) == 0
}

// Binding returns the binding that the profile's sandboxes have.
func (p Profile) Binding() Binding { return Binding{p.ID, p.Name} }

// LoginSource is where a generation's session came from.
type LoginSource string

// The sources.
const (
	FromLogin   LoginSource = "login"
	FromImport  LoginSource = "import"
	FromHand    LoginSource = "interactive"
	FromRebuild LoginSource = "rebuild"
)

// Login is one generation of a profile: a logged-in browser state, with a snapshot that sandboxes are forked from.
type Login struct {
	ID         string      `json:"ID"`
	ProfileID  string      `json:"ProfileID"`
	Number     int         `json:"Number"`
	Source     LoginSource `json:"Source"`
	SnapshotID string      `json:"SnapshotID"`
	// JarID, if set, names the jar in the gateway with the cookies or the HTTP login that no guest is given.
	JarID string   `json:"JarID"`
	Basic BasicUse `json:"Basic"`
	// Revision counts the times that a task has written the state back.
	Revision int `json:"Revision"`
	// Resets is the profile's Resets at the time when this generation was made.
	Resets int `json:"Resets"`
	// Inputs is a digest of the settings that its snapshot was made with, and User is whom it logged in.
	Inputs string `json:"Inputs"`
	User   string `json:"User"`
	// LandedURL is where its login ended, and SignInURL is where the login found its form.
	LandedURL string       `json:"LandedURL"`
	SignInURL string       `json:"SignInURL"`
	Check     DerivedCheck `json:"Check"`
	// IgnoredExpiries names the cookies whose expiry is known not to be worth a login.
	IgnoredExpiries []string `json:"Spare"`

	// LoggedOut is set once a check has found the generation logged out.
	LoggedOut bool `json:"Dead"`
	// CheckedAt is when it last passed its check. RefreshedAt is when the current refresh period began.
	CheckedAt   time.Time `json:"CheckedAt"`
	RefreshedAt time.Time `json:"RefreshedAt"`
	CreatedAt   time.Time `json:"CreatedAt"`
}

// BasicUse says whether a generation's jar has an HTTP Basic login.
type BasicUse struct {
	Used bool `json:"used,omitempty"`
	// Alone is set if the jar has no cookies.
	Alone bool `json:"alone,omitempty"`
}

// HasSealedCookies reports whether the gateway keeps some of the generation's cookies.
func (l Login) HasSealedCookies() bool { return l.JarID != "" && !l.Basic.Alone }
