package profile

import (
	"context"
	"slices"
	"strings"

	"cubby/internal/egress"
	"cubby/internal/sandbox"
)

// blockedHosts returns the end of a sentence that names the hosts which a sandbox was kept from, or "".
func (m *Manager) blockedHosts(ctx context.Context, tenant, id string) string {
	const most = 5
	var hosts []string
	log, _ := m.Warden.Log(ctx, tenant, id) // only a hint
	for _, entry := range log {
		if !entry.Allowed && len(hosts) < most && !slices.Contains(hosts, entry.Host) {
			hosts = append(hosts, entry.Host)
		}
	}
	if len(hosts) == 0 {
		return ""
	}
	return "; the gateway refused " + strings.Join(hosts, ", ") + " (if the site needs one, add it to --allow)"
}

// blockedPage returns a refusal if the login has been led to a page that its sandbox may not reach, or else nil.
func (a *attempt) blockedPage(ctx context.Context, sandboxID, address string) error {
	if hostOf(address) == "" {
		return nil
	}
	allowed, err := a.Warden.Allows(ctx, a.profile.Tenant, sandboxID, address)
	if err != nil || allowed {
		return err
	}
	name, secret := hostOf(address), a.recipe.Form.Password.Secret
	remedy := "the tenant's policy, or a --deny, must let it through"
	switch {
	case a.profile.Network.Allow != nil && !egress.NetworkAllows(sandbox.Network{Allow: a.profile.Network.Allow}, address):
		remedy = "if that is the site's own login, set the profile again with " + name + " added to --allow"
	case egress.NetworkAllows(a.network, address):
	case secret != "":
		remedy = "if that is the site's own login, store secret " + secret + " again with --host " + name + " added"
	default:
		remedy = "if that is the site's own login, set the profile again with --login-host " + name
	}
	return refuse(sandbox.CauseHostBlocked, "the login leads to %s, which the gateway refused; %s", name, remedy)
}
