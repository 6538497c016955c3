package client

import "time"

// BrowserSettings are how a sandbox's browsers present themselves. A fork has its parent's, or its profile's.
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
	Network        *Network `json:"network,omitempty" doc:"Binds the login and every fork. With neither allow nor open: only the hosts that its login and its start page have used."`
	StartURL       string   `json:"start_url,omitempty" maxLength:"4096" doc:"The page that is open in a fork. Default: the check's, or where a form login ends."`
	RefreshSeconds int      `json:"refresh_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Log in and rebuild this often. Default: only ahead of a cookie's expiry."`
	Check          *Check   `json:"check,omitempty"`
	Cookies        string   `json:"cookies,omitempty" enum:"guest,sealed" doc:"Sealed keeps HttpOnly cookies in the gateway. Default: guest."`
	OrderRequests  string   `json:"order_requests,omitempty" enum:"auto,always,never" doc:"With sealed cookies: send the forks' requests one at a time. Default: auto, once the site has been seen to rotate a cookie."`
	Exclusive      bool     `json:"exclusive,omitempty" doc:"One sandbox runs at a time, and its login state is written back."`
	KeepMachine    bool     `json:"keep_machine,omitempty" doc:"Capture the machine that logged in. Its memory may hold the password."`
	BrowserSettings
}

// Check tells a live login from a dead one. Cubby derives what is not given.
type Check struct {
	None          bool   `json:"none,omitempty" doc:"Hand out logins that no check has judged. Their sandboxes' login is unchecked."`
	URL           string `json:"url,omitempty" maxLength:"4096" doc:"The page to load. Default: start_url, or where the login ends."`
	LoginURL      string `json:"login_url,omitempty" maxLength:"4096" doc:"Landing on a URL that starts with this means logged out, as does a 401 or a 403."`
	Selector      string `json:"selector,omitempty" maxLength:"1024" doc:"A CSS selector that matches only when logged in. Default: what the page is seen to show only to the user."`
	MaxAgeSeconds *int   `json:"max_age_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"A fork may trust a check that is younger. Default: 30; 0 is never."`
}

// ProfileRequest makes a profile, or replaces its settings. Its login is kept, and so are the limits of a policy that it does not replace.
type ProfileRequest struct {
	ProfileSettings
	Proxy  *Proxy  `json:"proxy,omitempty"`
	Login  *Login  `json:"login,omitempty" doc:"Required if the profile has one stored. An empty one erases that."`
	Logout *Logout `json:"logout,omitempty"`
}

// ProfilePatch changes the settings that it has, and keeps all others. An empty text, a zero or a false that is given resets one.
type ProfilePatch struct {
	Reason         *string     `json:"reason,omitempty" maxLength:"1024"`
	Template       *string     `json:"template,omitempty" maxLength:"64"`
	Network        *Network    `json:"network,omitempty" doc:"Allow or open replaces the reach. Deny entries are added."`
	StartURL       *string     `json:"start_url,omitempty" maxLength:"4096"`
	RefreshSeconds *int        `json:"refresh_seconds,omitempty" minimum:"0" maximum:"31536000"`
	Check          *CheckPatch `json:"check,omitempty"`
	Cookies        string      `json:"cookies,omitempty" enum:"guest,sealed"`
	OrderRequests  string      `json:"order_requests,omitempty" enum:"auto,always,never"`
	Exclusive      *bool       `json:"exclusive,omitempty"`
	KeepMachine    *bool       `json:"keep_machine,omitempty"`
	BrowserSettings
	Proxy  *Proxy  `json:"proxy,omitempty"`
	Login  *Login  `json:"login,omitempty" doc:"Its fields that are not empty. Another origin or password_host needs the password again."`
	Logout *Logout `json:"logout,omitempty" doc:"Its fields that are not empty."`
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
	Files map[string]string `json:"files,omitempty" maxProperties:"64" doc:"Text by path, which starts from /workspace. Never returned."`
	Env   map[string]string `json:"env,omitempty" maxProperties:"256" doc:"Variables that are no secret. Never returned."`
}

