package profile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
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
	// Secrets become variables with their real values.
	Secrets []string `json:"secrets,omitempty"`
}

// Form is a login by the built-in way of filling in forms.
type Form struct {
	URL      string     `json:"url"`
	User     string     `json:"user"`
	Password Credential `json:"password"`
	TOTP     Credential `json:"totp"`
	// NoPassword is set if the site asks only for a code or a passkey.
	NoPassword bool `json:"no_password,omitempty"`
	// PasswordHost, if set, is the only host that may be given the password. It may have a port.
	PasswordHost string `json:"password_host,omitempty"`
	// Hosts are for a password that no secret binds to any.
	Hosts     []string          `json:"hosts,omitempty"`
	Selectors browser.Selectors `json:"selectors"`
}

// Credential is a value, or the name of a secret that has it.
type Credential struct {
	Value  string `json:"value,omitempty"`
	Secret string `json:"secret,omitempty"`
}

// Logout is a script, or a page with perhaps something to click.
type Logout struct {
	Script   *Script `json:"script,omitempty"`
	URL      string  `json:"url,omitempty"`
	Selector string  `json:"selector,omitempty"`
}

func invalid(format string, args ...any) error {
	return core.Errorf(core.CodeInvalid, format, args...)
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

// clean refuses what could never work, and tidies the rest.
func (r *Recipe) clean() error {
	if r.Script != nil && r.Form != nil {
		return invalid("login is a script, with cmd, or a form, with url, and this has fields of both; drop one")
	}
	return cmp.Or(r.Script.clean("login"), r.Form.clean(), r.Logout.clean())
}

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
	return cmp.Or(err, core.ValidateText(field+".cmd", s.Cmd), core.ValidateEnv(s.Env))
}

func guestPath(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(wire.Workspace, name)
}

func (f *Form) clean() (err error) {
	if f == nil {
		return nil
	}
	// As a file or a command leaves them.
	f.User, f.Password.Value, f.TOTP.Value = strings.TrimSpace(f.User), strings.TrimRight(f.Password.Value, "\r\n"), strings.TrimSpace(f.TOTP.Value)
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
	if f.URL, err = cleanURL("login.url", f.URL, ""); err == nil && f.TOTP.Value != "" {
		_, err = parseSeed(f.TOTP.Value)
	}
	if err == nil {
		f.PasswordHost, err = cleanHost("login.password_host", f.PasswordHost)
	}
	if err == nil {
		_, err = gateway.ParsePolicy(core.Network{Allow: f.Hosts})
	}
	for _, name := range []string{f.Password.Secret, f.TOTP.Secret} {
		if name != "" {
			err = cmp.Or(err, core.ValidateSecretName(name))
		}
	}
	return err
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

// seal encrypts a value so that it opens only as what it was stored for.
func (m *Manager) seal(what, id string, value any) ([]byte, error) {
	text, err := json.Marshal(value)
	return m.Key.Seal(what+" "+id, text), err
}

func (m *Manager) open(what, id string, sealed []byte, value any) error {
	text, err := m.Key.Open(what+" "+id, sealed)
	if err == nil {
		err = json.Unmarshal(text, value)
	}
	if err != nil {
		return fmt.Errorf("read a profile's %s: %w", what, err)
	}
	return nil
}

func (m *Manager) recipeOf(p core.Profile) (recipe Recipe, err error) {
	err = m.open("recipe", p.ID, p.SealedRecipe, &recipe)
	return recipe, err
}
