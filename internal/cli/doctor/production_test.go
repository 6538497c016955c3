package doctor

import (
	"strings"
	"testing"

	"cubby/client"
)

func TestEachDepartureFromTheGuidanceIsNamedWithItsRemedy(t *testing.T) {
	for want, depart := range map[string]func(*client.Host){
		"":                    func(*client.Host) {},
		"firecracker=unknown": func(h *client.Host) { h.Setup = nil },
		"firecracker=no":      func(h *client.Host) { h.Driver, h.Setup.WhyNotFirecracker = "qemu", "no jailer; get it" },
		"host_kernel=no":      func(h *client.Host) { h.Kernel = "5.4.0" },
		"host_kernel=unknown": func(h *client.Host) { h.Kernel = "6.12.1" },
		"cgroup_v2=no":        func(h *client.Host) { h.Setup.CgroupV2 = false },
		"fast_cgroups=no":     func(h *client.Host) { h.Setup.FavorDynMods = false },
		"no_swap=no":          func(h *client.Host) { h.Setup.Swap = []string{"/swap"} },
		"no_smt=no":           func(h *client.Host) { h.Setup.SMT = true },
		"no_ksm=no":           func(h *client.Host) { h.Setup.KSM = true },
		"no_nesting=no":       func(h *client.Host) { h.Setup.Nested = true },
		"mitigations=no":      func(h *client.Host) { h.Setup.Vulnerable = []string{"mds"} },
	} {
		host := client.Host{Driver: "firecracker", Kernel: "6.1.0-30-amd64", Setup: &client.Setup{CgroupV2: true, FavorDynMods: true}}
		depart(&host)
		var got []string
		for _, finding := range production(host) {
			if finding.Answer != Yes {
				got = append(got, finding.Name+"="+string(finding.Answer))
			}
			if finding.Blocking || finding.Detail == "" || (finding.Answer == No && finding.Remedy == "") {
				t.Errorf("got %+v", finding)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}

func TestSeveralCausesReadAsOneAnswer(t *testing.T) {
	causes, remedies := causesAndRemedies("no KVM; get it\nno jailer; install\ntoo old; install\nit broke")
	if causes != "no KVM, and no jailer, and too old, and it broke" || remedies != "get it; and install; and see docs/guides/host.md" {
		t.Errorf("got %q and %q", causes, remedies)
	}
}
