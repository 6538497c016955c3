package client

import "time"

// BrowserSettings are how a sandbox's browsers appear to sites. A fork inherits them from its parent or its profile.
type BrowserSettings struct {
	Timezone string    `json:"timezone,omitempty" maxLength:"64" doc:"Such as Europe/Berlin. Default: UTC."`
	Locale   string    `json:"locale,omitempty" maxLength:"64" doc:"Such as de-DE. Default: en-US."`
	Viewport *Viewport `json:"viewport,omitempty"`
}

// Viewport is the size of the resident browser's pages, in CSS pixels.
type Viewport struct {
	Width  int `json:"width" minimum:"100" maximum:"7680"`
	Height int `json:"height" minimum:"100" maximum:"7680"`
}

// ProfileSettings are the part of a profile that is returned as it was given.
type ProfileSettings struct {
	Reason         string   `json:"reason" maxLength:"1024" doc:"Why the login is kept."`
	Template       string   `json:"template,omitempty" maxLength:"64" doc:"Default: browser."`
	Network        *Network `json:"network,omitempty" doc:"The policy for the login and for every fork. With neither allow nor open, it allows only the hosts that the login and the start page have used."`
	Writes         *Writes  `json:"writes,omitempty" doc:"Rules on the writes of every fork. They do not bind the login itself. A PUT without a default keeps what it leaves out."`
	StartURL       string   `json:"start_url,omitempty" maxLength:"4096" doc:"The page that is open in a fork. Default: the check's URL, or the page where a form login ends."`
	RefreshSeconds int      `json:"refresh_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Log in and rebuild this often. Default: only before a cookie expires."`
	Check          *Check   `json:"check,omitempty"`
	Cookies        string   `json:"cookies,omitempty" enum:"guest,sealed" doc:"Where HttpOnly cookies are stored: sealed keeps them in the gateway, outside the guest. Default: guest."`
	OrderRequests  string   `json:"order_requests,omitempty" enum:"auto,always,never" doc:"With sealed cookies: whether to send the forks' requests one at a time. Default: auto, which does so once the site has been seen to rotate a cookie."`
	Exclusive      bool     `json:"exclusive,omitempty" doc:"Only one sandbox runs at a time, and its login state is written back to the profile."`
	KeepMachine    bool     `json:"keep_machine,omitempty" doc:"Capture the machine that logged in. Its memory may hold the password."`
	BrowserSettings
}

// Check says how to tell whether a profile is still logged in. Cubby derives what is not given.
type Check struct {
	None          bool   `json:"none,omitempty" doc:"Use logins without checking them. The login status of their sandboxes is unchecked."`
	URL           string `json:"url,omitempty" maxLength:"4096" doc:"The page to load. Default: start_url, or where the login ends."`
	LoginURL      string `json:"login_url,omitempty" maxLength:"4096" doc:"Landing on a URL that starts with this means logged out, as does a 401 or a 403."`
	Selector      string `json:"selector,omitempty" maxLength:"1024" doc:"A CSS selector that matches only when logged in. Default: what Cubby has seen the page show only to the logged-in user."`
	MaxAgeSeconds *int   `json:"max_age_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"A fork may rely on a check that is younger than this. Default: 30; 0 means never."`
}

// ProfileRequest creates a profile, or replaces its settings. The profile keeps its login, and any limits of its
// network policy that the request does not replace.
type ProfileRequest struct {
	ProfileSettings
	Proxy  *Proxy  `json:"proxy,omitempty"`
	Login  *Login  `json:"login,omitempty" doc:"How to log in. Required if the profile has login settings stored; an empty object erases them."`
	Logout *Logout `json:"logout,omitempty"`
}

// ProfilePatch changes the settings that it contains, and keeps all others.
// An explicit empty string, zero or false resets a setting.
type ProfilePatch struct {
	Reason         *string     `json:"reason,omitempty" maxLength:"1024"`
	Template       *string     `json:"template,omitempty" maxLength:"64"`
	Network        *Network    `json:"network,omitempty" doc:"Allow or open replaces the allowed hosts. Deny entries are added to the existing entries."`
	Writes         *Writes     `json:"writes,omitempty" doc:"Each field that is given replaces the stored one, and an empty list clears its list."`
	StartURL       *string     `json:"start_url,omitempty" maxLength:"4096"`
	RefreshSeconds *int        `json:"refresh_seconds,omitempty" minimum:"0" maximum:"31536000"`
	Check          *CheckPatch `json:"check,omitempty"`
	Cookies        string      `json:"cookies,omitempty" enum:"guest,sealed"`
	OrderRequests  string      `json:"order_requests,omitempty" enum:"auto,always,never"`
	Exclusive      *bool       `json:"exclusive,omitempty"`
	KeepMachine    *bool       `json:"keep_machine,omitempty"`
	BrowserSettings
	Proxy  *Proxy  `json:"proxy,omitempty"`
	Login  *Login  `json:"login,omitempty" doc:"Only the fields that are not empty change. Changing the origin or password_host requires the password again."`
	Logout *Logout `json:"logout,omitempty" doc:"Only the fields that are not empty change."`
}

