package fleet

import (
	"testing"

	"cubby/internal/core"
)

func TestTheBestHostThatFitsIsChosen(t *testing.T) {
	host := func(name, driver, cpu string, isolation core.Isolation, left int64) *peer {
		report := core.HostReport{Platform: core.Platform{Driver: driver, CPU: cpu}, Isolation: isolation, Ready: true, MemoryLeftMB: left}
		return &peer{Host: core.Host{Name: name, HostReport: report}}
	}
	hosts := map[string]*peer{}
	for _, p := range []*peer{
		host("roomy", "gvisor", "x", core.GVisor, 9000), host("vm", "qemu", "x", core.KVM, 3000), host("other-cpu", "qemu", "y", core.KVM, 2000),
		host("full", "qemu", "x", core.KVM, 100), host("draining", "qemu", "x", core.KVM, 1e6), host("lapsed", "qemu", "x", core.KVM, 1e6),
	} {
		p.Draining = p.Name == "draining"
		p.Lapsed = p.Name == "lapsed"
		hosts[p.Name] = p
	}
	for i, test := range []struct {
		Need
		want string
	}{
		{Need{}, "roomy"},
		{Need{Isolation: core.KVM}, "vm"},
		{Need{Platform: core.Platform{Driver: "qemu", CPU: "y"}, Holder: "vm"}, "other-cpu"},
		{Need{Holder: "other-cpu", Baked: []string{"vm"}}, "other-cpu"},
		{Need{Holder: "full", Baked: []string{"vm"}}, "vm"},
		{Need{Host: "full"}, "full"},
		{Need{Host: "draining"}, ""},
		{Need{Platform: core.Platform{Driver: "firecracker"}}, ""},
	} {
		var got string
		if best := test.choose(hosts); best != nil {
			got = best.Name
		}
		if got != test.want {
			t.Errorf("%d: got %q, want %q", i, got, test.want)
		}
	}
}
