package profile

import (
	"cmp"
	"strings"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/network/gateway"
)

const defaultLoginTimeout = 5 * time.Minute

// Recipe says how to log in and out. It is stored only encrypted, and never returned.
type Recipe struct {
	// At most one of Script and Form is set.
	Script  *Script       `json:"script,omitempty"`
	Form    *Form         `json:"form,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	Logout  *Logout       `json:"logout,omitempty"`
}

// Script is a command with its files.
type Script struct {
	Cmd   string            `json:"cmd"`
	Files map[string]string `json:"files,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	// Secrets name the stored secrets that the script gets as variables, with their real values.
	Secrets []string `json:"secrets,omitempty"`
}

// Form is a login by the built-in form filler.
type Form struct {
	URL      string     `json:"url"`
	User     string     `json:"user"`
	Password Credential `json:"password"`
	TOTP     Credential `json:"totp"`
	// NoPassword is set if the site asks only for a code or a passkey.
	NoPassword bool `json:"no_password,omitempty"`
	// PasswordHost, if set, is the only host that may be given the password. It may have a port.
	PasswordHost string `json:"password_host,omitempty"`
	// Hosts are more hosts that the login may reach. They are for a password that is not a stored secret.
	Hosts     []string          `json:"hosts,omitempty"`
	Selectors browser.Selectors `json:"selectors"`
}

// Credential is a value, or the name of the stored secret that has the value.
type Credential struct {
	Value  string `json:"value,omitempty"`
	Secret string `json:"secret,omitempty"`
}

// Logout is a script, or a page to load and perhaps an element to click.
type Logout struct {
	Script   *Script `json:"script,omitempty"`
	URL      string  `json:"url,omitempty"`
	Selector string  `json:"selector,omitempty"`
}

func (r *Recipe) method() core.LoginMethod {
	switch {
	case r.Script != nil:
		return core.ByScript
	case r.Form != nil:
		return core.ByForm
	}
	return core.ByCookies
}

func (r *Recipe) timeout() time.Duration { return cmp.Or(r.Timeout, defaultLoginTimeout) }

// clean normalises a recipe, and refuses one that could never work. Its parts' clean methods accept nil.
func (r *Recipe) clean() error {
	if r.Script != nil && r.Form != nil {
		return invalid("login is a script, with cmd, or a form, with url, and this has fields of both; drop one")
	}
	if err := r.Script.clean("login"); err != nil {
		return err
	}
	if err := r.Form.clean(); err != nil {
		return err
	}
	return r.Logout.clean()
}

// clean names the script as field in its errors.
func (s *Script) clean(field string) (err error) {
	if s == nil {
		return nil
	}
	if strings.TrimSpace(s.Cmd) == "" {
		return invalid("%s needs a cmd to run, or the url of a page", field)
	}
	for name := range s.Files {
		if name == "" || strings.HasSuffix(name, "/") || strings.ContainsRune(name, 0) {
			return invalid("%s.files: %.80q is not the path of a file", field, name)
		}
	}
	s.Secrets, err = core.CleanSecretNames(s.Secrets, s.Env)
	if err != nil {
		return err
	}
	if err := core.ValidateText(field+".cmd", s.Cmd); err != nil {
		return err
	}
	return core.ValidateEnv(s.Env)
}

func (f *Form) clean() (err error) {
	if f == nil {
		return nil
	}
	// A value from a file or a command often ends in a newline. Spaces may be part of a password.
	f.User = strings.TrimSpace(f.User)
	f.Password.Value = strings.TrimRight(f.Password.Value, "\r\n")
	f.TOTP.Value = strings.TrimSpace(f.TOTP.Value)
	if err := f.requireConsistent(); err != nil {
		return err
	}
	f.URL, err = cleanURL("login.url", f.URL, "")
	if err != nil {
		return err
	}
	if f.TOTP.Value != "" {
		if _, err := parseSeed(f.TOTP.Value); err != nil {
			return err
		}
	}
	f.PasswordHost, err = cleanHost("login.password_host", f.PasswordHost)
	if err != nil {
		return err
	}
	if _, err := gateway.ParsePolicy(core.Network{Allow: f.Hosts}); err != nil {
		return err
	}
	for _, name := range []string{f.Password.Secret, f.TOTP.Secret} {
		if name == "" {
			continue
		}
		if err := core.ValidateSecretName(name); err != nil {
			return err
		}
	}
	return nil
}

// requireConsistent refuses a form that lacks a field, or whose fields contradict each other.
func (f *Form) requireConsistent() error {
	switch {
	case f.URL == "":
		return invalid("a form login needs login.url, the page with the form")
	case f.NoPassword && f.Password != Credential{}:
		return invalid("login.no_password contradicts the password; drop one")
	case !f.NoPassword && (f.Password.Value == "") == (f.Password.Secret == ""):
		return invalid("a form login needs one of login.password and login.password_secret, or else login.no_password")
	case f.TOTP.Value != "" && f.TOTP.Secret != "":
		return invalid("give only one of login.totp_seed and login.totp_secret")
	case f.Password.Secret != "" && len(f.Hosts) > 0:
		return invalid("with password_secret, the login reaches only that secret's hosts; add login.hosts to those")
	}
	return nil
}

func (l *Logout) clean() (err error) {
	switch {
	case l == nil:
		return nil
	case l.Script != nil && (l.URL != "" || l.Selector != ""):
		return invalid("logout is a script, with cmd, or a page, with url; drop one")
	case l.Script != nil:
		return l.Script.clean("logout")
	case l.URL == "":
		return invalid("logout needs a cmd to run, or the url of a page")
	}
	l.URL, err = cleanURL("logout.url", l.URL, "")
	return err
}