// CheckPatch is the part of a ProfilePatch that changes a [Check].
type CheckPatch struct {
	None          *bool   `json:"none,omitempty"`
	URL           *string `json:"url,omitempty" maxLength:"4096"`
	LoginURL      *string `json:"login_url,omitempty" maxLength:"4096"`
	Selector      *string `json:"selector,omitempty" maxLength:"1024"`
	MaxAgeSeconds *int    `json:"max_age_seconds,omitempty" minimum:"0" maximum:"31536000"`
}

// Script is a command that runs in a throwaway sandbox, against CUBBY_CDP_URL or a browser that it launches.
type Script struct {
	Cmd   string            `json:"cmd,omitempty" maxLength:"131000"`
	Files map[string]string `json:"files,omitempty" maxProperties:"64" doc:"Each file's text, by path. A relative path starts from /workspace. Never returned."`
	Env   map[string]string `json:"env,omitempty" maxProperties:"256" doc:"Environment variables that are not secret. Never returned."`
}

// Login says how to log in: with a script, if it has cmd, or with a form, if it has url.
type Login struct {
	Script
	Secrets []string `json:"secrets,omitempty" maxItems:"64" doc:"For a script: the names of secrets stored with login. Their real values become the script's variables, and the script can reach only their hosts."`

	URL              string   `json:"url,omitempty" maxLength:"4096" doc:"The page with the login form, a page that leads to the form, or a page that asks for HTTP Basic authentication."`
	User             string   `json:"user,omitempty" maxLength:"1024"`
	Password         string   `json:"password,omitempty" maxLength:"4096" doc:"Never returned."`
	PasswordSecret   string   `json:"password_secret,omitempty" maxLength:"64" doc:"In place of password: the name of a secret stored with login."`
	NoPassword       bool     `json:"no_password,omitempty" doc:"In place of password: the site asks only for a code, or a passkey."`
	PasswordHost     string   `json:"password_host,omitempty" maxLength:"300" doc:"The only host that may be given the password. Default: the first host that was given it."`
	TOTPSeed         string   `json:"totp_seed,omitempty" maxLength:"4096" doc:"The TOTP seed, in base32 or as an otpauth:// URI. Never returned."`
	TOTPSecret       string   `json:"totp_secret,omitempty" maxLength:"64" doc:"In place of totp_seed: the name of a secret stored with login."`
	Hosts            []string `json:"hosts,omitempty" doc:"With password: hosts that the form needs besides its own host, the start page's host and those in network.allow."`
	UserSelector     string   `json:"user_selector,omitempty" maxLength:"1024" doc:"A CSS selector for the user field, if Cubby does not find it automatically. password_selector, code_selector and submit_selector work in the same way."`
	PasswordSelector string   `json:"password_selector,omitempty" maxLength:"1024"`
	CodeSelector     string   `json:"code_selector,omitempty" maxLength:"1024"`
	SubmitSelector   string   `json:"submit_selector,omitempty" maxLength:"1024"`

	TimeoutSeconds int `json:"timeout_seconds,omitempty" minimum:"0" maximum:"3600" doc:"Default: 300."`
}

// Logout ends the session at the site when a profile is revoked: a script, with cmd, or a page to load, with url.
type Logout struct {
	Script
	URL      string `json:"url,omitempty" maxLength:"4096"`
	Selector string `json:"selector,omitempty" maxLength:"1024" doc:"A CSS selector for the element to click on that page."`
}

