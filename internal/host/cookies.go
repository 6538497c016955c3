package host

import (
	"context"

	"cubby/internal/browser/cookies"
	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
)

// AdmitCookies returns the part of a cookie file that a sandbox may have.
func (h *Host) AdmitCookies(ctx context.Context, record core.Sandbox, file cookies.File) (cookies.File, error) {
	if err := h.Warden.MayHold("cookies", record.Isolation); err != nil {
		return file, err
	}
	policies, err := h.Policies(ctx, record.Tenant, record.ID)
	if err != nil {
		return file, err
	}
	if policy := policies.Profile; policy.Allow != nil && !policy.ReportOnly {
		file = onlyAllowed(file, policy)
	}
	if file.State.Empty() {
		return file, core.Errorf(core.CodeInvalid, "the file has nothing for the hosts that profile %s may reach", policies.ProfileName)
	}
	return withinAllowList(file, policies.Sandbox)
}

// GiveCookies adds cookies and storage to all of a sandbox's browsers, and returns the cookies that those did not keep.
// If nobody has stated the sandbox's reach, it is first fenced to their hosts.
func (s *Session) GiveCookies(state webstate.State) (refused []webstate.Cookie, err error) {
	// A sandbox that has no browser is refused here, with its policy as it was.
	if err := s.Agent.SetLogin(s.Context, wire.Login{}, webstate.State{}); err != nil {
		return nil, err
	}
	if err := s.host.fence(s.Context, s.live.current(), gateway.OnEveryPort(cookies.SitesOf(state))); err != nil {
		return nil, err
	}
	if err := s.Agent.SetLogin(s.Context, wire.Login{Vet: true}, state); err != nil {
		return nil, err
	}
	held, err := s.Agent.PeekLogin(s.Context)
	if err != nil {
		return nil, err
	}
	return state.Except(held).Cookies, nil
}

// withinAllowList leaves out the other sites' part of a file, which a task could read and never needs.
func withinAllowList(file cookies.File, policy core.Network) (cookies.File, error) {
	if policy.Allow == nil || policy.ReportOnly || policy.Learnt {
		return file, nil
	}
	own := onlyAllowed(file, policy)
	if own.State.Empty() {
		return file, core.Errorf(core.CodeInvalid,
			"the file has cookies only of %s, which the sandbox's allow list does not name; allow their site first, or export them from one that it names",
			cookies.ShortList(file.RegistrableSites()))
	}
	return own, nil
}

// onlyAllowed returns a file's part for the hosts that an allow list names, or has in one of its address ranges.
func onlyAllowed(file cookies.File, policy core.Network) cookies.File {
	inRange := egress.AllowedEntries(policy, cookies.SitesOf(file.State))
	return file.Only(append(gateway.NamedHosts(policy.Allow), inRange...))
}

// fence keeps a sandbox to the hosts of a login, unless its owner or its profile has stated its reach.
func (h *Host) fence(ctx context.Context, record core.Sandbox, hosts []string) error {
	if record.ProfileID != "" {
		return nil
	}
	stored, err := h.stored(ctx, record.Tenant, record.ID)
	if err != nil || (stored.Network.StatesReach() && !stored.Network.Learnt) {
		return err
	}
	const reason = "it was given a login, and reaches only that login's hosts"
	_, err = h.editNetwork(ctx, record.Tenant, record.ID, reason, func(stored core.Network) core.Network { return stored.FencedTo(hosts) })
	return err
}
