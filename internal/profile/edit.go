package profile

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/network/gateway"
)

// Put makes a profile, or replaces all its settings.
// The policy is in force at once, and the other settings from the profile's next use.
func (m *Manager) Put(ctx context.Context, tenant, name string, request Request) (View, error) {
	if err := core.ValidateName("profile", name); err != nil {
		return View{}, err
	}
	if _, err := gateway.ParsePolicy(request.Network); err != nil {
		return View{}, err
	}
	proxy, err := m.validate(ctx, tenant, &request, Request{}, core.Proxy{})
	if err != nil {
		return View{}, err
	}
	err = m.egress.ChangeProfile(ctx, tenant, name, func() error {
		var replaceErr error
		_, err := m.store.Profiles.Put(ctx, tenant, name, func(p *core.Profile) {
			replaceErr = m.replaceSettings(p, request, proxy)
		})
		return errors.Join(err, replaceErr)
	})
	if err != nil {
		return View{}, err
	}
	return m.Get(ctx, tenant, name)
}

// replaceSettings gives a profile the settings of a Put. If it fails, the profile is unchanged.
func (s *services) replaceSettings(p *core.Profile, request Request, proxy core.Proxy) error {
	// No route returns the password or the script, so settings that were read and sent back lack them.
	hasRecipe := len(p.SealedRecipe) > 0 && p.Method != core.ByCookies
	if hasRecipe && !request.NamesLogin {
		return invalid(`this would erase how profile %s logs in; give login again, `+
			`or change single settings with PATCH (profiles.update), or erase it with "login": {}`, p.Name)
	}
	request.Network = p.Network.StartedOver(request.Network)
	request.Writes = p.Writes.Replaced(request.Writes)
	if err := requireOwnPagesAllowed(request.ProfileSettings); err != nil {
		return err
	}
	return s.applyRequest(p, request, proxy)
}

// Patch changes a profile that exists. Edit is given all the stored settings, except that Proxy is nil, which keeps the
// stored proxy. Edit is called again if another edit was stored meanwhile.
func (m *Manager) Patch(ctx context.Context, tenant, name string, edit func(*Request) error) (View, error) {
	for {
		isStored, err := m.tryPatch(ctx, tenant, name, edit)
		if err != nil {
			return View{}, err
		}
		if isStored {
			return m.Get(ctx, tenant, name)
		}
	}
}

// tryPatch stores nothing if another edit is stored while it runs.
func (m *Manager) tryPatch(
	ctx context.Context, tenant, name string, edit func(*Request) error,
) (isStored bool, err error) {
	before, err := m.profileNamed(ctx, tenant, name)
	if err != nil {
		return false, err
	}
	recipe, err := m.recipeOf(before)
	if err != nil {
		return false, err
	}
	stored := Request{ProfileSettings: before.ProfileSettings, Recipe: recipe}
	request := stored
	if err := edit(&request); err != nil {
		return false, err
	}
	proxy, err := m.validate(ctx, tenant, &request, stored, before.Proxy)
	if err != nil {
		return false, err
	}
	if how := passwordExposure(stored, request); how != "" {
		return false, invalid("this would %s; give the password again with it (--new-password)", how)
	}
	err = m.egress.ChangeProfile(ctx, tenant, name, func() error {
		var applyErr error
		_, err := m.amend(ctx, before.ID, func(p *core.Profile) {
			// Each edit seals the recipe with a new nonce, so equal bytes mean that no other edit came between.
			isStored = bytes.Equal(p.SealedRecipe, before.SealedRecipe)
			if isStored {
				applyErr = m.applyRequest(p, request, proxy)
			}
		})
		return errors.Join(explainNotFound(name, err), applyErr)
	})
	return isStored, err
}

// passwordExposure says how an edit would let its author get at a stored password, or returns "".
// No route returns a password, and the API key alone must not be a way round that.
func passwordExposure(stored, edited Request) string {
	before, after := stored.Recipe.Form, edited.Recipe.Form
	switch {
	case before == nil || after == nil || after.Password.Value == "" || edited.HasNewPassword:
		return ""
	case evidence.OriginOf(before.URL) != evidence.OriginOf(after.URL), before.PasswordHost != after.PasswordHost:
		return "send the stored password to another host"
	case edited.KeepMachine && !stored.KeepMachine:
		return "leave the stored password in every fork's memory"
	case edited.Template != stored.Template:
		return "type the stored password into another template's browser"
	case edited.Proxy != nil && strings.HasPrefix(after.URL, "http:"):
		return "show the stored password to a proxy, in plain HTTP"
	}
	return ""
}

// SetNetwork replaces a profile's policy at once, and leaves its other settings alone.
func (m *Manager) SetNetwork(ctx context.Context, tenant, name string, next core.Network) (View, error) {
	if _, err := gateway.ParsePolicy(next); err != nil {
		return View{}, err
	}
	return m.Patch(ctx, tenant, name, func(request *Request) error {
		request.Network = request.Network.Replaced(next)
		return nil
	})
}

// validate normalises a request, and returns the proxy to store: the request's, or else storedProxy.
// It looks for the secrets and the template only if the request changes them, so that the owner can still tighten
// the policy after they have been deleted.
func (s *services) validate(
	ctx context.Context, tenant string, request *Request, stored Request, storedProxy core.Proxy,
) (core.Proxy, error) {
	if err := request.clean(); err != nil {
		return core.Proxy{}, err
	}
	if request.Recipe.Form != stored.Recipe.Form || request.Recipe.Script != stored.Recipe.Script {
		if _, err := s.credentialsOf(ctx, tenant, request.Recipe); err != nil {
			return core.Proxy{}, err
		}
	}
	if request.Template != stored.Template {
		if err := s.templates.RequireBrowser(ctx, tenant, request.Template); err != nil {
			return core.Proxy{}, err
		}
	}
	if request.Proxy == nil {
		return storedProxy, nil
	}
	return s.egress.SealProxy(ctx, tenant, *request.Proxy)
}

// applyRequest gives a stored profile a request's settings.
func (s *services) applyRequest(p *core.Profile, request Request, proxy core.Proxy) error {
	sealed, err := s.sealJSON("recipe", p.ID, request.Recipe)
	if err != nil {
		return err
	}
	changeSettings(p, request.ProfileSettings)
	p.Proxy = proxy
	p.SealedRecipe = sealed
	endWaitAfterEdit(p)
	if p.LoginID != "" {
		p.RefreshAt = now() // the schedule works out the real time
	}
	return nil
}
