package egress

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
)

var (
	someHosts   = []string{"a.test", "b.test", "x.cdn.test", "y.cdn.test"}
	someEntries = append([]string{"*.cdn.test", "A.test"}, someHosts...)
)

func reached(network core.Network) []string {
	return slices.DeleteFunc(slices.Clone(someHosts), func(host string) bool { return !NetworkAllows(network, "https://"+host) })
}

// anyChange has each field left out, empty or filled.
func anyChange(t *rapid.T) core.Network {
	list := func(label string) []string {
		if rapid.Bool().Draw(t, "leave out "+label) {
			return nil
		}
		return append([]string{}, rapid.SliceOfN(rapid.SampledFrom(someEntries), 0, 2).Draw(t, label)...)
	}
	change := core.Network{
		Allow: list("allow"), AllowAlso: list("allow_also"), Deny: list("deny"),
		Learnt: rapid.Bool().Draw(t, "learnt"), MaxKBPerSecond: rapid.IntRange(0, 3).Draw(t, "rate"),
	}
	change.Open = change.Allow == nil && rapid.IntRange(0, 5).Draw(t, "open") == 0
	return change
}

func TestNoChangeWidensAPolicyUnlessItSaysOpenOrNamesTheHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := core.Network{}.Amended(anyChange(t))
		for range 20 {
			before, change := policy, anyChange(t)
			switch rapid.SampledFrom([]string{"amend", "replace", "fork", "cookies"}).Draw(t, "step") {
			case "amend":
				policy = before.Amended(change)
			case "replace":
				policy = before.Replaced(change)
			case "fork":
				policy = before.Forked(change)
				if before.MaxKBPerSecond > 0 && (policy.MaxKBPerSecond == 0 || policy.MaxKBPerSecond > before.MaxKBPerSecond) {
					t.Fatalf("a fork of %+v has the rate %d", before, policy.MaxKBPerSecond)
				}
			case "cookies":
				policy, change = before.FencedTo(change.AllowAlso), core.Network{AllowAlso: change.AllowAlso}
			}
			named := reached(core.Network{Allow: append([]string{}, slices.Concat(change.Allow, change.AllowAlso)...)})
			for _, host := range reached(policy) {
				if !change.Open && !slices.Contains(reached(before), host) && !slices.Contains(named, host) {
					t.Fatalf("%+v with %+v is %+v, which reaches %s", before, change, policy, host)
				}
			}
			if denied := reached(core.Network{Deny: change.Deny}); len(slices.DeleteFunc(reached(policy), func(host string) bool { return slices.Contains(denied, host) })) > 0 {
				t.Fatalf("%+v with %+v is %+v, which ignores the deny list", before, change, policy)
			}
		}
	})
}

func TestABlockedHostComesWithTheCommandThatAllowsIt(t *testing.T) {
	const lacking = "not in the allow list"
	list := func(entries ...string) core.Network { return core.Network{Allow: entries} }
	for _, c := range []struct {
		own, profile core.Network
		blocked      core.Egress
		want         string
	}{
		{profile: list("shop.test"), blocked: core.Egress{Host: "cdn.test", Reason: lacking}, want: "cubby profile set shop --allow-also cdn.test"},
		{profile: list("shop.test:8443"), blocked: core.Egress{Host: "cdn.test", Reason: lacking}, want: "cubby profile set shop --allow-also 'cdn.test:*'"},
		{own: list("shop.test"), blocked: core.Egress{Host: "shop.test", Port: 81, Reason: lacking}, want: "cubby sandbox network sb --allow-also shop.test:81"},
		{
			own: list("shop.test"), profile: list("shop.test"), blocked: core.Egress{Host: "cdn.test", Port: 443, Reason: lacking},
			want: "cubby profile set shop --allow-also cdn.test && cubby sandbox network sb --allow-also cdn.test",
		},
		{profile: list("cdn.test:8443"), blocked: core.Egress{Host: "cdn.test", Reason: lacking}},
		{profile: list("shop.test"), blocked: core.Egress{Host: "x;reboot.test", Reason: lacking}},
		{profile: list("shop.test"), blocked: core.Egress{Host: "ads.test", Reason: "deny entry ads.test"}},
		{blocked: core.Egress{Host: "cdn.test", Reason: "the tenant's policy: " + lacking}},
	} {
		advisor := Policies{SandboxID: "sb", Sandbox: c.own, ProfileName: "shop", Profile: c.profile}.Advisor()
		if got := advisor.Remedy([]core.Egress{c.blocked}); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestEveryKindOfCredentialIsKeptFromEmulation(t *testing.T) {
	w := newManager(t)
	isRefused := func(record core.Sandbox, variable string) bool {
		credential := CredentialIn(record, map[string]string{variable: "v"})
		check(t, w.MayHold(credential, core.GVisor))
		return core.CodeOf(w.MayHold(credential, core.Emulated)) == core.CodeIsolationUnavailable
	}
	for _, record := range []core.Sandbox{
		{Network: core.Network{}.FencedTo([]string{"a.test"})},
		{Proxy: core.Proxy{Server: "http://p.test:1", SealedLogin: []byte{1}}},
		{Volumes: []core.Attachment{{MountPath: "/home/browser/"}}},
	} {
		if !isRefused(record, "A") {
			t.Errorf("%+v may run in emulation", record)
		}
	}
	plain := core.Sandbox{Proxy: core.Proxy{Server: "http://p.test:1"}, Volumes: []core.Attachment{{MountPath: "/home/b"}}}
	for variable, want := range map[string]bool{
		"SHOP_PASSWORD": true, "PGPASSWORD": true, "OPENAI_API_KEY": true, "GITHUB_TOKEN": true, "AWS_SECRET_ACCESS_KEY": true, "db_pass": true,
		"SHOP_URL": false, "MAX_TOKENS": false, "PASSENGERS": false, "SORT_KEY": false, "TOKENIZERS_PARALLELISM": false,
	} {
		if isRefused(plain, variable) != want {
			t.Errorf("%s: refused is not %t", variable, want)
		}
	}
}