// Login is a script, with cmd, or a form, with url.
type Login struct {
	Script
	Secrets []string `json:"secrets,omitempty" maxItems:"64" doc:"For a script: secrets stored with login, whose real values become its variables. It can reach only their hosts."`

	URL              string   `json:"url,omitempty" maxLength:"4096" doc:"The page with the login form, or one that leads to it, or one that asks for HTTP Basic."`
	User             string   `json:"user,omitempty" maxLength:"1024"`
	Password         string   `json:"password,omitempty" maxLength:"4096" doc:"Never returned."`
	PasswordSecret   string   `json:"password_secret,omitempty" maxLength:"64" doc:"In place of password: a secret stored with login."`
	NoPassword       bool     `json:"no_password,omitempty" doc:"In place of password: the site asks only for a code, or a passkey."`
	PasswordHost     string   `json:"password_host,omitempty" maxLength:"300" doc:"The only host that may be given the password. Default: the first that was."`
	TOTPSeed         string   `json:"totp_seed,omitempty" maxLength:"4096" doc:"In base32, or an otpauth:// URI. Never returned."`
	TOTPSecret       string   `json:"totp_secret,omitempty" maxLength:"64" doc:"In place of totp_seed: a secret stored with login."`
	Hosts            []string `json:"hosts,omitempty" doc:"With password: hosts that the form needs beside its own, the start page's and those in network.allow."`
	UserSelector     string   `json:"user_selector,omitempty" maxLength:"1024" doc:"For a field that is not found by itself, as are the next three."`
	PasswordSelector string   `json:"password_selector,omitempty" maxLength:"1024"`
	CodeSelector     string   `json:"code_selector,omitempty" maxLength:"1024"`
	SubmitSelector   string   `json:"submit_selector,omitempty" maxLength:"1024"`

	TimeoutSeconds int `json:"timeout_seconds,omitempty" minimum:"0" maximum:"3600" doc:"Default: 300."`
}

// Logout ends the session at the site when a profile is revoked: a script, with cmd, or a page to load, with url.
type Logout struct {
	Script
	URL      string `json:"url,omitempty" maxLength:"4096"`
	Selector string `json:"selector,omitempty" maxLength:"1024" doc:"What to click on that page."`
}

// Profile is one user's login to a site.
type Profile struct {
	Name string `json:"name"`
	ProfileSettings
	Proxy       string `json:"proxy,omitempty" doc:"Without its login."`
	LoginMethod string `json:"login_method" enum:"script,form,cookies"`
	User        string `json:"user,omitempty" doc:"Of a form login."`

	Status     string `json:"status" enum:"new,ready,login_required,revoked"`
	Failure    string `json:"failure,omitempty" doc:"Why the latest login or check failed. A profile that is ready still serves its older login."`
	Cause      string `json:"cause,omitempty" doc:"A stable name for the kind of that failure: logged_out, wrong_credentials, site_unavailable, host_blocked, step_not_understood, code_not_given, password_host_changed, no_check, script_failed or interrupted."`
	Warning    string `json:"warning,omitempty" doc:"What Cubby cannot notice for this profile, and what to set so that it can."`
	Screenshot string `json:"screenshot,omitempty" doc:"The route of a picture of that failure."`
	// FailedLogins in a row make it wait until RetryAt, and then stop it.
	FailedLogins int       `json:"failed_logins"`
	RetryAt      time.Time `json:"retry_at,omitzero" doc:"It does not log in by itself before this."`

	Learnt      *Learnt      `json:"learnt,omitempty" doc:"What its logins have shown of the site."`
	Sites       []string     `json:"sites" doc:"The hosts that it is known to use, without ports. One may start with *."`
	Passkeys    []Passkey    `json:"passkeys" doc:"Enrolled during logins by hand. Their keys are never returned."`
	CodeRequest *CodeRequest `json:"code_request,omitempty" doc:"Set while a login waits for a one-time code."`

	Generation  int          `json:"generation" doc:"The one in service, or 0."`
	Generations []Generation `json:"generations" doc:"Oldest first."`
	CheckedAt   time.Time    `json:"checked_at,omitzero" doc:"When the one in service last passed its check."`
	RefreshAt   time.Time    `json:"refresh_at,omitzero"`
	CreatedAt   time.Time    `json:"created_at"`
	LastUsedAt  time.Time    `json:"last_used_at,omitzero"`
}

