package egress

import (
	"fmt"
	"testing"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

func TestAProfileBindsItsSandboxes(t *testing.T) {
	w, ctx := newManager(t), t.Context()
	check(t, w.SetTenantNetwork(ctx, "a", core.Network{Deny: []string{"tenant.example"}}))
	p := must(w.Store.Profiles.Put(ctx, "a", "shop", func(p *core.Profile) {
		p.Network.Allow, p.Proxy.Server = []string{"shop.example", "own.example", "tenant.example"}, "http://proxy.example:3128"
	}))
	fork := core.Sandbox{Tenant: "a", Binding: p.Binding(), Isolation: core.GVisor, Network: core.Network{Deny: []string{"own.example"}}}
	describe := func(record core.Sandbox) (reached []string) {
		policy := must(w.policyOf(ctx, record))
		for _, name := range []string{"shop", "own", "tenant", "other"} {
			if allows(policy, "https://"+name+".example/") && policy.CheckProxy() == nil {
				reached = append(reached, name)
			}
		}
		return reached
	}
	emulated, escaping, forLogin := fork, fork, fork
	emulated.Isolation, escaping.Proxy.Server, forLogin.ForLogin = core.Emulated, "http://other.example:3128", true
	if got := fmt.Sprint(describe(fork), describe(emulated), describe(escaping)); got != "[shop] [] []" {
		t.Errorf("a fork, one on emulation, and one with a proxy that the profile does not allow reach %s", got)
	}
	if err := w.MayHold(CredentialIn(fork, nil), core.Emulated); core.CodeOf(err) != core.CodeIsolationUnavailable {
		t.Errorf("on emulation: %v", err)
	}
	must(w.Store.Profiles.Change(ctx, p.ID, store.ProfileChange{Amend: func(p *core.Profile) { p.Revoked = true }}))
	if got := fmt.Sprint(describe(fork), describe(forLogin)); got != "[] [shop]" {
		t.Errorf("revoked, a fork and the logout reach %s", got)
	}
}
