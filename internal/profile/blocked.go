package profile

import (
	"context"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/network/egress"
)

// maxBlockedHostsShown bounds the hosts that one error names.
const maxBlockedHostsShown = 5

// blockedHostsHint returns a suffix for an error message, which names the hosts that the gateway has refused a sandbox,
// and the remedy. It returns "" if there are none.
func (s *services) blockedHostsHint(ctx context.Context, tenant, sandboxID string) string {
	// The hint only adds to another error, so failures to make it are ignored.
	log, _ := s.egress.Log(ctx, tenant, sandboxID)
	policies, _ := s.policies.Policies(ctx, tenant, sandboxID)
	// The sandbox is about to be deleted, so only its profile's policy is worth changing.
	policies.SandboxID = ""
	hint := listBlockedHosts(log)
	if remedy := policies.Advisor().Remedy(log); remedy != "" {
		hint += " (if the site needs that, run: " + remedy + ")"
	}
	return hint
}

// blockedHostsHintFor is blockedHostsHint for one of the job's login sandboxes.
func (j *job) blockedHostsHintFor(box *loginSandbox) string {
	if !box.boundBySecrets {
		return j.blockedHostsHint(box.Context, j.profile.Tenant, box.ID)
	}
	log, _ := j.egress.Log(box.Context, j.profile.Tenant, box.ID) // the hint only adds to another error
	hint := listBlockedHosts(log)
	if hint == "" {
		return ""
	}
	return hint + " (the login reaches only its secret's hosts; if the site needs that one, " +
		"store the secret again with it added to --host, and add it to the profile's --allow if it has one)"
}

func listBlockedHosts(log []core.Egress) string {
	var hosts []string
	for _, entry := range log {
		if !entry.Allowed && len(hosts) < maxBlockedHostsShown && !slices.Contains(hosts, entry.Host) {
			hosts = append(hosts, entry.Host)
		}
	}
	if len(hosts) == 0 {
		return ""
	}
	return "; the gateway refused " + strings.Join(hosts, ", ")
}

// requireReachable returns a loginFailure if the login has been led to a page that its sandbox may not reach.
func (a *attempt) requireReachable(box *loginSandbox, address string) error {
	if hostOf(address) == "" {
		return nil
	}
	allowed, err := a.egress.Allows(box.Context, a.profile.Tenant, box.ID, address)
	if err != nil || allowed {
		return err
	}
	return failure(core.CauseHostBlocked,
		"the login leads to %s, which the gateway refused; %s", hostOf(address), a.remedyForBlocked(address))
}

// remedyForBlocked says which setting keeps a form login from a page.
func (a *attempt) remedyForBlocked(address string) string {
	const ifOwn = "if that is the site's own login, "
	name, form := hostOf(address), a.recipe.Form
	setProfile := ifOwn + "run: cubby profile set " + a.profile.Name
	switch {
	case !egress.NetworkAllows(core.Network{Allow: a.profile.Network.Allow}, address):
		return setProfile + " --allow-also " + name
	case a.isOpen || egress.NetworkAllows(a.network, address):
		return "the tenant's policy, or a --deny, must let it through"
	case form.Password.Secret != "":
		return ifOwn + "store secret " + form.Password.Secret + " again with --host " + name + " added"
	case a.profile.IsFenced():
		return setProfile + " --allow-also " + name
	}
	return setProfile + " --login-host " + strings.Join(append(slices.Clip(form.Hosts), name), ",")
}