// Profile is one user's login to a site.
type Profile struct {
	Name string `json:"name"`
	ProfileSettings
	Proxy       string `json:"proxy,omitempty" doc:"The proxy's URL, without its credentials."`
	LoginMethod string `json:"login_method" enum:"script,form,cookies"`
	User        string `json:"user,omitempty" doc:"The user of a form login."`

	Status     string `json:"status" enum:"new,ready,login_required,revoked"`
	Failure    string `json:"failure,omitempty" doc:"Why the latest login or check failed. A profile that is ready still serves its older login."`
	Cause      string `json:"cause,omitempty" doc:"A stable name for the kind of failure: logged_out, wrong_credentials, site_unavailable, host_blocked, step_not_understood, code_not_given, password_host_changed, no_check, script_failed or interrupted."`
	Warning    string `json:"warning,omitempty" doc:"What Cubby cannot detect for this profile, and which setting would let it do so."`
	Screenshot string `json:"screenshot,omitempty" doc:"The route of a screenshot of the failure."`
	// FailedLogins counts consecutive failures. Automatic logins first back off until RetryAt, and then stop.
	FailedLogins int       `json:"failed_logins"`
	RetryAt      time.Time `json:"retry_at,omitzero" doc:"The profile does not log in automatically before this time."`

	Learnt      *Learnt      `json:"learnt,omitempty" doc:"What Cubby has learnt about the site from the profile's logins."`
	Sites       []string     `json:"sites" doc:"The hosts that the profile is known to use, without ports. A host may start with a wildcard."`
	Passkeys    []Passkey    `json:"passkeys" doc:"The passkeys that were enrolled during interactive logins. Their keys are never returned."`
	CodeRequest *CodeRequest `json:"code_request,omitempty" doc:"Set while a login waits for a one-time code."`

	Generation  int          `json:"generation" doc:"The number of the generation in use, or 0."`
	Generations []Generation `json:"generations" doc:"Oldest first."`
	CheckedAt   time.Time    `json:"checked_at,omitzero" doc:"When the generation in use last passed its check."`
	RefreshAt   time.Time    `json:"refresh_at,omitzero"`
	CreatedAt   time.Time    `json:"created_at"`
	LastUsedAt  time.Time    `json:"last_used_at,omitzero"`
}

// Learnt is what Cubby has learnt about a site from a profile's logins.
type Learnt struct {
	StartURL     string   `json:"start_url,omitempty" doc:"The page that is open in a fork."`
	CheckURL     string   `json:"check_url,omitempty" doc:"The page that the check loads."`
	Evidence     []string `json:"evidence" doc:"How the check's page differs between the logged-in user and an anonymous visitor, with one sentence for each difference."`
	LoginURL     string   `json:"login_url,omitempty" doc:"Where the site sends an anonymous visitor."`
	LoginHosts   []string `json:"login_hosts" doc:"The hosts of the site's single sign-on. A check that ends on such a host never passes."`
	PasswordHost string   `json:"password_host,omitempty" doc:"The only host that is given the password."`
	HTTPBasic    bool     `json:"http_basic,omitempty" doc:"The gateway adds the user and the password to each request."`
}

// Passkey is a passkey that a profile logs in with.
type Passkey struct {
	Site string `json:"site" doc:"The passkey's relying party."`
}

// CodeRequest describes a login that is waiting for a one-time code.
type CodeRequest struct {
	URL       string    `json:"url" doc:"The page that asks for the code."`
	Prompt    string    `json:"prompt,omitempty" doc:"The page's own prompt."`
	ExpiresAt time.Time `json:"expires_at" doc:"When the login gives up. It is unique among a profile's requests."`
}

// Code is a one-time code that came by e-mail or SMS.
type Code struct {
	Code string `json:"code" minLength:"1" maxLength:"64" doc:"The code. Spaces are dropped."`
}

// LoginCheck is the outcome of a check of a sandbox's login.
type LoginCheck struct {
	LoggedOut bool   `json:"logged_out" doc:"The sandbox has been logged out since it started, or since the previous check, so do not trust its work."`
	Login     string `json:"login,omitempty" enum:"valid,renewed,unchecked,required" doc:"The status of the sandbox's login now. It is absent for a sandbox with no profile."`
}

// Generation is one captured version of a profile's login.
type Generation struct {
	Number    int       `json:"number"`
	Source    string    `json:"source" enum:"login,import,interactive,rebuild"`
	Dead      bool      `json:"dead" doc:"The generation's latest check found it logged out."`
	SizeBytes int64     `json:"size_bytes"`
	CreatedAt time.Time `json:"created_at"`
}

// ProfileOutcome is a profile after an action on it, with the action's result.
type ProfileOutcome struct {
	Profile
	Login       string `json:"login,omitempty" enum:"valid,renewed,unchecked" doc:"After a login or a check: the status of the login."`
	LogoutError string `json:"logout_error,omitempty" doc:"After a revoke: why the logout failed. The site may still accept the session."`
}

// RollbackRequest says which generation goes back into service.
type RollbackRequest struct {
	Generation int `json:"generation,omitempty" minimum:"0" doc:"Default: the generation before the current one."`
}

// CookieImport is the result of importing a cookie file.
type CookieImport struct {
	Format  string          `json:"format" doc:"The format that was detected."`
	Loaded  int             `json:"loaded" doc:"How many cookies were loaded."`
	Origins int             `json:"origins" doc:"How many origins have storage."`
	Skipped []SkippedCookie `json:"skipped"`
}

// SkippedCookie is a cookie that was invalid, had expired, or belongs to another site. Its value is never shown.
type SkippedCookie struct {
	Name   string `json:"name"`
	Domain string `json:"domain,omitempty"`
	Reason string `json:"reason"`
}
