package netpolicy

import (
	"context"

	"cubby/internal/browser/cookies"
	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
)

// AdmitCookies returns the part of a cookie file that a sandbox may have.
func (s *Service) AdmitCookies(ctx context.Context, record core.Sandbox, file cookies.File) (cookies.File, error) {
	if err := s.config.Egress.MayHold("cookies", record.Isolation); err != nil {
		return file, err
	}
	policies, err := s.Policies(ctx, record.Tenant, record.ID)
	if err != nil {
		return file, err
	}
	if policy := policies.Profile; policy.Allow != nil && !policy.ReportOnly {
		file = onlyAllowed(file, policy)
	}
	if file.State.Empty() {
		return file, core.Errorf(core.CodeInvalid,
			"the file has nothing for the hosts that profile %s may reach", policies.ProfileName)
	}
	return withinAllowList(file, policies.Sandbox)
}

// withinAllowList leaves out the cookies of other sites, which a task could read and never needs.
func withinAllowList(file cookies.File, policy core.Network) (cookies.File, error) {
	if policy.Allow == nil || policy.ReportOnly || policy.Learnt {
		return file, nil
	}
	allowed := onlyAllowed(file, policy)
	if allowed.State.Empty() {
		return file, core.Errorf(core.CodeInvalid,
			"the file has cookies only of %s, which the sandbox's allow list does not name; "+
				"allow their site first, or export them from one that it names",
			cookies.ShortList(file.RegistrableSites()))
	}
	return allowed, nil
}

// onlyAllowed returns a file's part for the hosts that an allow list names, or has in one of its address ranges.
func onlyAllowed(file cookies.File, policy core.Network) cookies.File {
	inRange := egress.AllowedEntries(policy, cookies.SitesOf(file.State))
	return file.Only(append(gateway.NamedHosts(policy.Allow), inRange...))
}

// FenceToLogin limits a sandbox to the hosts of a login that it is about to get.
// It changes nothing if the sandbox's owner or its profile has stated what the sandbox may reach.
func (s *Service) FenceToLogin(ctx context.Context, record core.Sandbox, login webstate.State) error {
	if record.ProfileID != "" {
		return nil
	}
	stored, err := s.config.Records.Stored(ctx, record.Tenant, record.ID)
	if err != nil {
		return err
	}
	if stored.Network.StatesReach() && !stored.Network.Learnt {
		return nil
	}
	hosts := gateway.OnEveryPort(cookies.SitesOf(login))
	const reason = "it was given a login, and reaches only that login's hosts"
	_, err = s.edit(ctx, record.Tenant, record.ID, reason, func(stored core.Network) core.Network {
		return stored.FencedTo(hosts)
	})
	return err
}
