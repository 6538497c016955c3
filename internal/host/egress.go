package host

import (
	"cmp"
	"context"
	"errors"

	"cubby/internal/core"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/store"
)

// planEgress gives a blueprint the proxy and the secrets that spec asks for, or else those of its snapshot.
func (h *Host) planEgress(ctx context.Context, spec Spec, b *blueprint) (err error) {
	b.Proxy, b.Secrets = b.from.Proxy, b.from.Secrets
	if spec.Proxy != nil {
		if b.Proxy, err = h.Warden.SealProxy(ctx, b.Tenant, *spec.Proxy); err != nil {
			return err
		}
		if err := h.Warden.CheckOwnProxy(ctx, b.Sandbox); err != nil {
			return err
		}
	}
	if spec.Secrets != nil {
		b.Secrets = spec.Secrets
	}
	if b.Secrets, err = core.CleanSecretNames(b.Secrets, spec.Env); err != nil {
		return err
	}
	if _, err := gateway.ParsePolicy(b.Network); err != nil {
		return err
	}
	if err := h.Warden.RequireSecrets(ctx, b.Tenant, spec.Secrets); err != nil {
		return err
	}
	// The server cannot read a volume, so it cannot choose the hosts of the logins on one.
	isBound := b.Network.StatesReach() || b.ProfileID != ""
	if !isBound && egress.HasBrowserVolume(spec.Volumes) {
		return core.Errorf(core.CodeInvalid,
			"the browser's volume keeps logins, so say what this sandbox may reach: --allow HOST (network.allow), or --open (network.open) for the public internet")
	}
	return h.mayHold(b.Sandbox)
}

// mayHold refuses a sandbox that has a credential, where nothing would keep its guest out of the server.
func (h *Host) mayHold(record core.Sandbox) error {
	env, err := h.openEnv(record.SealedEnv)
	if err != nil {
		return err
	}
	return h.Warden.MayHold(egress.CredentialIn(record, env), record.Isolation)
}

// AdmitEnv is mayHold for the variables of one command.
func (s *Session) AdmitEnv(env map[string]string) error {
	return s.host.Warden.MayHold(egress.CredentialInEnv(env), s.live.current().Isolation)
}

// addStandIns gives a guest a variable for each of its secrets.
func (h *Host) addStandIns(record core.Sandbox, env map[string]string) {
	for _, name := range record.Secrets {
		env[name] = h.Warden.StandIn(record.Tenant, name)
	}
}

// watchEgress returns the rules for the sandbox's next machine. They last until that is dropped.
func (h *Host) watchEgress(ctx context.Context, l *live) (gateway.Rules, error) {
	var control *gateway.Control
	if l.spare != nil {
		control = l.spare.control
	}
	watch, err := h.Warden.WatchSandbox(ctx, l.record, control)
	if err != nil {
		return nil, err
	}
	l.egress = watch
	return watch, nil
}

func (l *live) unwatchEgress() {
	if l.egress != nil {
		l.egress.Close()
		l.egress = nil
	}
}

// SetNetwork replaces a sandbox's policy at once, and does not wake it. If that is refused, the old one stays.
// It returns the policy that is in force.
func (h *Host) SetNetwork(ctx context.Context, tenant, id string, next core.Network) (core.Network, error) {
	if _, err := gateway.ParsePolicy(next); err != nil {
		return core.Network{}, err
	}
	return h.editNetwork(ctx, tenant, id, "its policy was replaced", func(stored core.Network) core.Network { return stored.Replaced(next) })
}

func (h *Host) editNetwork(ctx context.Context, tenant, id, reason string, edit func(core.Network) core.Network) (core.Network, error) {
	var network core.Network
	err := h.changeEgress(ctx, tenant, id, reason, func(record core.Sandbox, event core.Event) (err error) {
		network, err = h.Warden.EditNetwork(ctx, record, edit, event)
		return err
	})
	return network, err
}

// SetProxy replaces a sandbox's proxy at once, and does not wake it.
func (h *Host) SetProxy(ctx context.Context, tenant, id string, request egress.ProxyRequest) error {
	proxy, err := h.Warden.SealProxy(ctx, tenant, request)
	if err != nil {
		return err
	}
	return h.changeEgress(ctx, tenant, id, "its proxy is now "+cmp.Or(proxy.Server, "none"), func(record core.Sandbox, event core.Event) error {
		record.Proxy = proxy
		if err := h.mayHold(record); err != nil {
			return err
		}
		if err := h.Warden.CheckOwnProxy(ctx, record); err != nil {
			return err
		}
		return h.Warden.SetProxy(ctx, record, proxy, event)
	})
}

func (h *Host) changeEgress(ctx context.Context, tenant, id, reason string, change func(core.Sandbox, core.Event) error) error {
	record, err := h.Get(ctx, tenant, id)
	if err != nil {
		return err
	}
	event := core.Event{Time: now(), Type: core.EventNetworkChanged, Reason: reason}
	if err = change(record, event); errors.Is(err, store.ErrNotFound) {
		return core.Errorf(core.CodeSandboxEnded, "sandbox %s has ended, and has no network", id)
	}
	if err == nil {
		h.publish(tenant, id, event)
	}
	return err
}

// Egress returns the gateway's latest verdicts on a sandbox. They can be read for a day after its end.
func (h *Host) Egress(ctx context.Context, tenant, id string) ([]core.Egress, error) {
	if _, err := h.stored(ctx, tenant, id); err != nil {
		return nil, err
	}
	return h.Warden.Log(ctx, tenant, id)
}

// SuggestNetwork returns the sandbox's policy, enforced, with an allow list of just what it has connected to.
func (h *Host) SuggestNetwork(ctx context.Context, tenant, id string) (core.Network, error) {
	record, err := h.stored(ctx, tenant, id)
	if err != nil {
		return core.Network{}, err
	}
	log, err := h.Warden.Log(ctx, tenant, id)
	return record.Network.Amended(core.Network{Allow: gateway.Suggest(log)}), err
}

// Policies returns those that bind a sandbox, and that its owner can change.
func (h *Host) Policies(ctx context.Context, tenant, id string) (egress.Policies, error) {
	record, err := h.stored(ctx, tenant, id)
	if err != nil {
		return egress.Policies{}, err
	}
	policies := egress.Policies{SandboxID: record.ID, Sandbox: record.Network}
	profile, err := h.Store.ProfileByID(ctx, record.ProfileID)
	if errors.Is(err, store.ErrNotFound) {
		return policies, nil
	}
	policies.ProfileName, policies.Profile = profile.Name, profile.Policy()
	return policies, err
}
