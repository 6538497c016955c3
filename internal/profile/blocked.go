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
	refused := "; the gateway refused " + strings.Join(hosts, ", ")
	policies, _ := m.host.Policies(ctx, tenant, id) // only a hint
	policies.SandboxID = ""                         // that sandbox is about to go
	if remedy := policies.Advisor().Remedy(log); remedy != "" {
		return refused + " (if the site needs that, run: " + remedy + ")"
	}
	return refused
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
	const ifOwn = "if that is the site's own login, "
	isListed := egress.NetworkAllows(sandbox.Network{Allow: a.profile.Network.Allow}, address)
	remedy := "the tenant's policy, or a --deny, must let it through"
	switch {
	case !isListed:
		remedy = ifOwn + "run: cubby profile set " + a.profile.Name + " --allow-also " + name
	case a.isOpen || egress.NetworkAllows(a.network, address):
	case secret != "":
		remedy = ifOwn + "store secret " + secret + " again with --host " + name + " added"
	case a.profile.IsFenced():
		remedy = ifOwn + "run: cubby profile set " + a.profile.Name + " --allow-also " + name
	default:
		remedy = ifOwn + "run: cubby profile set " + a.profile.Name + " --login-host " + strings.Join(append(slices.Clip(a.recipe.Form.Hosts), name), ",")
	}
	return refuse(sandbox.CauseHostBlocked, "the login leads to %s, which the gateway refused; %s", name, remedy)
}
