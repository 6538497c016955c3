package profile

import (
	"cmp"
	"maps"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
)

// Amended returns the recipe with the parts that a change sets. A script replaces a form, and a form replaces a script.
func (r Recipe) Amended(change Recipe) (Recipe, error) {
	r.Timeout = cmp.Or(change.Timeout, r.Timeout)
	r.Logout = r.Logout.amended(change.Logout)
	switch {
	case change.Script != nil && change.Form != nil:
		r.Script, r.Form = change.Script, change.Form // clean refuses a recipe with both
	case change.Script != nil:
		script := cmp.Or(r.Script, &Script{}).amended(*change.Script)
		r.Script, r.Form = &script, nil
	case change.Form != nil:
		form, err := cmp.Or(r.Form, &Form{}).amended(*change.Form)
		if err != nil {
			return Recipe{}, err
		}
		r.Script, r.Form = nil, &form
	}
	return r, nil
}

func (s *Script) amended(change Script) Script {
	next := Script{
		Cmd:     cmp.Or(change.Cmd, s.Cmd),
		Files:   merged(s.Files, change.Files),
		Env:     merged(s.Env, change.Env),
		Secrets: s.Secrets,
	}
	if change.Secrets != nil {
		next.Secrets = change.Secrets
	}
	return next
}

// amended keeps the page or the selector that a change lacks. A script is replaced whole.
func (l *Logout) amended(change *Logout) *Logout {
	if l == nil || change == nil || change.Script != nil {
		return cmp.Or(change, l)
	}
	if change.URL == "" && change.Selector == "" {
		return l
	}
	return &Logout{URL: cmp.Or(change.URL, l.URL), Selector: cmp.Or(change.Selector, l.Selector)}
}

// merged returns a new map with the entries of both maps. The entries of over win.
func merged(under, over map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

func (f *Form) amended(change Form) (Form, error) {
	next := *f
	next.URL = cmp.Or(change.URL, f.URL)
	next.User = cmp.Or(change.User, f.User)
	next.TOTP = cmp.Or(change.TOTP, f.TOTP)
	if change.NoPassword || change.Password != (Credential{}) {
		next.Password, next.NoPassword = change.Password, change.NoPassword
	}
	// A stored secret's own hosts say what the login may reach, so naming a secret drops the form's hosts.
	if change.Hosts != nil || change.Password.Secret != "" {
		next.Hosts = change.Hosts
	}
	next.Selectors = browser.Selectors{
		User:     cmp.Or(change.Selectors.User, f.Selectors.User),
		Password: cmp.Or(change.Selectors.Password, f.Selectors.Password),
		Code:     cmp.Or(change.Selectors.Code, f.Selectors.Code),
		Submit:   cmp.Or(change.Selectors.Submit, f.Selectors.Submit),
	}
	next.PasswordHost = cmp.Or(change.PasswordHost, f.PasswordHost)
	if err := next.clean(); err != nil {
		return Form{}, err
	}
	isOtherSite := evidence.OriginOf(next.URL) != evidence.OriginOf(f.URL)
	if isOtherSite && change.PasswordHost == "" {
		next.PasswordHost = ""
	}
	// Otherwise whoever has the API key could collect the seed's codes with a form of their own.
	if isOtherSite && next.TOTP.Value != "" && change.TOTP.Value == "" {
		return Form{}, invalid("this would send the stored seed's codes to another site; " +
			"give the seed again with it, or start over with --replace")
	}
	return next, nil
}