// Learnt is what a profile's logins have shown of its site.
type Learnt struct {
	StartURL     string   `json:"start_url,omitempty" doc:"The page that is open in a fork."`
	CheckURL     string   `json:"check_url,omitempty" doc:"The page that the check loads."`
	Evidence     []string `json:"evidence" doc:"How that page differs for the user and for a stranger, a sentence for each way."`
	LoginURL     string   `json:"login_url,omitempty" doc:"Where the site sends a stranger."`
	LoginHosts   []string `json:"login_hosts" doc:"The hosts of the site's single sign-on. A check that ends on one never passes."`
	PasswordHost string   `json:"password_host,omitempty" doc:"The only host that is given the password."`
	HTTPBasic    bool     `json:"http_basic,omitempty" doc:"The gateway adds the user and the password to each request."`
}

// Passkey is one that a profile logs in with.
type Passkey struct {
	Site string `json:"site" doc:"Its relying party."`
}

// CodeRequest is a login's wait for a one-time code.
type CodeRequest struct {
	URL       string    `json:"url" doc:"The page that asks."`
	Prompt    string    `json:"prompt,omitempty" doc:"The page's own words."`
	ExpiresAt time.Time `json:"expires_at" doc:"When the login gives up. No two requests of a profile have the same."`
}

// Code is a one-time code that came by e-mail or SMS.
type Code struct {
	Code string `json:"code" minLength:"1" maxLength:"64" doc:"Spaces are dropped."`
}

// LoginCheck is the outcome of a check of a sandbox's login.
type LoginCheck struct {
	LoggedOut bool   `json:"logged_out" doc:"It has lost its login since it started, or since the last such check, so do not trust its work."`
	Login     string `json:"login,omitempty" enum:"valid,renewed,unchecked,required" doc:"Its login now. A sandbox with no profile has none."`
}

// Generation is a profile's login as it was captured once.
type Generation struct {
	Number    int       `json:"number"`
	Source    string    `json:"source" enum:"login,import,interactive,rebuild"`
	Dead      bool      `json:"dead" doc:"Its latest check found it logged out."`
	SizeBytes int64     `json:"size_bytes"`
	CreatedAt time.Time `json:"created_at"`
}

// ProfileOutcome is a profile after something was done to it.
type ProfileOutcome struct {
	Profile
	Login       string `json:"login,omitempty" enum:"valid,renewed,unchecked" doc:"After a login or a check."`
	LogoutError string `json:"logout_error,omitempty" doc:"After a revoke: the site may still honour the session, for this reason."`
}

// RollbackRequest says which generation goes back into service.
type RollbackRequest struct {
	Generation int `json:"generation,omitempty" minimum:"0" doc:"Default: the one before the current."`
}

// CookieImport says what became of a cookie file.
type CookieImport struct {
	Format  string          `json:"format" doc:"What the file was taken for."`
	Loaded  int             `json:"loaded" doc:"Cookies."`
	Origins int             `json:"origins" doc:"Origins with storage."`
	Skipped []SkippedCookie `json:"skipped"`
}

// SkippedCookie is one that was bad, had expired, or is another site's. Its value is never shown.
type SkippedCookie struct {
	Name   string `json:"name"`
	Domain string `json:"domain,omitempty"`
	Reason string `json:"reason"`
}
