package core

import "time"

// The limits on profiles.
const (
	MaxProfilesPerTenant = 100_000
	// KeptLogins is how many generations a profile keeps, the one in service among them.
	KeptLogins = 3
)

// LoginStatus is what the latest look at a sandbox's login found.
type LoginStatus string

// The outcomes of such a look.
const (
	LoginValid   LoginStatus = "valid"
	LoginRenewed LoginStatus = "renewed"
	// LoginUnchecked means that its owner said not to check, that the sandbox may not reach the check, or that the site was down.
	LoginUnchecked LoginStatus = "unchecked"
	LoginRequired  LoginStatus = "required"
)

// Binding ties a sandbox to a profile. It passes to the sandbox's snapshots, and so to all its descendants.
type Binding struct {
	// ProfileID is empty for none.
	ProfileID, Profile string
}

// ProfileSettings are what a profile's owner has said of it, but for its secrets.
type ProfileSettings struct {
	Reason   string        `json:"reason"`
	Template string        `json:"template"`
	Network  Network       `json:"network"`
	StartURL string        `json:"start_url,omitempty"`
	Refresh  time.Duration `json:"refresh,omitempty"`
	Check    LoginCheck    `json:"check"`
	// Sealed keeps HttpOnly cookies in the gateway, and Order says when requests with those take turns.
	Sealed      bool            `json:"sealed,omitempty"`
	Order       string          `json:"order,omitempty"`
	Exclusive   bool            `json:"exclusive,omitempty"`
	KeepMachine bool            `json:"keep_machine,omitempty"`
	Browser     BrowserSettings `json:"browser"`
	Method      LoginMethod     `json:"method"`
	// User is that of a form login, and FormOrigin is where its form is.
	User       string `json:"user,omitempty"`
	FormOrigin string `json:"form_origin,omitempty"`
}

// LoginMethod is how a profile gets a new login.
type LoginMethod string

// The methods. A profile with the last cannot log in by itself.
const (
	ByScript  LoginMethod = "script"
	ByForm    LoginMethod = "form"
	ByCookies LoginMethod = "cookies"
)

// LoginCheck tells a live login from a dead one.
type LoginCheck struct {
	// None is the owner's leave to hand out logins that no check has judged.
	None     bool          `json:"none,omitempty"`
	URL      string        `json:"url,omitempty"`
	LoginURL string        `json:"login_url,omitempty"`
	Selector string        `json:"selector,omitempty"`
	MaxAge   time.Duration `json:"max_age"`
}

// Profile is one user's login to a site.
type Profile struct {
	ID, Tenant, Name string
	// Host is set in a fleet, once it is Pinned and has been used.
	Host string
	ProfileSettings
	Proxy Proxy
	// SealedRecipe says how to log in and out.
	SealedRecipe []byte

	// LoginID names the generation in service, if any. Generations counts all that it has had.
	LoginID     string
	Generations int
	// Revoked lasts until its owner logs in again.
	Revoked bool
	// Resets counts the times that it has forgotten all its generations.
	Resets int
	Used   UsedHosts

	Failure       string
	Cause         LoginCause
	HasScreenshot bool
	// FailedLogins in a row were made with the credentials of this digest.
	FailedLogins int
	Credentials  string

	PasswordOrigin PasswordOrigin
	Passkeys       Passkeys
	CodeRequest    CodeRequest

	// LostAt is when a generation in service was last found logged out.
	LostAt                                    time.Time
	RetryAt, RefreshAt, CreatedAt, LastUsedAt time.Time
}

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

// PasswordOrigin is where a profile's password was first typed. The zero PasswordOrigin is nowhere yet.
type PasswordOrigin struct {
	Origin string `json:"origin,omitempty"`
	// FormOrigin is that of the form's URL at the time. A profile that is pointed at another site starts afresh.
	FormOrigin string `json:"form_origin,omitempty"`
}

// Passkeys are those that a person has enrolled for a profile.
type Passkeys struct {
	// Sites has the relying party of each.
	Sites []string `json:"sites,omitempty"`
	// Sealed has their keys, and the page at which to use them.
	Sealed []byte `json:"sealed,omitempty"`
}

// CodeRequest is a login's wait for a one-time code. It is stored, so that any host of a fleet can take the code.
type CodeRequest struct {
	URL       string    `json:"url,omitempty"`
	Prompt    string    `json:"prompt,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// LeaseEnd is put off by the login while it waits, so that a request which a crash has left lapses.
	LeaseEnd   time.Time `json:"lease_end,omitzero"`
	SealedCode []byte    `json:"sealed_code,omitempty"`
}

// IsOpen reports whether a login is waiting, and has not been given its code.
func (r CodeRequest) IsOpen(at time.Time) bool {
	return at.Before(r.LeaseEnd) && len(r.SealedCode) == 0
}

// Binding is that of the profile's sandboxes.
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

// Login is one generation of a profile.
type Login struct {
	ID, ProfileID string
	Number        int
	Source        LoginSource
	SnapshotID    string
	// JarID, if set, names the cookies, or the HTTP login, that no guest is given.
	JarID string
	Basic BasicUse
	// Revision counts the times that a task has written the state back.
	Revision int
	// Resets is its profile's count when it was made.
	Resets int
	// Inputs is a digest of the settings that its snapshot was made with, and User is whom it logged in.
	Inputs, User string
	// LandedURL is where its login ended, and SignInURL where that met its form.
	LandedURL, SignInURL string
	Check                DerivedCheck
	// Spare names the cookies whose expiry is known not to be worth a login.
	Spare []string

	Dead bool
	// RefreshedAt is when the schedule's period began.
	CheckedAt, RefreshedAt, CreatedAt time.Time
}

// BasicUse says whether a generation's jar has an HTTP Basic login.
type BasicUse struct {
	Used bool `json:"used,omitempty"`
	// Alone is set if the jar has no cookies.
	Alone bool `json:"alone,omitempty"`
}

// HasSealedCookies reports whether the gateway keeps some of the generation's cookies.
func (l Login) HasSealedCookies() bool { return l.JarID != "" && !l.Basic.Alone }
