package profile

import (
	"context"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/host/supervisor"
	"cubby/internal/network/egress"
)

// blockedHosts returns the end of a sentence that names the hosts which a sandbox was kept from, with the remedy, or "".
func (m *Manager) blockedHosts(ctx context.Context, tenant, id string) string {
	log, _ := m.Egress.Log(ctx, tenant, id)                 // only a hint
	policies, _ := m.host.Network.Policies(ctx, tenant, id) // the same
	// The sandbox is about to go, so only its profile's policy is worth changing.
	policies.SandboxID = ""
	if remedy := policies.Advisor().Remedy(log); remedy != "" {
		return refusedIn(log) + " (if the site needs that, run: " + remedy + ")"
	}
	return refusedIn(log)
}

// blockedIn is blockedHosts for one of a job's sandboxes.
func (j *job) blockedIn(e *supervisor.Session) string {
	if e.ID != j.boundBySecrets {
		return j.blockedHosts(e.Context, j.profile.Tenant, e.ID)
	}
	log, _ := j.Egress.Log(e.Context, j.profile.Tenant, e.ID) // only a hint
	refused := refusedIn(log)
	if refused == "" {
		return ""
	}
	return refused + " (the login reaches only its secret's hosts; if the site needs that one, " +
		"store the secret again with it added to --host, and add it to the profile's --allow if it has one)"
}

func refusedIn(log []core.Egress) string {
	const most = 5
	var hosts []string
	for _, entry := range log {
		if !entry.Allowed && len(hosts) < most && !slices.Contains(hosts, entry.Host) {
			hosts = append(hosts, entry.Host)
		}
	}
	if len(hosts) == 0 {
		return ""
	}
	return "; the gateway refused " + strings.Join(hosts, ", ")
}

// blockedPage returns a refusal if the login has been led to a page that its sandbox may not reach, or else nil.
func (a *attempt) blockedPage(ctx context.Context, sandboxID, address string) error {
	if hostOf(address) == "" {
		return nil
	}
	allowed, err := a.Egress.Allows(ctx, a.profile.Tenant, sandboxID, address)
	if err != nil || allowed {
		return err
	}
	name, secret := hostOf(address), a.recipe.Form.Password.Secret
	const ifOwn = "if that is the site's own login, "
	isListed := egress.NetworkAllows(core.Network{Allow: a.profile.Network.Allow}, address)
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
	return refuse(core.CauseHostBlocked, "the login leads to %s, which the gateway refused; %s", name, remedy)
}
